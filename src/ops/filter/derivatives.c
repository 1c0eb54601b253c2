/* Derivatives as separable filters. */
#include "ops/filter/derivatives.h"

#include "base/elementary.h"

#include <math.h>

#define SMALL_SIGMA 0.7
#define LEAST_SIGMA 0.2 /* at which corrected weights are central differences; narrower ones would underflow */

static vxm_differencing along_every_axis(const vxm_node *image, vxm_weights smooth, vxm_weights derive, int border)
{
    vxm_differencing how = {.border = border};
    for (int axis = 0; axis < (image->info.size[VXM_Z] > 1 ? 3 : 2); axis++) {
        how.smooth[axis] = smooth;
        how.derive[axis] = derive;
    }
    return how;
}

vxm_differencing vxm_sobel_differencing(const vxm_node *image, int border)
{
    static const float smooth[] = {1, 2, 1};
    static const float derive[] = {-1, 0, 1};
    return along_every_axis(image, (vxm_weights){3, smooth}, (vxm_weights){3, derive}, border);
}

vxm_differencing vxm_central_differencing(const vxm_node *image, int border)
{
    static const float derive[] = {-0.5F, 0, 0.5F};
    return along_every_axis(image, (vxm_weights){0}, (vxm_weights){3, derive}, border);
}

vxm_status vxm_derivatives(vxm_graph *graph, vxm_node *image, const vxm_differencing *how, int last, vxm_node **results,
                           int *count)
{
    const bool shared = how->smooth[VXM_Z].taps && how->derive[VXM_X].taps && how->derive[VXM_Y].taps && last >= VXM_Y;
    vxm_node *smoothed = image;
    if (shared)
        VXM_TRY(vxm_correlate(graph, "gaussian", image, (vxm_weights[3]){[VXM_Z] = how->smooth[VXM_Z]}, how->border,
                              &smoothed));
    for (int axis = 0; axis <= last; axis++) {
        vxm_weights weights[3] = {how->smooth[VXM_X], how->smooth[VXM_Y],
                                  shared ? (vxm_weights){0} : how->smooth[VXM_Z]};
        weights[axis] = how->derive[axis];
        if (weights[axis].taps)
            VXM_TRY(vxm_correlate(graph, "derivative", axis == VXM_Z ? image : smoothed, weights, how->border,
                                  &results[(*count)++]));
    }
    return VXM_OK;
}

vxm_status vxm_narrow_axes(vxm_graph *graph, const vxm_node *image, const vxm_arg *sigma, bool narrow[3])
{
    vxm_numbers typed;
    VXM_TRY(vxm_parse_triple(graph->runtime, "sigma", sigma->text, &typed));
    double uncorrected[3];
    for (int axis = 0; axis < 3; axis++) {
        const double voxels = axis < VXM_Z || image->info.size[VXM_Z] > 1 ? sigma->value[axis] : 0;
        narrow[axis] = typed.unit[axis] && voxels > 0 && voxels < SMALL_SIGMA;
        uncorrected[axis] = narrow[axis] ? 0 : voxels;
    }
    vxm_warn_of_small_sigma(graph, image, uncorrected);
    return VXM_OK;
}

/* The continuous Gaussian's moments in the weights are replaced by those of its samples. */
vxm_status vxm_narrow_weights(vxm_graph *graph, double sigma, int order, vxm_weights *smooth, vxm_weights *derive)
{
    const double width = fmax(sigma, LEAST_SIGMA);
    const int radius = (int)(4 * width + 0.5);
    float *of;
    VXM_TRY(vxm_gaussian_weights(graph, width, radius, 0, smooth));
    VXM_NEW(&graph->owner, of, smooth->taps);
    double total = 0, second = 0, fourth = 0;
    for (int x = -radius; x <= radius; x++) {
        total += smooth->of[x + radius];
        second += smooth->of[x + radius] * vxm_square(x);
        fourth += smooth->of[x + radius] * vxm_pow(x, 4);
    }
    for (int x = -radius; x <= radius; x++) {
        const double factor =
            order == 1 ? x / second : 2 * (x * x * total - second) / (fourth * total - second * second);
        of[x + radius] = (float)(smooth->of[x + radius] * factor);
    }
    *derive = (vxm_weights){smooth->taps, of};
    return VXM_OK;
}

void vxm_warn_of_small_sigma(vxm_graph *graph, const vxm_node *image, const double sigma[3])
{
    for (int axis = 0; axis < (image->info.size[VXM_Z] > 1 ? 3 : 2); axis++) {
        if (sigma[axis] > 0 && sigma[axis] < SMALL_SIGMA) {
            VXM_WARN(graph->runtime,
                     "sigma is %.3g voxels along %c, too narrow to sample a derivative well; %s is accurate from %g, "
                     "or if sigma has a unit",
                     sigma[axis], "xyz"[axis], graph -> operation, SMALL_SIGMA);
            return;
        }
    }
}
