/* Exact Euclidean distances, for the operations distance and expand-labels. */
#ifndef VXM_OPS_MASK_NEAREST_H
#define VXM_OPS_MASK_NEAREST_H

#include "ops/operation.h"

typedef struct vxm_metric {
    const char *name;
    bool labelled;  /* the result is the nearest label, as uint32; otherwise the distance to the nearest zero */
    double step[3]; /* the length of one along each axis; 0 allows none, but some axis must allow one */
    double limit;   /* what is further away does not count */
} vxm_metric;

/* With `labelled`, the image comes from vxm_as_labels. */
vxm_status vxm_add_nearest(vxm_graph *graph, const vxm_metric *metric, vxm_node *image, vxm_node **result);
/* To the background, in lengths of the voxel's finest side. */
vxm_status vxm_distance(vxm_graph *graph, vxm_node *mask, bool by_plane, vxm_node **result);

/* A voxel's sides in lengths of the finest, or of the plane's finest. One that is unknown counts as that. */
void vxm_relative_sides(const vxm_info *info, bool by_plane, double sides[3]);

#endif
