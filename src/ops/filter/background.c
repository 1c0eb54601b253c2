/* The operations that set an image against a blurred copy: dog, subtract-background and divide-background. */
#include "ops/filter/gaussian.h"
#include "ops/operation.h"
#include "ops/voxel/calc.h"

#define PARAM_SIGMA(name, help)                                                                                        \
    {                                                                                                                  \
        name, VXM_LENGTHS, help "; 0 skips the axis", .required = true, .most = VXM_LARGEST_SIGMA                      \
    }

/* In the formula, a is the image blurred by the parameter `fine`, if there is one, and b is it blurred by `coarse`. */
static vxm_status compare_blurs(vxm_graph *graph, const vxm_args *args, const char *fine, const char *coarse,
                                const char *formula, vxm_node *image, vxm_node **result)
{
    const int border = vxm_arg_choice(args, "border");
    const double *first = fine ? vxm_arg_of(args, fine)->value : (const double[3]){0};
    const double *second = vxm_arg_of(args, coarse)->value;
    bool blurs = false;
    bool differ = false;
    for (int axis = 0; axis < 3; axis++) {
        blurs |= vxm_gaussian_radius(image, first, axis) > 0;
        differ |= first[axis] != second[axis] &&
                  (vxm_gaussian_radius(image, first, axis) || vxm_gaussian_radius(image, second, axis));
    }
    if (!differ)
        VXM_WARN(graph->runtime, "%s, so %s leaves nothing of the image",
                 fine ? "sigma1 and sigma2 blur alike" : "sigma blurs along no axis", args->operation->name);
    vxm_warn_of_labels(graph, image);
    vxm_node *inputs[VXM_MAX_INPUTS] = {image};
    if (blurs)
        VXM_TRY(vxm_gaussian(graph, image, first, NULL, border, &inputs[0]));
    VXM_TRY(vxm_gaussian(graph, image, second, NULL, border, &inputs[1]));
    return vxm_calc(graph, args->operation->name, formula, inputs, result);
}

static vxm_status build_dog(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return compare_blurs(graph, args, "sigma1", "sigma2", "a - b", image, result);
}

const vxm_operation vxm_op_dog = {
    .name = "dog",
    .alias = "difference-of-gaussians",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Keep detail between two sizes, by a difference of Gaussians",
    .details =
        "The image blurred by sigma1 minus the image blurred by sigma2, each as by gaussian. With the smaller sigma "
        "first, bright spots are positive. The result is float32; NaN spreads as far as the blurs reach.",
    .example = "dog in.tif out.tif --sigma1 1 --sigma2 4",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){PARAM_SIGMA("sigma1", "Standard deviation of the blur that is kept"),
                                  PARAM_SIGMA("sigma2", "Standard deviation of the blur that is subtracted"),
                                  VXM_PARAM_BORDER,
                                  {0}},
    .build = build_dog,
};

static const vxm_param background_params[] = {
    PARAM_SIGMA("sigma", "Standard deviation of the blur, well above the objects' size"), VXM_PARAM_BORDER, {0}};

static vxm_status build_subtract_background(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return compare_blurs(graph, args, NULL, "sigma", "a - b", image, result);
}

const vxm_operation vxm_op_subtract_background = {
    .name = "subtract-background",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Remove uneven background by subtracting a blurred copy",
    .details =
        "The image minus its Gaussian blur. The result is float32, and negative where the image is darker than its "
        "surroundings; NaN spreads as far as the blur reaches. For a background that never exceeds the image, use "
        "top-hat.",
    .example = "subtract-background in.tif out.tif --sigma 20,20,0",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = background_params,
    .build = build_subtract_background,
};

static vxm_status build_divide_background(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return compare_blurs(graph, args, NULL, "sigma", "where(b, a / b, 0)", image, result);
}

const vxm_operation vxm_op_divide_background = {
    .name = "divide-background",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Even out illumination by dividing by a blurred copy",
    .details =
        "The image divided by its Gaussian blur, which is near 1 in flat regions; it is 0 where the blur is 0. The "
        "result is float32; NaN spreads as far as the blur reaches.",
    .example = "divide-background in.tif out.tif --sigma 20,20,0",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = background_params,
    .build = build_divide_background,
};
