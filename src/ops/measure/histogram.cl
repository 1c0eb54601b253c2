/* Counts voxels into bins. The host gives the bins' edges as keys, so no rounding decides where a voxel goes; float
 * arithmetic only guesses the bin, and a wrong guess is searched for. */
#include "kernels/gather.cl"

#define HISTOGRAM_NEAR_BINS 4096 /* counted close to the processor by the tuned variants */

typedef struct histogram_params {
    int32_t most_bins; /* in any frame */
} histogram_params;

/* Followed by the least key of each bin. */
typedef struct histogram_table {
    uint32_t lowest, highest; /* keys; voxels outside are not counted */
    float origin, scale;      /* for the guess */
    int32_t bins;
} histogram_table;

INLINE int histogram_guess(const histogram_table *table, uint32_t word, int type)
{
    const float guess = (vxm_word_float(word, type) - table->origin) * table->scale;
    const float positive = guess > 0 ? guess : 0;
    return (int)(positive < (float)(table->bins - 1) ? positive : (float)(table->bins - 1));
}

/* -1 for a voxel that is not counted. */
INLINE int histogram_bin(const histogram_table *table, GLOBAL const uint32_t *edges, uint32_t key, int guess)
{
    if (key < table->lowest || key > table->highest)
        return -1;
    if (key >= edges[guess] && (guess == table->bins - 1 || key < edges[guess + 1]))
        return guess;
    int bin = 0;
    for (int end = table->bins; end - bin > 1;) {
        const int middle = (bin + end) / 2;
        bin = key >= edges[middle] ? middle : bin;
        end = key >= edges[middle] ? end : middle;
    }
    return bin;
}

INLINE int histogram_bin_at(const vxm_call *call, const histogram_table *table, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    const uint32_t word = vxm_input(call, 0, x, y, z);
    GLOBAL const uint32_t *edges = (GLOBAL const uint32_t *)((GLOBAL const histogram_table *)call->table + 1);
    return histogram_bin(table, edges, vxm_word_key(word, type), histogram_guess(table, word, type));
}

#ifndef VARIANT

INLINE void histogram_voxel(const vxm_call *call, const histogram_params *params, int x, int y, int z)
{
    (void)params;
    const histogram_table table = *(GLOBAL const histogram_table *)call->table;
    const int bin = histogram_bin_at(call, &table, x, y, z);
    if (bin >= 0)
        vxm_atomic_add(&call->partial[bin], 1U);
}

VXM_PLAIN_KERNEL(histogram, histogram_params)

#else

/* The first bins, where the background lies, are counted in local memory; limited by its atomics. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(histogram_params))
{
    __local uint32_t counts[HISTOGRAM_NEAR_BINS];
    VXM_GATHER_CALL;
    const histogram_table layout = *(GLOBAL const histogram_table *)table;
    const int item = (int)(get_local_id(1) * 32 + get_local_id(0));
    const int items = (int)get_local_size(1) * 32;
    const int near = vxm_least(layout.bins, HISTOGRAM_NEAR_BINS);
    for (int bin = item; bin < near; bin += items)
        counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    VXM_EACH_PATCH_VOXEL(tile.out)
    {
        const int bin = histogram_bin_at(&call, &layout, x, y, z);
        if (bin >= near)
            atomic_inc(&partial[bin]);
        else if (bin >= 0)
            atomic_inc(&counts[bin]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = item; bin < near; bin += items) {
        if (counts[bin])
            atomic_add(&partial[bin], counts[bin]);
    }
}

#endif
