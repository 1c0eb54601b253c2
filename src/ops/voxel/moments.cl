/* The count, sum and sum of squares of the finite voxels, as integers and so free of order. A term is an integer's key,
 * or a float scaled to 32 bits. */
#include "kernels/gather.cl"

typedef struct moments_table {
    float scale[2]; /* two factors, since their product may not be a float */
} moments_table;

/* Sums of 64 bits, each two words of the partial result, the low one first. The squares' halves are summed apart. */
enum { MOMENTS_COUNT, MOMENTS_TERMS, MOMENTS_LOW_SQUARES, MOMENTS_HIGH_SQUARES, MOMENTS_SUMS };

INLINE void moments_take(uint64_t *sums, const moments_table *table, uint32_t word, int type)
{
    const uint32_t finite = 0U - (uint32_t)((type != VXM_FLOAT32) | ((word & ~VXM_SIGN_BIT) < 0x7f800000U));
    const float scaled = type == VXM_FLOAT32 ? vxm_bits_float(word & finite) * table->scale[0] * table->scale[1] : 0;
    const uint32_t term =
        type == VXM_FLOAT32 ? ((uint32_t)(int32_t)vxm_rint(scaled) ^ VXM_SIGN_BIT) & finite : vxm_word_key(word, type);
    const uint64_t square = (uint64_t)term * term;
    sums[MOMENTS_COUNT] += finite & 1U;
    sums[MOMENTS_TERMS] += term;
    sums[MOMENTS_LOW_SQUARES] += square & 0xffffffffU;
    sums[MOMENTS_HIGH_SQUARES] += square >> 32;
}

/* A macro, so that it serves words in any address space. */
#define MOMENTS_REPORT(words, sums)                                                                                    \
    for (int sum = 0; sum < MOMENTS_SUMS; sum++) {                                                                     \
        const uint32_t low = (uint32_t)(sums)[sum];                                                                    \
        const uint32_t carry = vxm_atomic_add(&(words)[2 * sum], low) + low < low;                                     \
        vxm_atomic_add(&(words)[2 * sum + 1], (uint32_t)((sums)[sum] >> 32) + carry);                                  \
    }

#ifndef VARIANT

INLINE void moments_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    const moments_table table = *(GLOBAL const moments_table *)call->table;
    uint64_t sums[MOMENTS_SUMS] = {0, 0, 0, 0};
    moments_take(sums, &table, vxm_input(call, 0, x, y, z), call->tile.in[0].type);
    MOMENTS_REPORT(call->partial, sums)
}

VXM_PLAIN_KERNEL(moments, vxm_no_params)

#else

/* Sums in registers, then in local memory, then once for the group; limited by bandwidth. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_no_params))
{
    __local uint32_t words[2 * MOMENTS_SUMS];
    VXM_GATHER_CALL;
    const int item = (int)(get_local_id(1) * 32 + get_local_id(0));
    const moments_table scales = *(GLOBAL const moments_table *)table;
    uint64_t sums[MOMENTS_SUMS] = {0, 0, 0, 0};
    if (item < 2 * MOMENTS_SUMS)
        words[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    VXM_EACH_PATCH_VOXEL(tile.out)
    {
        moments_take(sums, &scales, vxm_input(&call, 0, x, y, z), IN_TYPE);
    }
    MOMENTS_REPORT(words, sums)
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        for (int i = 0; i < MOMENTS_SUMS; i++)
            sums[i] = upsample(words[2 * i + 1], words[2 * i]);
        MOMENTS_REPORT(partial, sums)
    }
}

#endif
