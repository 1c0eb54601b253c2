/* A thread takes a block of voxels through many shuffles, with their data in its cache; limited by the rate of fma. */
#include "device/simd.h"
#include "ops/stats/inference/welch.cl"

#include <stdlib.h>

enum { VECTORS = 2, WIDTH = VECTORS * VXM_LANES };

INLINE vxm_floats vector_at(const welch_lanes *row, int first, int index)
{
    return ((const vxm_floats *)(row->of + first))[index];
}

INLINE float sign_of(int given)
{
    return vxm_bits_float(vxm_float_bits(1) | ((uint32_t)given & VXM_SIGN_BIT));
}

static void project_vectors(const welch_params *params, const welch_case *own, const welch_lanes *data, int x,
                            welch_lanes *along)
{
    for (int first = 0; first < params->width; first += WELCH_STEP) {
        const float *basis = own->table + own->test.basis + first;
        vxm_floats sums[WELCH_STEP][VECTORS] = {{{0}}};
        for (int row = 0; row < params->subjects; row++, basis += params->width) {
            UNROLL
            for (int v = 0; v < VECTORS; v++) {
                const vxm_floats value =
                    sign_of(own->subjects[row]) * vector_at(data + abs(own->subjects[row]) - 1, x, v);
                UNROLL
                for (int k = 0; k < WELCH_STEP; k++)
                    sums[k][v] = vxm_fma_lanes(basis[k], value, sums[k][v]);
            }
        }
        UNROLL
        for (int i = 0; i < WELCH_STEP * VECTORS; i++)
            ((vxm_floats *)(along[first + i / VECTORS].of + x))[i % VECTORS] = sums[i / VECTORS][i % VECTORS];
    }
}

/* The residuals come with the other sign, which their squares lose. */
INLINE void square_vectors(const welch_params *params, const welch_case *own, int width, const welch_lanes *data, int x,
                           const welch_lanes *along, welch_lanes *sums)
{
    const float *basis = own->table + own->test.basis;
    for (int group = 0, row = 0; group < params->groups; group++) {
        const int end = ((const int32_t *)own->table)[params->ends_at + group];
        vxm_floats squares[VECTORS] = {{0}};
        for (; row < end; row++, basis += width) {
            vxm_floats values[VECTORS];
            UNROLL
            for (int v = 0; v < VECTORS; v++)
                values[v] = sign_of(~own->subjects[row]) * vector_at(data + abs(own->subjects[row]) - 1, x, v);
            for (int first = 0; first < width; first += WELCH_STEP) {
                UNROLL
                for (int i = 0; i < WELCH_STEP * VECTORS; i++)
                    values[i % VECTORS] =
                        vxm_fma_lanes(basis[first + i / VECTORS],
                                      vector_at(along + first + i / VECTORS, x, i % VECTORS), values[i % VECTORS]);
            }
            UNROLL
            for (int v = 0; v < VECTORS; v++)
                squares[v] += values[v] * values[v];
        }
        UNROLL
        for (int v = 0; v < VECTORS; v++)
            ((vxm_floats *)(sums[group].of + x))[v] = squares[v];
    }
}

static void add_effects(const welch_params *params, const welch_case *own, welch_lanes *data)
{
    const welch_lanes effect = row_of_matrix(own, params->subjects + own->test.first_effect);
    for (int subject = 0; subject < params->subjects; subject++) {
        welch_case single = *own;
        single.subjects = &(int32_t){subject + 1};
        data[subject] = shuffled_value(params, &single, &effect, 0);
    }
}

static welch_lanes judge(const welch_params *params, const welch_case *own, welch_lanes *data, bool plain)
{
    welch_lanes *along = data + params->subjects, *sums = along + params->width;
    if (plain) {
        project(params, own, params->width, along);
        sum_squares(params, own, params->width, along, sums);
    }
    for (int x = 0; x < WELCH_BLOCK && !plain; x += WIDTH) {
        project_vectors(params, own, data, x, along);
        if (params->width == WELCH_STEP)
            square_vectors(params, own, WELCH_STEP, data, x, along, sums);
        else
            square_vectors(params, own, params->width, data, x, along, sums);
    }
    return finish_statistic(params, own, along, sums, sums + params->groups);
}

static void run_box(const vxm_call *call, const welch_params *shared, welch_lanes *rows, bool plain)
{
    const welch_params params = *shared;
    const vxm_window *box = &call->tile.out;
    for (int x = box->first[0]; x < box->end[0]; x += WELCH_BLOCK) {
        const size_t bytes = (size_t)vxm_least(box->end[0] - x, WELCH_BLOCK) * sizeof(float);
        for (int row = 0; row < params.rows; row++)
            memcpy(memset(rows + row, 0, sizeof *rows), vxm_row(call->in[0], &call->tile.in[0], x, row, 0), bytes);
        for (int first = box->first[1]; first < vxm_least(box->first[1] + params.tests, box->end[1]); first++) {
            for (int y = first; y < box->end[1]; y += params.tests) {
                welch_case own = welch_case_of(call, &params, x, y);
                own.matrix = rows->of;
                own.pitch = WELCH_BLOCK;
                if (y == first)
                    add_effects(&params, &own, rows + params.rows);
                const welch_lanes result = judge(&params, &own, rows + params.rows, plain);
                memcpy((float *)call->out + vxm_index(box, x, y, 0), result.of, bytes);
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
