/* Sweeps on the GPU. A work item folds 16 neighbouring outputs at once from a window that slides through registers, so
 * each load serves 16 taps. Limited by bandwidth up to about 40 taps, and by arithmetic beyond.
 *
 * The including file defines what ops/sweep/sweep.cl asks for, `value4` and weights_at(table, index). */

#include "ops/sweep/border.cl"

#define ROW_TAPS 128 /* taken at a time along x alone */
/* Rows in local memory are four words past a multiple of 16 apart, so that eight of them cover all banks. */
#ifdef FORM_sweep_rows
#define PITCH (256 + ROW_TAPS + VXM_STRIP + 4)
#else
#define PITCH (256 + VXM_STRIP + 4)
#endif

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

/* The voxels along the sweep's axis through one point. */
typedef struct column {
    GLOBAL const uchar *origin;
    int stride; /* bytes */
    int first, end, size;
    bool zero; /* it lies in a border of zeros */
} column;

INLINE column column_at(const vxm_call *call, const vxm_sweep_params *params, int x, int across)
{
    const vxm_window *in = &call->tile.in[0];
    const bool along_y = params->axis == 1;
    const int64_t index = vxm_index(in, vxm_most(x, in->first[0]), along_y ? 0 : across, along_y ? across : 0);
    const column line = {(GLOBAL const uchar *)call->in[0] + index * vxm_voxel_bytes(IN_TYPE),
                         (int)(along_y ? in->row : in->plane) * vxm_voxel_bytes(IN_TYPE),
                         along_y ? in->first[1] : in->first[2],
                         along_y ? in->end[1] : in->end[2],
                         along_y ? in->size[1] : in->size[2],
                         x < 0};
    return line;
}

INLINE value column_value(const column *line, const vxm_sweep_params *params, int at)
{
    return to_value(vxm_load_word(line->origin + (int64_t)at * line->stride, IN_TYPE, 0), IN_TYPE, params);
}

/* Loads 16 values from `at`, of which the first `wanted` matter. */
INLINE void load_block(value *block, const column *line, const vxm_sweep_params *params, int at, int wanted)
{
    if (wanted <= 0)
        return;
    if (wanted >= VXM_STRIP && at >= line->first && at + VXM_STRIP <= line->end && !line->zero) {
        GLOBAL const uchar *next = line->origin + (int64_t)at * line->stride;
        UNROLL
        for (int i = 0; i < VXM_STRIP; i++, next += line->stride)
            block[i] = to_value(vxm_load_word(next, IN_TYPE, 0), IN_TYPE, params);
    } else if (params->border == VXM_BORDER_NEAREST || (at >= 0 && at + wanted <= line->size && !line->zero)) {
        const int last = clamp(at + wanted - 1, line->first, line->end - 1);
        UNROLL
        for (int i = 0; i < VXM_STRIP; i++)
            block[i] = column_value(line, params, clamp(at + i, line->first, last));
    } else {
        /* Rare, so it is a loop; shifting the block keeps its indices constant and so in registers. */
        _Pragma("unroll 1") for (int i = 0; i < VXM_STRIP; i++)
        {
            const int from = vxm_border_within(at + i, line->size, params->border, line->first, line->end);
            UNROLL
            for (int j = 1; j < VXM_STRIP; j++)
                block[j - 1] = block[j];
            block[VXM_STRIP - 1] =
                from < 0 || line->zero ? to_value(0U, IN_TYPE, params) : column_value(line, params, from);
        }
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
#ifdef FORM_sweep_short
    load_block(window + VXM_STRIP, line, params, first + VXM_STRIP, params->taps - 1);
    fold_short(sums, window, call->table, 0, params->taps);
#else
    for (int tap = 0; tap < params->taps; tap += VXM_STRIP) {
        load_block(window + VXM_STRIP, line, params, first + tap + VXM_STRIP, params->taps - tap - 1);
        fold_block(sums, window, call->table, tap, params->taps - tap);
    }
#endif
}

/* Where a work item's strip lies: its first position along the sweep's axis, and its place on the third axis. */
INLINE int2 strip_of(const vxm_window *box, const vxm_sweep_params *params)
{
    const int2 first = params->axis == 1 ? (int2)(box->first[1], box->first[2]) : (int2)(box->first[2], box->first[1]);
    return first + (int2)((int)get_global_id(1) * VXM_STRIP, (int)get_global_id(2));
}

INLINE void store_strip(const value *sums, const vxm_call *call, const vxm_sweep_params *params, int x, int2 strip)
{
    const vxm_window *box = &call->tile.out;
    const bool along_y = params->axis == 1;
    const int count = (along_y ? box->end[1] : box->end[2]) - strip.x;
    const int64_t stride = (along_y ? box->row : box->plane) * vxm_voxel_bytes(OUT_TYPE);
    GLOBAL uchar *next =
        (GLOBAL uchar *)call->out +
        vxm_index(box, x, along_y ? strip.x : strip.y, along_y ? strip.y : strip.x) * vxm_voxel_bytes(OUT_TYPE);
    if (count >= VXM_STRIP) {
        UNROLL
        for (int i = 0; i < VXM_STRIP; i++, next += stride)
            vxm_store_word(next, OUT_TYPE, 0, to_word(sums[i], OUT_TYPE, params));
        return;
    }
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++, next += stride) {
        if (i < count)
            vxm_store_word(next, OUT_TYPE, 0, to_word(sums[i], OUT_TYPE, params));
    }
}

