/* The Gaussian filter and its derivatives, sampled and normalised as in scipy.ndimage. */
#include "ops/filter/gaussian.h"
#include "base/elementary.h"
#include "ops/operation.h"

#include <math.h>

#define FWHM_PER_SIGMA 2.3548200450309493 /* 2 sqrt(2 ln 2) */

VXM_DECLARE_KERNEL(correlate);
static const vxm_kernel kernels[VXM_SWEEP_KERNELS] = VXM_SWEEP_KERNELS_OF(correlate);

void vxm_warn_of_labels(vxm_graph *graph, const vxm_node *image)
{
    if (image->info.kind == VXM_LABELS)
        VXM_WARN(graph->runtime, "%s holds labels, which %s mixes into meaningless numbers; mode smooths labels",
                 image->graph->operation ? vxm_phrase_of("the result of %s", image->graph->operation).text
                                         : vxm_node_origin(image),
                 graph->operation);
}

vxm_status vxm_correlate(vxm_graph *graph, const char *name, vxm_node *image, const vxm_weights weights[3], int border,
                         vxm_node **result)
{
    vxm_sweep sweep = {.name = name, .kernels = kernels, .border = border};
    for (int axis = 0; axis < 3; axis++) {
        sweep.taps[axis] = weights[axis].taps;
        sweep.weights[axis] = weights[axis].of;
    }
    const vxm_info info = vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
    return vxm_add_sweeps(graph, &sweep, image, &info, result);
}

/* Correlating with He_n(x / sigma) g(x) / sigma^n, He being the Hermite polynomials, gives the n-th derivative. */
vxm_status vxm_gaussian_weights(vxm_graph *graph, double sigma, int radius, int order, vxm_weights *weights)
{
    *weights = (vxm_weights){0};
    if (radius == 0)
        return VXM_OK;
    float *of;
    VXM_NEW(&graph->owner, of, 2 * radius + 1);
    double total = 0;
    for (int x = -radius; x <= radius; x++)
        total += vxm_exp(-0.5 * (x / sigma) * (x / sigma));
    for (int x = -radius; x <= radius; x++) {
        const double u = x / sigma;
        const double hermite[] = {1, u, u * u - 1, u * (u * u - 3)};
        of[x + radius] = (float)(hermite[order] / vxm_pow(sigma, order) * vxm_exp(-0.5 * u * u) / total);
    }
    *weights = (vxm_weights){2 * radius + 1, of};
    return VXM_OK;
}

int vxm_gaussian_radius(const vxm_node *image, const double sigma[3], int axis)
{
    return axis == VXM_Z && image->info.size[VXM_Z] == 1 ? 0 : (int)(4 * sigma[axis] + 0.5);
}

vxm_status vxm_gaussian(vxm_graph *graph, vxm_node *image, const double sigma[3], const int order[3], int border,
                        vxm_node **result)
{
    vxm_weights weights[3];
    for (int axis = 0; axis < 3; axis++)
        VXM_TRY(vxm_gaussian_weights(graph, sigma[axis], vxm_gaussian_radius(image, sigma, axis),
                                     order ? order[axis] : 0, &weights[axis]));
    return vxm_correlate(graph, "gaussian", image, weights, border, result);
}

static vxm_status build_gaussian(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *sigmas = vxm_arg_of(args, "sigma");
    const vxm_arg *widths = vxm_arg_of(args, "fwhm");
    const double *orders = vxm_arg_of(args, "order")->value;
    if (sigmas->given == widths->given)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "gaussian needs either --sigma or --fwhm, as in %s",
                        vxm_example_options(args->operation));
    const bool one_order = orders[VXM_X] == orders[VXM_Y] && orders[VXM_Y] == orders[VXM_Z];
    double sigma[3];
    int order[3];
    for (int axis = 0; axis < 3; axis++) {
        sigma[axis] = sigmas->given ? sigmas->value[axis] : widths->value[axis] / FWHM_PER_SIGMA;
        order[axis] = (int)orders[axis];
        const bool wide = sigma[axis] >= 0.125;
        if (!vxm_gaussian_radius(image, sigma, axis) && order[axis] > 0 && !(one_order && (sigma[axis] == 0 || wide)))
            return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                            "gaussian cannot take a derivative along %c, because %s. Give that axis order 0",
                            "xyz"[axis], wide ? "the image has one plane" : "its sigma is under 0.125 voxels");
    }
    vxm_warn_of_labels(graph, image);
    return vxm_gaussian(graph, image, sigma, order, vxm_arg_choice(args, "border"), result);
}

const vxm_operation vxm_op_gaussian = {
    .name = "gaussian",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Blur with a Gaussian, or take its derivatives",
    .details = "The kernel is sampled out to floor(4 sigma + 0.5) and normalised, as in scipy.ndimage. The result is "
               "float32. Derivatives are per voxel. An image of one plane is filtered in x and y only.",
    .example = "gaussian in.tif out.tif --sigma 2,2,1",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){{"sigma", VXM_LENGTHS, "Standard deviation; 0 skips the axis", .most = VXM_LARGEST_SIGMA},
                            {"fwhm", VXM_LENGTHS, "Full width at half maximum, instead of sigma",
                             .most = 2 * VXM_LARGEST_SIGMA, .shortest = FWHM_PER_SIGMA / 8},
                            {"order", VXM_INTEGERS, "Order of the derivative", "0", .most = 3},
                            VXM_PARAM_BORDER,
                            {0}},
    .build = build_gaussian,
};
