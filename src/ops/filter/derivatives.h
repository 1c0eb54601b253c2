/* Several derivatives of one image, which share their passes along z. */
#ifndef VXM_OPS_FILTER_DERIVATIVES_H
#define VXM_OPS_FILTER_DERIVATIVES_H

#include "ops/filter/gaussian.h"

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

#endif