#ifdef FORM_sweep_columns

__kernel void FORM(VXM_KERNEL_ARGUMENTS(vxm_sweep_params))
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

/* Along x a group works on 16 rows in local memory. Work items fill and drain them by columns, which keeps global
 * accesses coalesced, and fold them by stretches of 16 along a row. */

INLINE void load_stretch(value *block, __local const value4 *from)
{
    UNROLL
    for (int i = 0; i < VXM_STRIP; i += 4) {
        const value4 four = from[i / 4];
        block[i] = four.x;
        block[i + 1] = four.y;
        block[i + 2] = four.z;
        block[i + 3] = four.w;
    }
}

INLINE __local value4 *own_stretch(__local value4 *rows)
{
    const int item = (int)get_local_id(0);
    return rows + item % VXM_STRIP * (PITCH / 4) + item / VXM_STRIP * (VXM_STRIP / 4);
}

INLINE void fold_row(value *sums, __local const value4 *from, GLOBAL const void *table, int weights, int taps)
{
    value window[2 * VXM_STRIP];
    load_stretch(window, from);
#ifdef FORM_sweep_short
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

INLINE void put_column(__local value4 *rows, int at, const value *values)
{
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++)
        ((__local value *)rows)[i * PITCH + at] = values[i];
}

INLINE column column_beside(const vxm_call *call, const vxm_sweep_params *params, int x, int across)
{
    const vxm_window *in = &call->tile.in[0];
    return column_at(call, params, vxm_border_within(x, in->size[0], params->border, in->first[0], in->end[0]), across);
}

/* `width` outputs from `x` in each row. Starts with a barrier of its own. */
INLINE void drain_rows(value *sums, __local value4 *rows, const vxm_call *call, const vxm_sweep_params *params, int x,
                       int width, int2 strip)
{
    const int item = (int)get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item / VXM_STRIP * VXM_STRIP < width) {
        UNROLL
        for (int i = 0; i < VXM_STRIP; i += 4)
            own_stretch(rows)[i / 4] = (value4)(sums[i], sums[i + 1], sums[i + 2], sums[i + 3]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < width) {
        UNROLL
        for (int i = 0; i < VXM_STRIP; i++)
            sums[i] = ((__local const value *)rows)[i * PITCH + item];
        store_strip(sums, call, params, x + item, strip);
    }
}

#ifndef FORM_sweep_rows

/* Each work item folds one column, the halo's included, so the result between the two axes never leaves the chip. */
__kernel void FORM(VXM_KERNEL_ARGUMENTS(vxm_sweep_params))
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

__kernel void FORM(VXM_KERNEL_ARGUMENTS(vxm_sweep_params))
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
