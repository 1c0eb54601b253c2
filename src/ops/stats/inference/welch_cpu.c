/* A thread takes a block of voxels through many shuffles, with their data in its cache; limited by the rate of fma. */
#include "ops/stats/inference/lanes.h"
#include "ops/stats/inference/welch.cl"

enum { VECTORS = 2, WIDTH = VECTORS * VXM_LANES };

INLINE vxm_floats vector_at(const welch_lanes *row, int first, int index)
{
    return ((const vxm_floats *)(row->of + first))[index];
}

static void project_vectors(const welch_params *params, const welch_case *own, const welch_lanes *data, int x,
                            welch_lanes *products, welch_lanes *squares)
{
    const int32_t *ends = (const int32_t *)own->table + params->ends_at;
    for (int first = 0; first < params->width; first += WELCH_STEP) {
        const float *basis = own->table + own->test.basis + first;
        for (int group = 0, row = 0; group < params->groups; group++) {
            vxm_floats sums[WELCH_STEP + 1][VECTORS] = {{{0}}};
            for (const int end = ends[group]; row < end; row++, basis += params->width) {
                const welch_lanes *given = data + own->subjects[row];
                UNROLL
                for (int v = 0; v < VECTORS; v++) {
                    const vxm_floats value = vector_at(given, x, v);
                    UNROLL
                    for (int k = 0; k < WELCH_STEP; k++)
                        sums[k][v] = vxm_fma_lanes(basis[k], value, sums[k][v]);
                    sums[WELCH_STEP][v] = vxm_fma_vectors(value, value, sums[WELCH_STEP][v]);
                }
            }
            UNROLL_ALL
            for (int i = 0; i < (WELCH_STEP + 1) * VECTORS; i++) {
                welch_lanes *to =
                    i / VECTORS < WELCH_STEP ? products + group * params->width + first + i / VECTORS : squares + group;
                ((vxm_floats *)(to->of + x))[i % VECTORS] = sums[i / VECTORS][i % VECTORS];
            }
        }
    }
}

/* Each subject's data less the nuisance, at its number from 1; and with the other sign, at minus that. */
static void add_effects(const welch_params *params, const welch_case *own, welch_lanes *data)
{
    const welch_lanes effect = row_of_matrix(own, params->subjects + own->test.first_effect);
    for (int32_t subject = -params->subjects; subject <= params->subjects; subject += subject == -1 ? 2 : 1) {
        welch_case single = *own;
        single.subjects = &subject;
        data[subject] = shuffled_value(params, &single, &effect, 0);
    }
}

static welch_lanes judge(const welch_params *params, const welch_case *own, welch_lanes *data, bool plain)
{
    welch_lanes *along = data + params->subjects + 1, *products = along + params->width;
    welch_lanes *squares = products + (int64_t)params->groups * params->width;
    if (plain)
        project(params, own, params->width, products, squares);
    for (int x = 0; x < WELCH_BLOCK && !plain; x += WIDTH)
        project_vectors(params, own, data, x, products, squares);
    subtract_fit(params, own, products, along, squares);
    return finish_statistic(params, own, along, squares, squares + params->groups);
}

static void run_box(const vxm_call *call, const welch_params *shared, welch_lanes *rows, bool plain)
{
    const welch_params params = *shared;
    welch_lanes *data = rows + params.rows + params.subjects;
    const vxm_window *box = &call->tile.out;
    for (int x = box->first[0]; x < box->end[0]; x += WELCH_BLOCK) {
        const int count = vxm_least(box->end[0] - x, WELCH_BLOCK);
        if (count < WELCH_BLOCK)
            memset(rows, 0, (size_t)params.rows * sizeof *rows);
        for (int row = 0; row < params.rows; row++)
            vxm_copy_lanes(rows[row].of, vxm_row(call->in[0], &call->tile.in[0], x, row, 0), count, WELCH_BLOCK);
        for (int first = box->first[1]; first < vxm_least(box->first[1] + params.tests, box->end[1]); first++) {
            for (int y = first; y < box->end[1]; y += params.tests) {
                welch_case own = welch_case_of(call, &params, x, y);
                own.matrix = rows->of;
                own.pitch = WELCH_BLOCK;
                if (y == first)
                    add_effects(&params, &own, data);
                float *to = vxm_fetch_results(call, x, y, count);
                const welch_lanes result = judge(&params, &own, data, plain);
                vxm_copy_lanes(to, result.of, count, WELCH_BLOCK);
            }
        }
    }
}

static void welch_plain(const vxm_call *call, const void *params, void *workspace)
{
    run_box(call, params, workspace, true);
}

static void welch_tuned(const vxm_call *call, const void *params, void *workspace)
{
    run_box(call, params, workspace, false);
}

VXM_CPU_VARIANTS(welch);
