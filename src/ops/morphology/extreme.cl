/* A sweep that takes the minimum or the maximum: the rank filters over a box. */
#include "ops/morphology/keys.cl"

INLINE float weight_at(GLOBAL const void *table, int index)
{
    (void)table, (void)index;
    return 0;
}

#ifndef IN_TYPE

#include "ops/sweep/sweep.cl"
#define extreme_voxel sweep_voxel
VXM_PLAIN_KERNEL(extreme, vxm_sweep_params)

#else

typedef uint4 value4;

INLINE float4 weights_at(GLOBAL const void *table, int index)
{
    return (float4)(0);
}

#if defined(FORM_extreme_columns)
#define SWEEP_COLUMNS extreme_columns
#elif defined(FORM_extreme_rows)
#define SWEEP_ROWS extreme_rows
#else
#define SWEEP_BOTH extreme_both
#endif
#include "ops/sweep/sweep_gpu.cl"

#endif
