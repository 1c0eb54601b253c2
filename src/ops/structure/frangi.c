/* The operation frangi: the greatest vesselness over several scales, as in scikit-image. */
#include "ops/measure/statistics.h"
#include "ops/operation.h"
#include "ops/structure/eigen.cl"
#include "ops/structure/tensors.h"
#include "ops/voxel/calc.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_SCALES = 16 };
enum { BRIGHT, DARK };

typedef struct vessels {
    eigen_table table;
    vxm_node *range, *norms; /* summaries of the image and of its first Hessian's norm; NULL if gamma is given */
} vessels;

vxm_status vxm_parse_scales(vxm_runtime *runtime, const char *name, const char *text, const vxm_info *info, int most,
                            vxm_filter_scale *scales, int *count)
{
    const vxm_param one[] = {{name, VXM_LENGTHS, .least = 0, .most = VXM_LARGEST_SIGMA}, {0}};
    const vxm_operation entry = {.name = name, .params = one};
    vxm_numbers last;
    VXM_TRY(vxm_parse_numbers(runtime, name, strrchr(text, ',') ? strrchr(text, ',') + 1 : text, &last));
    *count = 0;
    for (const char *next = text;; next++) {
        const size_t length = strcspn(next, ",");
        vxm_phrase word = vxm_phrase_of("%.*s", (int)VXM_MIN(length, 100), next);
        vxm_numbers typed;
        vxm_args args;
        VXM_TRY(vxm_parse_numbers(runtime, name, word.text, &typed));
        if (*count == most || typed.value[0] <= 0 || length > 100)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is '%s', but must list 1 to %d numbers above 0, as in 1,2,4",
                            name, text, most);
        if (!typed.unit[0] && last.unit[0])
            vxm_append(word.text, sizeof word.text, "%s", vxm_unit_names[last.unit[0]]);
        VXM_TRY(vxm_parse_args(runtime, &entry, (const char *const[]){name, word.text, NULL}, info, &args));
        memcpy(scales[*count].sigma, args.of[0].value, sizeof scales->sigma);
        scales[(*count)++].physical = typed.unit[0] || last.unit[0];
        next += length;
        if (!*next)
            return VXM_OK;
    }
}

/* With a unit, derivatives are per length of a voxel along x, so that a tube's direction does not matter. */
static vxm_status hessian_at(vxm_graph *graph, vxm_node *image, const vxm_filter_scale *at, int border,
                             vxm_tensor *hessian)
{
    const double *size = image->info.voxel_size;
    if (!at->physical)
        return vxm_hessian(graph, image, at->sigma, NULL, border, hessian);
    const double spacing[3] = {1, size[VXM_Y] / size[VXM_X], size[VXM_Z] / size[VXM_X]};
    return vxm_hessian(graph, image, at->sigma, spacing, border, hessian);
}

/* Half the largest norm; 0 for a constant frame, whose Hessian is only rounding. */
static double gamma_of(const vessels *own, int64_t frame)
{
    const vxm_summary *range = &vxm_summaries_of(own->range)[frame];
    return range->least < range->greatest ? vxm_summaries_of(own->norms)[frame].greatest / 2 : 0;
}

static void fill_table(const vxm_node *node, int64_t frame, void *untyped)
{
    const vessels *own = node->work.state;
    eigen_table *table = untyped;
    *table = own->table;
    if (own->norms)
        table->per_gamma = gamma_of(own, frame) > 0 ? (float)fmin(1 / gamma_of(own, frame), FLT_MAX) : 0;
}

static void conclude(const vxm_node *node)
{
    const vessels *own = node->work.state;
    const int64_t frames = vxm_info_frames(&node->info);
    int64_t featureless = 0;
    int64_t not_finite = 0;
    double least = INFINITY;
    double greatest = 0;
    for (int64_t frame = 0; frame < frames; frame++) {
        if (!vxm_frame_was_run(node, frame))
            continue;
        featureless += gamma_of(own, frame) == 0;
        not_finite += vxm_summaries_of(own->range)[frame].not_finite;
        least = fmin(least, gamma_of(own, frame));
        greatest = fmax(greatest, gamma_of(own, frame));
    }
    vxm_notify(node->graph->runtime, VXM_NOTE, "frangi's gamma: %.9g%s", least,
               frames > 1 ? vxm_phrase_of(" to %.9g in %" PRId64 " frames", greatest, frames).text : "");
    if (not_finite)
        VXM_WARN(node->graph->runtime, "%" PRId64 " voxels are NaN or infinite; frangi is NaN around them", not_finite);
    if (featureless)
        VXM_WARN(node->graph->runtime,
                 "%" PRId64 " of %" PRId64 " frames have no contrast, so frangi finds nothing in them", featureless,
                 frames);
}

