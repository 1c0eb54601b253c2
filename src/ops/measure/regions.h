/* The extent of each label, for operations that keep, drop or renumber labels by it. */
#ifndef VXM_OPS_MEASURE_REGIONS_H
#define VXM_OPS_MEASURE_REGIONS_H

#include "kernels/lookup.h"

extern const vxm_kernel vxm_regions_kernel;

typedef struct vxm_extent {
    uint32_t frame, label;
    uint32_t flag; /* the greatest of `flags`; without those, whether it touches the border (in 2D, of its plane) */
    int64_t voxels;
    uint64_t first; /* the index of its first voxel within the frame */
} vxm_extent;

typedef struct vxm_extents {
    vxm_node *labels; /* from vxm_as_labels */
    vxm_node *flags;  /* uint8; or NULL */
    vxm_node *after;  /* or NULL */
    /* Gets the labels in order, with the row's frame and label filled in. False leaves the label without a row. */
    bool (*decide)(void *state, const vxm_extent *extent, vxm_lookup_row *row);
    vxm_status (*end)(vxm_node *node); /* may rearrange the rows afterwards; or NULL */
    void *state;
    bool by_plane;   /* the first and the last plane are no border */
    bool only_flags; /* `voxels` is not wanted, which spares a large label's many atomics */
} vxm_extents;

/* A `decide` that gives every label its first voxel, as the row's value and high. */
bool vxm_keep_first_voxel(void *state, const vxm_extent *extent, vxm_lookup_row *row);

/* A reduction whose rows are vxm_lookup_row. */
vxm_status vxm_add_extents(vxm_graph *graph, const vxm_extents *extents, vxm_node **node);

#endif
