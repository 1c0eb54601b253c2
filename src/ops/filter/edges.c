/* The operations that measure slope and curvature: laplace, sobel, gradient-magnitude and laplacian-of-gaussian. */
#include "kernels/window.h"
#include "ops/filter/derivatives.h"
#include "ops/filter/stencil.cl"
#include "ops/operation.h"
#include "ops/voxel/calc.h"

static vxm_cpu_needs stencil_cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{STENCIL_PIECE, 64, 8}, (int64_t)sizeof(float) * 10 * STENCIL_PITCH};
}

VXM_DECLARE_KERNEL(stencil);
static const vxm_kernel stencil_kernel = {VXM_KERNEL(stencil, stencil_params), stencil_cpu_needs,
                                          .gpu_name = "stencil_typed", .takes_epilogue = true};

/* Sobel holds all 27 neighbours in registers. */
static int run_of(const stencil_params *params)
{
    return params->filter == STENCIL_SOBEL ? 4 : 8;
}

static bool stencil_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    return vxm_window_grid(tile, run_of(params), group_limit, grid);
}

static void specialise(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    const stencil_params *params = node->work.params;
    kernel->gpu_name = "stencil_window";
    kernel->gpu_grid = stencil_grid;
    vxm_define_centred_window(definitions, (int[]){1, 1, 1}, run_of(params), params->border);
    vxm_add_text(definitions, "#define FILTER %d\n#define FLAT %d\n", params->filter, node->info.size[VXM_Z] == 1);
}

static vxm_status add_stencil(vxm_graph *graph, const vxm_args *args, int filter, vxm_node *image, vxm_node **result)
{
    stencil_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = (stencil_params){filter, vxm_arg_choice(args, "border")};
    const vxm_work work = {args->operation->name,    &stencil_kernel,        params, filter == STENCIL_SOBEL ? 90 : 30,
                           .specialise = specialise, .reads.halo = {1, 1, 1}};
    const vxm_info info = vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
    vxm_warn_of_labels(graph, image);
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}

/* `formulas` join the Gaussian derivatives along one, two and three axes. */
static vxm_status join_derivatives(vxm_graph *graph, const vxm_args *args, int order, const char *const formulas[3],
                                   vxm_node *image, vxm_node **result)
{
    const double *sigma = vxm_arg_of(args, "sigma")->value;
    vxm_differencing how = {.border = vxm_arg_choice(args, "border")};
    bool narrow[3];
    VXM_TRY(vxm_narrow_axes(graph, image, vxm_arg_of(args, "sigma"), narrow));
    for (int axis = 0; axis < 3; axis++) {
        const int radius = vxm_gaussian_radius(image, sigma, axis);
        VXM_TRY(vxm_gaussian_weights(graph, sigma[axis], radius, 0, &how.smooth[axis]));
        VXM_TRY(vxm_gaussian_weights(graph, sigma[axis], radius, order, &how.derive[axis]));
        if (narrow[axis])
            VXM_TRY(vxm_narrow_weights(graph, sigma[axis], order, &how.smooth[axis], &how.derive[axis]));
    }
    vxm_node *derivatives[VXM_MAX_INPUTS] = {0};
    int count = 0;
    VXM_TRY(vxm_derivatives(graph, image, &how, VXM_Z, derivatives, &count));
    if (count == 0)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "sigma is under 0.125 voxels along every axis of the image, which leaves %s nothing to do. For "
                        "differences of neighbouring voxels use %s",
                        args->operation->name, order == 2 ? "laplace" : "sigma 0");
    vxm_warn_of_labels(graph, image);
    return vxm_calc(graph, args->operation->name, formulas[count - 1], derivatives, result);
}

static vxm_status build_laplace(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return add_stencil(graph, args, STENCIL_LAPLACE, image, result);
}

const vxm_operation vxm_op_laplace = {
    .name = "laplace",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Sum the second differences along every axis",
    .details =
        "The six face neighbours minus six times the voxel, or in an image of one plane the four minus four times "
        "it, as scipy.ndimage.laplace. A bright spot is negative. The result is float32; NaN spreads to the "
        "neighbours.",
    .example = "laplace in.tif out.tif",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){VXM_PARAM_BORDER, {0}},
    .effect = VXM_DERIVES,
    .build = build_laplace,
};

