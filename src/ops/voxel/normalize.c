/* The operation normalize: reductions find two levels, which then become 0 and 1. */
#include "ops/filter/gaussian.h"
#include "ops/operation.h"
#include "ops/voxel/calc.h"
#include "ops/voxel/levels.h"
#include "ops/voxel/rescale.cl"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { PERCENTILES, Z_SCORE };
enum { MOST_NOTES = 4 };

VXM_DECLARE_KERNEL(rescale);
static const vxm_kernel rescale_kernel = {VXM_KERNEL(rescale, vxm_no_params)};

typedef struct normalizing {
    vxm_scope scope;
    int method;
    bool clip;
    vxm_levels *levels;
} normalizing;

static void fill_table(const vxm_node *node, int64_t frame, void *table)
{
    const normalizing *own = node->work.state;
    const vxm_levels *levels = &own->levels[vxm_scope_group(&own->scope, frame)];
    const vxm_type type = own->scope.image->info.type;
    const bool whole = type != VXM_FLOAT32;
    const double span = levels->span > 0 ? levels->span : 1;
    const double scale = whole ? 1 : ldexp(1, VXM_MIN(VXM_MAX(-ilogb(span), -126), 126));
    const double origin = levels->origin * scale;
    const double nearest = whole ? rint(origin) : (float)origin;
    const rescale_table made = {.origin = whole ? vxm_word_key((uint32_t)(int64_t)nearest, type)
                                                : vxm_float_bits((float)nearest),
                                .rest = (float)(origin - nearest),
                                .span = (float)(span * scale),
                                .scale = (float)scale,
                                .least = own->clip ? 0 : -INFINITY,
                                .most = own->clip ? 1 : INFINITY};
    memcpy(table, &made, sizeof made);
}

static void conclude(const vxm_node *node)
{
    const normalizing *own = node->work.state;
    vxm_runtime *runtime = node->graph->runtime;
    const int64_t groups = vxm_scope_groups(&own->scope);
    const bool z_score = own->method == Z_SCORE;
    int64_t not_finite = 0;
    int64_t featureless = 0;
    vxm_phrase values = {{0}};
    for (const vxm_levels *levels = own->levels; levels < own->levels + groups; levels++) {
        if (!vxm_frame_was_run(node, levels - own->levels))
            continue;
        not_finite += vxm_info_voxels(&node->info) / groups - levels->count;
        featureless += levels->span == 0;
        if (groups <= MOST_NOTES)
            vxm_append(values.text, sizeof values.text, "%s%.9g and %.9g", *values.text ? "; " : "", levels->origin,
                       levels->span + (z_score ? 0 : levels->origin));
    }
    if (groups <= MOST_NOTES)
        vxm_notify(runtime, VXM_NOTE, "%s: %s", z_score ? "mean and standard deviation" : "percentiles", values.text);
    if (not_finite)
        VXM_WARN(runtime, "%" PRId64 " voxels are NaN or infinite and had no say in normalize", not_finite);
    if (featureless)
        VXM_WARN(runtime, "%" PRId64 " of %" PRId64 " %s have no contrast%s, so normalize only shifted them to 0%s",
                 featureless, groups, own->scope.series ? "channels" : "frames",
                 z_score ? "" : " between the percentiles",
                 z_score ? "" : ". For sparse images try --percentiles 0,100");
}

static vxm_status add_rescaling(vxm_graph *graph, normalizing asked, const double percentiles[2], vxm_node **result)
{
    static const vxm_no_params no_params;
    normalizing *own;
    VXM_NEW(&graph->owner, own, 1);
    *own = asked;
    VXM_NEW(&graph->owner, own->levels, vxm_scope_groups(&own->scope));
    vxm_work work = {"normalize",
                     &rescale_kernel,
                     &no_params,
                     .cost = 16,
                     .state = own,
                     .constants.bytes = sizeof(rescale_table),
                     .constants.fill = fill_table,
                     .formula = {vxm_rescale_program, "word = rescale_by(constants, in[0], types[0]);",
                                 .constant_count = sizeof(rescale_table) / sizeof(uint32_t), .fill = fill_table}};
    VXM_TRY(own->method == Z_SCORE ? vxm_add_moments(graph, &own->scope, own->levels, &work.after)
                                   : vxm_add_percentiles(graph, &own->scope, percentiles, own->levels, &work.after));
    const vxm_info info = vxm_info_as(own->scope.image, VXM_FLOAT32, VXM_INTENSITIES);
    return vxm_add_map(graph, &work, (vxm_node *[]){own->scope.image, NULL}, &info, result);
}

vxm_status vxm_on_byte_scale(vxm_graph *graph, vxm_node *image, const double *range, vxm_node **result)
{
    *result = image;
    if (range)
        return vxm_calc_of(
            graph, image, NULL,
            vxm_phrase_of("clip((float32(a) - %.17g) * 255 / %.17g, 0, 255)", range[0], range[1] - range[0]), result);
    if (image->info.type == VXM_UINT8)
        return VXM_OK;
    VXM_TRY(add_rescaling(graph, (normalizing){{image, false, {-INFINITY, INFINITY}}, .clip = true}, (double[]){0, 100},
                          result));
    return vxm_calc_of(graph, *result, NULL, vxm_phrase_of("255 * a"), result);
}

static vxm_status build_normalize(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *percentiles = vxm_arg_of(args, "percentiles");
    const normalizing asked = {{image, vxm_arg_choice(args, "scope") == 1, {-INFINITY, INFINITY}},
                               vxm_arg_choice(args, "method"),
                               .clip = vxm_arg_choice(args, "clip")};
    if (asked.method == Z_SCORE && (percentiles->given || asked.clip))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "percentiles and clip do not go with z-score. To limit z-scores, follow it with calc "
                        "expr='clip(a, -3, 3)'");
    vxm_warn_of_labels(graph, image);
    VXM_TRY(add_rescaling(graph, asked, percentiles->value, result));
    (*result)->work.conclude = conclude;
    return VXM_OK;
}

const vxm_operation vxm_op_normalize = {
    .name = "normalize",
    .alias = "normalise",
    .category = VXM_ARITHMETIC,
    .summary = "Rescale intensities by two percentiles, or to z-scores",
    .details = "The result is float32: (value - low) / (high - low), where low and high are exact percentiles, "
               "interpolated as "
               "by numpy.percentile; or (value - mean) / std, with the population's standard deviation. NaN and "
               "infinities have "
               "no say and are counted in a warning; NaN stays NaN. Where the divisor would be 0 it is 1, with a "
               "warning, so a "
               "constant frame becomes 0.",
    .example = "normalize in.tif out.tif --percentiles 1,99.8",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"method", VXM_CHOICE, "What to rescale by", "percentiles",
             .choices = (const char *const[]){"percentiles", "z-score", NULL}},
            {"percentiles", VXM_INTERVAL, "Those that become 0 and 1; 0,100 is the whole range", "1,99.8", .most = 100},
            {"clip", VXM_SWITCH, "Limit the result to 0 and 1", .default_value = "no"},
            {"scope", VXM_CHOICE, "One scale for each channel and time point, or one for each channel", "frame",
             .choices = (const char *const[]){"frame", "series", NULL}},
            {0}},
    .revised = true,
    .build = build_normalize,
};
