/* Greedy diffeomorphic registration: small smooth steps are composed, from coarse levels to fine ones.
 *
 * A level is a grid of nearly cubic voxels over the fixed image. The moving image is put on it once, by the affine map
 * and with a margin. Each iteration is a chain of maps, so all of it is tiled as any filter is. */
#include "ops/register/deform.h"

#include "base/elementary.h"
#include "kernels/stacked.h"
#include "math/pose.h"
#include "ops/geometry/rearrange.h"
#include "ops/geometry/warp.h"
#include "ops/inspect/inspect.h"
#include "ops/register/deform.cl"
#include "ops/voxel/calc.h"

#define WINDOW_RADIUS 2
#define FORCE_SIGMA 1.7
#define FIELD_SIGMA 0.47
#define NOISE 0.0005 /* of an image's variance */
#define GAIN 1
#define DAMPING 0.4
#define LONGEST_STEP 0.5
#define FEW_VOXELS                                                                                                     \
    1.25e6 /* a smaller image is deformed on a finer grid than its own, which fits thin structures better */
#define MOST_OVERSAMPLING 1.3
#define LEAST_JACOBIAN 0.02 /* on the level's grid, so that the field has no fold between its voxels either */
enum { MOVING, FIXED };
enum { COARSEST_SIDE = 18, FARTHEST = 256, MOST_LEVELS = 12, MOST_SMOOTHINGS = 12 };

VXM_DECLARE_KERNEL(deform);
static const vxm_kernel kernel = {VXM_KERNEL(deform, deform_params)};

/* For each phase: the result's rows, and then each input's. */
static const int rows_of[][4] = {
    [DEFORM_START] = {DEFORM_FIELD_ROWS, 1},
    [DEFORM_REFINE] = {DEFORM_FIELD_ROWS, DEFORM_FIELD_ROWS},
    [DEFORM_SAMPLE] = {1, DEFORM_FIELD_ROWS, 1},
    [DEFORM_PRODUCTS] = {DEFORM_PRODUCT_ROWS, 1, 1},
    [DEFORM_FORCE] = {DEFORM_FORCE_ROWS, 1, 1, DEFORM_PRODUCT_ROWS},
    [DEFORM_COMPOSE] = {DEFORM_FIELD_ROWS, DEFORM_FIELD_ROWS, DEFORM_FORCE_ROWS},
};

typedef struct level {
    vxm_info grid;
    vxm_affine to_fixed; /* from its voxels to those of the fixed image */
    deform_params params;
    vxm_node *images[2];
} level;

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const deform_params *params = node->work.params;
    const int phase = params->phase;
    const int halo = (phase == DEFORM_FORCE && input < 2) || (phase == DEFORM_COMPOSE && input == 0);
    vxm_box from = vxm_box_in_rows(box, rows_of[phase][0], 1);
    for (int axis = 0; axis < 3; axis++) {
        const double ratio = params->ratio[axis], side = (double)vxm_side(&from, axis);
        from.first[axis] -= halo;
        from.end[axis] += phase == DEFORM_SAMPLE && input == 1 ? 2 * params->bound[axis] : halo;
        if (phase == DEFORM_REFINE) {
            from.first[axis] = (int64_t)floor((double)from.first[axis] * ratio) - 2;
            from.end[axis] = from.first[axis] + (int64_t)ceil(side * ratio) + 5;
        }
    }
    return vxm_box_in_rows(&from, 1, rows_of[phase][1 + input]);
}

static vxm_status compute(vxm_tile_context *context)
{
    const deform_params *params = context->node->work.params;
    return vxm_launch_over_image(*context, rows_of[params->phase][0], params, 100);
}

static vxm_status add_phase(vxm_graph *graph, const level *l, int phase, vxm_node *const *inputs, vxm_node **result)
{
    const int rows = rows_of[phase][0];
    const vxm_info info = vxm_stacked_info(&l->grid, rows);
    deform_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = l->params;
    params->phase = phase;
    const vxm_work work = {"register",
                           &kernel,
                           params,
                           60.0 / rows,
                           .compute = compute,
                           .reads = {.need = need, .nearby = phase != DEFORM_REFINE, .grain = rows}};
    return vxm_add_map(graph, &work, inputs, &info, result);
}

static vxm_status smooth(vxm_graph *graph, int rows, double width, double sigmas, vxm_node **stacked)
{
    return vxm_smooth_stacked(graph, *stacked, rows, (double[]){width, width, width}, sigmas, stacked);
}

static bool to_the_end(const vxm_loop *loop, const vxm_box *frames)
{
    (void)loop, (void)frames;
    return true;
}

