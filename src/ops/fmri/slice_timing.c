/* The operation slice-timing. */
#include "base/elementary.h"
#include "engine/graph/cast.h"
#include "io/text/design/design.h"
#include "ops/fmri/retime.cl"
#include "ops/fmri/series.h"

#include <inttypes.h>
#include <jansson.h>

enum { ASCENDING, DESCENDING, INTERLEAVED, INTERLEAVED_DESCENDING, INTERLEAVED_FROM_SECOND };

VXM_DECLARE_KERNEL(retime);
static const vxm_kernel kernel = {VXM_KERNEL(retime, retime_params), .gpu_name = "retime_typed"};

typedef struct timing {
    retime_params params;
    int64_t count;
    double *times, tr, wanted; /* in seconds */
    const char *source;
    float *weights; /* for each slice, away from the ends of the series */
} timing;

static int64_t first_needed(const vxm_node *node, int64_t time, int64_t count)
{
    return VXM_MAX(VXM_MIN(time - RETIME_RADIUS, node->info.size[VXM_T] - count), 0);
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const int64_t count = VXM_MIN(vxm_side(box, VXM_T) + 2 * RETIME_RADIUS, node->info.size[VXM_T]);
    vxm_box from = *box;
    (void)input;
    from.first[VXM_T] = first_needed(node, box->first[VXM_T], count);
    from.end[VXM_T] = from.first[VXM_T] + count;
    return from;
}

/* The ends of the series are mirrored. */
static void fill(const vxm_node *node, int64_t frame, void *data)
{
    const timing *t = node->work.state;
    const int64_t period = 2 * (node->info.size[VXM_T] - 1), first = first_needed(node, frame, t->params.taps);
    float *weights = memset(data, 0, (size_t)node->work.constants.bytes);
    for (int tap = 0; tap < RETIME_TAPS; tap++) {
        const int64_t turned = llabs(frame + tap - RETIME_RADIUS) % period, time = VXM_MIN(turned, period - turned);
        for (int64_t slice = 0; slice < t->count; slice++)
            weights[slice * RETIME_TAPS + time - first] += t->weights[slice * RETIME_TAPS + tap];
    }
}

/* A sinc in Blackman's window, scaled to a sum of 1. */
static void weigh(double shift, float *weights)
{
    double own[RETIME_TAPS], sum = 0;
    for (int tap = 0; tap < RETIME_TAPS; tap++) {
        const double away = tap - RETIME_RADIUS - shift, angle = M_PI * away;
        const double window = 0.42 + 0.5 * vxm_cos(angle / RETIME_RADIUS) + 0.08 * vxm_cos(2 * angle / RETIME_RADIUS);
        own[tap] = away == round(away) ? away == 0 : fabs(away) < RETIME_RADIUS ? window * vxm_sin(angle) / angle : 0;
        sum += own[tap];
    }
    for (int tap = 0; tap < RETIME_TAPS; tap++)
        weights[tap] = (float)(own[tap] / sum);
}

static void time_by_order(int order, timing *t)
{
    const bool down = order == DESCENDING || order == INTERLEAVED_DESCENDING;
    const int64_t start = order == INTERLEAVED_FROM_SECOND, first_pass = (t->count + 1 - start) / 2;
    for (int64_t i = 0; i < t->count; i++) {
        const int64_t place = order < INTERLEAVED ? i : i / 2 + (i % 2 == start ? 0 : first_pass);
        t->times[down ? t->count - 1 - i : i] = t->tr * (double)place / (double)t->count;
    }
}

static vxm_status check_count(const vxm_node *series, const timing *t, int64_t count)
{
    return count == t->count ? VXM_OK
                             : VXM_FAIL(series->graph->runtime, VXM_ERROR_INPUT,
                                        "%s has %" PRId64 " times, but %s has %" PRId64 " slices along %c", t->source,
                                        count, vxm_node_origin(series), t->count, "xyz"[t->params.axis]);
}

