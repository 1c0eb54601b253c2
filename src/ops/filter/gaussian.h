/* Gaussians and other separable sums of weighted voxels. Every result is float32. */
#ifndef VXM_OPS_FILTER_GAUSSIAN_H
#define VXM_OPS_FILTER_GAUSSIAN_H

#include "kernels/sweep/sweep.h"

#define VXM_LARGEST_SIGMA (VXM_MAX_RADIUS / 4.0)

/* Sigmas are in voxels, and `order` may be NULL. An axis whose radius is 0 is skipped, whatever its order. */
vxm_status vxm_gaussian(vxm_graph *graph, vxm_node *image, const double sigma[3], const int order[3], int border,
                        vxm_node **result);
/* floor(4 sigma + 0.5); but 0 along z if the image has one plane. */
int vxm_gaussian_radius(const vxm_node *image, const double sigma[3], int axis);

/* The weights along one axis, centred on the voxel. No taps skips the axis. */
typedef struct vxm_weights {
    int taps;
    const float *of;
} vxm_weights;

/* The graph owns the weights. The order is at most 3; a radius of 0 gives no taps. */
vxm_status vxm_gaussian_weights(vxm_graph *graph, double sigma, int radius, int order, vxm_weights *weights);
vxm_status vxm_correlate(vxm_graph *graph, const char *name, vxm_node *image, const vxm_weights weights[3], int border,
                         vxm_node **result);

/* For operations that mix the values of voxels. */
void vxm_warn_of_labels(vxm_graph *graph, const vxm_node *image);

#endif
