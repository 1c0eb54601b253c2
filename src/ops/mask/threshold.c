/* The operation threshold: a summary, then a histogram, then a comparison. */
#include "ops/mask/threshold.h"
#include "ops/operation.h"

#include "ops/mask/imagej_methods.h"
#include "ops/mask/methods.h"
#include "ops/measure/statistics.h"

#include <inttypes.h>
#include <math.h>

enum { OTSU, YEN, LI, TRIANGLE, ISODATA, MEAN, IMAGEJ /* the first of its methods */ };
static const char *const method_names[] = {"otsu", "yen", "li", "triangle", "isodata", "mean", VXM_IMAGEJ_METHOD_NAMES,
                                           NULL};
static double (*const methods[])(vxm_counts) = {vxm_otsu, vxm_yen, vxm_li, vxm_triangle, vxm_isodata};

enum { COARSE_BINS = 256, FINE_BINS = 65536, SQUEEZED_BINS = 8, SQUEEZED_PARTS = 16, MOST_NOTES = 4 };

VXM_DECLARE_KERNEL(above);
static const vxm_kernel above_kernel = {VXM_KERNEL(above, vxm_no_params)};

typedef struct choice {
    double threshold;
    bool squeezed; /* a few outliers left the histogram almost empty */
    bool not_found;
} choice;

typedef struct thresholding {
    vxm_scope scope;
    int method;
    double value;                 /* if the user gave one */
    const vxm_summary *summaries; /* otherwise */
    choice *choices;
} thresholding;

/* Otsu's bins are clEsperanto's, unless each value can have its own; the other methods' are scikit-image's. */
static vxm_bins choose_bins(void *state, int64_t group)
{
    const thresholding *own = state;
    const vxm_summary *found = &own->summaries[group];
    const bool stated = isfinite(own->scope.range[0]);
    const double least = stated ? own->scope.range[0] : found->least;
    const double greatest = stated ? own->scope.range[1] : found->greatest;
    const double span = greatest - least;
    const bool floats = vxm_type_is_float(own->scope.image->info.type);
    if (own->method >= IMAGEJ && !stated && own->scope.image->info.type == VXM_UINT8)
        return (vxm_bins){VXM_IMAGEJ_BINS, 0, 1, .divisions = 1};
    if (own->method >= IMAGEJ) /* a value on an edge belongs above it, however the edge is rounded */
        return (vxm_bins){VXM_IMAGEJ_BINS, least - span * 1e-13, fmax(span, 1e-300), VXM_IMAGEJ_BINS - 1,
                          .by_edges = true};
    if (!floats && found->greatest - found->least < (own->method == OTSU ? COARSE_BINS : FINE_BINS))
        return (vxm_bins){(int)(found->greatest - found->least) + 1, found->least, 1, .divisions = 1};
    if (own->method == LI)
        return (vxm_bins){FINE_BINS, least, span, .divisions = FINE_BINS - 1};
    int parts = floats ? 2 : 1;
    /* The mean shows whether outliers may have squeezed the rest against one end. */
    if (!floats && fmin(found->mean - least, greatest - found->mean) < span * SQUEEZED_BINS / COARSE_BINS)
        parts = SQUEEZED_PARTS;
    if (own->method == OTSU)
        return (vxm_bins){COARSE_BINS, least, span, .divisions = COARSE_BINS - 1, .parts = parts};
    return (vxm_bins){COARSE_BINS, least + span / (2 * COARSE_BINS), span, .divisions = COARSE_BINS, .parts = parts};
}

/* Whether all but a thousandth of the voxels lie within a few bins, and the rest are spread beyond. */
static bool is_squeezed(vxm_counts counts, int64_t total)
{
    int64_t outside = 0;
    int first = counts.first;
    int last = counts.last;
    while (outside + counts.of[first] <= total / 2000)
        outside += counts.of[first++];
    while (outside + counts.of[last] <= total / 1000)
        outside += counts.of[last--];
    return last - first < SQUEEZED_BINS && counts.last - counts.first > COARSE_BINS / 2;
}

/* These methods put all of the bin `k` in the background. Integers keep to that. For floats the convention is the bin's
 * centre, which holds unless it would turn nearly the whole bin into foreground, as it does with quantised values. */
static double threshold_after_bin(const vxm_bins *bins, const int64_t *of, int k, vxm_type type)
{
    enum { LOPSIDED = 10 };
    const double centre = vxm_bin_centre(bins, k);
    const int64_t *halves = bins->parts == 2 ? of + 2 * (int64_t)k : NULL;
    if (halves && halves[1] < LOPSIDED * (halves[0] + 1))
        return centre;
    const int64_t next = vxm_first_key(vxm_bin_edge(bins, k + 1), true, type);
    return fmax(centre, vxm_key_value((uint32_t)(next - 1), type));
}

static vxm_counts occupied(const int64_t *of, int bins)
{
    vxm_counts counts = {of, 0, bins - 1};
    while (counts.first < counts.last && of[counts.first] == 0)
        counts.first++;
    while (counts.last > counts.first && of[counts.last] == 0)
        counts.last--;
    return counts;
}