static vxm_status read_times(vxm_graph *graph, const vxm_args *args, const vxm_node *series, const vxm_sidecar *sidecar,
                             timing *t)
{
    const vxm_metadata *metadata = vxm_metadata_of(&series->info);
    const json_t *listed = vxm_sidecar_field(sidecar, "SliceTiming");
    const char *direction = json_string_value(vxm_sidecar_field(sidecar, "SliceEncodingDirection"));
    const bool directed = direction && *direction >= 'i' && *direction <= 'k';
    t->params.axis = directed ? *direction - 'i' : metadata->slice_axis ? metadata->slice_axis - 1 : VXM_Z;
    t->count = series->info.size[t->params.axis];
    VXM_NEW(&graph->owner, t->times, t->count);
    if (vxm_arg_of(args, "times")->given) {
        vxm_file_source source;
        vxm_design table;
        VXM_TRY(vxm_arg_file(&graph->owner, vxm_arg_of(args, "times"), &source));
        VXM_TRY(vxm_design_read(&graph->owner, source, NULL, &table));
        t->source = source.path;
        t->times = table.values;
        return check_count(series, t, (int64_t)table.rows * table.columns);
    }
    t->source = "--order";
    if (vxm_arg_of(args, "order")->given) {
        time_by_order(vxm_arg_choice(args, "order"), t);
        return VXM_OK;
    }
    t->source = listed ? sidecar->path : "the header";
    if (!listed && !metadata->slice_count)
        return VXM_FAIL(
            graph->runtime, VXM_ERROR_INPUT,
            "neither the header of %s nor a sidecar says when its slices were taken. Give --sidecar, --order "
            "or --times",
            vxm_node_origin(series));
    VXM_TRY(check_count(series, t, listed ? (int64_t)json_array_size(listed) : metadata->slice_count));
    for (int64_t i = 0; i < t->count; i++)
        t->times[listed && directed && direction[1] == '-' ? t->count - 1 - i : i] =
            listed ? vxm_field_number(json_array_get(listed, (size_t)i), "s") : metadata->slice_times[i];
    return VXM_OK;
}

/* The header marks slices that were never acquired with NaN, and those stay as they are. */
static vxm_status choose_time(vxm_graph *graph, const vxm_args *args, bool in_header, timing *t)
{
    double least = INFINITY, most = -INFINITY;
    for (int64_t i = 0; i < t->count; i++) {
        if (!(t->times[i] >= 0 && t->times[i] <= t->tr) && !(in_header && isnan(t->times[i])))
            return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                            "%s has slice %" PRId64 " at %g, but the times must be seconds from 0 to the %g between "
                            "volumes",
                            t->source, i, t->times[i], t->tr);
        least = fmin(least, t->times[i]);
        most = fmax(most, t->times[i]);
    }
    t->wanted = vxm_arg_or(args, "to", (least + most) / 2);
    if (!(t->wanted <= t->tr))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--to is %g s, but there are %g s between volumes", t->wanted,
                        t->tr);
    VXM_NEW(&graph->owner, t->weights, t->count * RETIME_TAPS);
    for (int64_t i = 0; i < t->count; i++)
        weigh(isnan(t->times[i]) ? 0 : (t->wanted - t->times[i]) / t->tr, t->weights + i * RETIME_TAPS);
    vxm_notify(graph->runtime, VXM_NOTE, "by %s, the slices were taken from %.4g to %.4g s; all are brought to %.4g s",
               t->source, least, most, t->wanted);
    return VXM_OK;
}

