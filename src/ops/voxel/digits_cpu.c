/* Radix selection on the CPU: bins are found a block at a time in a vectorised loop, and a short run in which no voxel
 * counts is passed over. Limited by one increment for each voxel in the first radix pass, and later by bandwidth. */
#include "device/simd.h"
#include "ops/voxel/digits.cl"

enum { BLOCK = 256, RUN = 16 };

INLINE void find_bins(uint32_t *restrict bins, uint32_t *restrict beyond, digits_table table, const void *restrict row,
                      int type, int count)
{
    uint32_t low = beyond[0];
    uint32_t high = beyond[1];
    for (int x = 0; x < count; x++) {
        const uint32_t key = vxm_word_key(vxm_load_word(row, type, x), type);
        bins[x] = digits_bin(&table, key);
        low = digits_beyond(low, key, table.last[0]);
        high = digits_beyond(high, key, table.last[1]);
    }
    beyond[0] = low;
    beyond[1] = high;
}

/* Neighbours tend to share a bin, so they count in different copies of it, and their increments need not queue. */
static void count_bins(uint32_t *restrict counts, uint32_t *restrict bins, int count)
{
    for (int x = count; x % RUN; x++)
        bins[x] = DIGITS_BEYOND;
    for (const uint32_t *run = bins; run < bins + count; run += RUN) {
        vxm_words shared = *(const vxm_words *)run;
        for (int i = VXM_LANES; i < RUN; i += VXM_LANES)
            shared &= *(const vxm_words *)(run + i);
        uint32_t none = DIGITS_BEYOND;
        for (int lane = 0; lane < VXM_LANES; lane++)
            none &= shared[lane];
        if (none)
            continue;
        UNROLL
        for (int i = 0; i < RUN; i++)
            counts[i % DIGITS_COPIES * DIGITS_PITCH + run[i]]++;
    }
}

static void digits_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)params;
    const vxm_window *box = &call->tile.out;
    const digits_table *table = call->table;
    uint32_t *counts = memset(workspace, 0, sizeof *counts * DIGITS_COPIES * DIGITS_PITCH);
    uint32_t bins[BLOCK] = {0};
    uint32_t beyond[2] = {0};
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            for (int x = box->first[0]; x < box->end[0]; x += BLOCK) {
                const void *row = vxm_row(call->in[0], &call->tile.in[0], x, y, z);
                const int count = vxm_least(box->end[0] - x, BLOCK);
                VXM_WITH_TYPE(call->tile.in[0].type, TYPE, find_bins(bins, beyond, *table, row, TYPE, count))
                count_bins(counts, bins, count);
            }
        }
    }
    for (int bin = 0; bin < DIGITS_BEYOND; bin++) {
        for (int copy = 1; copy < DIGITS_COPIES; copy++)
            counts[bin] += counts[copy * DIGITS_PITCH + bin];
        if (counts[bin])
            vxm_atomic_add(&call->partial[bin], counts[bin]);
    }
    for (int range = 0; range < 2; range++)
        vxm_atomic_max(&call->partial[DIGITS_BEYOND + range], beyond[range]);
}

VXM_CPU_VARIANTS(digits);
