/* Sweeps whose fold takes no weights, in a time that hardly grows with the window.
 *
 * Outputs come in strips of 16 from the volume's origin, and inputs in blocks of 16 from one radius before it. The
 * windows of a strip share their middle: whole blocks and the head of one more, whose totals serve many strips. Each
 * window adds the end of the strip's own block before that, and up to 16 values after it. Nothing is ever subtracted,
 * and only values within the window take part, so sums are accurate and the same under every tiling.
 *
 * The including file defines what kernels/sweep/sweep.cl asks for, but for the weights; and `value2` and `value4` for a
 * GPU. */

INLINE float weight_at(GLOBAL const void *table, int index)
{
    (void)table, (void)index;
    return 0;
}

#if defined(VARIANT_blocks_columns) || defined(VARIANT_blocks_rows)

#include "kernels/sweep/blocks_gpu.cl"

#elif defined(VARIANT)

INLINE float4 weights_at(GLOBAL const void *table, int index)
{
    return (float4)(0);
}

#include "kernels/sweep/sweep_gpu.cl"

#else

#include "kernels/sweep/sweep.cl"

/* Folds `count` values into `sum`, from `at` along the sweep's axis in steps of `step`. */
INLINE value fold_run(value sum, const vxm_call *call, const vxm_sweep_params *params, const int place[3], int at,
                      int count, int step)
{
    const int axis = params->taps ? params->axis : 0;
    const vxm_window *in = &call->tile.in[0];
    const int size = axis == 0 ? in->size[0] : axis == 1 ? in->size[1] : in->size[2];
    for (int i = 0; i < count; i++) {
        const int from = vxm_border(at + i * step, size, params->border);
        sum = fold(sum, 0,
                   sweep_read(call, params, axis == 0 ? from : place[0], axis == 1 ? from : place[1],
                              axis == 2 ? from : place[2]));
    }
    return sum;
}

INLINE void blocks_voxel(const vxm_call *call, const vxm_sweep_params *params, int x, int y, int z)
{
    const int span = vxm_most(params->taps, params->x_taps) - 1;
    if (span < VXM_MOST_DIRECT_TAPS) {
        sweep_voxel(call, params, x, y, z);
        return;
    }
    const int place[3] = {x, y, z};
    const int at = params->taps == 0 ? x : params->axis == 1 ? y : z;
    const int in_strip = at % VXM_STRIP;
    const int first = at - in_strip - span / 2;
    value sum = FOLD_START;
    for (int block = VXM_STRIP; block <= span; block += VXM_STRIP)
        sum = fold(sum, 0,
                   fold_run(FOLD_START, call, params, place, first + block, vxm_least(span - block, VXM_STRIP), 1));
    sum = fold_run(sum, call, params, place, first + span, in_strip + 1, 1);
    sum = fold(sum, 0, fold_run(FOLD_START, call, params, place, first + VXM_STRIP - 1, VXM_STRIP - in_strip, -1));
    vxm_output(call, x, y, z, to_word(sum, call->tile.out.type, params));
}

#endif
