/* Long windows on the CPU (kernels/sweep/blocks.cl). Each lane folds a line of its own: neighbouring columns, or rows
 * that are transposed on the way in and out. Four folds for each output; limited by bandwidth.
 *
 * The including file defines what kernels/sweep/sweep_cpu.h asks for. */
#include "device/transpose.h"
#include "kernels/sweep/sweep_cpu.h"

enum { TOTAL_ROW = VXM_STRIP, HEAD_ROW };

INLINE values *vector_at(value *block, int row, int64_t pitch)
{
    return (values *)(block + row * pitch);
}

INLINE void total_block(value *block, int64_t pitch, int span)
{
    values total = (values){0} + FOLD_START;
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++) {
        if (i % 2 == 0 && i == span % VXM_STRIP)
            *vector_at(block, HEAD_ROW, pitch) = total;
        total = fold_lanes(total, 0, *vector_at(block, i, pitch));
    }
    *vector_at(block, TOTAL_ROW, pitch) = total;
}

/* The strip whose own block is number `own` in a ring of `count`. `to` may be that block. */
INLINE void fold_strip(value *to, value *ring, int64_t pitch, int count, int own, int span)
{
    const int64_t size = VXM_BLOCK_ROWS * pitch;
    const int head = span % VXM_STRIP;
    values before[VXM_STRIP];
    values sum = (values){0} + FOLD_START;
    UNROLL
    for (int i = VXM_STRIP - 1; i >= 0; i--)
        before[i] = sum = fold_lanes(sum, 0, *vector_at(ring + own * size, i, pitch));
    sum = (values){0} + FOLD_START;
    for (int left = span / VXM_STRIP; left > 0; left--) {
        own = own + 1 == count ? 0 : own + 1;
        sum = fold_lanes(sum, 0, *vector_at(ring + own * size, left > 1 ? TOTAL_ROW : HEAD_ROW, pitch));
    }
    const int64_t after = own * size + head * pitch;
    const int64_t beyond = (own + 1 == count ? 0 : own + 1) * size + (head - VXM_STRIP) * pitch;
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++) {
        sum = fold_lanes(sum, 0, *(values *)(ring + ((head + i < VXM_STRIP ? after : beyond) + i * pitch)));
        *vector_at(to, i, pitch) = fold_lanes(sum, 0, before[i]);
    }
}

/* Rows that lie far apart are fetched this many ahead. The address may lie outside the buffer. */
INLINE void prefetch_row(const void *voxels, const vxm_window *window, const vxm_window *box, int axis, int at,
                         int across)
{
    const ahead row = rows_ahead(voxels, window, axis, box->first[0], at + 2, across);
    for (int byte = 0; byte < (box->end[0] - box->first[0]) * row.voxel_bytes; byte += 64)
        __builtin_prefetch((const void *)(row.first + (uintptr_t)byte), 0, 2); /* NOLINT(performance-no-int-to-ptr) */
}

/* Leaves out the rows that no output of the piece needs, since they may lie outside the tile. */
static void pack_block(value *block, const vxm_call *call, const vxm_sweep_params *params, int first, int across)
{
    const vxm_window *box = &call->tile.out;
    const int axis = params->axis;
    const int width = box->end[0] - box->first[0];
    const int end = vxm_least(first + VXM_STRIP, box->end[axis] + params->taps / 2);
    for (int at = vxm_most(first, box->first[axis] - params->taps / 2); at < end; at++) {
        const int from = vxm_border(at, box->size[axis], params->border);
        prefetch_row(call->in[0], &call->tile.in[0], box, axis, from, across);
        load_row(block + (int64_t)(at - first) * VXM_SWEEP_PITCH, call, params, box->first[0], width,
                 axis == 1 ? from : across, axis == 1 ? across : from);
    }
    for (int x = 0; x < width; x += VXM_LANES)
        total_block(block + x, VXM_SWEEP_PITCH, params->taps - 1);
}

