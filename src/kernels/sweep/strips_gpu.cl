/* How the GPU variants of sweeps load and store strips of 16 values, along columns and along rows. */
#include "kernels/sweep/border.cl"

#define ROW_TAPS 128 /* taken at a time along x alone */
/* Rows in local memory are four words past a multiple of 16 apart, so that eight of them cover all banks. */
#ifdef VARIANT_sweep_rows
#define PITCH (256 + ROW_TAPS + VXM_STRIP + 4)
#else
#define PITCH (256 + VXM_STRIP + 4)
#endif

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
    const int skipped = (along_y ? box->first[1] : box->first[2]) - strip.x;
    const int stored = vxm_stored_type(call);
    const int64_t stride = (along_y ? box->row : box->plane) * vxm_voxel_bytes(stored);
    GLOBAL uchar *next =
        (GLOBAL uchar *)call->out +
        vxm_index(box, x, along_y ? strip.x : strip.y, along_y ? strip.y : strip.x) * vxm_voxel_bytes(stored);
    uint32_t words[VXM_STRIP];
    if (count <= 0 || skipped >= VXM_STRIP)
        return;
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++) {
        const int at = strip.x + min(max(i, skipped), count - 1);
        words[i] =
            vxm_epilogue(call, x, along_y ? at : strip.y, along_y ? strip.y : at, to_word(sums[i], OUT_TYPE, params));
    }
    if (count >= VXM_STRIP && skipped <= 0) {
        UNROLL
        for (int i = 0; i < VXM_STRIP; i++, next += stride)
            vxm_store_word(next, stored, 0, words[i]);
        return;
    }
    UNROLL
    for (int i = 0; i < VXM_STRIP; i++, next += stride) {
        if (i >= skipped && i < count)
            vxm_store_word(next, stored, 0, words[i]);
    }
}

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
    if (item < width && x + item >= call->tile.out.first[0]) {
        UNROLL
        for (int i = 0; i < VXM_STRIP; i++)
            sums[i] = ((__local const value *)rows)[i * PITCH + item];
        store_strip(sums, call, params, x + item, strip);
    }
}
