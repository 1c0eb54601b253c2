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

/* Adds the nodes of the whole registration, from the alignment as it stands, and sets the path. */
vxm_status vxm_add_deformation(vxm_graph *graph, vxm_deformation *deformation);
/* For a subjob: adds them, computes the field and holds it. One that folds is smoothed until it does not. */
vxm_status vxm_deform(vxm_graph *graph, vxm_deformation *deformation);

#endif
