/* Matrices with a row for each voxel, whose columns run along x and are padded with zeros to whole vectors. A product
 * takes eight rows of the result in each work item, which share its loads. */
#ifndef VXM_OPS_FMRI_SAMPLES_CL
#define VXM_OPS_FMRI_SAMPLES_CL

#include "device/lanes.cl"
#include "kernels/elementary.cl"
#include "ops/fmri/samples_layout.cl"

INLINE GLOBAL const float *samples_at(const vxm_call *call, int input, int x, int y)
{
    return (GLOBAL const float *)call->in[input] + vxm_index(&call->tile.in[input], x, y, 0);
}

INLINE void samples_standardise(const vxm_call *call, const samples_params *params, int voxel)
{
    GLOBAL const float *series = samples_at(call, 0, voxel, 0);
    GLOBAL float *to = (GLOBAL float *)call->out + vxm_index(&call->tile.out, 0, voxel, 0);
    const int count = params->depth;
    float mean = 0, squares = 0;
    for (int t = 0; t < count; t++)
        mean += to[t] = series[t * call->tile.in[0].time] - *series;
    mean /= (float)count;
    for (int t = 0; t < count; t++)
        squares = vxm_fma(to[t] - mean, to[t] - mean, squares);
    const bool varies = squares > 0 && squares < 1e38F;
    const float scale = vxm_sqrt((float)count / squares);
    for (int t = 0; t < call->tile.out.size[0]; t++)
        to[t] = t < count && varies ? (to[t] - mean) * scale : (float)(t == count);
}

/* sums[j] is the sum over n of the lanes at a + n * a_step, times b[n * b_step + offsets[j]]. The last has the squares.
 */
INLINE void samples_multiply(GLOBAL const float *a, int64_t a_step, GLOBAL const float *b, int64_t b_step,
                             const int64_t offsets[SAMPLES_ROWS], int count, vxm_floats sums[SAMPLES_ROWS + 1])
{
    UNROLL
    for (int j = 0; j <= SAMPLES_ROWS; j++)
        sums[j] = vxm_spread(0.0F);
    for (int n = 0; n < count; n++) {
        const vxm_floats lanes = vxm_lanes_at(a + n * a_step);
        UNROLL
        for (int j = 0; j < SAMPLES_ROWS; j++)
            sums[j] = vxm_fma_lanes(b[n * b_step + offsets[j]], lanes, sums[j]);
        sums[SAMPLES_ROWS] = vxm_fma_each(lanes, lanes, sums[SAMPLES_ROWS]);
    }
}

INLINE float samples_tanh(float value)
{
    const float size = vxm_abs(value), fall = vxm_expf(-2 * (size < 20 ? size : 20));
    return vxm_with_sign((1 - fall) / (1 + fall), value);
}

INLINE void samples_lanes(const vxm_call *call, const samples_params *params, int x, int item, int z)
{
    const int y = params->first + item * SAMPLES_ROWS;
    const bool crosses = params->phase == SAMPLES_CROSS;
    vxm_floats sums[SAMPLES_ROWS + 1];
    int64_t offsets[SAMPLES_ROWS];
    UNROLL
    for (int j = 0; j < SAMPLES_ROWS; j++)
        offsets[j] = crosses ? j : vxm_least(j, params->end - 1 - y) * call->tile.in[0].row;
    if (crosses) {
        const int last = call->tile.in[1].size[0] - SAMPLES_ROWS, voxel = z * SAMPLES_CHUNK;
        samples_multiply(samples_at(call, 0, x, voxel), call->tile.in[0].row,
                         samples_at(call, 1, vxm_least(y, last), voxel), call->tile.in[1].row, offsets,
                         vxm_least(SAMPLES_CHUNK, call->tile.in[0].size[1] - voxel), sums);
        if (y > last)
            sums[0] = sums[SAMPLES_ROWS];
    } else {
        samples_multiply((GLOBAL const float *)call->table + x, call->tile.out.size[0], samples_at(call, 0, 0, y), 1,
                         offsets, params->depth, sums);
    }
    UNROLL
    for (int j = 0; j < SAMPLES_ROWS; j++) {
        GLOBAL float *to = (GLOBAL float *)call->out + vxm_index(&call->tile.out, x, y + j, z);
        if (y + j >= params->end)
            break;
        vxm_lanes_at(to) = sums[j];
        for (int lane = 0; lane < VXM_LANES && params->phase == SAMPLES_BEND; lane++)
            to[lane] = samples_tanh(to[lane]);
    }
}

/* The work items count the result's columns, its blocks of rows, and its planes. */
INLINE void samples_voxel(const vxm_call *call, const samples_params *params, int x, int y, int z)
{
    if (params->phase == SAMPLES_STANDARDISE)
        samples_standardise(call, params, params->first + x);
    else if (x % VXM_LANES == 0)
        samples_lanes(call, params, x, y, params->plane + z);
}

VXM_PLAIN_KERNEL(samples, samples_params)

#endif
