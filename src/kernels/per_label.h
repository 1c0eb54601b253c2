/* Reductions that give a row for each label or pair of labels, of any number. per_label.cl describes the rows. */
#ifndef VXM_KERNELS_PER_LABEL_H
#define VXM_KERNELS_PER_LABEL_H

#include "engine/graph/graph.h"
#include "engine/graph/tile_context.h"
#include "kernels/per_label.cl"

/* The start of the state of every per-label reduction. */
typedef struct vxm_per_label {
    int maxima, sums;
    int slot_bits; /* that the last tile needed */
} vxm_per_label;

static inline int vxm_strip_axis(const vxm_tile_context *context)
{
    return context->on_gpu ? VXM_Y : VXM_X;
}

/* Fills in a work's workspace and rows. */
void vxm_per_label_describe(vxm_per_label *per_label, vxm_work *work);
/* For `compute`: contributes the tile's rows, of which several may have one key. `layout` is the first field of the
 * kernel's parameters. */
vxm_status vxm_per_label_tile(vxm_tile_context *context, per_label_layout *layout, double cost);
/* For `end`: leaves one row for each key, in order. */
vxm_status vxm_per_label_merge(vxm_node *node);

/* Replaces the node's rows by what `convert` makes of each; it returns false to drop one. */
typedef bool (*vxm_row_converter)(void *state, const uint32_t *row, void *converted);
vxm_status vxm_convert_rows(vxm_node *node, int row_bytes, vxm_row_converter convert, void *state);

vxm_wide vxm_per_label_sum(const vxm_per_label *per_label, const uint32_t *row, int sum);

static inline uint64_t vxm_per_label_first(const uint32_t *row)
{
    return (uint64_t)row[PER_LABEL_FIRST_HIGH] << 32 | row[PER_LABEL_FIRST_LOW];
}

#endif
