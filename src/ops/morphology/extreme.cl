/* A sweep that takes the minimum or the maximum: the rank filters over a box. */
#include "ops/morphology/keys.cl"

INLINE float weight_at(GLOBAL const void *table, int index)
{
    (void)table, (void)index;
    return 0;
}

#ifndef FORM

#include "ops/sweep/sweep.cl"
#define extreme_voxel sweep_voxel
VXM_PLAIN_KERNEL(extreme, vxm_sweep_params)

#else

typedef uint4 value4;

INLINE float4 weights_at(GLOBAL const void *table, int index)
{
    return (float4)(0);
}

#include "ops/sweep/sweep_gpu.cl"

#endif