static vxm_status build_slice_timing(vxm_graph *graph, const vxm_args *args, vxm_node *series, vxm_node **result)
{
    const char *named = vxm_arg_of(args, "sidecar")->text;
    vxm_info info = vxm_info_as(series, VXM_FLOAT32, VXM_INTENSITIES);
    vxm_sidecar sidecar;
    vxm_metadata *metadata;
    timing *t;
    if (vxm_arg_of(args, "times")->given && vxm_arg_of(args, "order")->given)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "give --times or --order, and not both");
    VXM_TRY(vxm_check_series(graph->runtime, series, 2));
    VXM_TRY(named ? vxm_load_sidecar(&graph->owner, named, "Repair it", &sidecar)
                  : vxm_sidecar_of(graph, series, &sidecar));
    if (json_is_true(vxm_sidecar_field(&sidecar, "SliceTimingCorrected")))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s says that the slices' timing is already corrected. Leave this step out", sidecar.path);
    VXM_NEW(&graph->owner, t, 1);
    t->params.taps = (int32_t)VXM_MIN(RETIME_TAPS, info.size[VXM_T]);
    VXM_TRY(vxm_choose_tr(args, series, &sidecar, &t->tr));
    VXM_TRY(read_times(graph, args, series, &sidecar, t));
    const double moment = fmod(vxm_metadata_of(&series->info)->time_offset / t->tr, 1);
    if (moment > 0.01 && moment < 0.99)
        VXM_WARN(graph->runtime,
                 "the header of %s states a moment within the volume, as it does once its timing is corrected",
                 vxm_node_origin(series));
    VXM_TRY(choose_time(graph, args, strcmp(t->source, "the header") == 0, t));
    vxm_give_serial(graph); /* the sidecar may change */
    VXM_TRY(
        vxm_void_metadata(&graph->owner, &info, VXM_NEW_VALUES | VXM_NEW_GRID)); /* which takes the slices' times too */
    VXM_TRY(vxm_edit_metadata(&graph->owner, &info, &metadata));
    metadata->time_offset =
        t->wanted + fmax(floor(vxm_metadata_of(&series->info)->time_offset / t->tr + 1e-6), 0) * t->tr;
    info.time_step = t->tr;
    const vxm_work work = {"slice-timing",
                           &kernel,
                           &t->params,
                           4.0 * RETIME_TAPS,
                           t,
                           .reads.need = need,
                           .constants = {t->count * RETIME_TAPS * (int64_t)sizeof(float), .fill = fill},
                           .schedule = {.series = true, .stores_inputs = true}};
    VXM_TRY(vxm_add_copy(graph, series, &series->info, &series)); /* so that a file is read once */
    return vxm_add_map(graph, &work, (vxm_node *[]){series, NULL}, &info, result);
}

const vxm_operation vxm_op_slice_timing = {
    .name = "slice-timing",
    .category = VXM_FMRI,
    .summary = "Bring all slices of each volume to the same moment",
    .details =
        "The times are SliceTiming in the JSON file beside the image, which multiband needs, or else the header's. "
        "Each time course is resampled by a windowed sinc over 12 volumes, with mirrored ends. The result is "
        "float32, and its header states the moment, at which glm then samples its regressors.",
    .example = "slice-timing bold.nii timed.nii --order interleaved",
    .inputs =
        (const vxm_param[]){VXM_INPUT_SERIES,
                            {"times", VXM_TABLE_VALUE, "The time of each slice in seconds, in the order of the slices",
                             .named = true, .role = VXM_MATRIX},
                            {0}},
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"order", VXM_CHOICE, "Of evenly spaced slices. Interleaved is 0, 2, 4 and then 1, 3, 5",
             .choices = (const char *const[]){"ascending", "descending", "interleaved", "interleaved-descending",
                                              "interleaved-from-second", NULL}},
            {"sidecar", VXM_TEXT, "The JSON file, if it is not beside the image", .metavar = "FILE"},
            VXM_PARAM_TR,
            {"to", VXM_NUMBER, "The moment, from the start of a volume; by default the middle of the slices' times",
             .most = 100, .unit = "s", .metavar = "SECONDS"},
            {0}},
    .effect = VXM_CREATES,
    .build = build_slice_timing,
};
