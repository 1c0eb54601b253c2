/* For the tuned variants whose lanes are voxels. */
#ifndef VXM_OPS_STATS_INFERENCE_LANES_H
#define VXM_OPS_STATS_INFERENCE_LANES_H

#include "device/simd.h"

INLINE vxm_floats vxm_fma_vectors(vxm_floats a, vxm_floats b, vxm_floats c)
{
    for (int lane = 0; lane < VXM_LANES; lane++)
        c[lane] = vxm_fma(a[lane], b[lane], c[lane]);
    return c;
}

/* Maps lie far apart, so the place of a block's results is fetched while they are found. */
INLINE float *vxm_fetch_results(const vxm_call *call, int x, int y, int count)
{
    enum { LINE = 16 };
    float *to = (float *)call->out + vxm_index(&call->tile.out, x, y, 0);
    for (int i = 0; i < count + LINE - 1; i += LINE)
        __builtin_prefetch(to + vxm_least(i, count - 1), 1);
    return to;
}

/* A whole block is copied without a loop. */
INLINE void vxm_copy_lanes(float *to, const void *from, int count, int block)
{
    if (count == block)
        memcpy(to, from, (size_t)block * sizeof *to);
    else
        memcpy(to, from, (size_t)count * sizeof *to);
}

#endif
