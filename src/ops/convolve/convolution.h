/* Sums of weighted voxels, directly or by FFT. Every result is float32. */
#ifndef VXM_OPS_CONVOLVE_CONVOLUTION_H
#define VXM_OPS_CONVOLVE_CONVOLUTION_H

#include "engine/graph/tile_context.h"
#include "ops/convolve/pattern.h"

/* Voxel v of the result is the sum over d of weight d times voxel v + d + offset of the first input. */
typedef struct vxm_convolution {
    vxm_taps taps;
    int64_t offset[3];
    int border;
    int grows; /* by FFT, the result is this many times the taps less one larger than the input */
} vxm_convolution;

/* With the pattern's centre on the voxel. */
vxm_convolution vxm_correlation_with(const vxm_pattern *pattern, int border);
/* A pair of adjoints: the correlation where all its taps lie within the input, and with the pattern turned round, the
 * one wherever any does. */
vxm_convolution vxm_inner_correlation(const vxm_pattern *pattern);
vxm_convolution vxm_outer_correlation(const vxm_pattern *pattern);
vxm_info vxm_info_of_sums(const vxm_convolution *how, const vxm_node *input);
/* The box of the first input that stands in for a box, already widened by the taps. */
vxm_box vxm_convolution_need(const vxm_convolution *how, const vxm_node *input, const vxm_box *box);

/* Direct sums have the same bits everywhere, and skip weights of zero. */
enum { VXM_LARGEST_DIRECT_KERNEL = 128 };
vxm_status vxm_sum_directly(vxm_graph *graph, const vxm_convolution *how, vxm_node *image, vxm_node **result);
/* By FFT, the result is NaN wherever the box of the taps holds a value that is not usable. */
vxm_status vxm_sum_by_fft(vxm_graph *graph, const vxm_convolution *how, vxm_node *image, vxm_node **result);

/* For steps that do more with the sums. This sets what the work needs for them; further inputs are needed where the
 * result is. Its `compute` starts with vxm_sum_into_grid, and after the last part finds the sums at the grid's corner.
 */
vxm_status vxm_give_taps(vxm_graph *graph, const vxm_convolution *how, vxm_work *work);
vxm_status vxm_sum_into_grid(const vxm_tile_context *context);

#endif
