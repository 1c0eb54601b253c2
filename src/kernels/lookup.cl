/* Looks labels up in a slice of a table. Voxels whose labels lie beyond the slice are left for a later launch, and the
 * least of those labels is noted in the workspace's first word. */
#include "device/voxelwise.cl"

enum { LOOKUP_LABEL = 1, LOOKUP_VALUE, LOOKUP_HIGH, LOOKUP_ROW_WORDS }; /* the rows follow one row's worth of header */

typedef struct lookup_params {
    uint32_t lowest, highest; /* the labels that this slice decides */
    uint32_t first;           /* the first row's label */
    int32_t rows;
    int32_t dense; /* the rows' labels are consecutive */
    uint32_t background, missing;
    int32_t marks, identity;
} lookup_params;

/* -1 if there is none. */
INLINE int lookup_row(GLOBAL const uint32_t *rows, const lookup_params *params, uint32_t label)
{
    if (params->dense)
        return label - params->first < (uint32_t)params->rows ? (int)(label - params->first) : -1;
    int at = 0;
    for (int end = params->rows; at < end;) {
        const int middle = (at + end) / 2;
        const bool below = rows[middle * LOOKUP_ROW_WORDS + LOOKUP_LABEL] < label;
        at = below ? middle + 1 : at;
        end = below ? end : middle;
    }
    return at < params->rows && rows[at * LOOKUP_ROW_WORDS + LOOKUP_LABEL] == label ? at : -1;
}

INLINE uint32_t lookup_word(const vxm_call *call, const lookup_params *params, uint32_t label, int x, int y, int z)
{
    GLOBAL const uint32_t *rows = call->partial + LOOKUP_ROW_WORDS;
    if (label == 0 || params->identity)
        return label ? label : params->background;
    const int row = lookup_row(rows, params, label);
    if (row < 0)
        return params->missing;
    const uint32_t value = rows[row * LOOKUP_ROW_WORDS + LOOKUP_VALUE];
    if (!params->marks)
        return value;
    const vxm_window *out = &call->tile.out;
    const uint64_t index = (uint64_t)(((int64_t)z * out->size[1] + y) * out->size[0] + x);
    return index == ((uint64_t)rows[row * LOOKUP_ROW_WORDS + LOOKUP_HIGH] << 32 | value);
}

INLINE void lookup_voxel(const vxm_call *call, const lookup_params *params, int x, int y, int z)
{
    const uint32_t label = vxm_input(call, 0, x, y, z);
    if (label > params->highest) {
        if (label - 1 < vxm_peek(call->partial))
            vxm_atomic_min(call->partial, label - 1);
    } else if (label >= params->lowest) {
        vxm_output(call, x, y, z, lookup_word(call, params, label, x, y, z));
    }
}

#ifndef VARIANT

VXM_PLAIN_KERNEL(lookup, lookup_params)

#else

/* For a slice that decides every label. A work item loads several rows before it looks any up; limited by bandwidth. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(lookup_params))
{
    VXM_GATHER_CALL;
    const int x = tile.out.first[0] + (int)get_global_id(0), z = tile.out.first[2] + (int)get_global_id(2);
    const int y = tile.out.first[1] + (int)get_global_id(1) * VXM_VOXELWISE_ROWS;
    uint32_t labels[VXM_VOXELWISE_ROWS], words[VXM_VOXELWISE_ROWS];
    if (x >= tile.out.end[0] || y >= tile.out.end[1])
        return;
    UNROLL
    for (int i = 0; i < VXM_VOXELWISE_ROWS; i++)
        labels[i] = vxm_input(&call, 0, x, min(y + i, tile.out.end[1] - 1), z);
    UNROLL
    for (int i = 0; i < VXM_VOXELWISE_ROWS; i++) {
        const bool as_before = i > 0 && labels[i] == labels[i - (i > 0)] && !params.marks;
        words[i] = as_before ? words[i - (i > 0)] : lookup_word(&call, &params, labels[i], x, y + i, z);
    }
    vxm_output_rows(&call, x, y, z, words, VXM_VOXELWISE_ROWS, 1);
}

#endif
