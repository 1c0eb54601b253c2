/* Moments on the GPU. A work item makes a few outputs along y, which share each chord's address. Where clamping does
 * not give the border, it takes the plain variant. Limited by the rate of instructions. */

#define RUN VXM_MOMENT_RUN
#ifdef cl_intel_vec_len_hint /* Intel's compiler for processors would vectorise the loop, and so reorder its sums */
#define IN_ORDER _Pragma("clang loop vectorize(disable) unroll(disable)")
#else
#define IN_ORDER _Pragma("unroll 1")
#endif

INLINE uint32_t word_in_column(const vxm_call *call, int input, int type, int64_t column, int y)
{
    GLOBAL const uchar *origin = (GLOBAL const uchar *)call->in[input] + column * vxm_voxel_bytes(type);
    return vxm_load_word(origin, type, (int64_t)y * (int)call->tile.in[input].row);
}

/* As mean_moment, into `means`. */
INLINE void mean_moments(float *means, const float *pivots, const vxm_call *call, const vxm_rank_params *params,
                         int3 at, bool grouped, bool squares)
{
    const vxm_window *in = call->tile.in;
    float totals[RUN] = {0};
    for (int number = 0; number < params->chords; number++) {
        const int4 chord = ((GLOBAL const int4 *)call->table)[number];
        const int x = clamp(at.x + chord.x, in->first[0], in->end[0] - 1);
        const int z = clamp(at.z + chord.z, in->first[2], in->end[2] - 1);
        const int64_t columns[] = {vxm_index(in, x, 0, z), vxm_index(in + 1, x, 0, z), vxm_index(in + 2, x, 0, z)};
        float sums[RUN] = {0};
        IN_ORDER for (int dy = -chord.w; dy <= chord.w; dy++)
        {
            UNROLL
            for (int i = 0; i < RUN; i++) {
                const int y = clamp(at.y + dy + i, in->first[1], in->end[1] - 1);
                const uint32_t word = word_in_column(call, 0, IN_TYPE, columns[0], y);
                float term = vxm_word_float(word, IN_TYPE) - pivots[i];
                if (grouped || is_wider_than_float(IN_TYPE))
                    term += grouped ? as_float(word_in_column(call, 1, VXM_FLOAT32, columns[1], y))
                                    : rounding_offset(word, IN_TYPE);
                if (squares)
                    term = (term - means[i]) * (term - means[i]);
                if (squares && grouped)
                    term += as_float(word_in_column(call, 2, VXM_FLOAT32, columns[2], y));
                sums[i] += term;
            }
        }
        UNROLL
        for (int i = 0; i < RUN; i++)
            totals[i] += sums[i];
    }
    UNROLL
    for (int i = 0; i < RUN; i++)
        means[i] = totals[i] / (float)params->voxels;
}

INLINE void moments_of_run(const vxm_call *call, const vxm_rank_params *params, int3 at, int length, bool grouped)
{
    float pivots[RUN];
    float moments[RUN];
    UNROLL
    for (int i = 0; i < RUN; i++)
        pivots[i] = pivot_at(call, params, at.x, at.y + min(i, length - 1), at.z);
    mean_moments(moments, pivots, call, params, at, grouped, false);
    if (params->method == VXM_MOMENT_VARIANCE)
        mean_moments(moments, pivots, call, params, at, grouped, true);
    UNROLL
    for (int i = 0; i < RUN; i++) {
        if (i < length)
            vxm_output(call, at.x, at.y + i, at.z, vxm_float_word(moments[i]));
    }
}

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_rank_params))
{
    VXM_GATHER_CALL;
    call.tile.in[1].type = call.tile.in[2].type = VXM_FLOAT32;
    const int3 at = (int3)(tile.out.first[0] + (int)get_global_id(0), tile.out.first[1] + (int)get_global_id(1) * RUN,
                           tile.out.first[2] + (int)get_global_id(2));
    if (at.x >= tile.out.end[0] || at.z >= tile.out.end[2])
        return;
    const int length = min(RUN, tile.out.end[1] - at.y);
    const int3 radius = (int3)(params.radius[0], params.radius[1], params.radius[2]);
    const int3 size = (int3)(tile.out.size[0], tile.out.size[1], tile.out.size[2]);
    if (params.rows.border != VXM_BORDER_NEAREST && any(at < radius || at + (int3)(1, length, 1) > size - radius)) {
        for (int i = 0; i < length; i++)
            local_moments_voxel(&call, &params, at.x, at.y + i, at.z);
    } else if (params.inputs > 1) {
        moments_of_run(&call, &params, at, length, true);
    } else {
        moments_of_run(&call, &params, at, length, false);
    }
}
