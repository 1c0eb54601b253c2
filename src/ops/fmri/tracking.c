/* Chooses the reference's points, and adds the map that gives each volume's pose. */
#include "ops/fmri/tracking.h"

#include "base/elementary.h"
#include "engine/graph/evaluate.h"
#include "engine/graph/tile_context.h"
#include "math/algebra.h"
#include "ops/filter/gaussian.h"
#include "ops/fmri/track.cl"

#include <math.h>

enum { HESSIAN = TRACK_UNKNOWNS * TRACK_UNKNOWNS, SLOPE_BINS = 4096 };
#define STEEP_SHARE 0.35 /* of the voxels: those with the steepest slopes, among which the points are spread */

/* Lengths are in voxels of the mean size. */
static const struct {
    double sigma, tolerance;
    int points, steps;
} levels[TRACK_LEVELS] = {{2.2, 0.02, 1 << 12, 7}, {0.7, 0.001, 1 << 15, 6}};

VXM_DECLARE_KERNEL(track);
static const vxm_kernel kernel = {VXM_KERNEL(track, track_params)};

typedef struct tracker {
    const vxm_info *info;
    vxm_affine to_places, to_voxels; /* places are about the centre */
    double side, mean, deviation;
    track_params params[TRACK_LEVELS];
    float *table, *voxels;
} tracker;

vxm_pivot vxm_series_pivot(const vxm_info *info)
{
    const vxm_affine world = vxm_world_of(info);
    const int64_t *size = info->size;
    vxm_pivot pivot = {0};
    vxm_move_point(&world, (double)(size[0] - 1) / 2, (double)(size[1] - 1) / 2, (double)(size[2] - 1) / 2,
                   pivot.centre);
    for (int axis = 0; axis < 3; axis++)
        pivot.radius = fmax(pivot.radius, vxm_step_length(&world, axis) * (double)size[axis] / 4);
    return pivot;
}

/* Returns the voxel's weight. The slopes are in the world. */
static double describe(const tracker *t, const track_params *params, const int64_t at[3], double slope[3])
{
    const int64_t *size = t->info->size, strides[] = {1, size[0], size[0] * size[1]};
    const float *own = t->voxels + at[0] + at[1] * strides[1] + at[2] * strides[2];
    double weight = 1;
    slope[0] = slope[1] = slope[2] = 0;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t within = VXM_MIN(at[axis], size[axis] - 1 - at[axis]);
        const int back = at[axis] > 0, on = at[axis] + 1 < size[axis];
        const double rise = (own[on * strides[axis]] - own[-back * strides[axis]]) * (back && on ? 0.5 : 1);
        weight *= track_clamp(((float)within - params->margin[axis]) * params->ramp[axis], 0, 1);
        for (int i = 0; i < 3; i++)
            slope[i] += rise * t->to_voxels.m[axis][i];
    }
    return weight;
}

static void advance(const int64_t *size, int64_t at[3])
{
    for (int axis = 0; axis < 3 && ++at[axis] == size[axis]; axis++)
        at[axis] = 0;
}

/* Takes evenly spaced ones among the steep voxels, and returns their number. */
static vxm_status choose_voxels(vxm_owner *owner, const tracker *t, const track_params *params, int64_t **chosen,
                                int64_t *count)
{
    const int64_t *size = t->info->size, voxels = size[0] * size[1] * size[2];
    const int64_t room = (int64_t)params->items * TRACK_POINTS_EACH;
    int64_t *histogram, at[3] = {0}, steep = 0;
    uint16_t *bins;
    int least = SLOPE_BINS;
    VXM_NEW(owner, histogram, SLOPE_BINS);
    VXM_NEW(owner, bins, voxels);
    VXM_NEW(owner, *chosen, room);
    for (int64_t i = 0; i < voxels; i++, advance(size, at)) {
        double slope[3];
        const double weight = describe(t, params, at, slope);
        bins[i] = weight > 0 ? vxm_float_bits((float)sqrt(vxm_dot(3, slope, slope))) >> 19 & (SLOPE_BINS - 1) : 0;
        histogram[bins[i]]++;
    }
    while (least > 1 && (double)steep < STEEP_SHARE * (double)(voxels - histogram[0]))
        steep += histogram[--least];
    *count = 0;
    for (int64_t i = 0, seen = 0; i < voxels; i++) {
        if (bins[i] >= least && seen++ * room >= *count * steep)
            (*chosen)[(*count)++] = i;
    }
    return VXM_OK;
}

/* Directions that the image does not determine, as out of a single plane, get no step. */
static vxm_status invert_hessian(vxm_owner *owner, const double *hessian, const double *scales, float *inverse)
{
    double scaled[HESSIAN];
    vxm_svd svd;
    for (int i = 0; i < HESSIAN; i++)
        scaled[i] = hessian[i] * scales[i / TRACK_UNKNOWNS] * scales[i % TRACK_UNKNOWNS];
    VXM_TRY(vxm_decompose(owner, TRACK_UNKNOWNS, TRACK_UNKNOWNS, scaled, &svd));
    for (int i = 0; i < HESSIAN; i++) {
        const int row = i / TRACK_UNKNOWNS, column = i % TRACK_UNKNOWNS;
        double sum = 0;
        for (int k = 0; k < TRACK_UNKNOWNS && svd.values[k] > 1e-7 * svd.values[0]; k++)
            sum += svd.left[k * TRACK_UNKNOWNS + row] * svd.left[k * TRACK_UNKNOWNS + column] / svd.values[k];
        inverse[i] = (float)(sum * scales[row] * scales[column]);
    }
    return VXM_OK;
}

