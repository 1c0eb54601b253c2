/* The median, or another rank, of a neighbourhood of an odd number of voxels. It is taken of keys, so NaN is the
 * greatest. */
#include "ops/morphology/keys.cl"
#include "ops/rank/visit.cl"

#ifndef VARIANT

/* The median lies from `low` to `high`. Each pass counts the keys up to a guess between them, and moves one end to
 * the nearest key on the median's side of the guess. */
INLINE void median_voxel(const vxm_call *call, const vxm_rank_params *params, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    value low = 0;
    value high = FOLD_START;
    while (low < high) {
        const value guess = low + (high - low) / 2;
        value under = 0;
        value over = FOLD_START;
        int count = 0;
        for (int i = 0; i < params->chords; i++) {
            const vxm_chord chord = chord_at(call, i);
            for (int dy = chord.dy - chord.radius; dy <= chord.dy + chord.radius; dy++) {
                const value key =
                    to_value(word_near(call, params, 0, x + chord.dx, y + dy, z + chord.dz), type, &params->rows);
                count += key <= guess;
                under = key <= guess && key > under ? key : under;
                over = key > guess && key < over ? key : over;
            }
        }
        high = count > params->rank ? under : high;
        low = count > params->rank ? low : over;
    }
    vxm_output(call, x, y, z, to_word(low, type, &params->rows));
}

VXM_PLAIN_KERNEL(median, vxm_rank_params)

#elif defined(VARIANT_median_pairs)
#include "ops/rank/pairs_gpu.cl"
#elif defined(VARIANT_median_slide)
#include "ops/rank/slide_gpu.cl"
#else
#include "ops/rank/small_gpu.cl"
#endif
