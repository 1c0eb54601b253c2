/* The intensities of each frame that become 0 and 1. A region is scaled as the frame that it was cut from. */
#ifndef VXM_OPS_SEGMENT_SCALING_H
#define VXM_OPS_SEGMENT_SCALING_H

#include "ops/voxel/levels.h"

/* The volume that `node` was cut from, by input options, crop or select, with the place of the cut; else the node. */
vxm_node *vxm_cut_from(vxm_node *node, int64_t corner[VXM_AXES]);
/* The same frames in full if `node` is a region, of a type that kernels take; else NULL. */
vxm_status vxm_whole_frames(vxm_graph *graph, vxm_node *node, vxm_node **whole);

/* It must be the graph's own memory. */
typedef struct vxm_scaling {
    /* A region whose own levels in `deciding` are `trained` is what a model was trained on, and keeps its own. */
    const struct vxm_scaling *deciding;
    const double *trained; /* or NULL */

    vxm_levels *own, *whole; /* of each frame; one may be NULL */
    vxm_node *node;          /* fills them */
} vxm_scaling;

/* The percentiles 0.1 and 99.9. `whole` may be NULL. `deciding` and `trained` are set before, or NULL. */
vxm_status vxm_add_scaling(vxm_graph *graph, vxm_node *image, vxm_node *whole, vxm_scaling *scaling);
const vxm_levels *vxm_scaling_of(const vxm_scaling *scaling, int64_t frame);

#endif
