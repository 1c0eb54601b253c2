/* The intensities of each frame that become 0 and 1. A region is scaled as the frame that it was cut from. */
#ifndef VXM_OPS_SEGMENT_SCALING_H
#define VXM_OPS_SEGMENT_SCALING_H

#include "ops/segment/levelled.cl"
#include "ops/voxel/levels.h"

/* The volume that `node` was cut from, by input options, crop or select, with the place of the cut; else the node. */
vxm_node *vxm_cut_from(vxm_node *node, int64_t corner[VXM_AXES]);
/* The same frames in full if `node` is a region, of a type that kernels take; else NULL. */
vxm_status vxm_whole_frames(vxm_graph *graph, vxm_node *node, vxm_node **whole);

/* It must be the graph's own memory. */
typedef struct vxm_scaling {
    /* A region whose own levels in `deciding` are `trained` is what a model was trained on, and keeps its own. */
    const struct vxm_scaling *deciding;
    const double (*trained)[2]; /* or NULL */
    const double (*fixed)[2];   /* instead of percentiles; or NULL */
    int64_t period;             /* how many those have, which the frames take in turn */
    bool first_time;            /* the percentiles of the first time point serve all */

    vxm_levels *own, *whole; /* of each frame; one may be NULL */
    vxm_node *node;          /* fills them */
} vxm_scaling;

/* The percentiles 0.1 and 99.9, unless the levels are fixed. `whole` may be NULL. The first five fields are set before.
 */
vxm_status vxm_add_scaling(vxm_graph *graph, vxm_node *image, vxm_node *whole, vxm_scaling *scaling);
/* Of one that is not fixed. */
const vxm_levels *vxm_scaling_of(const vxm_scaling *scaling, int64_t frame);
/* The intensities of a frame that become 0 and 1. */
void vxm_levels_at(const vxm_scaling *scaling, int64_t frame, double levels[2]);

/* The image on that scale, as float32. `variant` is one of ops/segment/levelled.cl. */
vxm_status vxm_add_levelled(vxm_graph *graph, vxm_node *image, const vxm_scaling *scaling, int variant,
                            vxm_node **node);

#endif
