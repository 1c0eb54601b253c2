/* Non-linear registration by local correlation, which follows an affine one. */
#ifndef VXM_OPS_REGISTER_DEFORM_H
#define VXM_OPS_REGISTER_DEFORM_H

#include "ops/geometry/transport.h"
#include "ops/register/align.h"

enum { VXM_DEFORM_ITERATIONS = 30 };

typedef struct vxm_deformation {
    vxm_node *images[2], *masked[2]; /* the moving one and the fixed one; those are NaN outside their masks */
    const vxm_alignment *alignment;
    double stiffness; /* 1 by default */
    int shrink;       /* of the finest level */
    int iterations;   /* on that */

    vxm_transport path; /* the result */
    vxm_node *stacked;  /* its field */
} vxm_deformation;

/* Sets a path that stands in until the field is found. */
vxm_status vxm_start_deformation(vxm_graph *graph, vxm_deformation *deformation);
/* For a subjob's dry run; with the alignment. */
vxm_status vxm_plan_deformation(vxm_graph *graph, vxm_deformation deformation);
/* For a subjob, after the alignment: computes the field and holds it. One that folds is smoothed until it does not. */
vxm_status vxm_deform(vxm_graph *graph, vxm_deformation *deformation);

#endif
