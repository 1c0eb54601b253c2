/* Rigid and affine registration of two images by their correlation or their mutual information. */
#ifndef VXM_OPS_REGISTER_ALIGN_H
#define VXM_OPS_REGISTER_ALIGN_H

#include "ops/reconstruct/solver/model.h"

typedef enum vxm_alignment_model {
    VXM_RIGID,
    VXM_AFFINE,
    VXM_RIGID_TO_ATLAS /* a scale is fitted too, and then taken out about the fixed image's middle */
} vxm_alignment_model;

typedef enum vxm_alignment_metric { VXM_BY_CORRELATION, VXM_BY_INFORMATION, VXM_BY_CONTRASTS } vxm_alignment_metric;

typedef struct vxm_alignment {
    vxm_alignment_model model;
    bool searches;        /* from all orientations, besides the headers' */
    vxm_affine transform; /* the result: from the fixed image's world to the moving one's, in the moving one's unit */
    double scale;         /* that was taken out: the moving subject's size over the fixed one's */
    double correlation;   /* by information, the correlation ratio if that is higher */
    vxm_alignment_metric metric; /* VXM_BY_CONTRASTS becomes the one that was taken */
    double information;
    bool rough;                   /* it is only a start, so small copies will do */
    double mean[2], deviation[2]; /* of the moving image and the fixed one */
} vxm_alignment;

/* Refuses images whose geometry allows no registration. The others need it to have passed. */
vxm_status vxm_check_alignable(vxm_runtime *runtime, const vxm_node *moving, const vxm_node *fixed);
/* For a subjob's dry run. */
vxm_status vxm_plan_alignment(vxm_graph *graph, const vxm_node *moving, const vxm_node *fixed, bool rough);
/* For a subjob. It takes the first frame of each, and both have types that kernels take. */
vxm_status vxm_align(vxm_graph *graph, vxm_node *moving, vxm_node *fixed, vxm_alignment *alignment);

#endif
