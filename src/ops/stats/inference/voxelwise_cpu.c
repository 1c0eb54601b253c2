/* A thread takes a block of voxels through many shuffles, with their data in its cache; limited by the rate of fma. */
#include "ops/stats/inference/lanes.h"
#include "ops/stats/inference/voxelwise.cl"

enum { VECTORS = 2, WIDTH = VECTORS * VXM_LANES };

/* The workspace. */
typedef struct voxelwise_block {
    voxelwise_lanes *rows, *along;
    voxelwise_lanes *mended; /* for each row of the design whose values come from several subjects */
    bool *incomplete;        /* each subject, in some voxel */
    bool has_incomplete;
} voxelwise_block;

INLINE vxm_floats vector_at(const voxelwise_lanes *row, int first, int index)
{
    return ((const vxm_floats *)(row->of + first))[index];
}

INLINE bool is_mended(const voxelwise_block *block, const voxelwise_case *own, int row)
{
    return block->incomplete[row] | block->incomplete[subject_of_row(own, row)];
}

INLINE void project_vectors(const voxelwise_params *params, const voxelwise_case *own, const voxelwise_block *block,
                            int pass, bool fixed, bool varying, bool mends)
{
    const voxelwise_lanes *values = block->rows + own->part->first_row;
    const voxelwise_lanes *column = block->rows + 1 + (int64_t)(varying ? pass : 0) * params->subjects;
    for (int x = 0; x < VOXELWISE_BLOCK; x += WIDTH) {
        const float *basis = own->table + params->basis_at + (int64_t)pass * VOXELWISE_STEP;
        vxm_floats sums[VOXELWISE_STEP + 1][VECTORS] = {{{0}}};
        for (int row = 0; row < params->subjects; row++, basis += params->width) {
            const float sign = vxm_bits_float(vxm_float_bits(1) | ((uint32_t)own->subjects[row] & VXM_SIGN_BIT));
            const voxelwise_lanes *given =
                mends && is_mended(block, own, row) ? block->mended + row : values + subject_of_row(own, row);
            UNROLL
            for (int v = 0; v < VECTORS; v++) {
                const vxm_floats value = sign * vector_at(given, x, v);
                UNROLL
                for (int k = 0; k < VOXELWISE_STEP * fixed; k++)
                    sums[k][v] = vxm_fma_lanes(basis[k], value, sums[k][v]);
                if (varying)
                    sums[VOXELWISE_STEP][v] =
                        vxm_fma_vectors(vector_at(column + row, x, v), value, sums[VOXELWISE_STEP][v]);
            }
        }
        UNROLL
        for (int i = 0; i < VOXELWISE_STEP * VECTORS * fixed; i++)
            ((vxm_floats *)(block->along[pass * VOXELWISE_STEP + i / VECTORS].of + x))[i % VECTORS] =
                sums[i / VECTORS][i % VECTORS];
        UNROLL
        for (int v = 0; v < VECTORS * varying; v++)
            ((vxm_floats *)(block->along[params->width + pass].of + x))[v] = sums[VOXELWISE_STEP][v];
    }
}

INLINE void project_passes(const voxelwise_params *params, const voxelwise_case *own, const voxelwise_block *block,
                           bool mends)
{
    const int steps = params->width / VOXELWISE_STEP;
    for (int row = 0; row < params->subjects && mends; row++) {
        if (is_mended(block, own, row))
            block->mended[row] = value_of_present(own, own->part->first_row, row);
    }
    for (int pass = 0; pass < vxm_most(steps, params->columns); pass++) {
        if (pass >= params->columns)
            project_vectors(params, own, block, pass, true, false, mends);
        else if (pass >= steps)
            project_vectors(params, own, block, pass, false, true, mends);
        else
            project_vectors(params, own, block, pass, true, true, mends);
    }
}

static voxelwise_lanes judge(const voxelwise_params *params, voxelwise_case own, const voxelwise_block *block,
                             bool plain)
{
    voxelwise_lanes total = {{0}};
    own.matrix = block->rows->of;
    own.pitch = VOXELWISE_BLOCK;
    for (int part = 0; part < params->parts_each; part++, own.part++) {
        if (plain)
            project_all(params, &own, block->along);
        else if (block->has_incomplete)
            project_passes(params, &own, block, true);
        else
            project_passes(params, &own, block, false);
        add_part(params, &own, block->along, &total);
    }
    return finish_test(params, &own, total);
}

static void find_incomplete(const voxelwise_params *params, const voxelwise_part *part, voxelwise_block *block)
{
    block->has_incomplete = false;
    for (int subject = 0; subject < params->subjects && params->has_missing; subject++) {
        const voxelwise_lanes *values = block->rows + part->first_row + subject;
        int lacking = 0;
        EACH_LANE
            lacking |= values->of[lane] != values->of[lane];
        block->incomplete[subject] = lacking;
        block->has_incomplete |= lacking;
    }
}

static void run_box(const vxm_call *call, const voxelwise_params *shared, voxelwise_lanes *rows, bool plain)
{
    const voxelwise_params params = *shared;
    const vxm_window *box = &call->tile.out;
    voxelwise_block block = {rows, rows + params.rows, .mended = rows + params.rows + params.width + params.columns};
    block.incomplete = (bool *)(block.mended + params.subjects);
    for (int x = box->first[0]; x < box->end[0]; x += VOXELWISE_BLOCK) {
        const int count = vxm_least(box->end[0] - x, VOXELWISE_BLOCK);
        if (count < VOXELWISE_BLOCK)
            memset(rows, 0, (size_t)params.rows * sizeof *rows);
        for (int row = 0; row < params.rows; row++)
            vxm_copy_lanes(rows[row].of, vxm_row(call->in[0], &call->tile.in[0], x, row, 0), count, VOXELWISE_BLOCK);
        find_incomplete(&params, (const voxelwise_part *)call->table, &block);
        for (int first = box->first[1]; first < vxm_least(box->first[1] + params.tests, box->end[1]); first++) {
            for (int y = first; y < box->end[1]; y += params.tests) {
                float *to = vxm_fetch_results(call, x, y, count);
                const voxelwise_lanes result = judge(&params, voxelwise_case_of(call, &params, x, y), &block, plain);
                vxm_copy_lanes(to, result.of, count, VOXELWISE_BLOCK);
            }
        }
    }
}

static void voxelwise_plain(const vxm_call *call, const void *params, void *workspace)
{
    run_box(call, params, workspace, true);
}

static void voxelwise_tuned(const vxm_call *call, const void *params, void *workspace)
{
    run_box(call, params, workspace, false);
}

VXM_CPU_VARIANTS(voxelwise);