/* This Hessian is not shared with the first scale's, for computing it twice is cheaper than storing six volumes. */
static vxm_status add_gamma(vxm_graph *graph, vxm_node *image, const vxm_filter_scale *first, int border, vessels *own)
{
    vxm_scope scope = {image, false, {-INFINITY, INFINITY}};
    vxm_tensor hessian;
    VXM_TRY(vxm_add_summary(graph, &scope, NULL, &own->range));
    VXM_TRY(hessian_at(graph, image, first, border, &hessian));
    VXM_TRY(vxm_calc(graph, "norm",
                     hessian.count == 3 ? "hypot(a, c, 2**0.5 * b)" : "hypot(hypot(a, c, f), 2**0.5 * hypot(b, d, e))",
                     hessian.entries, &scope.image));
    scope.image->work.after = own->range; /* the tables need both summaries, and can wait for only one */
    return vxm_add_summary(graph, &scope, NULL, &own->norms);
}

static vxm_status build_frangi(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const int border = vxm_arg_choice(args, "border");
    const vxm_arg *gamma = vxm_arg_of(args, "gamma");
    vxm_filter_scale scales[MOST_SCALES];
    int count;
    vessels *own;
    VXM_TRY(vxm_parse_scales(graph->runtime, "sigmas", vxm_arg_of(args, "sigmas")->text, &image->info, MOST_SCALES,
                             scales, &count));
    VXM_NEW(&graph->owner, own, 1);
    own->table = (eigen_table){
        vxm_arg_choice(args, "ridges") == DARK ? 1.0F : -1.0F, (float)(1 / vxm_arg_of(args, "alpha")->value[0]),
        (float)(1 / vxm_arg_of(args, "beta")->value[0]), gamma->given ? (float)(1 / gamma->value[0]) : 0};
    if (!gamma->given)
        VXM_TRY(add_gamma(graph, image, &scales[0], border, own));
    vxm_warn_of_labels(graph, image);
    *result = NULL;
    for (int i = 0; i < count; i++) {
        const vxm_work work = {"vesselness",
                               .state = own,
                               .constants.bytes = sizeof(eigen_table),
                               .constants.fill = fill_table,
                               .after = own->norms,
                               .conclude = i == 0 && own->norms ? conclude : NULL};
        vxm_node *best = *result;
        vxm_tensor hessian;
        VXM_TRY(hessian_at(graph, image, &scales[i], border, &hessian));
        VXM_TRY(vxm_add_eigen(graph, work, &hessian, EIGEN_VESSELNESS, result));
        if (best)
            VXM_TRY(vxm_calc(graph, "frangi", "max(a, b)", (vxm_node *[VXM_MAX_INPUTS]){best, *result}, result));
        if (!scales[i].physical)
            vxm_warn_of_small_sigma(graph, image, scales[i].sigma);
    }
    return VXM_OK;
}

const vxm_operation vxm_op_frangi = {
    .name = "frangi",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Enhance vessels, neurites and other tubes of several widths",
    .details =
        "As skimage.filters.frangi, but for bright ridges unless told otherwise. With the Hessian's eigenvalues in "
        "order of magnitude, vesselness is (1 - exp(-A^2 / 2 alpha^2)) exp(-B^2 / 2 beta^2) (1 - exp(-S^2 / 2 "
        "gamma^2)), where A = l2 / l3, B = l1 / sqrt(l2 l3) and S is their norm. An image of one plane lacks the first "
        "factor, and has B = l1 / l2. It is 0 where l2 or l3 has the wrong sign for a ridge, also where l1 is 0, which "
        "scikit-image lets through. The result is the greatest over the sigmas, as float32 from 0 to 1. The Hessian is "
        "not multiplied by sigma squared, so wide scales answer more weakly. Where voxels are not cubes, give the "
        "sigmas with a unit: derivatives are then per length of a voxel along x. NaN spreads as far as the widest "
        "filter reaches.",
    .example = "frangi in.tif out.tif --sigmas 1,2,4",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"sigmas", VXM_TEXT,
             "Up to 16 scales, each for all axes, near the tubes' radii. In voxels, or with a unit: 0.5,1um",
             .default_value = "1,3,5,7,9", .unit = "voxels"},
            {"ridges", VXM_CHOICE, "Whether tubes are brighter or darker than their surroundings", "bright",
             .choices = (const char *const[]){"bright", "dark", NULL}},
            {"alpha", VXM_NUMBER, "Higher rejects sheets more strongly", "0.5", .least = 1e-6, .most = 1e6},
            {"beta", VXM_NUMBER, "Lower rejects blobs more strongly", "0.5", .least = 1e-6, .most = 1e6},
            {"gamma", VXM_NUMBER,
             "Higher rejects faint structure more strongly. Without it, half of each frame's largest S at the first "
             "sigma",
             .least = 1e-30, .most = 1e30},
            VXM_PARAM_BORDER,
            {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_frangi,
};