static vxm_status iterate(vxm_graph *graph, const level *l, double stiffness, int iterations, vxm_node **field)
{
    vxm_node *fixed = l->images[FIXED], *warped, *means, *force;
    vxm_loop *loop;
    VXM_NEW(&graph->owner, loop, 1);
    *loop = (vxm_loop){1, {*field}, .most_iterations = iterations, .goes_on = to_the_end};
    VXM_TRY(add_phase(graph, l, DEFORM_SAMPLE, (vxm_node *[]){*field, l->images[MOVING], NULL}, &warped));
    VXM_TRY(add_phase(graph, l, DEFORM_PRODUCTS, (vxm_node *[]){fixed, warped, NULL}, &means));
    VXM_TRY(smooth(graph, DEFORM_PRODUCT_ROWS, WINDOW_RADIUS, 0, &means));
    VXM_TRY(add_phase(graph, l, DEFORM_FORCE, (vxm_node *[]){fixed, warped, means, NULL}, &force));
    VXM_TRY(smooth(graph, DEFORM_FORCE_ROWS, FORCE_SIGMA * stiffness, 2.3, &force));
    VXM_TRY(add_phase(graph, l, DEFORM_COMPOSE, (vxm_node *[]){*field, force, NULL}, field));
    VXM_TRY(smooth(graph, DEFORM_FIELD_ROWS, FIELD_SIGMA * sqrt(stiffness), 2, field));
    return vxm_close_loop(graph, loop, *field);
}

static vxm_affine fixed_world(const vxm_deformation *d)
{
    return vxm_world_in(&d->images[FIXED]->info, d->images[MOVING]->info.unit);
}

/* The first frame, standardised and on the level's grid. Beyond the image nothing is known, except past an edge of
 * zeros, as a brain has that was stripped and cropped. */
static vxm_status add_image(vxm_graph *graph, const vxm_deformation *d, int which, level *l)
{
    const int64_t *size = d->images[which]->info.size;
    const vxm_box frame = {.end = {size[0], size[1], size[2], 1, 1}};
    vxm_warp warp = {l->grid, l->to_fixed, TRANSPORT_CUBIC, VXM_BORDER_NEAREST, .antialias = true};
    vxm_node *values, *known, *beyond;
    if (which == MOVING) {
        vxm_affine margin = VXM_IDENTITY, world = fixed_world(d), back = vxm_world_of(&d->images[MOVING]->info);
        for (int axis = 0; axis < 3; axis++) {
            margin.m[axis][3] = -l->params.bound[axis];
            warp.grid.size[axis] += 2 * (int64_t)l->params.bound[axis];
        }
        vxm_invert(&back, &back);
        const vxm_affine *chain[] = {&world, &d->alignment->transform, &back};
        warp.to_input = vxm_compose(&warp.to_input, &margin);
        for (int i = 0; i < VXM_COUNT(chain); i++)
            warp.to_input = vxm_compose(chain[i], &warp.to_input);
    }
    VXM_TRY(vxm_crop(graph, d->images[which], &frame, &values));
    VXM_TRY(vxm_crop(graph, d->masked[which], &frame, &known));
    VXM_TRY(vxm_calc_of(graph, values, NULL,
                        vxm_phrase_of("where(isfinite(a), (float32(a) - %.8e) / %.8e, 0.0)", d->alignment->mean[which],
                                      d->alignment->deviation[which]),
                        &values));
    VXM_TRY(vxm_calc_of(graph, known, NULL, vxm_phrase_of("uint8(isfinite(a) + (a == 0))"), &known));
    VXM_TRY(vxm_add_warp(graph, warp, values, &values));
    warp.interpolation = TRANSPORT_NEAREST;
    VXM_TRY(vxm_add_warp(graph, warp, known, &beyond));
    warp.border = VXM_BORDER_ZERO;
    VXM_TRY(vxm_add_warp(graph, warp, known, &known));
    return vxm_calc(graph, "register", "where(b > 0 or c > 1, a, nan)",
                    (vxm_node *[VXM_MAX_INPUTS]){values, known, beyond}, &l->images[which]);
}

/* The geometric mean over the axes that have more than one voxel. */
static double typical(const vxm_info *info, const vxm_affine *world)
{
    double product = 1, axes = 0;
    for (int axis = 0; axis < 3; axis++) {
        axes += info->size[axis] > 1;
        product *= info->size[axis] == 1 ? 1 : world ? vxm_step_length(world, axis) : (double)info->size[axis];
    }
    return vxm_pow(product, 1 / fmax(axes, 1));
}

/* Returns their number. The finest is first. */
static int lay_out_levels(const vxm_deformation *d, level *levels)
{
    const vxm_info *fixed = &d->images[FIXED]->info;
    const vxm_affine world = fixed_world(d);
    const double step = typical(fixed, &world);
    const double voxels = (double)(fixed->size[0] * fixed->size[1] * fixed->size[2]);
    const double finer = d->shrink > 1 ? 1 : fmin(fmax(vxm_pow(FEW_VOXELS / voxels, 1 / 3.0), 1), MOST_OVERSAMPLING);
    double sides[3];
    for (int axis = 0; axis < 3; axis++) {
        const double ratio = vxm_step_length(&world, axis) / step;
        sides[axis] = (double)fixed->size[axis] * (fabs(ratio - 1) < 0.2 ? 1 : ratio) * finer / d->shrink;
    }
    const double farthest = fmin(fmax(fmax(sides[0], sides[1]), sides[2]) / 8, FARTHEST);
    int count = 0;
    for (double shrink = 1; count < MOST_LEVELS; shrink *= 2, count++) {
        level *l = &levels[count];
        *l = (level){{.size = {1, 1, 1, 1, 1}},
                     VXM_IDENTITY,
                     .params = {.noise = (float)NOISE, (float)GAIN, (float)DAMPING, (float)LONGEST_STEP}};
        for (int axis = 0; axis < 3; axis++) {
            const double size = fixed->size[axis] == 1 ? 1 : fmax(round(sides[axis] / shrink), 2);
            l->grid.size[axis] = l->params.size[axis] = (int32_t)fmin(size, VXM_MAX_SIDE);
            l->params.bound[axis] = (int32_t)fmin(ceil(farthest / shrink), floor(size / 2));
            l->to_fixed.m[axis][axis] = (double)fixed->size[axis] / size;
            l->to_fixed.m[axis][3] = (l->to_fixed.m[axis][axis] - 1) / 2;
        }
        if (count > 0 && typical(&l->grid, NULL) < COARSEST_SIDE)
            break;
    }
    return count;
}

