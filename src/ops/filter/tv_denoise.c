/* The operation tv-denoise: the model of Rudin, Osher and Fatemi, by algorithm 2 of Chambolle and Pock (2011).
 *
 * Each iteration is a map, so the planner weighs their halos against storing the state. Many become a loop, each
 * repetition of which takes several. */
#include "ops/filter/tv_denoise.h"
#include "ops/operation.h"

#include "engine/graph/tile_context.h"
#include "kernels/window.h"
#include "ops/filter/gaussian.h"
#include "ops/filter/primal_dual.cl"

#include <math.h>

#define FIRST_TAU 0.5
#define CONVEXITY 0.5 /* gamma; at most 1, the data term's */
enum { STEPS_IN_BODY = 8, MOST_ITERATIONS = 10000 };

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{PRIMAL_DUAL_PIECE, 32, 4}, (int64_t)sizeof(float) * 6 * PRIMAL_DUAL_PITCH};
}

VXM_DECLARE_KERNEL(primal_dual);
static const vxm_kernel kernel = {VXM_KERNEL(primal_dual, primal_dual_params), cpu_needs};

static bool gpu_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    vxm_window_grid(tile, PRIMAL_DUAL_RUN, group_limit, grid);
    return true;
}

static const vxm_kernel rows_kernel = {VXM_KERNEL(primal_dual, primal_dual_params), cpu_needs, "primal_dual_rows",
                                       gpu_grid};

typedef struct denoising {
    vxm_node *image;
    double weight, closeness[3];
    int iterations;
    double *tau; /* of each iteration */
    vxm_loop loop;
} denoising;

typedef struct step {
    const denoising *of;
    int number; /* of primal updates so far, with its own; in the loop, at the first repetition */
    bool repeats;
} step;

void vxm_closeness(const vxm_info *info, double closeness[3])
{
    const double *side = info->voxel_size;
    const int axes = info->size[VXM_Z] > 1 ? 3 : 2;
    const double finest = fmin(fmin(side[VXM_X], side[VXM_Y]), side[axes - 1]);
    for (int axis = 0; axis < 3; axis++)
        closeness[axis] = axis >= axes ? 0 : finest > 0 ? finest / side[axis] : 1;
}

static vxm_box voxels_of(const vxm_node *node, const vxm_box *box)
{
    vxm_box voxels = *box;
    if (node->work.reads.grain) {
        voxels.first[VXM_Y] /= STATE_ROWS;
        voxels.end[VXM_Y] = voxels.first[VXM_Y] + vxm_divide_up(vxm_side(box, VXM_Y), STATE_ROWS);
    }
    return voxels;
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    vxm_box needed = voxels_of(node, box);
    for (int axis = 0; axis < 3; axis++) {
        const int rows = input == 1 && axis == VXM_Y ? STATE_ROWS : 1;
        needed.first[axis] = (needed.first[axis] - 1) * rows;
        needed.end[axis] = (needed.end[axis] + 1) * rows;
    }
    return needed;
}

static vxm_status compute(vxm_tile_context *context)
{
    const step *own = context->node->work.state;
    const denoising *d = own->of;
    const int number = own->number + (own->repeats ? STEPS_IN_BODY * d->loop.iteration : 0);
    const double tau = d->tau[VXM_MAX(number - 1, 0)], *close = d->closeness;
    const double sigma = 1 / (d->tau[number] * 4 * (close[0] * close[0] + close[1] * close[1] + close[2] * close[2]));
    const vxm_box box = voxels_of(context->node, &context->box);
    primal_dual_params params = {number == 0              ? STEP_FIRST
                                 : number < d->iterations ? STEP_BETWEEN
                                                          : STEP_LAST,
                                 .fidelity = (float)(tau / (1 + tau)), .overshoot = (float)(d->tau[number] / tau)};
    int64_t sides[3];
    for (int axis = 0; axis < 3; axis++) {
        params.first[axis] = (int32_t)box.first[axis];
        params.outflow[axis] = (float)(d->weight * close[axis]);
        params.dual_step[axis] = (float)(sigma * close[axis] / d->weight);
        sides[axis] = vxm_side(&box, axis);
    }
    context->launch.kernel = context->specialises && params.phase == STEP_BETWEEN ? &rows_kernel : &kernel;
    return vxm_launch_items(context, &params, sides, 100);
}

