/* One image that train learns from, and the samples that it gives by either method. */
#ifndef VXM_OPS_SEGMENT_EXAMPLES_H
#define VXM_OPS_SEGMENT_EXAMPLES_H

#include "ops/segment/learning.h"
#include "ops/segment/strokes.h"

/* It must be the graph's own memory. The caller sets the first four, and the description's bank as for opening. */
typedef struct vxm_example {
    vxm_fitting *fitting;
    vxm_node *annotation; /* from vxm_match_annotation */
    vxm_node *mask;       /* from vxm_learning_mask; or NULL */
    vxm_node *features;   /* that were computed before, on the annotation's grid; or NULL */
    vxm_description description;

    vxm_strokes strokes;
    vxm_node *described;  /* the reduction that adds the samples of supervoxels */
    int64_t first_sample; /* of those */
} vxm_example;

/* For an open bank. */
vxm_status vxm_describe_supervoxels(vxm_graph *graph, const vxm_args *args, vxm_example *example);

/* Each adds the samples, or with `dry_run` plans that. The bank's levels of the first time point are then known. The
 * second needs the strokes. */
vxm_status vxm_sample_supervoxels(vxm_example *example, bool dry_run);
vxm_status vxm_sample_voxels(vxm_graph *graph, const vxm_example *example, bool dry_run);

#endif
