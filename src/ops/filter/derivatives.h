/* Several derivatives of one image, which share their passes along z. */
#ifndef VXM_OPS_FILTER_DERIVATIVES_H
#define VXM_OPS_FILTER_DERIVATIVES_H

#include "ops/filter/gaussian.h"
#include "ops/operation.h"

/* How to smooth along each axis, and how to differentiate along it. */
typedef struct vxm_differencing {
    vxm_weights smooth[3], derive[3]; /* an axis without the second is left out */
    int border;
} vxm_differencing;

/* Both leave z out of an image of one plane. */
vxm_differencing vxm_sobel_differencing(const vxm_node *image, int border);
vxm_differencing vxm_central_differencing(const vxm_node *image, int border);

/* The derivative along each axis that is not left out, up to `last`, smoothed along the others; x is first. Adds their
 * number to `count`, and puts them there in `results`. */
vxm_status vxm_derivatives(vxm_graph *graph, vxm_node *image, const vxm_differencing *how, int last, vxm_node **results,
                           int *count);

/* Says so if a sigma is too small for a sampled derivative to be near the true one. */
void vxm_warn_of_small_sigma(vxm_graph *graph, const vxm_node *image, const double sigma[3]);

#define VXM_NARROW_SIGMAS                                                                                              \
    "Where a sigma with a unit is under 0.7 voxels, the weights are corrected to be exact for parabolas."
/* A sigma in voxels is sampled as scipy does, however narrow. One with a unit is narrow along coarse axes through no
 * choice of the user's, and needs vxm_narrow_weights there. This finds those axes, and warns of other narrow ones. */
vxm_status vxm_narrow_axes(vxm_graph *graph, const vxm_node *image, const vxm_arg *sigma, bool narrow[3]);
/* A Gaussian, and its first or second derivative corrected so that it is exact for parabolas. */
vxm_status vxm_narrow_weights(vxm_graph *graph, double sigma, int order, vxm_weights *smooth, vxm_weights *derive);

#endif
