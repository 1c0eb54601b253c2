/* The Gaussian filter and its derivatives, sampled and normalised as in scipy.ndimage. */
#include "ops/sweep/sweep.h"

#include <math.h>

#define FWHM_PER_SIGMA 2.3548200450309493 /* 2 sqrt(2 ln 2) */
#define LARGEST_SIGMA (VXM_MAX_RADIUS / 4.0)

VXM_DECLARE_KERNEL(correlate);
static const vxm_kernel kernels[VXM_SWEEP_KERNELS] = VXM_SWEEP_KERNELS_OF(correlate);

/* Correlating with He_n(x / sigma) g(x) / sigma^n, He being the Hermite polynomials, gives the n-th derivative. */
static void fill_weights(float *weights, int radius, double sigma, int order)
{
    double total = 0;
    for (int x = -radius; x <= radius; x++)
        total += exp(-0.5 * (x / sigma) * (x / sigma));
    for (int x = -radius; x <= radius; x++) {
        const double u = x / sigma;
        const double hermite[] = {1, u, u * u - 1, u * (u * u - 3)};
        weights[x + radius] = (float)(hermite[order] / pow(sigma, order) * exp(-0.5 * u * u) / total);
    }
}

static vxm_status build_gaussian(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *sigmas = vxm_arg_of(args, "sigma");
    const vxm_arg *widths = vxm_arg_of(args, "fwhm");
    const double *orders = vxm_arg_of(args, "order")->value;
    if (sigmas->given == widths->given)
        return VXM_FAIL(graph->host, VXM_ERROR_USAGE, "gaussian needs either sigma or fwhm, as in: voxmill %s",
                        args->operation->example);
    const bool flat = image->info.size[VXM_Z] == 1;
    const bool one_order = orders[VXM_X] == orders[VXM_Y] && orders[VXM_Y] == orders[VXM_Z];
    vxm_sweep sweep = {.name = "gaussian", .kernels = kernels, .border = vxm_arg_choice(args, "border")};
    for (int axis = 0; axis < 3; axis++) {
        const double sigma = sigmas->given ? sigmas->value[axis] : widths->value[axis] / FWHM_PER_SIGMA;
        const int radius = (int)(4 * sigma + 0.5);
        const bool skipped = radius == 0 || (axis == VXM_Z && flat);
        if (skipped && orders[axis] > 0 && !(one_order && (sigma == 0 || radius > 0)))
            return VXM_FAIL(graph->host, VXM_ERROR_USAGE,
                            "gaussian cannot take a derivative along %c, because %s. Give that axis order 0",
                            "xyz"[axis], radius ? "the image has one plane" : "its sigma is under 0.125 voxels");
        if (skipped)
            continue;
        float *weights;
        sweep.taps[axis] = 2 * radius + 1;
        VXM_NEW(&graph->owner, weights, sweep.taps[axis]);
        fill_weights(weights, radius, sigma, (int)orders[axis]);
        sweep.weights[axis] = weights;
    }
    if (image->info.kind == VXM_LABELS)
        VXM_WARN(graph->host, "%s holds labels, which a blur mixes into meaningless numbers", vxm_node_origin(image));
    vxm_info info = image->info;
    info.type = VXM_FLOAT32;
    info.kind = VXM_INTENSITIES;
    return vxm_add_sweeps(graph, &sweep, image, &info, result);
}

const vxm_operation vxm_op_gaussian = {
    .name = "gaussian",
    .summary = "Blur with a Gaussian, or take its derivatives",
    .details = "The kernel is sampled out to floor(4 sigma + 0.5) and normalised, as in scipy.ndimage. The result is "
               "float32. Derivatives are per voxel. An image of one plane is filtered in x and y only.",
    .example = "gaussian in.tif out.tif --sigma 2,2,1",
    .params = (const vxm_param[]){{"sigma", VXM_LENGTHS, "Standard deviation; 0 skips the axis", .most = LARGEST_SIGMA},
                                  {"fwhm", VXM_LENGTHS, "Full width at half maximum, instead of sigma",
                                   .most = 2 * LARGEST_SIGMA},
                                  {"order", VXM_INTEGERS, "Order of the derivative", "0", .most = 3},
                                  VXM_PARAM_BORDER,
                                  {0}},
    .build = build_gaussian,
};