static void standardise(tracker *t, const int64_t *chosen, int64_t count)
{
    double squares = 0;
    t->mean = 0;
    for (int64_t i = 0; i < count; i++)
        t->mean += t->voxels[chosen[i]] / (double)count;
    for (int64_t i = 0; i < count; i++)
        squares += vxm_square(t->voxels[chosen[i]] - t->mean) / (double)count;
    t->deviation = sqrt(squares);
}

static vxm_status fill_level(vxm_owner *owner, tracker *t, const vxm_node *reference, int level)
{
    const track_params *params = &t->params[level];
    const int64_t *size = t->info->size, room = (int64_t)params->items * TRACK_POINTS_EACH;
    const double turn = t->side / params->radius, scales[] = {t->side, t->side, t->side, turn, turn, turn, 1, 1};
    float *points = t->table + params->first + HESSIAN;
    double hessian[HESSIAN] = {0}, weights = 0;
    int64_t *chosen, count;
    VXM_TRY(choose_voxels(owner, t, params, &chosen, &count));
    if (level == 0)
        standardise(t, chosen, count);
    if (!count || !(t->deviation > 1e-6 * fabs(t->mean)))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "the reference volume of %s is the same everywhere. Choose another with --reference",
                        vxm_node_origin(reference));
    for (int64_t i = 0; i < count; i++) {
        const int64_t at[] = {chosen[i] % size[0], chosen[i] / size[0] % size[1], chosen[i] / size[0] / size[1]};
        double own[TRACK_PROPERTIES], *place = own + TRACK_PLACE, *slope = own + TRACK_SLOPE, row[TRACK_UNKNOWNS];
        vxm_move_point(&t->to_places, (double)at[0], (double)at[1], (double)at[2], place);
        weights += own[TRACK_TRUST] = describe(t, params, at, slope);
        row[6] = own[TRACK_VALUE] = (t->voxels[chosen[i]] - t->mean) / t->deviation;
        row[7] = 1;
        for (int k = 0; k < 3; k++)
            row[k] = slope[k] /= t->deviation;
        for (int k = 0; k < 3; k++)
            row[3 + k] = place[(k + 1) % 3] * slope[(k + 2) % 3] - place[(k + 2) % 3] * slope[(k + 1) % 3];
        for (int k = 0; k < HESSIAN; k++)
            hessian[k] += own[TRACK_TRUST] * row[k / TRACK_UNKNOWNS] * row[k % TRACK_UNKNOWNS];
        for (int k = 0; k < TRACK_PROPERTIES; k++)
            points[k * room + i] = (float)own[k];
    }
    for (int k = 0; k < HESSIAN; k++)
        hessian[k] /= weights;
    return invert_hessian(owner, hessian, scales, t->table + params->first);
}

static vxm_status launch(const vxm_tile_context *context, track_params params, int phase, int64_t x, int64_t y)
{
    params.phase = phase;
    return vxm_launch_items(context, &params, (int64_t[]){x, y, 1}, phase == TRACK_SUM ? 300 * TRACK_POINTS_EACH : 100);
}

static vxm_status compute(vxm_tile_context *context)
{
    const tracker *t = context->node->work.state;
    VXM_TRY(launch(context, t->params[0], TRACK_START, TRACK_STATE, 1));
    for (int level = 0; level < TRACK_LEVELS; level++) {
        vxm_tile_context own = *context;
        own.launch.in[0] = context->launch.in[level];
        own.launch.tile.in[0] = context->launch.tile.in[level];
        for (int step = 0; step < levels[level].steps; step++) {
            VXM_TRY(launch(&own, t->params[level], TRACK_SUM, t->params[level].items, 1));
            VXM_TRY(launch(&own, t->params[level], TRACK_GATHER, TRACK_GROUPS, TRACK_SUMS));
            VXM_TRY(launch(&own, t->params[level], TRACK_STEP, 1, 1));
        }
    }
    return launch(context, t->params[0], TRACK_FINISH, TRACK_STATE, 1);
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    vxm_box frame = *box;
    for (int axis = 0; axis < 3; axis++) {
        frame.first[axis] = 0;
        frame.end[axis] = node->inputs[input]->info.size[axis];
    }
    return frame;
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    (void)box;
    return TRACK_STATE +
           TRACK_SUMS * (TRACK_GROUPS + ((const tracker *)node->work.state)->params[TRACK_LEVELS - 1].items);
}

