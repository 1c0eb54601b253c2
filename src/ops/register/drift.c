/* The operation drift-correct. A subjob finds the shifts from projections, so a frame may be of any size. */
#include "engine/graph/deferred.h"
#include "engine/graph/evaluate.h"
#include "ops/geometry/project.h"
#include "ops/geometry/rearrange.h"
#include "ops/geometry/remap.h"
#include "ops/register/phase.h"

#include <inttypes.h>
#include <math.h>

#define WEAK_PEAK 0.12
enum { WIDEST_PLANE = 2048, STEPS_PER_VOXEL = 256 };

typedef struct drift {
    vxm_node *image;
    vxm_remap remap;
    bool to_first;
    vxm_node *views[3];    /* along z, y and x; the last two only of a stack */
    vxm_phase_peak *peaks; /* for each view and time point */
    float *shifts;         /* x, y and z of each time point */
    vxm_subjob subjob;
} drift;

/* The axes that a view keeps. */
static const int kept_axes[][2] = {{VXM_X, VXM_Y}, {VXM_X, VXM_Z}, {VXM_Y, VXM_Z}};

/* A frame that shows nothing, as when a lamp failed, does not move, and the next is compared with the last good one. */
static vxm_status follow_view(vxm_owner *owner, drift *d, int view)
{
    vxm_node *planes = d->views[view];
    const int64_t times = planes->info.size[VXM_T];
    vxm_box box = vxm_box_of(planes->info.size);
    vxm_phase_series series;
    int64_t size[2];
    for (int i = 0; i < 2; i++) {
        const int axis = kept_axes[view][i];
        size[i] = VXM_MIN(box.end[axis], WIDEST_PLANE);
        box.first[axis] = (box.end[axis] - size[i]) / 2;
        box.end[axis] = box.first[axis] + size[i];
    }
    VXM_TRY(vxm_start_phase_series(owner, d->subjob.graph, size, &series));
    vxm_phase_peak base = {0}; /* of the reference, once there is one */
    for (int64_t time = 0; time < times; time++) {
        vxm_phase_peak *peak = &d->peaks[view * times + time];
        box.first[VXM_T] = time;
        box.end[VXM_T] = time + 1;
        VXM_TRY(vxm_job_read(planes, &box, series.plane, VXM_FLOAT32));
        if (base.height == 0)
            memcpy(series.reference, series.plane, (size_t)(size[0] * size[1]) * sizeof(float));
        VXM_TRY(vxm_find_phase_peak(&series, peak));
        for (int i = 0; i < 2; i++)
            peak->shift[i] += base.shift[i];
        if (peak->height > 0 && (!d->to_first || base.height == 0)) {
            base = *peak;
            memcpy(series.reference, series.plane, (size_t)(size[0] * size[1]) * sizeof(float));
        }
    }
    return VXM_OK;
}