static vxm_status take_histogram(void *state, int64_t group, const vxm_bins *asked, const int64_t *of)
{
    const thresholding *own = state;
    const vxm_summary *summary = &own->summaries[group];
    vxm_bins bins = *asked;
    int64_t joined[COARSE_BINS] = {0};
    for (int part = 0; part < bins.parts * COARSE_BINS; part++)
        joined[part / bins.parts] += of[part];
    vxm_counts counts = occupied(bins.parts ? joined : of, bins.count);
    if (bins.parts == SQUEEZED_PARTS && (counts.first == counts.last || is_squeezed(counts, summary->count))) {
        bins = (vxm_bins){COARSE_BINS * SQUEEZED_PARTS, vxm_bin_centre(asked, 0.5 / SQUEEZED_PARTS - 0.5), asked->span,
                          .divisions = asked->divisions * SQUEEZED_PARTS};
        counts = occupied(of, bins.count);
    }
    choice *chosen = &own->choices[group];
    *chosen = (choice){.threshold = summary->greatest};
    if (counts.first == counts.last)
        return VXM_OK;
    if (own->method >= IMAGEJ) {
        const vxm_type type = own->scope.image->info.type;
        const int last = vxm_imagej_threshold(own->method - IMAGEJ, of);
        const int64_t next = vxm_first_key(vxm_bin_edge(&bins, VXM_MAX(last, 0) + 1), true, type);
        *chosen = (choice){vxm_key_value((uint32_t)(next - 1), type),
                           bins.by_edges && is_squeezed(counts, summary->count), last < 0};
        return VXM_OK;
    }
    const double position = methods[own->method](counts);
    chosen->threshold = own->method == LI ? vxm_bin_centre(&bins, position)
                                          : threshold_after_bin(&bins, of, (int)position, own->scope.image->info.type);
    const bool by_value = !vxm_type_is_float(own->scope.image->info.type) && bins.span <= bins.divisions;
    chosen->squeezed = !by_value && is_squeezed(counts, summary->count);
    return VXM_OK;
}

static double threshold_of(const thresholding *own, int64_t group)
{
    if (!own->summaries)
        return own->value;
    const vxm_summary *summary = &own->summaries[group];
    if (summary->count == 0)
        return own->scope.range[1];
    return own->method == MEAN ? fmin(fmax(summary->mean, summary->least), summary->greatest)
                               : own->choices[group].threshold;
}

static void fill_range(const vxm_node *node, int64_t frame, void *table)
{
    const thresholding *own = node->work.state;
    const vxm_type type = own->scope.image->info.type;
    const int64_t first = vxm_first_key(threshold_of(own, vxm_scope_group(&own->scope, frame)), false, type);
    const int64_t last = type == VXM_FLOAT32 ? vxm_first_key(INFINITY, true, type) : UINT32_MAX;
    ((uint32_t *)table)[0] = first <= last ? (uint32_t)first : 1;
    ((uint32_t *)table)[1] = first <= last ? (uint32_t)last : 0;
}

static void conclude(const vxm_node *node)
{
    const thresholding *own = node->work.state;
    vxm_runtime *runtime = node->graph->runtime;
    const int64_t groups = vxm_scope_groups(&own->scope);
    int64_t not_finite = 0;
    int64_t featureless = 0;
    int64_t squeezed = 0;
    int64_t not_found = 0;
    double least = INFINITY;
    double greatest = -INFINITY;
    vxm_phrase values = {{0}};
    for (int64_t group = 0; group < groups; group++) {
        if (!vxm_frame_was_run(node, group))
            continue;
        const double threshold = threshold_of(own, group);
        not_finite += own->summaries[group].not_finite;
        featureless += threshold >= own->summaries[group].greatest || own->summaries[group].count == 0;
        squeezed += own->choices[group].squeezed;
        not_found += own->choices[group].not_found;
        least = fmin(least, threshold);
        greatest = fmax(greatest, threshold);
        if (groups <= MOST_NOTES)
            vxm_append(values.text, sizeof values.text, "%s%.9g", *values.text ? ", " : "", threshold);
    }
    if (groups > MOST_NOTES)
        values = vxm_phrase_of("%.9g to %.9g in %" PRId64 " frames", least, greatest, groups);
    vxm_notify(runtime, VXM_NOTE, "%s threshold: %s", method_names[own->method], values.text);
    if (not_finite)
        VXM_WARN(runtime, "%" PRId64 " voxels are NaN or infinite and had no say in the threshold; NaN is background",
                 not_finite);
    if (featureless)
        VXM_WARN(runtime,
                 "%" PRId64 " of %" PRId64
                 " frames have no contrast within the range, so the threshold finds nothing in it",
                 featureless, groups);
    if (not_found)
        VXM_WARN(runtime,
                 "%s finds no threshold in %" PRId64 " of %" PRId64
                 " frames, and takes the lowest bin there, as ImageJ does. Try another method",
                 method_names[own->method], not_found, groups);
    if (squeezed)
        VXM_WARN(runtime,
                 "a few outliers squeeze the histogram into a few bins, so the threshold is unreliable. Leave them "
                 "out with range, as in range=0,4095");
}

