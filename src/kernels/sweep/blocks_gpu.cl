/* Long windows on the GPU (kernels/sweep/blocks.cl). A work item makes one strip, and the items of a line share the
 * totals of their blocks through local memory. Up to three loads for each output, two of them from the cache; limited
 * by bandwidth. */
#include "kernels/sweep/strips_gpu.cl"

#ifdef VARIANT_blocks_rows
#define ALONG_ROWS true
#define LINES VXM_STRIP
#else
#define ALONG_ROWS false
#define LINES 32
#endif

/* What a work item loads for the strips that start at `at` along the folded axis, if it is within `wanted` of that. */
INLINE void load_strips(value *block, const vxm_call *call, const vxm_sweep_params *params, int2 across, int at,
                        int wanted)
{
#ifdef VARIANT_blocks_rows
    const int item = (int)get_local_id(0);
    const column line = column_beside(call, params, at + item, across.y);
    load_block(block, &line, params, across.x, item < wanted ? VXM_STRIP : 0);
#else
    const int offset = (int)get_local_id(1) * VXM_STRIP;
    const column line = column_at(call, params, vxm_least(across.x, call->tile.out.end[0] - 1), across.y);
    load_block(block, &line, params, at + offset, offset < wanted ? VXM_STRIP : 0);
#endif
}

/* Along x, work items load columns and fold stretches of rows. Those of the values after an item's middle that the
 * group now holds, `distance` on from the item's own stretch, go into `after`. Either way, it is a barrier. */
INLINE void transpose_strips(value *block, value *after, __local value4 *rows, int distance)
{
#ifdef VARIANT_blocks_rows
    put_column(rows, (int)get_local_id(0), block);
    barrier(CLK_LOCAL_MEM_FENCE);
    load_stretch(block, own_stretch(rows));
    const uint first = (uint)((int)get_local_id(0) / VXM_STRIP * VXM_STRIP + distance);
    UNROLL
    for (int i = 0; i < VXM_STRIP; i += 2) {
        if (first + i < (uint)get_local_size(0)) {
            const value2 two = ((__local const value2 *)own_stretch(rows) + distance / 2)[i / 2];
            after[i] = two.x;
            after[i + 1] = two.y;
        }
    }
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

/* The group's blocks are numbers `first` and on. Those of them in the middle of this item's strip join `middle`. */
INLINE value share_totals(value middle, const value *block, __local value *totals, int span, int first, int strips)
{
    const int item = (int)(get_local_id(1) * get_local_size(0) + get_local_id(0));
    value total = FOLD_START;
    value head = FOLD_START;
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++) {
        head = i % 2 == 0 && i == span % VXM_STRIP ? total : head;
        total = fold(total, 0, block[i]);
    }
    totals[item] = total;
    totals[256 + item] = head;
    barrier(CLK_LOCAL_MEM_FENCE);
    const int own = item / LINES - first;
    const int last = own + span / VXM_STRIP;
    for (int other = vxm_most(own + 1, 0); other <= vxm_least(last, strips - 1); other++)
        middle = fold(middle, 0, totals[(other == last ? 256 : 0) + other * LINES + item % LINES]);
    return middle;
}

__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_sweep_params))
{
    __local value totals[2 * 256];
    VXM_GATHER_CALL;
    const int strips = (int)(get_local_size(0) * get_local_size(1)) / LINES;
#ifdef VARIANT_blocks_rows
    __local value4 rows[VXM_STRIP * PITCH / 4];
    const int span = params.x_taps - 1;
    const int at = (tile.out.first[0] / VXM_STRIP + vxm_group(0) * strips) * VXM_STRIP;
    const int end = tile.out.end[0];
    const int2 across = strip_of(&call.tile.out, &params);
#else
    __local value4 *rows = 0;
    const bool along_y = params.axis == 1;
    const int span = params.taps - 1;
    const int at = ((along_y ? tile.out.first[1] : tile.out.first[2]) / VXM_STRIP + vxm_group(1) * strips) * VXM_STRIP;
    const int end = along_y ? tile.out.end[1] : tile.out.end[2];
    const int2 across = (int2)(tile.out.first[0] + (int)get_global_id(0), strip_of(&call.tile.out, &params).y);
#endif
    const int length = vxm_least(end - at, strips * VXM_STRIP);
    value own[VXM_STRIP] = {0};
    value sums[VXM_STRIP] = {0};
    value further[VXM_STRIP] = {0};
    const int step = strips * VXM_STRIP;
    load_strips(own, &call, &params, across, at - span / 2, length + span);
    if (ALONG_ROWS)
        load_strips(further, &call, &params, across, at - span / 2 + step, length + span - step);
    else
        load_strips(sums, &call, &params, across, at + span / 2, length);
    transpose_strips(own, sums, rows, span);
    value middle = share_totals(FOLD_START, own, totals, span, 0, strips);
    for (int done = step; done < length + span; done += step) {
        if (!ALONG_ROWS || done > step)
            load_strips(further, &call, &params, across, at - span / 2 + done, length + span - done);
        transpose_strips(further, sums, rows, span - done);
        middle = share_totals(middle, further, totals, span, done / VXM_STRIP, strips);
    }
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++)
        sums[i] = middle = fold(middle, 0, sums[i]);
    value before = FOLD_START;
    UNROLL
    for (int i = VXM_STRIP - 1; i >= 0; i--) {
        before = fold(before, 0, own[i]);
        sums[i] = fold(sums[i], 0, before);
    }
#ifdef VARIANT_blocks_rows
    drain_rows(sums, rows, &call, &params, at, length, across);
#else
    if (across.x < tile.out.end[0])
        store_strip(sums, &call, &params, across.x, (int2)(at + (int)get_local_id(1) * VXM_STRIP, across.y));
#endif
}
