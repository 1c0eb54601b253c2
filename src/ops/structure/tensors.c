/* The operations hessian and structure-tensor, with scikit-image's matrices. */
#include "ops/structure/tensors.h"
#include "ops/operation.h"

#include "ops/structure/eigen.cl"
#include "ops/voxel/calc.h"

#include <math.h>

VXM_DECLARE_KERNEL(eigen);
static const vxm_kernel eigen_kernel = {VXM_KERNEL(eigen, eigen_params), .takes_epilogue = true};

vxm_status vxm_add_eigen(vxm_graph *graph, vxm_work work, const vxm_tensor *tensor, int what, vxm_node **result)
{
    eigen_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = (eigen_params){tensor->count == 3 ? 2 : 3, what};
    work.kernel = &eigen_kernel;
    work.params = params;
    work.cost = (params->dimensions == 2 ? 40 : 180) + (what == EIGEN_VESSELNESS ? 140 : 0);
    return vxm_add_map(graph, &work, tensor->entries, &tensor->entries[0]->info, result);
}

/* Weights that give a ramp of one unit for each `spacing` the slope 1. */
static vxm_status calibrate(vxm_graph *graph, double spacing, vxm_weights *weights)
{
    const int radius = weights->taps / 2;
    float *scaled;
    double slope = 0;
    VXM_NEW(&graph->owner, scaled, weights->taps);
    for (int tap = 0; tap < weights->taps; tap++)
        slope += (double)weights->of[tap] * (tap - radius);
    for (int tap = 0; tap < weights->taps; tap++)
        scaled[tap] = (float)(weights->of[tap] / (slope * spacing));
    weights->of = scaled;
    return VXM_OK;
}

/* One of the two passes of first derivatives that make the Hessian, each with half the variance. Unlike sampled second
 * derivatives, they do not answer to a constant background. Past 5 sigma their weights are under 1e-4 of the largest.
 */
static vxm_status half_differencing(vxm_graph *graph, const vxm_node *image, const double sigma[3],
                                    const double spacing[3], vxm_differencing *how)
{
    if (sigma[VXM_X] == 0 && sigma[VXM_Y] == 0 && sigma[VXM_Z] == 0) {
        *how = vxm_central_differencing(image, how->border);
        return VXM_OK;
    }
    for (int axis = 0; axis < (image->info.size[VXM_Z] > 1 ? 3 : 2); axis++) {
        /* Below a fifth of a voxel, calibrated weights are central differences; narrower ones would underflow. */
        const double half = spacing ? fmax(sigma[axis] * M_SQRT1_2, 0.2) : sigma[axis] * M_SQRT1_2;
        const int radius = spacing || vxm_gaussian_radius(image, sigma, axis) ? (int)ceil(5 * half) : 0;
        VXM_TRY(vxm_gaussian_weights(graph, half, radius, 0, &how->smooth[axis]));
        VXM_TRY(vxm_gaussian_weights(graph, half, radius, 1, &how->derive[axis]));
        if (spacing)
            VXM_TRY(calibrate(graph, spacing[axis], &how->derive[axis]));
    }
    return VXM_OK;
}

static vxm_status differentiate_twice(vxm_graph *graph, vxm_node *image, const double sigma[3], vxm_differencing how,
                                      vxm_tensor *hessian)
{
    vxm_node *gradient[3];
    int dimensions = 0;
    VXM_TRY(vxm_derivatives(graph, image, &how, VXM_Z, gradient, &dimensions));
    if (dimensions < 2)
        return VXM_FAIL(
            graph->runtime, VXM_ERROR_USAGE,
            "%s needs a sigma of at least 0.125 voxels along two axes of the image or more, but has %g,%g,%g",
            graph->operation, sigma[VXM_X], sigma[VXM_Y], sigma[VXM_Z]);
    *hessian = (vxm_tensor){0};
    for (int axis = 0, done = 0; done < dimensions; axis++) {
        if (how.derive[axis].taps)
            VXM_TRY(vxm_derivatives(graph, gradient[done++], &how, axis, hessian->entries, &hessian->count));
    }
    return VXM_OK;
}

vxm_status vxm_hessian(vxm_graph *graph, vxm_node *image, const double sigma[3], const double spacing[3], int border,
                       vxm_tensor *hessian)
{
    vxm_differencing how = {.border = border};
    VXM_TRY(half_differencing(graph, image, sigma, spacing, &how));
    return differentiate_twice(graph, image, sigma, how, hessian);
}

static const char *const eigenvalue_names[] = {"largest", "middle", "smallest", "1", "2", "3", NULL};
#define PARAM_EIGENVALUE                                                                                               \
    {                                                                                                                  \
        "eigenvalue", VXM_CHOICE, "Which, by signed value; 1 is the largest", "largest", .choices = eigenvalue_names   \
    }