static vxm_status build_sobel(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const int axis = vxm_arg_choice(args, "axis");
    if (axis > VXM_Z)
        return add_stencil(graph, args, STENCIL_SOBEL, image, result);
    vxm_differencing how = vxm_sobel_differencing(image, vxm_arg_choice(args, "border"));
    if (!how.derive[axis].taps)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "sobel cannot take a derivative along z, because the image has one plane. Choose x, y or all");
    how.smooth[axis] = how.derive[axis];
    vxm_warn_of_labels(graph, image);
    return vxm_correlate(graph, "sobel", image, how.smooth, how.border, result);
}

const vxm_operation vxm_op_sobel = {
    .name = "sobel",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Find edges with the Sobel operator",
    .details =
        "Along one axis it is scipy.ndimage.sobel: the difference -1, 0, 1 along it and the weights 1, 2, 1 along "
        "the others, without normalising. For all axes it is the root of the sum of their squares. An image of one "
        "plane has two axes. The result is float32; NaN spreads to the neighbours.",
    .example = "sobel in.tif edges.tif",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){{"axis", VXM_CHOICE, "The signed derivative along one axis, or the magnitude over all",
                             "all", .choices = (const char *const[]){"x", "y", "z", "all", NULL}, .role = VXM_AXIS},
                            VXM_PARAM_BORDER,
                            {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_sobel,
};

static vxm_status build_gradient_magnitude(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    static const char *const lengths[] = {"abs(a)", "hypot(a, b)", "hypot(a, b, c)"};
    const double *sigma = vxm_arg_of(args, "sigma")->value;
    if (sigma[VXM_X] == 0 && sigma[VXM_Y] == 0 && sigma[VXM_Z] == 0)
        return add_stencil(graph, args, STENCIL_GRADIENT, image, result);
    return join_derivatives(graph, args, 1, lengths, image, result);
}

const vxm_operation vxm_op_gradient_magnitude = {
    .name = "gradient-magnitude",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Measure how steeply the image changes",
    .details =
        "The length of the gradient, per voxel. Without a sigma the derivatives are central differences, (next - "
        "previous) / 2. With one they are the Gaussian's, as in scipy.ndimage.gaussian_gradient_magnitude, and an axis "
        "of sigma 0 is left out, so 2,2,0 works plane by plane. " VXM_NARROW_SIGMAS
        " The result is float32; NaN spreads as far as the "
        "filter reaches.",
    .example = "gradient-magnitude in.tif out.tif --sigma 2",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"sigma", VXM_LENGTHS, "Standard deviation of the Gaussian", "0",
                                   .most = VXM_LARGEST_SIGMA},
                                  VXM_PARAM_BORDER,
                                  {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_gradient_magnitude,
};

static vxm_status build_laplacian_of_gaussian(vxm_graph *graph, const vxm_args *args, vxm_node *image,
                                              vxm_node **result)
{
    static const char *const sums[] = {"a", "a + b", "a + b + c"};
    return join_derivatives(graph, args, 2, sums, image, result);
}

const vxm_operation vxm_op_laplacian_of_gaussian = {
    .name = "laplacian-of-gaussian",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Find blobs of one size by the curvature of a blurred image",
    .details = "The sum of the Gaussian's second derivatives, per voxel, as scipy.ndimage.gaussian_laplace: a bright "
               "blob is negative, and the result is not multiplied by sigma squared. An axis of sigma 0 is left out, "
               "so 2,2,0 works plane by plane. " VXM_NARROW_SIGMAS
               " The result is float32; NaN spreads as far as the filter reaches.",
    .example = "laplacian-of-gaussian in.tif out.tif --sigma 3",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"sigma", VXM_LENGTHS, "Standard deviation of the Gaussian", .required = true,
                                   .most = VXM_LARGEST_SIGMA},
                                  VXM_PARAM_BORDER,
                                  {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_laplacian_of_gaussian,
};
