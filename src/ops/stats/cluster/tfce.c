/* The operation tfce. */
#include "ops/label/components.h"
#include "ops/operation.h"
#include "ops/stats/cluster/spatial.h"

enum { DEFAULT_STEPS = 100 };

static vxm_status build_tfce(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    static const int neighbours[] = {6, 18, 26};
    const vxm_arg *step = vxm_arg_of(args, "step");
    const bool exact = vxm_arg_choice(args, "exact");
    if (step->given && exact)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "the exact integral has no step. Give tfce either step or exact");
    if (step->given && !(step->value[0] > 0))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the step is %g, but must be above 0. For no steps, use exact",
                        step->value[0]);
    const vxm_scoring scoring = {VXM_BY_TFCE,
                                 .two_sided = vxm_arg_choice(args, "two-sided"),
                                 .neighbours = neighbours[vxm_arg_connectivity(args) - 1],
                                 .by_plane = vxm_arg_by_plane(args),
                                 .height_power = vxm_arg_of(args, "height-power")->value[0],
                                 .extent_power = vxm_arg_of(args, "extent-power")->value[0],
                                 .step_count = step->given ? 1
                                               : exact     ? 0
                                                           : DEFAULT_STEPS,
                                 .steps = step->given ? step->value : NULL};
    return vxm_add_image_scores(graph, &scoring, image, result);
}

const vxm_operation vxm_op_tfce = {
    .name = "tfce",
    .category = VXM_STATISTICS,
    .summary = "Enhance a statistic map by the support of its clusters, without a threshold",
    .details =
        "Threshold-free cluster enhancement. A voxel scores the integral of e^E h^H from 0 to its value, where e "
        "is the number of voxels in its cluster at the height h. Unless it is exact, that is a sum over the "
        "multiples of the step strictly below the value, times the step. NaN scores 0, and so do negative values "
        "unless it is two-sided. The result is float32. A frame is never tiled, and takes about 90 bytes a voxel.",
    .example = "tfce tstat.nii.gz enhanced.nii.gz --exact",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"exact", VXM_SWITCH, "Integrate exactly, on the CPU, instead of in steps", .default_value = "no"},
            VXM_PARAM_CONNECTIVITY("6"),
            {"height-power", VXM_NUMBER, "H", "2", .most = VXM_MOST_HEIGHT_POWER},
            {"extent-power", VXM_NUMBER, "E", "0.5", .most = VXM_MOST_EXTENT_POWER},
            {"step", VXM_NUMBER, "Between heights; by default a hundredth of each frame's highest finite value",
             .default_value = NULL},
            {"two-sided", VXM_SWITCH, "Also enhance negative values, in clusters of their own and with their sign",
             .default_value = "no"},
            {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_tfce,
};