/* That choose_bins may ask for. */
static int most_counts(int method, vxm_type type)
{
    if (vxm_type_size(type) == 1 || method >= IMAGEJ)
        return COARSE_BINS;
    if (type == VXM_FLOAT32)
        return method == LI ? FINE_BINS : 2 * COARSE_BINS;
    return method == OTSU ? SQUEEZED_PARTS * COARSE_BINS : FINE_BINS;
}

static vxm_status add_reductions(vxm_graph *graph, thresholding *own, vxm_node **last)
{
    const vxm_type type = own->scope.image->info.type;
    VXM_NEW(&graph->owner, own->choices, vxm_scope_groups(&own->scope));
    VXM_TRY(vxm_add_summary(graph, &own->scope, NULL, last));
    if (own->method == MEAN && type == VXM_FLOAT32)
        VXM_TRY(vxm_add_summary(graph, &own->scope, *last, last));
    own->summaries = vxm_summaries_of(*last);
    if (own->method == MEAN)
        return VXM_OK;
    const vxm_histogram histogram = {own->scope,    most_counts(own->method, type), *last, own, choose_bins,
                                     take_histogram};
    return vxm_add_histogram(graph, &histogram, last);
}

static vxm_status add_threshold(vxm_graph *graph, thresholding asked, bool automatic, vxm_node **result)
{
    static const vxm_no_params no_params;
    thresholding *own;
    VXM_NEW(&graph->owner, own, 1);
    *own = asked;
    vxm_work work = {"threshold",
                     &above_kernel,
                     &no_params,
                     .cost = 6,
                     .state = own,
                     .constants.bytes = 2 * sizeof(uint32_t),
                     .constants.fill = fill_range,
                     .formula = {vxm_above_program,
                                 "word = key_is_within(in[0], types[0], constants[0], constants[1]);",
                                 .constant_count = 2, .fill = fill_range}};
    if (automatic) {
        VXM_TRY(add_reductions(graph, own, &work.after));
        work.conclude = conclude;
    }
    const vxm_info info = vxm_info_as(own->scope.image, VXM_UINT8, VXM_MASK);
    return vxm_add_map(graph, &work, (vxm_node *[]){own->scope.image, NULL}, &info, result);
}

vxm_status vxm_otsu_mask(vxm_graph *graph, vxm_node *image, vxm_node **result)
{
    return add_threshold(graph, (thresholding){{image, false, {-INFINITY, INFINITY}}, .method = OTSU}, true, result);
}

static vxm_status build_threshold(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *value = vxm_arg_of(args, "value");
    const vxm_arg *range = vxm_arg_of(args, "range");
    if (value->given && (range->given || vxm_arg_of(args, "method")->given))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "threshold takes either a value, or a method with its range; not both");
    const vxm_scope scope = {image,
                             vxm_arg_choice(args, "scope") == 1,
                             {range->given ? range->value[0] : -INFINITY, range->given ? range->value[1] : INFINITY}};
    const thresholding asked = {scope, vxm_arg_choice(args, "method"),
                                .value = vxm_as_compared(value->value[0], image->info.type)};
    graph->revised |= !value->given;
    return add_threshold(graph, asked, !value->given, result);
}

const vxm_operation vxm_op_threshold = {
    .name = "threshold",
    .category = VXM_SEGMENTATION,
    .summary = "Make a mask of the voxels above a given or an automatic threshold",
    .details =
        "The result is uint8: 1 where the value is above the threshold, else 0. Otsu has one bin for each value of "
        "integers that span under 256, and otherwise 256 bins centred from the least to the greatest value, as "
        "clEsperanto does. yen, li, triangle, isodata and mean follow scikit-image, with one bin for each value of "
        "integers that span "
        "under 65536, and otherwise 256 bins (65536 for li). Integers that outliers squeeze into a few of 256 bins get "
        "4096. The threshold is the top of the background's last bin for integers. For floats it is that bin's centre, "
        "unless nearly all of the bin's values lie above that, as quantised ones may. The other 17 methods, from "
        "imagej-default on, choose the bin that ImageJ does. They have 256, as in CLIJ2: the values of uint8, "
        "or floor(255 (value - least) / (greatest - least)). ImageJ bins wider types by their display range, so there "
        "its threshold may lie some bins aside. NaN is background.",
    .example = "threshold in.tif mask.tif --method otsu",
    .inputs = vxm_image_input,
    .outputs = vxm_mask_output,
    .params = (const vxm_param[]){{"value", VXM_NUMBER, .help = "A fixed threshold, instead of a method"},
                                  {"method", VXM_CHOICE, "How to find the threshold", "otsu", .choices = method_names},
                                  {"range", VXM_INTERVAL, .help = "Only values in this range have a say in the method"},
                                  {"scope", VXM_CHOICE,
                                   "One threshold for each channel and time point, or one for each channel", "frame",
                                   .choices = (const char *const[]){"frame", "series", NULL}},
                                  {0}},
    .build = build_threshold,
};
