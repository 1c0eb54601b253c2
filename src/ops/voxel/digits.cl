/* One pass of a radix selection of two ranks. Each has a range of keys, whose voxels are counted by their leading
 * digit within it. The least key beyond each range is found too, for it may be the next rank's. */
#include "kernels/gather.cl"

#define DIGITS_BITS 11
#define DIGITS_BINS (1 << DIGITS_BITS)

/* The ranges are equal or apart. Equal ones are counted once, as the first. */
typedef struct digits_table {
    uint32_t first[2], last[2];
    uint32_t shift;
} digits_table;

/* The words of the partial result: both ranges' counts, and the keys beyond, flipped so that they start as 0. */
enum { DIGITS_BEYOND = 2 * DIGITS_BINS, DIGITS_WORDS = DIGITS_BEYOND + 2 };

/* A CPU thread's workspace holds several copies of the counts, which do not start in the same set of the cache. */
enum { DIGITS_COPIES = 8, DIGITS_PITCH = DIGITS_BEYOND + 80 };

/* DIGITS_BEYOND for a key in neither range. */
INLINE uint32_t digits_bin(const digits_table *table, uint32_t key)
{
    const uint32_t low = key - table->first[0];
    const uint32_t high = key - table->first[1];
    const uint32_t other =
        high <= table->last[1] - table->first[1] ? DIGITS_BINS + (high >> table->shift) : DIGITS_BEYOND;
    return low <= table->last[0] - table->first[0] ? low >> table->shift : other;
}

INLINE uint32_t digits_beyond(uint32_t found, uint32_t key, uint32_t last)
{
    const uint32_t flipped = ~key & (0U - (uint32_t)(key > last));
    return flipped > found ? flipped : found;
}

#ifndef VARIANT

INLINE void digits_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    const digits_table table = *(GLOBAL const digits_table *)call->table;
    const uint32_t key = vxm_word_key(vxm_input(call, 0, x, y, z), call->tile.in[0].type);
    const uint32_t bin = digits_bin(&table, key);
    if (bin < DIGITS_BEYOND)
        vxm_atomic_add(&call->partial[bin], 1U);
    for (int range = 0; range < 2; range++)
        vxm_atomic_max(&call->partial[DIGITS_BEYOND + range], digits_beyond(0, key, table.last[range]));
}

VXM_PLAIN_KERNEL(digits, vxm_no_params)

#else

/* A group counts its patch in local memory; limited by those atomics in the first radix pass, and later by bandwidth.
 */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_no_params))
{
    __local uint32_t words[DIGITS_WORDS];
    VXM_GATHER_CALL;
    const digits_table ranges = *(GLOBAL const digits_table *)table;
    const int item = (int)(get_local_id(1) * 32 + get_local_id(0));
    const int items = (int)get_local_size(1) * 32;
    uint32_t beyond[2] = {0, 0};
    for (int i = item; i < DIGITS_WORDS; i += items)
        words[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    VXM_EACH_PATCH_VOXEL(tile.out)
    {
        const uint32_t key = vxm_word_key(vxm_input(&call, 0, x, y, z), IN_TYPE);
        const uint32_t bin = digits_bin(&ranges, key);
        if (bin < DIGITS_BEYOND)
            atomic_inc(&words[bin]);
        beyond[0] = digits_beyond(beyond[0], key, ranges.last[0]);
        beyond[1] = digits_beyond(beyond[1], key, ranges.last[1]);
    }
    atomic_max(&words[DIGITS_BEYOND], beyond[0]);
    atomic_max(&words[DIGITS_BEYOND + 1], beyond[1]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = item; i < DIGITS_WORDS; i += items) {
        if (i >= DIGITS_BEYOND)
            atomic_max(&partial[i], words[i]);
        else if (words[i])
            atomic_add(&partial[i], words[i]);
    }
}

#endif