static vxm_status add_eigenvalue(vxm_graph *graph, const vxm_args *args, const vxm_tensor *tensor, vxm_node **result)
{
    static const int in_a_plane[] = {EIGEN_LARGEST, -1, EIGEN_SMALLEST, EIGEN_LARGEST, EIGEN_SMALLEST, -1};
    const int choice = vxm_arg_choice(args, "eigenvalue");
    const int what = tensor->count == 3 ? in_a_plane[choice] : choice % 3;
    if (what < 0)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "eigenvalue is %s, but in two dimensions there are only largest (1) and smallest (2)",
                        eigenvalue_names[choice]);
    return vxm_add_eigen(graph, (vxm_work){.name = "eigenvalue"}, tensor, what, result);
}

static vxm_status build_hessian(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const double *sigma = vxm_arg_of(args, "sigma")->value;
    vxm_tensor hessian;
    vxm_differencing how = {.border = vxm_arg_choice(args, "border")};
    bool narrow[3];
    VXM_TRY(vxm_narrow_axes(graph, image, vxm_arg_of(args, "sigma"), narrow));
    VXM_TRY(half_differencing(graph, image, sigma, NULL, &how));
    for (int axis = 0; axis < 3; axis++) {
        if (narrow[axis])
            VXM_TRY(vxm_narrow_weights(graph, sigma[axis] * M_SQRT1_2, 1, &how.smooth[axis], &how.derive[axis]));
    }
    VXM_TRY(differentiate_twice(graph, image, sigma, how, &hessian));
    vxm_warn_of_labels(graph, image);
    return add_eigenvalue(graph, args, &hessian, result);
}

const vxm_operation vxm_op_hessian = {
    .name = "hessian",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Measure curvature, as an eigenvalue of the second derivatives",
    .details = "The matrix is scikit-image's hessian_matrix with Gaussian derivatives: first derivatives at sigma / "
               "sqrt 2, taken "
               "twice. They are per voxel and not multiplied by sigma squared. Across a bright sheet the smallest "
               "eigenvalue is "
               "negative, across a tube the middle one too, and in a blob all three. An image of one plane has two "
               "eigenvalues, and "
               "so has a stack with sigma 0 along one axis. With sigma 0 along all, the derivatives are central "
               "differences. " VXM_NARROW_SIGMAS " The "
               "result is float32; NaN spreads as far as the filters reach.",
    .example = "hessian in.tif out.tif --sigma 2 --eigenvalue smallest",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"sigma", VXM_LENGTHS, "Standard deviation of the Gaussian", "1",
                                   .most = VXM_LARGEST_SIGMA},
                                  PARAM_EIGENVALUE,
                                  VXM_PARAM_BORDER,
                                  {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_hessian,
};

static vxm_status build_structure_tensor(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_differencing how = vxm_sobel_differencing(image, vxm_arg_choice(args, "border"));
    vxm_node *gradient[3];
    int dimensions = 0;
    VXM_TRY(vxm_derivatives(graph, image, &how, VXM_Z, gradient, &dimensions));
    vxm_tensor tensor = {0};
    for (int row = 0; row < dimensions; row++) {
        for (int column = 0; column <= row; column++) {
            vxm_node *const factors[VXM_MAX_INPUTS] = {gradient[row], column < row ? gradient[column] : NULL};
            vxm_node *product;
            VXM_TRY(vxm_calc(graph, "product", column < row ? "a * b" : "a**2", factors, &product));
            VXM_TRY(vxm_gaussian(graph, product, vxm_arg_of(args, "sigma")->value, NULL, how.border,
                                 &tensor.entries[tensor.count++]));
        }
    }
    vxm_warn_of_labels(graph, image);
    return add_eigenvalue(graph, args, &tensor, result);
}

const vxm_operation vxm_op_structure_tensor = {
    .name = "structure-tensor",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Measure edges and texture, as an eigenvalue of the averaged products of the gradient",
    .details = "The matrix is scikit-image's structure_tensor: the products of the Sobel derivatives, each blurred by "
               "sigma. The "
               "largest eigenvalue is high at any edge, the middle one too along a fibre, and all three at a corner or "
               "in noise. "
               "Integers are not rescaled. An image of one plane has two eigenvalues. The result is float32; NaN "
               "spreads as far as "
               "the filters reach.",
    .example = "structure-tensor in.tif out.tif --sigma 3 --eigenvalue largest",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"sigma", VXM_LENGTHS, "Standard deviation of the averaging; 0 skips the axis", "1",
                                   .most = VXM_LARGEST_SIGMA},
                                  PARAM_EIGENVALUE,
                                  VXM_PARAM_BORDER,
                                  {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_structure_tensor,
};