static vxm_status unstack(vxm_graph *graph, vxm_deformation *d)
{
    vxm_info info = d->stacked->info;
    info.size[VXM_Y] /= DEFORM_FIELD_ROWS;
    info.size[VXM_C] = DEFORM_FIELD_ROWS;
    return vxm_unstack(graph, d->stacked, (vxm_stacked_choice){DEFORM_FIELD_ROWS, .step = 1}, &info,
                       &d->path.fields->node);
}

static vxm_status add_levels(vxm_graph *graph, vxm_deformation *d, bool stands_in)
{
    level levels[MOST_LEVELS];
    const int laid_out = lay_out_levels(d, levels), count = stands_in ? 1 : laid_out;
    const vxm_affine world = fixed_world(d);
    if (levels->grid.size[VXM_Y] > VXM_MAX_SIDE / DEFORM_PRODUCT_ROWS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "--model nonlinear takes at most %d voxels along y. Raise --shrink",
                        VXM_MAX_SIDE / DEFORM_PRODUCT_ROWS);
    for (level *l = levels + count - 1; l >= levels; l--) {
        const bool first = l == levels + count - 1;
        for (int axis = 0; axis < 3 && !first; axis++)
            l->params.ratio[axis] = (float)l[1].params.size[axis] / (float)l->params.size[axis];
        VXM_TRY(stands_in ? vxm_blank(graph, &l->grid, &l->images[FIXED]) : add_image(graph, d, FIXED, l));
        VXM_TRY(stands_in ? VXM_OK : add_image(graph, d, MOVING, l));
        VXM_TRY(add_phase(graph, l, first ? DEFORM_START : DEFORM_REFINE,
                          (vxm_node *[]){first ? l->images[FIXED] : d->stacked, NULL}, &d->stacked));
        VXM_TRY(stands_in ? VXM_OK
                          : iterate(graph, l, d->stiffness, d->iterations * (l > levels ? 2 : 1), &d->stacked));
    }
    d->path = vxm_new_path(d->images[MOVING]->info.unit);
    d->path.count = 1;
    d->path.matrices[1] = d->alignment->transform;
    *d->path.fields =
        (vxm_displacement){NULL, vxm_compose(&world, &levels->to_fixed), VXM_IDENTITY, true, .fit = VXM_IDENTITY};
    for (int axis = 0; axis < 3; axis++)
        d->path.fields->reach[axis] = levels->params.bound[axis] + 1;
    return unstack(graph, d);
}

vxm_status vxm_start_deformation(vxm_graph *graph, vxm_deformation *d)
{
    return add_levels(graph, d, true);
}

vxm_status vxm_plan_deformation(vxm_graph *graph, vxm_deformation d)
{
    VXM_TRY(vxm_plan_alignment(graph, d.masked[MOVING], d.masked[FIXED], true));
    VXM_TRY(add_levels(graph, &d, false));
    return vxm_job_plan(d.stacked, NULL);
}

vxm_status vxm_deform(vxm_graph *graph, vxm_deformation *d)
{
    vxm_node *held = NULL, *jacobian;
    vxm_totals totals;
    VXM_TRY(add_levels(graph, d, false));
    for (int smoothings = 0; smoothings < MOST_SMOOTHINGS; smoothings++) {
        VXM_TRY(vxm_job_hold(d->stacked, VXM_ON_DEVICE));
        if (held)
            vxm_release_kept(held);
        held = d->stacked;
        VXM_TRY(vxm_add_jacobian(graph, d->path.fields, &jacobian));
        VXM_TRY(vxm_take_totals(jacobian, &totals));
        if (totals.least > LEAST_JACOBIAN)
            return VXM_OK;
        VXM_TRY(smooth(graph, DEFORM_FIELD_ROWS, 0.5 + 0.1 * smoothings, 2, &d->stacked));
        VXM_TRY(unstack(graph, d));
    }
    return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                    "no map without folds was found from %s to %s. Mask what only one of them shows, or raise "
                    "--stiffness",
                    vxm_node_origin(d->images[MOVING]), vxm_node_origin(d->images[FIXED]));
}
