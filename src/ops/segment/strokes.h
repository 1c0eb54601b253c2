/* The painted voxels of an annotation, and their features. */
#ifndef VXM_OPS_SEGMENT_STROKES_H
#define VXM_OPS_SEGMENT_STROKES_H

#include "ops/segment/fitting.h"

typedef struct vxm_painted_voxel {
    uint32_t frame;
    int32_t at[3];
    uint32_t value;
} vxm_painted_voxel;

/* Of a class with very many voxels, it has a share that their places alone decide. They are sorted so that near ones
 * follow each other. */
typedef struct vxm_strokes {
    const vxm_node *annotation;
    int64_t count;
    vxm_painted_voxel *voxels;
    bool broad; /* every class is mostly painted in patches that are wider than a supervoxel of the default size */
} vxm_strokes;

/* `annotation` is of an unsigned type. Adds the number of each class's voxels to `classes`. */
vxm_status vxm_find_strokes(vxm_owner *owner, vxm_node *annotation, vxm_class_list *classes, vxm_strokes *strokes);
/* Adds a sample for each that has no NaN. The rows of features are computed only in boxes around the strokes. */
vxm_status vxm_sample_strokes(const vxm_strokes *strokes, vxm_node *rows, vxm_fitting *fitting);
/* Plans one such box. */
vxm_status vxm_plan_sampling(vxm_node *rows, int features);

#endif
