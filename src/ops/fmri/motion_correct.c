/* The operation motion-correct. A subjob finds the poses, and the series is then resampled once. */
#include "base/elementary.h"
#include "engine/graph/cast.h"
#include "engine/graph/deferred.h"
#include "engine/graph/evaluate.h"
#include "ops/fmri/series.h"
#include "ops/fmri/tracking.h"
#include "ops/geometry/project.h"
#include "ops/geometry/rearrange.h"
#include "ops/geometry/transport.h"
#include "ops/register/align.h"
#include "ops/voxel/calc.h"

#include <inttypes.h>

#define HEAD_RADIUS 50 /* mm, as in Power et al. (2012) */
#define POOR_FIT 0.5   /* of the variance, unexplained */
enum { IN_MEAN = 24 }; /* volumes, at most */

typedef struct correction {
    vxm_node *inputs[2];       /* the series, and any image that it is moved to */
    vxm_node *series, *finite; /* a copy that is held, if reading it again would be slow; and that without NaN */
    vxm_node *reference;
    bool averages;
    vxm_warp warp;
    vxm_affine *motion;
    double *misfits, tr;
    vxm_subjob subjob;
} correction;

static int64_t sampling_step(const vxm_node *series)
{
    return vxm_divide_up(series->info.size[VXM_T], IN_MEAN);
}

static vxm_box need_sample(const vxm_node *node, int input, const vxm_box *box)
{
    vxm_box from = *box;
    from.first[VXM_T] *= sampling_step(node->inputs[input]);
    from.end[VXM_T] = from.first[VXM_T] + (vxm_side(box, VXM_T) - 1) * sampling_step(node->inputs[input]) + 1;
    return from;
}

static vxm_status move(vxm_graph *graph, vxm_warp warp, const vxm_affine *motion, vxm_node *series, vxm_node **moved)
{
    vxm_transport path = vxm_new_path(series->info.unit);
    path.motion = motion;
    return vxm_add_transported(graph, &path, warp, series, moved);
}

/* A volume that resembles no other, as a blank one, gets the pose of the one before. Returns how many there are. */
static int64_t replace_failures(const correction *c, int64_t times, int64_t *first)
{
    int64_t count = 0;
    for (int64_t time = 0; time < times; time++) {
        if (c->misfits[time] < POOR_FIT)
            continue;
        *first = count++ ? *first : time;
        c->motion[time] = time ? c->motion[time - 1] : VXM_IDENTITY;
    }
    return count;
}

/* The mean of evenly spaced volumes, each moved to the reference, has less noise than that. */
static vxm_status average_reference(vxm_graph *graph, correction *c)
{
    vxm_info info = c->finite->info;
    vxm_work work = vxm_copy_work;
    vxm_warp warp = c->warp;
    vxm_node *sample;
    int64_t first;
    info.size[VXM_T] = vxm_divide_up(info.size[VXM_T], sampling_step(c->finite));
    work.reads.need = need_sample;
    work.formula = (vxm_formula){0};
    work.schedule.series = true;
    warp.interpolation = TRANSPORT_CUBIC;
    VXM_TRY(vxm_add_map(graph, &work, (vxm_node *[]){c->finite, NULL}, &info, &sample));
    VXM_TRY(vxm_track_motion(graph, sample, c->reference, false, c->motion, c->misfits));
    replace_failures(c, info.size[VXM_T], &first);
    VXM_TRY(move(graph, warp, c->motion, sample, &sample));
    VXM_TRY(vxm_project(graph, sample, PROJECT_TIME, PROJECT_MEAN, &c->reference));
    return vxm_job_hold(c->reference, VXM_IN_RAM);
}

/* Shifts in mm and rotations in radians. */
static void parameters_of(const correction *c, int64_t time, double values[6])
{
    const vxm_info *info = &c->series->info;
    vxm_pivot pivot = vxm_series_pivot(info);
    pivot.radius = 1;
    vxm_twist_of(&pivot, &c->motion[time], values);
    for (int axis = 0; axis < 3 && info->unit; axis++)
        values[axis] = vxm_length_in(values[axis], info->unit, VXM_MILLIMETRE);
}

static double displacement_at(const correction *c, int64_t time)
{
    double now[6], before[6], sum = 0;
    parameters_of(c, time, now);
    parameters_of(c, VXM_MAX(time - 1, 0), before);
    for (int i = 0; i < 6; i++)
        sum += fabs(now[i] - before[i]) * (i < 3 ? 1 : HEAD_RADIUS);
    return sum;
}

