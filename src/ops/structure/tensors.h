/* A symmetric matrix in each voxel, held as a float32 volume for each entry. */
#ifndef VXM_OPS_STRUCTURE_TENSORS_H
#define VXM_OPS_STRUCTURE_TENSORS_H

#include "ops/filter/derivatives.h"

typedef struct vxm_tensor {
    int count;                             /* 3 in two dimensions, 6 in three */
    vxm_node *entries[VXM_MAX_INPUTS + 1]; /* xx, xy, yy, xz, yz, zz; ended by NULL */
} vxm_tensor;

/* As scikit-image's hessian_matrix with Gaussian derivatives; by central differences if every sigma is 0. Otherwise an
 * axis of sigma 0 is left out. Derivatives are per voxel; or, given the `spacing` of voxels, per unit of that, and then
 * exact for a parabola however small sigma is. */
vxm_status vxm_hessian(vxm_graph *graph, vxm_node *image, const double sigma[3], const double spacing[3], int border,
                       vxm_tensor *hessian);

typedef struct vxm_filter_scale {
    double sigma[3]; /* in voxels */
    bool physical;   /* it was given with a unit */
} vxm_filter_scale;

/* A list of up to `most`. Each is parsed as any length is, so it may carry a unit; one after the last serves all. */
vxm_status vxm_parse_scales(vxm_runtime *runtime, const char *name, const char *text, const vxm_info *info, int most,
                            vxm_filter_scale *scales, int *count);

/* A map of the eigen kernel, which gives `what` (ops/structure/eigen.cl). `work` has its name and any table. */
vxm_status vxm_add_eigen(vxm_graph *graph, vxm_work work, const vxm_tensor *tensor, int what, vxm_node **result);

#endif
