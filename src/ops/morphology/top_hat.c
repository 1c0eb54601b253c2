/* White top-hat: what an opening removes, which is bright detail smaller than the radius. */
#include "ops/morphology/extreme.h"

VXM_DECLARE_KERNEL(subtract);
static const vxm_kernel subtract_kernel = {VXM_KERNEL(subtract, vxm_no_params)};
static const vxm_no_params no_params;
static const vxm_work subtract = {.name = "subtract", .kernel = &subtract_kernel, .params = &no_params, .cost = 8};

static vxm_status build_top_hat(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *eroded;
    vxm_node *background;
    VXM_TRY(vxm_minimum(graph, image, vxm_arg_neighbourhood(args), &eroded));
    VXM_TRY(vxm_maximum(graph, eroded, vxm_arg_neighbourhood(args), &background));
    return vxm_add_map(graph, &subtract, (vxm_node *[]){image, background, NULL}, &image->info, result);
}

const vxm_operation vxm_op_top_hat = {
    .name = "top-hat",
    .summary = "Remove uneven background, keeping bright detail smaller than the radius",
    .details =
        "The image minus its opening, that is minus the maximum of its minimum. The result has the input's type; "
        "a difference too large for a signed type saturates.",
    .example = "top-hat in.tif out.tif --radius 15,15,0",
    .params = (const vxm_param[]){VXM_PARAM_RADIUS, VXM_PARAM_SHAPE, VXM_PARAM_BORDER, {0}},
    .build = build_top_hat,
};
