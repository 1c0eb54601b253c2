/* The extremes, count and sum of the voxels whose keys lie in a range. The sum is of integers, so it is free of order:
 * an integer's key, or a float scaled to 31 bits. */
#include "kernels/gather.cl"

typedef struct summary_table {
    uint32_t lowest, highest; /* keys */
    float scale[2];           /* two factors, since their product may not be a float */
} summary_table;

#define SUMMARY_BIAS 0x40000000 /* makes a scaled float positive */
enum { SUMMARY_LEAST, SUMMARY_GREATEST, SUMMARY_COUNT, SUMMARY_NOT_FINITE, SUMMARY_SUM, SUMMARY_CARRY, SUMMARY_WORDS };

typedef struct summary_accumulator {
    uint32_t least, greatest; /* `least` is flipped, so that both start as 0 */
    uint32_t count, not_finite;
    uint64_t sum;
} summary_accumulator;

INLINE void summary_take(summary_accumulator *accumulator, const summary_table *table, uint32_t word, int type)
{
    const uint32_t key = vxm_word_key(word, type);
    const uint32_t inside = 0U - (uint32_t)((key >= table->lowest) & (key <= table->highest));
    const float scaled = vxm_bits_float(word & inside) * table->scale[0] * table->scale[1];
    const uint32_t term = type == VXM_FLOAT32 ? (uint32_t)(int32_t)vxm_rint(scaled) + SUMMARY_BIAS : key;
    accumulator->least = (~key & inside) > accumulator->least ? ~key & inside : accumulator->least;
    accumulator->greatest = (key & inside) > accumulator->greatest ? key & inside : accumulator->greatest;
    accumulator->count += inside & 1U;
    accumulator->not_finite += type == VXM_FLOAT32 && (word & ~VXM_SIGN_BIT) >= 0x7f800000U;
    accumulator->sum += term & inside;
}

/* A macro, so that it serves words in any address space. */
#define SUMMARY_REPORT(words, accumulator)                                                                             \
    do {                                                                                                               \
        const uint32_t low = (uint32_t)(accumulator).sum;                                                              \
        const uint32_t carry = vxm_atomic_add(&(words)[SUMMARY_SUM], low) + low < low;                                 \
        vxm_atomic_add(&(words)[SUMMARY_CARRY], (uint32_t)((accumulator).sum >> 32) + carry);                          \
        vxm_atomic_max(&(words)[SUMMARY_LEAST], (accumulator).least);                                                  \
        vxm_atomic_max(&(words)[SUMMARY_GREATEST], (accumulator).greatest);                                            \
        vxm_atomic_add(&(words)[SUMMARY_COUNT], (accumulator).count);                                                  \
        vxm_atomic_add(&(words)[SUMMARY_NOT_FINITE], (accumulator).not_finite);                                        \
    } while (0)

#ifndef VARIANT

INLINE void summary_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    const summary_table table = *(GLOBAL const summary_table *)call->table;
    summary_accumulator accumulator = {0, 0, 0, 0, 0};
    summary_take(&accumulator, &table, vxm_input(call, 0, x, y, z), call->tile.in[0].type);
    SUMMARY_REPORT(call->partial, accumulator);
}

VXM_PLAIN_KERNEL(summary, vxm_no_params)

#else

/* Accumulates in registers, then in local memory, then once for the group; limited by bandwidth. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_no_params))
{
    __local uint32_t words[SUMMARY_WORDS];
    VXM_GATHER_CALL;
    const int item = (int)(get_local_id(1) * 32 + get_local_id(0));
    const summary_table limits = *(GLOBAL const summary_table *)table;
    summary_accumulator accumulator = {0, 0, 0, 0, 0};
    if (item < SUMMARY_WORDS)
        words[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    VXM_EACH_PATCH_VOXEL(tile.out)
    {
        summary_take(&accumulator, &limits, vxm_input(&call, 0, x, y, z), IN_TYPE);
    }
    SUMMARY_REPORT(words, accumulator);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item == 0) {
        const summary_accumulator all = {words[SUMMARY_LEAST], words[SUMMARY_GREATEST], words[SUMMARY_COUNT],
                                         words[SUMMARY_NOT_FINITE], upsample(words[SUMMARY_CARRY], words[SUMMARY_SUM])};
        SUMMARY_REPORT(partial, all);
    }
}

#endif
