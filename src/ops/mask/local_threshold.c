/* The operation local-threshold: a formula of each voxel and of one or two filters around it. */
#include "ops/morphology/extreme.h"
#include "ops/rank/filters.h"
#include "ops/voxel/calc.h"
#include "ops/voxel/levels.h"

enum { SAUVOLA, NIBLACK, PHANSALKAR, BERNSEN, MEAN, MEDIAN, MID_GREY, CONTRAST };
static const char *const method_names[] = {"sauvola", "niblack",  "phansalkar", "bernsen", "mean",
                                           "median",  "mid-grey", "contrast",   NULL};

/* b and c are the mean and the variance; the median; or the minimum and the maximum. */
static vxm_phrase formula_of(int method, const vxm_args *args)
{
    const double offset = vxm_arg_or(args, "offset", 0), r = vxm_arg_or(args, "r", method == SAUVOLA ? 128 : 127.5);
    switch (method) {
    case SAUVOLA:
        return vxm_phrase_of("a > b * (1 + %.17g * (sqrt(c) / %.17g - 1))", vxm_arg_or(args, "k", 0.5), r);
    case NIBLACK:
        return vxm_phrase_of("a > b + %.17g * sqrt(c) - %.17g", vxm_arg_or(args, "k", 0.2), offset);
    case PHANSALKAR:
        return vxm_phrase_of("a > b * (1 + 2 * exp(b / -25.5) + %.17g * (sqrt(c) / %.17g - 1))",
                             vxm_arg_or(args, "k", 0.25), r);
    case BERNSEN:
        return vxm_phrase_of("where(c - b < %.17g, b + c >= 256, 2 * a >= 2 * floor((b + c) / 2)) and not isnan(a)",
                             vxm_arg_or(args, "min-contrast", 15));
    case MID_GREY:
        return vxm_phrase_of("float32(a) > float32(b) / 2 + float32(c) / 2 - %.17g", offset);
    case CONTRAST:
        return vxm_phrase_of("c - a <= a - b and a != 0");
    default:
        return vxm_phrase_of("a > b - %.17g", offset);
    }
}

static vxm_status check_params(vxm_runtime *runtime, const vxm_args *args, int method)
{
    static const struct {
        const char *name;
        unsigned methods;
    } uses[] = {{"k", 1U << SAUVOLA | 1U << NIBLACK | 1U << PHANSALKAR},
                {"r", 1U << SAUVOLA | 1U << PHANSALKAR},
                {"offset", 1U << NIBLACK | 1U << MEAN | 1U << MEDIAN | 1U << MID_GREY},
                {"min-contrast", 1U << BERNSEN},
                {"range", 1U << SAUVOLA | 1U << PHANSALKAR | 1U << BERNSEN}};
    for (int i = 0; i < VXM_COUNT(uses); i++) {
        if (vxm_arg_of(args, uses[i].name)->given && !(uses[i].methods >> method & 1))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "--%s does not go with the method %s", uses[i].name,
                            method_names[method]);
    }
    return VXM_OK;
}

static vxm_status build_local_threshold(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const int method = vxm_arg_choice(args, "method");
    const vxm_neighbourhood around = vxm_arg_neighbourhood(args);
    const vxm_arg *range = vxm_arg_of(args, "range");
    vxm_node *inputs[VXM_MAX_INPUTS] = {image};
    VXM_TRY(check_params(graph->runtime, args, method));
    if (method == SAUVOLA || method == PHANSALKAR || method == BERNSEN)
        VXM_TRY(vxm_on_byte_scale(graph, image, range->given ? range->value : NULL, inputs));
    if (method == MEDIAN) {
        VXM_TRY(vxm_percentile(graph, inputs[0], around, 50, &inputs[1]));
    } else if (method == BERNSEN || method == MID_GREY || method == CONTRAST) {
        VXM_TRY(vxm_minimum(graph, inputs[0], around, &inputs[1]));
        VXM_TRY(vxm_maximum(graph, inputs[0], around, &inputs[2]));
    } else {
        VXM_TRY(vxm_mean(graph, inputs[0], around, &inputs[1]));
        VXM_TRY(method == MEAN ? VXM_OK : vxm_variance(graph, inputs[0], around, &inputs[2]));
    }
    return vxm_calc(graph, graph->operation, formula_of(method, args).text, inputs, result);
}

const vxm_operation vxm_op_local_threshold = {
    .name = "local-threshold",
    .category = VXM_SEGMENTATION,
    .summary = "Make a mask of the voxels that are bright for their surroundings",
    .details = "The methods and their defaults are those of Fiji's Auto Local Threshold, which takes the shape disc. "
               "With the mean m and the deviation s around a "
               "voxel, it must be above m (1 + k (s / r - 1)) for sauvola; m + k s - offset for niblack, where "
               "scikit-image's k has the other sign; and "
               "m (1 + 2 exp(-10 m / 255) + k (s / r - 1)) for phansalkar. For mean, median and mid-grey, which is "
               "halfway from the minimum to the maximum, it must be above that "
               "less the offset. For bernsen it must reach mid-grey; but where the contrast is low, mid-grey must "
               "reach 128. For contrast it must be no "
               "nearer to the minimum than to the maximum. sauvola, phansalkar and bernsen work on a scale of 0 to "
               "255. NaN is background, and so is what it reaches through a mean.",
    .example = "local-threshold in.tif mask.tif --radius 15,15,0 --method phansalkar",
    .inputs = vxm_image_input,
    .outputs = vxm_mask_output,
    .params =
        (const vxm_param[]){
            VXM_PARAM_RADIUS,
            {"method", VXM_CHOICE, "How to find the threshold", "sauvola", .choices = method_names},
            {"k", VXM_NUMBER,
             "The weight of the deviation; by default 0.5 for sauvola, 0.2 for niblack and 0.25 for phansalkar",
             .least = -1e6, .most = 1e6},
            {"r", VXM_NUMBER,
             "The largest deviation, on the scale of 255; by default 128 for sauvola and 127.5 for phansalkar",
             .most = 1e6, .above_least = true},
            {"offset", VXM_NUMBER, "Is taken from the threshold; by default 0", .least = -1e38, .most = 1e38},
            {"min-contrast", VXM_NUMBER, "For bernsen, on the scale of 255; by default 15", .most = 256},
            VXM_PARAM_BYTE_RANGE,
            VXM_PARAM_SHAPE,
            VXM_PARAM_BORDER,
            {0}},
    .build = build_local_threshold,
};
