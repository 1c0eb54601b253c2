/* Medians of up to about 150 voxels on the GPU, by a network of comparisons in registers. A work item makes two outputs
 * along y. Their windows differ only in the ends of the chords, so the rest is sorted once, and only as far as the
 * ranks that can be a median (ops/rank/median_network.c). Limited by the rate of minima and maxima. */
#include "kernels/window_gpu.cl"

#define COMMON (VOXELS - CHORDS)

#define ORDER(low, high)                                                                                               \
    {                                                                                                                  \
        const value least = min(keys[low], keys[high]);                                                                \
        keys[high] = max(keys[low], keys[high]);                                                                       \
        keys[low] = least;                                                                                             \
    }

/* `keys` are a window's own ends. */
INLINE value median_with(const value *common, value *keys)
{
    value found = common[VOXELS / 2];
    SORT_ENDS
    UNROLL
    for (int i = 0; i < CHORDS; i++)
        found = min(found, max(keys[i], common[VOXELS / 2 - 1 - i]));
    return found;
}

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    VXM_GATHER_CALL;
    const int3 at = window_start(&tile.out, 1);
    if (window_is_outside(&tile.out, at))
        return;
    const window_offsets offsets = window_offsets_at(&call.tile.in[0], at);
    const vxm_sweep_params unflipped = {0};
    GLOBAL const uchar *planes[SIDE_Z];
    value keys[COMMON], ends[CHORDS];
    uint32_t words[2];
    int count = 0;
    UNROLL
    for (int k = 0; k < SIDE_Z; k++)
        planes[k] = window_plane(&call, 0, IN_TYPE, at.z + LOW_Z + k);
#define KEY(i, dy, k) to_value(window_word(planes[k], IN_TYPE, &offsets, i, (dy)-LOW_Y), IN_TYPE, &unflipped)
#define CHORD(i, k, radius)                                                                                            \
    UNROLL                                                                                                             \
    for (int dy = 1 - radius; dy <= radius; dy++)                                                                      \
        keys[count + dy + radius - 1] = KEY(i, dy, k);                                                                 \
    count += 2 * radius;
    EACH_CHORD
    SORT_COMMON
#undef CHORD
#define CHORD(i, k, radius) ends[count++] = KEY(i, row ? radius + 1 : -radius, k);
    UNROLL
    for (int row = 0; row < 2; row++) {
        count = 0;
        EACH_CHORD
        words[row] = to_word(median_with(keys, ends), OUT_TYPE, &unflipped);
    }
    vxm_output_rows(&call, at.x, at.y, at.z, words, 2, 1);
}
