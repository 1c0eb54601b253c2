/* The histogram on the CPU: keys and guesses are vectorised, and each thread counts in its workspace, which it adds to
 * the tile's once for a piece. Limited by the one increment for each voxel. */
#include "device/simd.h"
#include "ops/measure/histogram.cl"

enum { BLOCK = 256 };

INLINE void count_block(uint32_t *restrict counts, histogram_table table, const uint32_t *edges, const void *row,
                        int type, int count)
{
    uint32_t keys[BLOCK];
    int guesses[BLOCK];
    for (int x = 0; x < count; x++) {
        const uint32_t word = vxm_load_word(row, type, x);
        keys[x] = vxm_word_key(word, type);
        guesses[x] = histogram_guess(&table, word, type);
    }
    for (int x = 0; x < count; x++)
        counts[1 + histogram_bin(&table, edges, keys[x], guesses[x])]++;
}

static void histogram_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)params;
    const vxm_window *box = &call->tile.out;
    const histogram_table *table = call->table;
    uint32_t *counts = workspace; /* the first is for voxels that are not counted */
    memset(counts, 0, (size_t)(table->bins + 1) * sizeof *counts);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            for (int x = box->first[0]; x < box->end[0]; x += BLOCK) {
                const void *row = vxm_row(call->in[0], &call->tile.in[0], x, y, z);
                const int count = vxm_least(box->end[0] - x, BLOCK);
                VXM_WITH_TYPE(call->tile.in[0].type, TYPE,
                              count_block(counts, *table, (const uint32_t *)(table + 1), row, TYPE, count))
            }
        }
    }
    for (int bin = 0; bin < table->bins; bin++) {
        if (counts[1 + bin])
            vxm_atomic_add(&call->partial[bin], counts[1 + bin]);
    }
}

VXM_CPU_VARIANTS(histogram);
