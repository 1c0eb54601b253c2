/* The entropy of the bytes in a neighbourhood of n voxels: (f(n) - sum of f(count)) / n, with f(c) = c log2 c. The
 * table has f in fixed point after the chords, so the sum is exact in any order, and a histogram may slide. */
#include "ops/rank/visit.cl"

#define ENTROPY_RUN 32 /* outputs along y for a GPU work item */

typedef struct entropy_counts {
    GLOBAL const uint32_t *terms;
    uint32_t sum;
    uint16_t of[256];
} entropy_counts;

INLINE void entropy_start(entropy_counts *counts, const vxm_call *call, const vxm_rank_params *params)
{
    counts->terms = (GLOBAL const uint32_t *)((GLOBAL const vxm_chord *)call->table + params->chords);
    counts->sum = 0;
    for (int bin = 0; bin < 256; bin++)
        counts->of[bin] = 0;
}

/* Returns the change of the sum. */
INLINE uint32_t entropy_count(entropy_counts *counts, uint32_t bin, int weight)
{
    const int before = counts->of[bin];
    counts->of[bin] = (uint16_t)(before + weight);
    return counts->terms[before + weight] - counts->terms[before];
}

INLINE uint32_t entropy_word(const entropy_counts *counts, const vxm_rank_params *params)
{
    const float unit = vxm_bits_float(counts->terms[params->voxels + 1]);
    return vxm_float_bits((float)(counts->terms[params->voxels] - counts->sum) * unit);
}

INLINE void entropy_column(const vxm_call *call, const vxm_rank_params *params, int x, int first, int end, int z)
{
    entropy_counts counts;
    entropy_start(&counts, call, params);
    for (int y = first; y < end; y++) {
        for (int i = 0; i < params->chords; i++) {
            const vxm_chord chord = chord_at(call, i);
            if (y > first)
                counts.sum += entropy_count(
                    &counts, word_near(call, params, 0, x + chord.dx, y - chord.radius - 1, z + chord.dz), -1);
            for (int dy = y > first ? chord.radius : -chord.radius; dy <= chord.radius; dy++)
                counts.sum += entropy_count(&counts, word_near(call, params, 0, x + chord.dx, y + dy, z + chord.dz), 1);
        }
        vxm_output(call, x, y, z, entropy_word(&counts, params));
    }
}

#ifndef VARIANT

INLINE void entropy_voxel(const vxm_call *call, const vxm_rank_params *params, int x, int y, int z)
{
    entropy_column(call, params, x, y, y + 1, z);
}

VXM_PLAIN_KERNEL(entropy, vxm_rank_params)

#else

/* A work item slides its histogram along y; limited by the accesses to that. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    VXM_GATHER_CALL;
    const int x = tile.out.first[0] + (int)get_global_id(0),
              y = tile.out.first[1] + (int)get_global_id(1) * ENTROPY_RUN;
    if (x < tile.out.end[0])
        entropy_column(&call, &params, x, y, min(y + ENTROPY_RUN, tile.out.end[1]),
                       tile.out.first[2] + (int)get_global_id(2));
}

#endif
