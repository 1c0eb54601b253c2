/* The mean and the variance over a neighbourhood, summed chord by chord.
 *
 * Each voxel stands for a group of values: their mean is the voxel plus an offset (input 1), and they have a variance
 * (input 2). With one input, the group is the voxel alone. The variance over several groups is the mean of theirs plus
 * that of their means, so a box can be taken one axis at a time. Means are measured from the middle voxel, and squares
 * from the mean, so nothing cancels however far the values lie from 0. */
#include "ops/rank/visit.cl"

INLINE bool is_wider_than_float(int type)
{
    return type == VXM_UINT32 || type == VXM_INT32;
}

/* What an integer loses in becoming a float. */
INLINE float rounding_offset(uint32_t word, int type)
{
    return is_wider_than_float(type) ? (float)(vxm_word_integer(word, type) - (int64_t)vxm_word_float(word, type)) : 0;
}

/* The mean over the groups of their distance from `pivot`; or with `squares`, of their mean square about `mean`. */
INLINE float mean_moment(const vxm_call *call, const vxm_rank_params *params, int x, int y, int z, float pivot,
                         float mean, bool squares)
{
    const int type = call->tile.in[0].type;
    const vxm_window *in = &call->tile.in[0];
    float total = 0;
    for (int i = 0; i < params->chords; i++) {
        const vxm_chord chord = chord_at(call, i);
        const int column = vxm_border(x + chord.dx, in->size[0], params->rows.border);
        const int plane = vxm_border(z + chord.dz, in->size[2], params->rows.border);
        float sum = 0;
        for (int dy = -chord.radius; dy <= chord.radius; dy++) {
            const int row = vxm_border(y + dy, in->size[1], params->rows.border);
            const bool zero = column < 0 || row < 0 || plane < 0;
            const bool grouped = params->inputs > 1 && !zero;
            const uint32_t word = zero ? 0U : vxm_input(call, 0, column, row, plane);
            const float offset =
                grouped ? vxm_bits_float(vxm_input(call, 1, column, row, plane)) : rounding_offset(word, type);
            const float distance = vxm_word_float(word, type) - pivot + offset;
            const float within = grouped && squares ? vxm_bits_float(vxm_input(call, 2, column, row, plane)) : 0;
            sum += squares ? (distance - mean) * (distance - mean) + within : distance;
        }
        total += sum;
    }
    return total / (float)params->voxels;
}

INLINE float pivot_at(const vxm_call *call, const vxm_rank_params *params, int x, int y, int z)
{
    return params->method == VXM_MOMENT_MEAN ? 0 : vxm_word_float(vxm_input(call, 0, x, y, z), call->tile.in[0].type);
}

INLINE void local_moments_voxel(const vxm_call *call, const vxm_rank_params *params, int x, int y, int z)
{
    const float pivot = pivot_at(call, params, x, y, z);
    float moment = mean_moment(call, params, x, y, z, pivot, 0, false);
    if (params->method == VXM_MOMENT_VARIANCE)
        moment = mean_moment(call, params, x, y, z, pivot, moment, true);
    vxm_output(call, x, y, z, vxm_float_word(moment));
}

#ifndef VARIANT
VXM_PLAIN_KERNEL(local_moments, vxm_rank_params)
#elif defined(VARIANT_moments_window)
#include "ops/rank/moments_window_gpu.cl"
#else
#include "ops/rank/local_moments_gpu.cl"
#endif
