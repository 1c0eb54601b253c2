/* Replacing each label by what a table says of it. The table may be of any size. */
#ifndef VXM_KERNELS_LOOKUP_H
#define VXM_KERNELS_LOOKUP_H

#include "engine/graph/graph.h"

/* Sorted by frame and label, with each pair once and no label 0. */
typedef struct vxm_lookup_row {
    uint32_t frame, label;
    uint32_t value; /* a word of the result's type */
    uint32_t high;  /* for `marks` */
} vxm_lookup_row;

typedef struct vxm_lookup {
    const char *name;
    vxm_type type;
    vxm_kind kind;
    uint32_t background, missing; /* for label 0, and for a label without a row */
    bool marks; /* a row holds a voxel's index within its frame, and the result is 1 at that voxel alone */

    /* The rows are those of `after`; or with `fill`, those that it appends to the result's own before its pass. */
    vxm_node *after;
    vxm_status (*fill)(vxm_node *result, void *state);
    void *state;
    const bool *identity; /* if it is true once `after` has run, the labels stay as they are; or NULL */
    void (*conclude)(const vxm_node *result, void *state); /* may be NULL */
} vxm_lookup;

/* `labels` comes from vxm_as_labels. The result has the frames of `info`, or if that is NULL of `labels`. */
vxm_status vxm_add_lookup(vxm_graph *graph, const vxm_lookup *lookup, vxm_node *labels, const vxm_info *info,
                          vxm_node **result);

#endif
