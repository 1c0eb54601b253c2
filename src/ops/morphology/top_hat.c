/* Opening and closing, and the top-hats: what each of them changes. */
#include "ops/morphology/extreme.h"
#include "ops/morphology/subtract.cl"
#include "ops/operation.h"

VXM_DECLARE_KERNEL(subtract);
static const vxm_kernel subtract_kernel = {VXM_KERNEL(subtract, vxm_no_params)};
static const vxm_no_params no_params;
static const vxm_work subtract = {
    .name = "subtract",
    .kernel = &subtract_kernel,
    .params = &no_params,
    .cost = 8,
    .formula = {vxm_subtract_program, .text = "word = subtract_words(in[0], in[1], types[0]);"}};

static vxm_status build_open(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *eroded;
    VXM_TRY(vxm_minimum(graph, image, vxm_arg_neighbourhood(args), &eroded));
    return vxm_maximum(graph, eroded, vxm_arg_neighbourhood(args), result);
}

static vxm_status build_close(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *dilated;
    VXM_TRY(vxm_maximum(graph, image, vxm_arg_neighbourhood(args), &dilated));
    return vxm_minimum(graph, dilated, vxm_arg_neighbourhood(args), result);
}

static vxm_status add_difference(vxm_graph *graph, vxm_node *image, vxm_node *larger, vxm_node *smaller,
                                 vxm_node **result)
{
    const vxm_info info = vxm_info_as(image, (vxm_type)difference_type(image->info.type), image->info.kind);
    graph->revised = info.type != image->info.type;
    return vxm_add_map(graph, &subtract, (vxm_node *[]){larger, smaller, NULL}, &info, result);
}

static vxm_status build_top_hat(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *background;
    VXM_TRY(build_open(graph, args, image, &background));
    return add_difference(graph, image, image, background, result);
}

static vxm_status build_bottom_hat(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *background;
    VXM_TRY(build_close(graph, args, image, &background));
    return add_difference(graph, image, background, image, result);
}

const vxm_operation vxm_op_open = {
    .name = "open",
    .category = VXM_RANK_FILTERS,
    .summary = "Remove bright detail smaller than the radius",
    .details = "The maximum of the minimum. The result has the input's type and exact values. Both steps pass over "
               "NaN. " VXM_SPHERE_LIMIT,
    .example = "open in.tif out.tif --radius 2 --shape sphere",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_open,
};

const vxm_operation vxm_op_close = {
    .name = "close",
    .category = VXM_RANK_FILTERS,
    .summary = "Fill dark gaps smaller than the radius",
    .details = "The minimum of the maximum. The result has the input's type and exact values. Both steps pass over "
               "NaN. " VXM_SPHERE_LIMIT,
    .example = "close in.tif out.tif --radius 2 --shape sphere",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_close,
};

const vxm_operation vxm_op_top_hat = {
    .name = "top-hat",
    .category = VXM_RANK_FILTERS,
    .summary = "Remove uneven background, keeping bright detail smaller than the radius",
    .details =
        "The image minus its opening, that is minus the maximum of its minimum. The result has the input's type, "
        "or for signed integers the unsigned type of that width, which holds every difference. A NaN stays where it "
        "is. " VXM_SPHERE_LIMIT,
    .example = "top-hat in.tif out.tif --radius 15,15,0",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_top_hat,
};

const vxm_operation vxm_op_bottom_hat = {
    .name = "bottom-hat",
    .category = VXM_RANK_FILTERS,
    .summary = "Remove uneven background, turning dark detail smaller than the radius bright",
    .details = "The image's closing, that is the minimum of its maximum, minus the image. The result has the input's "
               "type, or for signed integers the unsigned type of that width, which holds every difference. A NaN "
               "stays where it is. " VXM_SPHERE_LIMIT,
    .example = "bottom-hat in.tif out.tif --radius 15,15,0",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_bottom_hat,
};
