/* Sweeps on the GPU. A work item folds 16 neighbouring outputs at once from a window that slides through registers, so
 * each load serves 16 taps. Limited by bandwidth up to about 40 taps, and by arithmetic beyond.
 *
 * The including file defines what kernels/sweep/sweep.cl asks for, `value4` and weights_at(table, index). */

#include "kernels/sweep/strips_gpu.cl"

/* Folds the next 16 taps, or the `left` that remain, and slides the window on. */
INLINE void fold_block(value *sums, value *window, GLOBAL const void *table, int weights, int left)
{
    UNROLL
    for (int quad = 0; quad < VXM_STRIP; quad += 4) {
        if (quad >= left)
            break;
        const float4 four = weights_at(table, weights + quad);
        const float weight[4] = {four.x, four.y, four.z, four.w};
        UNROLL
        for (int tap = 0; tap < 4; tap++) {
            if (quad + tap < left) {
                UNROLL
                for (int i = 0; i < VXM_STRIP; i++)
                    sums[i] = fold(sums[i], weight[tap], window[quad + tap + i]);
            }
        }
    }
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++)
        window[i] = window[VXM_STRIP + i];
}

/* Up to 17 taps need no loop, which frees enough registers for a third more work items to be in flight. */
INLINE void fold_short(value *sums, value *window, GLOBAL const void *table, int weights, int taps)
{
    fold_block(sums, window, table, weights, taps);
    if (taps > VXM_STRIP) {
        const float weight = weight_at(table, weights + VXM_STRIP);
        UNROLL
        for (int i = 0; i < VXM_STRIP; i++)
            sums[i] = fold(sums[i], weight, window[i]);
    }
}

INLINE void start_sums(value *sums)
{
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++)
        sums[i] = FOLD_START;
}

/* The 16 outputs from `at` along a column. */
INLINE void fold_column(value *sums, const vxm_call *call, const vxm_sweep_params *params, const column *line, int at)
{
    value window[2 * VXM_STRIP];
    const int first = at - params->taps / 2;
    start_sums(sums);
    load_block(window, line, params, first, VXM_STRIP);
#ifdef VARIANT_sweep_short
    load_block(window + VXM_STRIP, line, params, first + VXM_STRIP, params->taps - 1);
    fold_short(sums, window, call->table, 0, params->taps);
#else
    for (int tap = 0; tap < params->taps; tap += VXM_STRIP) {
        load_block(window + VXM_STRIP, line, params, first + tap + VXM_STRIP, params->taps - tap - 1);
        fold_block(sums, window, call->table, tap, params->taps - tap);
    }
#endif
}

#ifdef VARIANT_sweep_columns

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_sweep_params))
{
    VXM_GATHER_CALL;
    const int x = tile.out.first[0] + (int)get_global_id(0);
    const int2 strip = strip_of(&call.tile.out, &params);
    if (x >= tile.out.end[0] || strip.x >= (params.axis == 1 ? tile.out.end[1] : tile.out.end[2]))
        return;
    value sums[VXM_STRIP];
    const column line = column_at(&call, &params, x, strip.y);
    fold_column(sums, &call, &params, &line, strip.x);
    store_strip(sums, &call, &params, x, strip);
}

#else

INLINE void fold_row(value *sums, __local const value4 *from, GLOBAL const void *table, int weights, int taps)
{
    value window[2 * VXM_STRIP];
    load_stretch(window, from);
#ifdef VARIANT_sweep_short
    load_stretch(window + VXM_STRIP, from + VXM_STRIP / 4);
    fold_short(sums, window, table, weights, taps);
#else
    for (int tap = 0; tap < taps; tap += VXM_STRIP) {
        if (taps - tap > 1)
            load_stretch(window + VXM_STRIP, from + (tap + VXM_STRIP) / 4);
        fold_block(sums, window, table, weights + tap, taps - tap);
    }
#endif
}

#ifndef VARIANT_sweep_rows

/* Each work item folds one column, the halo's included, so the result between the two axes never leaves the chip. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_sweep_params))
{
    __local value4 rows[VXM_STRIP * PITCH / 4];
    VXM_GATHER_CALL;
    const int item = (int)get_local_id(0);
    const int span = ((int)get_local_size(0) - params.x_taps + 1) / VXM_STRIP * VXM_STRIP;
    const int x = tile.out.first[0] + vxm_group(0) * span;
    const int width = vxm_least(span, tile.out.end[0] - x);
    const int2 strip = strip_of(&call.tile.out, &params);
    value sums[VXM_STRIP];
    if (item < width + params.x_taps - 1) {
        const column line = column_beside(&call, &params, x - params.x_taps / 2 + item, strip.y);
        fold_column(sums, &call, &params, &line, strip.x);
        put_column(rows, item, sums);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    start_sums(sums);
    if (item / VXM_STRIP * VXM_STRIP < width)
        fold_row(sums, own_stretch(rows), table, params.x_weights, params.x_taps);
    drain_rows(sums, rows, &call, &params, x, width, strip);
}

#else

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_sweep_params))
{
    __local value4 rows[VXM_STRIP * PITCH / 4];
    VXM_GATHER_CALL;
    const int item = (int)get_local_id(0);
    const int x = tile.out.first[0] + vxm_group(0) * (int)get_local_size(0);
    const int width = vxm_least((int)get_local_size(0), tile.out.end[0] - x);
    const int2 strip = strip_of(&call.tile.out, &params);
    value sums[VXM_STRIP];
    start_sums(sums);
    for (int tap = 0; tap < params.x_taps; tap += ROW_TAPS) {
        const int taps = vxm_least(params.x_taps - tap, ROW_TAPS);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int at = item; at < width + taps - 1; at += (int)get_local_size(0)) {
            value block[VXM_STRIP];
            const column line = column_beside(&call, &params, x - params.x_taps / 2 + tap + at, strip.y);
            load_block(block, &line, &params, strip.x, VXM_STRIP);
            put_column(rows, at, block);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item / VXM_STRIP * VXM_STRIP < width)
            fold_row(sums, own_stretch(rows), table, params.x_weights + tap, taps);
    }
    drain_rows(sums, rows, &call, &params, x, width, strip);
}

#endif
#endif
