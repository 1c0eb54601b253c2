/* Converts between the types that kernels take: rounds to nearest, ties to even, and saturates. */
#include "device/kernel.cl"

/* The words of the partial result. */
enum { CAST_CLIPPED, CAST_NOT_A_NUMBER, CAST_HAD_VALUES, CAST_HAS_VALUES, CAST_WORDS };

typedef struct cast_accumulator {
    uint32_t clipped, not_a_number, had_values, has_values;
} cast_accumulator;

INLINE uint32_t cast_float(float value, int to, cast_accumulator *accumulator)
{
    const float least = (float)vxm_smallest_integer(to);
    const float beyond = (float)(vxm_largest_integer(to) + 1); /* a power of two, so exact */
    const float rounded = vxm_rint(value);
    const bool low = rounded < least;
    const bool high = rounded >= beyond;
    const float safe = ((rounded >= least) & (rounded < beyond)) ? rounded : 0;
    const uint32_t word = to == VXM_UINT32 ? (uint32_t)safe : (uint32_t)(int32_t)safe;
    accumulator->clipped += low | high;
    accumulator->not_a_number += value != value;
    return low ? (uint32_t)vxm_smallest_integer(to) : high ? (uint32_t)vxm_largest_integer(to) : word;
}

INLINE uint32_t cast_integer(int64_t value, int to, cast_accumulator *accumulator)
{
    const int64_t least = vxm_smallest_integer(to);
    const int64_t most = vxm_largest_integer(to);
    accumulator->clipped += (value < least) | (value > most);
    return (uint32_t)(value < least ? least : value > most ? most : value);
}

INLINE uint32_t cast_word(uint32_t word, int from, int to, cast_accumulator *accumulator)
{
    uint32_t result;
    if (to == VXM_FLOAT32)
        result = vxm_float_bits(vxm_word_float(word, from));
    else if (from == VXM_FLOAT32)
        result = cast_float(vxm_bits_float(word), to, accumulator);
    else
        result = cast_integer(vxm_word_integer(word, from), to, accumulator);
    accumulator->had_values |= from == VXM_FLOAT32 ? word << 1 : word;
    accumulator->has_values |= result;
    return result;
}

/* The flags are looked at first, or every voxel would queue for the same two words. */
INLINE void cast_report(GLOBAL uint32_t *partial, const cast_accumulator *accumulator)
{
    if (accumulator->clipped)
        vxm_atomic_add(&partial[CAST_CLIPPED], accumulator->clipped);
    if (accumulator->not_a_number)
        vxm_atomic_add(&partial[CAST_NOT_A_NUMBER], accumulator->not_a_number);
    if (accumulator->had_values && !vxm_peek(&partial[CAST_HAD_VALUES]))
        vxm_atomic_max(&partial[CAST_HAD_VALUES], 1U);
    if (accumulator->has_values && !vxm_peek(&partial[CAST_HAS_VALUES]))
        vxm_atomic_max(&partial[CAST_HAS_VALUES], 1U);
}

/* Between equal types it is a copy, which has no partial result. */
INLINE void cast_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    const int from = call->tile.in[0].type;
    const int to = call->tile.out.type;
    const uint32_t word = vxm_input(call, 0, x, y, z);
    cast_accumulator accumulator = {0, 0, 0, 0};
    vxm_output(call, x, y, z, from == to ? word : cast_word(word, from, to, &accumulator));
    cast_report(call->partial, &accumulator);
}

VXM_PLAIN_KERNEL(cast, vxm_no_params)
