/* A sweep that sums values as floats, and may divide the sum: the mean over a box. */
#include "device/kernel.cl"
#include "kernels/sweep/params.h"

typedef float value;
#define FOLD_START 0.0F

INLINE value fold(value sum, float weight, value next)
{
    (void)weight;
    return sum + next;
}

INLINE value to_value(uint32_t word, int type, const vxm_sweep_params *params)
{
    (void)params;
    return vxm_word_float(word, type);
}

INLINE uint32_t to_word(value sum, int type, const vxm_sweep_params *params)
{
    (void)type;
    return vxm_float_word(params->divisor > 0 ? sum / params->divisor : sum);
}

#ifdef VARIANT
typedef float2 value2;
typedef float4 value4;
#endif

#include "kernels/sweep/blocks.cl"

#ifndef VARIANT
#define box_sum_voxel blocks_voxel
VXM_PLAIN_KERNEL(box_sum, vxm_sweep_params)
#endif