static vxm_status find_shifts(void *state, bool dry_run)
{
    drift *d = state;
    const int64_t times = d->image->info.size[VXM_T];
    int64_t weak = 0, first_weak = 0;
    for (int view = 0; view < d->subjob.input_count && !dry_run; view++) {
        vxm_owner owner = {.runtime = d->subjob.graph->runtime};
        const vxm_status status = follow_view(&owner, d, view);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    for (int64_t time = times - 1; time >= 0 && !dry_run; time--) {
        const vxm_phase_peak *top = &d->peaks[time];
        const double shift[] = {top->shift[0], top->shift[1], (top[times].shift[1] + top[2 * times].shift[1]) / 2};
        for (int axis = 0; axis < 3; axis++)
            d->shifts[3 * time + axis] = (float)(rint(shift[axis] * STEPS_PER_VOXEL) / STEPS_PER_VOXEL + 0.0);
        weak += top->height < WEAK_PEAK;
        first_weak = top->height < WEAK_PEAK ? time : first_weak;
    }
    if (weak)
        VXM_WARN(d->subjob.graph->runtime,
                 "%" PRId64 " time points, from %" PRId64
                 " on, hardly match their reference, so their shifts may be wrong. See the output shifts, and choose a "
                 "channel that holds still",
                 weak, first_weak);
    return VXM_OK;
}

static vxm_status add_moved(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const drift *d = state;
    (void)known;
    return vxm_add_remap(graph, &d->remap, d->image, values);
}

static vxm_status build_drift_correct(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const int64_t *size = image->info.size, channel = (int64_t)vxm_arg_or(args, "by-channel", 0);
    const bool deep = size[VXM_Z] > 1 && !vxm_arg_choice(args, "in-plane");
    vxm_box guide = vxm_box_of(size);
    vxm_node *one = image;
    drift *d;
    if (size[VXM_T] == 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s is %s, with one time point. If those were read as planes or channels, state its axes, as "
                        "in --axes t,y,x",
                        vxm_node_origin(image), vxm_size_text(size).text);
    if (channel >= size[VXM_C])
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "--by-channel is %" PRId64 ", but the channels of %s are 0 to %" PRId64, channel,
                        vxm_node_origin(image), size[VXM_C] - 1);
    VXM_NEW(&graph->owner, d, 1);
    *d = (drift){image, .to_first = vxm_arg_choice(args, "reference") == 1,
                 .subjob = {graph, d->views, deep ? 3 : 1, 0.7, find_shifts, .state = d}};
    VXM_NEW(&graph->owner, d->peaks, 3 * size[VXM_T]);
    VXM_NEW(&graph->owner, d->shifts, 3 * size[VXM_T]);
    VXM_TRY(vxm_remap_of(graph, args, image, &d->remap));
    d->remap.shifts = d->shifts;
    for (int axis = 0; axis < (deep ? 3 : 2); axis++)
        d->remap.params.modes[axis] = REMAP_SHIFTED;
    guide.first[VXM_C] = channel;
    guide.end[VXM_C] = channel + 1;
    if (size[VXM_C] > 1)
        VXM_TRY(vxm_crop(graph, image, &guide, &one));
    for (int view = 0; view < d->subjob.input_count; view++)
        VXM_TRY(vxm_project(graph, one, VXM_Z - view, PROJECT_MEAN, &d->views[view]));
    graph->state = d;
    return vxm_add_deferred(graph, &d->subjob, add_moved, d, result);
}

static vxm_status shift_row(void *state, int64_t time, double *values)
{
    const drift *d = state;
    values[0] = (double)time;
    for (int axis = 0; axis < 3; axis++)
        values[1 + axis] = d->shifts[3 * time + axis];
    values[4] = rint(d->peaks[time].height * 1000) / 1000;
    return VXM_OK;
}

static vxm_status add_table(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    static const char *const names[] = {"t", "x", "y", "z", "match", NULL};
    const drift *d = state;
    const vxm_contents contents = {"the shifts of drift-correct", state, .rows = known ? d->image->info.size[VXM_T] : 0,
                                   shift_row};
    return vxm_add_contents(graph, VXM_TABLE, names, &contents, values);
}

static vxm_status build_shifts(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    drift *d = state;
    (void)name;
    return vxm_add_deferred(graph, &d->subjob, add_table, d, result);
}

const vxm_operation vxm_op_drift_correct = {
    .name = "drift-correct",
    .category = VXM_REGISTRATION,
    .summary = "Shift each time point of a time-lapse back onto the first",
    .details =
        "The shifts come from phase correlation of one channel, to a fraction of a voxel, and move all channels. A "
        "stack is compared by its mean projections: along z for x and y, and along the other two for z. "
        "Of a side over 2048, the middle counts. A shift from the reference must be well under half of the image. "
        "Comparing with the previous time point follows a specimen that changes, but adds up small "
        "errors. The result has the input's grid; linear gives float32.",
    .example = "drift-correct movie.tif steady.tif --shifts drift.csv",
    .inputs = vxm_image_input,
    .outputs = (const vxm_param[]){{"image", VXM_IMAGE_VALUE, .help = "The steadied time-lapse"},
                                   {"shifts", VXM_TABLE_VALUE,
                                    .help = "For each t: how far it had drifted along x, y and z, in voxels, and its "
                                            "match with the reference, up to 1"},
                                   {0}},
    .params = (const vxm_param[]){{"by-channel", VXM_INTEGER, "The channel that shows the drift", "0",
                                   .most = VXM_MAX_FRAMES},
                                  {"reference", VXM_CHOICE, "The time point that each is compared with", "previous",
                                   .choices = (const char *const[]){"previous", "first", NULL}},
                                  {"in-plane", VXM_SWITCH, "Leave z as it is", .default_value = "no"},
                                  VXM_PARAMS_OF_REMAP,
                                  {0}},
    .effect = VXM_RESAMPLES,
    .build = build_drift_correct,
    .build_output = build_shifts,
};