static void blocks_along_columns(const vxm_call *call, const vxm_sweep_params *params, int across, value *workspace)
{
    const vxm_window *box = &call->tile.out;
    const int axis = params->axis;
    const int span = params->taps - 1;
    const int count = span / VXM_STRIP + 2;
    const int first = box->first[axis] / VXM_STRIP * VXM_STRIP;
    value *ring = workspace + (int64_t)VXM_STRIP * VXM_SWEEP_PITCH;
    int packed = 0;
    int oldest = 0; /* in the ring */
    for (int strip = 0, at = first; at < box->end[axis]; strip++, at += VXM_STRIP) {
        for (; packed < strip + count; packed++, oldest = oldest + 1 == count ? 0 : oldest + 1)
            pack_block(ring + (int64_t)oldest * VXM_BLOCK_ROWS * VXM_SWEEP_PITCH, call, params,
                       first - span / 2 + packed * VXM_STRIP, across);
        for (int x = 0; x < box->end[0] - box->first[0]; x += VXM_LANES)
            fold_strip(workspace + x, ring + x, VXM_SWEEP_PITCH, count, oldest, span);
        for (int to = vxm_most(at, box->first[axis]); to < vxm_least(at + VXM_STRIP, box->end[axis]); to++) {
            prefetch_row(call->out, box, box, axis, to, across);
            store_row(workspace + (int64_t)(to - at) * VXM_SWEEP_PITCH, call, params, axis == 1 ? to : across,
                      axis == 1 ? across : to);
        }
    }
}

/* As many rows from `y` as there are lanes, or those that remain. */
static void blocks_along_rows(const vxm_call *call, const vxm_sweep_params *params, int y, int z, value *workspace)
{
    const vxm_window *box = &call->tile.out;
    const int span = params->x_taps - 1;
    const int lines = vxm_least(box->end[1] - y, VXM_LANES);
    const int skipped = box->first[0] % VXM_STRIP;
    const int width = box->end[0] - box->first[0];
    const int strips = (skipped + width + VXM_STRIP - 1) / VXM_STRIP;
    const int count = strips + span / VXM_STRIP + 1;
    const int64_t pitch = (int64_t)(count | 1) * VXM_STRIP;
    value *blocks = workspace + VXM_LANES * pitch;
    for (int line = 0; line < lines; line++)
        load_row(workspace + line * pitch + skipped, call, params, box->first[0] - span / 2, width + span, y + line, z);
    for (int64_t number = 0; number < count; number++) {
        value *block = blocks + number * VXM_BLOCK_ROWS * VXM_LANES;
        for (int64_t i = 0; i < VXM_STRIP; i += VXM_LANES)
            vxm_transpose(block + i * VXM_LANES, VXM_LANES, workspace + number * VXM_STRIP + i, pitch);
        total_block(block, VXM_LANES, span);
    }
    for (int strip = 0; strip < strips; strip++) {
        value *block = blocks + (int64_t)strip * VXM_BLOCK_ROWS * VXM_LANES;
        fold_strip(block, blocks, VXM_LANES, count, strip, span);
        for (int64_t i = 0; i < VXM_STRIP; i += VXM_LANES)
            vxm_transpose(workspace + (int64_t)strip * VXM_STRIP + i, pitch, block + i * VXM_LANES, VXM_LANES);
    }
    for (int line = 0; line < lines; line++)
        store_row(workspace + line * pitch + skipped, call, params, y + line, z);
}

static void blocks_tuned(const vxm_call *call, const vxm_sweep_params *params, value *workspace)
{
    const vxm_window *box = &call->tile.out;
    if (params->taps > VXM_MOST_DIRECT_TAPS) {
        for (int across = box->first[3 - params->axis]; across < box->end[3 - params->axis]; across++)
            blocks_along_columns(call, params, across, workspace);
    } else if (params->x_taps > VXM_MOST_DIRECT_TAPS) {
        for (int z = box->first[2]; z < box->end[2]; z++) {
            for (int y = box->first[1]; y < box->end[1]; y += VXM_LANES)
                blocks_along_rows(call, params, y, z, workspace);
        }
    } else {
        sweep_tuned(call, params, workspace);
    }
}