static vxm_status add_steps(vxm_graph *graph, const denoising *d, int first, int end, vxm_node **state)
{
    for (int number = first; number < end; number++) {
        const bool last = number == d->iterations;
        vxm_info info = vxm_info_as(d->image, VXM_FLOAT32, VXM_INTENSITIES);
        step *own;
        VXM_NEW(&graph->owner, own, 1);
        *own = (step){d, number, d->loop.state_count && !last};
        info.size[VXM_Y] *= last ? 1 : STATE_ROWS;
        const vxm_work work = {"tv-denoise",
                               &kernel,
                               .cost = 12,
                               .state = own,
                               .reads.need = need,
                               .reads.nearby = true,
                               .reads.grain = last ? 0 : STATE_ROWS,
                               .compute = compute};
        VXM_TRY(vxm_add_map(graph, &work, (vxm_node *[]){d->image, *state, NULL}, &info, state));
    }
    return VXM_OK;
}

static bool to_the_end(const vxm_loop *loop, const vxm_box *frames)
{
    (void)loop, (void)frames;
    return true;
}

vxm_status vxm_tv_denoise(vxm_graph *graph, vxm_node *image, double weight, int iterations, vxm_node **result)
{
    const int repeats = iterations > 2 * STEPS_IN_BODY ? (iterations - 1) / STEPS_IN_BODY : 0;
    const int before = iterations - repeats * STEPS_IN_BODY;
    denoising *d;
    if (image->info.size[VXM_Y] > VXM_MAX_SIDE / STATE_ROWS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "%s takes at most %d voxels along y. Transpose the image first", graph->operation,
                        VXM_MAX_SIDE / STATE_ROWS);
    VXM_NEW(&graph->owner, d, 1);
    *d = (denoising){image, weight, .iterations = iterations};
    vxm_closeness(&image->info, d->closeness);
    VXM_NEW(&graph->owner, d->tau, iterations + 1);
    d->tau[0] = FIRST_TAU;
    for (int i = 0; i < iterations; i++)
        d->tau[i + 1] = d->tau[i] / sqrt(1 + 2 * CONVEXITY * d->tau[i]);
    *result = NULL;
    VXM_TRY(add_steps(graph, d, 0, before, result));
    if (repeats) {
        d->loop = (vxm_loop){1, {*result}, .most_iterations = repeats, .goes_on = to_the_end};
        VXM_TRY(add_steps(graph, d, before, before + STEPS_IN_BODY, result));
        VXM_TRY(vxm_close_loop(graph, &d->loop, *result));
    }
    return add_steps(graph, d, iterations, iterations + 1, result);
}

static vxm_status build_tv_denoise(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_warn_of_labels(graph, image);
    return vxm_tv_denoise(graph, image, vxm_arg_of(args, "weight")->value[0],
                          (int)vxm_arg_of(args, "iterations")->value[0], result);
}

const vxm_operation vxm_op_tv_denoise = {
    .name = "tv-denoise",
    .category = VXM_RESTORATION,
    .summary = "Remove noise but keep edges, by total variation",
    .details =
        "Approaches the image u with the least sum of (u - input)^2 / 2 + weight |grad u|, by the accelerated "
        "primal-dual method of Chambolle and Pock. That is the image to which scikit-image's denoise_tv_chambolle "
        "converges, but integers are not rescaled. The gradient is of forward differences, per length of a voxel's "
        "finest side; voxels of unknown size are cubes. Beyond 16 iterations, the state takes 32 bytes of scratch "
        "space for each voxel. The result is float32; NaN and infinities spread a voxel in each iteration.",
    .example = "tv-denoise in.tif out.tif --weight 100",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){
            {"weight", VXM_NUMBER, "In the image's units; more flattens more. Start at the deviation of the noise",
             .required = true, .least = VXM_LEAST_TV_WEIGHT, .most = VXM_MOST_TV_WEIGHT},
            {"iterations", VXM_INTEGER, "More come nearer to the minimum", "50", .least = 1, .most = MOST_ITERATIONS},
            {0}},
    .build = build_tv_denoise,
};
