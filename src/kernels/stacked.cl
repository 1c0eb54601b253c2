/* For volumes that hold several numbers for each voxel as rows: number i of (x, y, z) is at (x, y * rows + i, z). */
#ifndef VXM_KERNELS_STACKED_CL
#define VXM_KERNELS_STACKED_CL

#include "device/kernel.cl"

enum {
    STACKED_TAKE,   /* one row of each voxel */
    STACKED_FILTER, /* the table's weights along an axis, within each kind of row, and with zeros beyond the edges */
    STACKED_GATHER, /* for each y, row `first` + y * `step` of the voxel that the table lists at x */
};

typedef struct stacked_params {
    int32_t phase;
    int32_t rows, first, step;
    int32_t axis, radius;
} stacked_params;

INLINE float stacked_at(const vxm_call *call, int x, int y, int z)
{
    return ((GLOBAL const float *)call->in[0])[vxm_index(&call->tile.in[0], x, y, z)];
}

INLINE int64_t stacked_stride(const vxm_window *in, const stacked_params *params)
{
    return params->axis == 0 ? 1 : params->axis == 1 ? in->row * params->rows : in->plane;
}

/* The first and the last tap that lie within the volume. */
INLINE void stacked_taps(const vxm_window *in, const stacked_params *params, int x, int y, int z, int taps[2])
{
    const int at = params->axis == 0 ? x : params->axis == 1 ? y / params->rows : z;
    const int size = params->axis == 0 ? in->size[0] : params->axis == 1 ? in->size[1] / params->rows : in->size[2];
    taps[0] = -vxm_least(params->radius, at);
    taps[1] = vxm_least(params->radius, size - 1 - at);
}

/* Adding 0 at the end makes it the same whether zeros are skipped or not. */
INLINE float stacked_filter(const vxm_call *call, const stacked_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    GLOBAL const float *own = (GLOBAL const float *)call->in[0] + vxm_index(in, x, y, z);
    GLOBAL const float *weights = (GLOBAL const float *)call->table + params->radius;
    const int64_t stride = stacked_stride(in, params);
    int taps[2];
    float sum = 0;
    stacked_taps(in, params, x, y, z, taps);
    for (int tap = taps[0]; tap <= taps[1]; tap++)
        sum = vxm_fma(weights[tap], own[tap * stride], sum);
    return sum + 0.0F;
}

INLINE void stacked_voxel(const vxm_call *call, const stacked_params *params, int x, int y, int z)
{
    const int32_t *size = call->tile.in[0].size;
    float value = 0;
    if (params->phase == STACKED_TAKE)
        value = stacked_at(call, x, y * params->rows + params->first, z);
    if (params->phase == STACKED_FILTER)
        value = stacked_filter(call, params, x, y, z);
    if (params->phase == STACKED_GATHER) {
        const int voxel = (int)((GLOBAL const uint32_t *)call->table)[x], line = voxel / size[0];
        const int height = size[1] / params->rows;
        value = stacked_at(call, voxel % size[0], line % height * params->rows + params->first + y * params->step,
                           line / height);
    }
    ((GLOBAL float *)call->out)[vxm_index(&call->tile.out, x, y, z)] = value;
}

VXM_PLAIN_KERNEL(stacked, stacked_params)

#endif
