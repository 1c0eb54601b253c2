/* A sweep that sums values times weights, as floats. */
#include "device/kernel.cl"
#include "kernels/sweep/params.h"

typedef float value;
#define FOLD_START 0.0F

INLINE value fold(value sum, float weight, value next)
{
    return vxm_fma(weight, next, sum);
}

INLINE float weight_at(GLOBAL const void *table, int index)
{
    return ((GLOBAL const float *)table)[index];
}

INLINE value to_value(uint32_t word, int type, const vxm_sweep_params *params)
{
    (void)params;
    return vxm_word_float(word, type);
}

INLINE uint32_t to_word(value sum, int type, const vxm_sweep_params *params)
{
    (void)type, (void)params;
    return vxm_float_word(sum);
}

#ifndef VARIANT

#include "kernels/sweep/sweep.cl"
#define correlate_voxel sweep_voxel
VXM_PLAIN_KERNEL(correlate, vxm_sweep_params)

#else

typedef float4 value4;

INLINE float4 weights_at(GLOBAL const void *table, int index)
{
    return *(GLOBAL const float4 *)((GLOBAL const float *)table + index);
}

#include "kernels/sweep/sweep_gpu.cl"

#endif