static vxm_status find_motion(void *state, bool dry_run)
{
    correction *c = state;
    vxm_graph *graph = c->subjob.graph;
    const int64_t times = c->series->info.size[VXM_T];
    const char *name = vxm_node_origin(c->series);
    int64_t first = 0;
    double sum = 0, most = 0;
    if (dry_run)
        return vxm_track_motion(graph, c->finite, c->reference, true, NULL, NULL);
    VXM_TRY(c->series != c->inputs[0] ? vxm_job_hold(c->series, VXM_ON_DEVICE) : VXM_OK);
    VXM_TRY(c->averages ? average_reference(graph, c) : VXM_OK);
    c->averages = false;
    VXM_TRY(vxm_track_motion(graph, c->finite, c->reference, false, c->motion, c->misfits));
    const int64_t failures = replace_failures(c, times, &first);
    if (2 * failures > times)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%" PRId64 " of the %" PRId64 " volumes of %s do not resemble the reference. Choose another "
                        "with --reference; one of another contrast or session needs register",
                        failures, times, name);
    if (failures)
        VXM_WARN(graph->runtime,
                 "%" PRId64 " volumes of %s, from time point %" PRId64
                 " on, do not resemble the reference. Each is given the pose of the one before",
                 failures, name, first);
    for (int64_t time = 1; time < times; time++) {
        sum += displacement_at(c, time);
        most = fmax(most, displacement_at(c, time));
    }
    vxm_notify(graph->runtime, VXM_NOTE, "the framewise displacement is %.2f mm on average, and %.2f mm at most",
               sum / fmax((double)times - 1, 1), most);
    return VXM_OK;
}

static vxm_status add_corrected(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    const correction *c = state;
    VXM_TRY(move(graph, c->warp, known ? c->motion : NULL, c->series, values));
    (*values)->info.time_step = c->tr;
    return VXM_OK;
}

static vxm_status without_nan(vxm_graph *graph, vxm_node *image, vxm_node **finite)
{
    *finite = image;
    return image->info.type == VXM_FLOAT32
               ? vxm_calc_of(graph, image, NULL, vxm_phrase_of("where(isfinite(a), a, 0)"), finite)
               : VXM_OK;
}

static vxm_status choose_reference(vxm_graph *graph, const vxm_args *args, correction *c)
{
    const int64_t times = c->series->info.size[VXM_T],
                  time = (int64_t)vxm_arg_or(args, "reference", c->inputs[1] ? 0 : floor((double)times / 2));
    vxm_node *from = c->inputs[1] ? c->inputs[1] : c->series;
    const int64_t *size = from->info.size;
    vxm_warp warp = c->warp;
    c->averages = !c->inputs[1] && !vxm_arg_of(args, "reference")->given && times > 2;
    if (time >= size[VXM_T])
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "--reference is %" PRId64 ", but the time points of %s are 0 to %" PRId64, time,
                        vxm_node_origin(from), size[VXM_T] - 1);
    VXM_TRY(vxm_crop(graph, from, &(vxm_box){{0, 0, 0, 0, time}, {size[0], size[1], size[2], 1, time + 1}}, &from));
    VXM_TRY(without_nan(graph, from, &c->reference));
    if (!c->inputs[1])
        return VXM_OK;
    warp.antialias = true;
    warp.interpolation = TRANSPORT_CUBIC;
    VXM_TRY(vxm_warp_through_world(graph, c->reference, c->series, &VXM_IDENTITY, &warp));
    return vxm_add_warp(graph, warp, c->reference, &c->reference);
}