/* Returns the size of the table. */
static int lay_out(const vxm_pivot *pivot, tracker *t, double sigmas[TRACK_LEVELS][3])
{
    const int64_t *size = t->info->size;
    int first = 0;
    t->to_places = vxm_world_of(t->info);
    t->side = 1;
    for (int axis = 0; axis < 3; axis++) {
        t->to_places.m[axis][3] -= pivot->centre[axis];
        t->side *= vxm_pow(vxm_step_length(&t->to_places, axis), size[VXM_Z] > 1 ? 1 / 3.0 : axis < 2 ? 0.5 : 0);
    }
    vxm_invert(&t->to_places, &t->to_voxels);
    for (int level = 0; level < TRACK_LEVELS; level++) {
        const int64_t points = VXM_MIN(levels[level].points, size[0] * size[1] * size[2]);
        track_params *params = &t->params[level];
        *params = (track_params){.level = level,
                                 first,
                                 (int32_t)vxm_divide_up(points, TRACK_POINTS_EACH),
                                 .radius = (float)pivot->radius,
                                 (float)(levels[level].tolerance * t->side)};
        for (int i = 0; i < 12; i++)
            params->to_voxels[i] = (float)t->to_voxels.m[i / 4][i % 4];
        for (int axis = 0; axis < 3; axis++) {
            sigmas[level][axis] = levels[level].sigma * t->side / vxm_step_length(&t->to_places, axis);
            params->margin[axis] = size[axis] < 5 ? -1 : (float)fmin(sigmas[level][axis] + 0.3, (double)size[axis] / 8);
            params->ramp[axis] = size[axis] < 5 ? 1 : 0.7F;
        }
        first += HESSIAN + TRACK_PROPERTIES * TRACK_POINTS_EACH * params->items;
    }
    return first;
}

static vxm_status track(vxm_graph *graph, vxm_owner *owner, vxm_node *series, vxm_node *reference, float *states)
{
    const vxm_pivot pivot = vxm_series_pivot(&series->info);
    const vxm_info info = {{TRACK_STATE, 1, 1, 1, series->info.size[VXM_T]}, .type = VXM_FLOAT32};
    vxm_node *blurred[TRACK_LEVELS + 1] = {0}, *node;
    const vxm_weights spline = {3, (const float[]){0.125F, 0.75F, 0.125F}}; /* as the kernel samples the volumes */
    double sigmas[TRACK_LEVELS][3];
    tracker *t;
    VXM_NEW(&graph->owner, t, 1);
    t->info = &series->info;
    const int words = lay_out(&pivot, t, sigmas);
    VXM_TRY(vxm_check_room(graph, "the reference", 6.0 * (double)vxm_info_voxels(&reference->info) + 4.0 * words));
    VXM_NEW(owner, t->table, words);
    VXM_NEW(owner, t->voxels, vxm_info_voxels(&reference->info));
    for (int level = 0; level < TRACK_LEVELS; level++) {
        VXM_TRY(vxm_gaussian(graph, series, sigmas[level], NULL, VXM_BORDER_NEAREST, &blurred[level]));
        VXM_TRY(vxm_gaussian(graph, reference, sigmas[level], NULL, VXM_BORDER_NEAREST, &node));
        VXM_TRY(
            vxm_correlate(graph, "spline", node, (vxm_weights[]){spline, spline, spline}, VXM_BORDER_NEAREST, &node));
        VXM_TRY(states ? vxm_job_read(node, NULL, t->voxels, VXM_FLOAT32) : VXM_OK);
        VXM_TRY(states ? fill_level(owner, t, series, level) : VXM_OK);
    }
    t->params->gain = states ? (float)(1 / t->deviation) : 1;
    t->params->offset = (float)-t->mean * t->params->gain;
    const vxm_work work = {"motion-correct",
                           &kernel,
                           .cost = 3e6,
                           t,
                           compute,
                           .reads = {.whole = {true}, need},
                           .workspace.words = workspace_words,
                           .constants = {words * (int64_t)sizeof(float), .data = t->table},
                           .schedule = {.indivisible = true, .launches = 50}};
    VXM_TRY(vxm_add_map(graph, &work, blurred, &info, &node));
    return states ? vxm_job_read(node, NULL, states, VXM_FLOAT32) : vxm_job_plan(node, NULL);
}

vxm_status vxm_track_motion(vxm_graph *graph, vxm_node *series, vxm_node *reference, bool dry_run, vxm_affine *motion,
                            double *misfits)
{
    const vxm_pivot pivot = vxm_series_pivot(&series->info);
    const int64_t times = series->info.size[VXM_T];
    vxm_owner owner = {.runtime = graph->runtime};
    float *states;
    VXM_NEW(&owner, states, times * TRACK_STATE);
    const vxm_status status = track(graph, &owner, series, reference, dry_run ? NULL : states);
    for (int64_t time = 0; time < times && status == VXM_OK && !dry_run; time++) {
        const float *state = states + time * TRACK_STATE;
        for (int i = 0; i < 3; i++) {
            double *row = motion[time].m[i];
            for (int j = 0; j < 4; j++)
                row[j] = state[4 * i + j];
            row[3] += pivot.centre[i] - vxm_dot(3, row, pivot.centre);
        }
        misfits[time] = state[TRACK_MISFIT];
    }
    vxm_empty(&owner);
    return status;
}