static vxm_status build_motion_correct(vxm_graph *graph, const vxm_args *args, vxm_node *series, vxm_node **result)
{
    const int64_t times = series->info.size[VXM_T];
    vxm_node *to = vxm_arg_of(args, "to")->node;
    const char *path = series->graph->path;
    vxm_sidecar sidecar;
    correction *c;
    VXM_TRY(vxm_check_series(graph->runtime, series, to ? 1 : 2));
    VXM_TRY(vxm_check_alignable(graph->runtime, series, series));
    VXM_NEW(&graph->owner, c, 1);
    *c =
        (correction){{series, to},
                     series,
                     .warp = {series->info, .interpolation = vxm_arg_choice(args, "interpolation"), VXM_BORDER_NEAREST},
                     .subjob = {graph, c->inputs, to ? 2 : 1, 0.4, find_motion, .state = c}};
    VXM_NEW(&graph->owner, c->motion, times);
    VXM_NEW(&graph->owner, c->misfits, times);
    VXM_TRY(vxm_sidecar_of(graph, series, &sidecar));
    VXM_TRY(vxm_stated_tr(series, &sidecar, &c->tr));
    if (!vxm_is_stored(series) || (path && vxm_ends_with(path, ".gz")))
        VXM_TRY(vxm_add_copy(graph, series, &series->info, &c->series));
    VXM_TRY(without_nan(graph, c->series, &c->finite));
    VXM_TRY(choose_reference(graph, args, c));
    graph->state = c;
    return vxm_add_deferred(graph, &c->subjob, add_corrected, c, result);
}

static vxm_status parameter_row(void *state, int64_t time, double *values)
{
    parameters_of(state, time, values);
    values[6] = displacement_at(state, time);
    for (int i = 0; i < 7; i++)
        values[i] = round(values[i] * 1e7) / 1e7 + 0.0;
    return VXM_OK;
}

static vxm_status matrix_row(void *state, int64_t time, double *values)
{
    memcpy(values, &((const correction *)state)->motion[time], sizeof(vxm_affine));
    return VXM_OK;
}

static vxm_status add_parameters(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    static const char *const names[] = {
        "trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "framewise_displacement", NULL};
    const int64_t rows = known ? ((const correction *)state)->series->info.size[VXM_T] : 0;
    return vxm_add_contents(graph, VXM_TABLE, names, &(vxm_contents){"the motion", state, rows, .row = parameter_row},
                            values);
}

static vxm_status add_matrices(vxm_graph *graph, void *state, bool known, vxm_node **values)
{
    static const char *const names[] = {"m11", "m12", "m13", "m14", "m21", "m22", "m23",
                                        "m24", "m31", "m32", "m33", "m34", NULL};
    const int64_t rows = known ? ((const correction *)state)->series->info.size[VXM_T] : 0;
    return vxm_add_contents(graph, VXM_TABLE, names, &(vxm_contents){"the matrices", state, rows, .row = matrix_row},
                            values);
}

static vxm_status build_table(vxm_graph *graph, void *state, const char *name, vxm_node **result)
{
    correction *c = state;
    return vxm_add_deferred(graph, &c->subjob, strcmp(name, "matrices") == 0 ? add_matrices : add_parameters, c,
                            result);
}

const vxm_operation vxm_op_motion_correct = {
    .name = "motion-correct",
    .category = VXM_FMRI,
    .summary = "Undo the head's motion between the volumes of a series",
    .details =
        "Each volume gets a shift, a rotation and a gain, by robust least squares. The reference is the mean of up "
        "to 24 volumes in the pose of the middle one. The series is then resampled once, into float32. Where a "
        "voxel has left the field of view, the nearest one stands in, and NaN counts as 0.",
    .example = "motion-correct bold.nii still.nii --parameters motion.csv",
    .inputs = (const vxm_param[]){VXM_INPUT_SERIES,
                                  {"to", VXM_IMAGE_VALUE,
                                   "Another reference of the same contrast, such as a volume of the first run",
                                   .named = true},
                                  {0}},
    .outputs =
        (const vxm_param[]){
            {"image", VXM_IMAGE_VALUE, .help = "The corrected series"},
            {"parameters", VXM_TABLE_VALUE,
             .help = "For each volume, how far the head has moved from the reference along the world's axes: trans_x, "
                     "trans_y and trans_z in mm at the grid's centre, rot_x, rot_y and rot_z in radians, and the "
                     "framewise_displacement, with a radius of 50 mm"},
            {"matrices", VXM_TABLE_VALUE, .help = "The same as matrices, for warp --motion"},
            {0}},
    .params =
        (const vxm_param[]){{"reference", VXM_INTEGER,
                             "Take this one time point as the reference; with --to, of that image",
                             .most = VXM_MAX_FRAMES},
                            {"interpolation", VXM_CHOICE, "Of the result", "cubic", .choices = vxm_interpolation_names},
                            {0}},
    .effect = VXM_RESAMPLES,
    .own_grids = true,
    .build = build_motion_correct,
    .build_output = build_table,
};
