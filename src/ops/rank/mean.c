/* The operations mean and variance. */
#include "kernels/window.h"
#include "ops/filter/gaussian.h"
#include "ops/operation.h"
#include "ops/rank/filters.h"
#include "ops/rank/visit.h"

/* A group spans several planes if they share voxels. */
static bool moments_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    const int width = ((const vxm_rank_params *)params)->radius[VXM_Z] ? 32 : VXM_MIN(group_limit, 128);
    const int depth = width == 32 ? group_limit / width : 1;
    *grid = vxm_visit_grid(tile, (int[]){width, VXM_MOMENT_RUN, depth}, width, depth);
    return true;
}

VXM_DECLARE_KERNEL(box_sum);
VXM_DECLARE_KERNEL(local_moments);
static const vxm_kernel box_kernels[VXM_SWEEP_KERNELS] = VXM_SWEEP_KERNELS_OF(box_sum);
static const vxm_kernel block_kernels[VXM_BLOCK_KERNELS] = VXM_BLOCK_KERNELS_OF(box_sum);
static const vxm_kernel moments_kernel = {VXM_KERNEL(local_moments, vxm_rank_params), vxm_visit_cpu_needs,
                                          "moments_of_runs", moments_grid, true};

/* A variance reads its window twice, from registers. */
static int run_of(const vxm_rank_params *params)
{
    return params->method == VXM_MOMENT_VARIANCE && params->voxels * params->inputs > 40 ? 2 : VXM_WINDOW_RUN;
}

static bool window_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    return vxm_window_grid(tile, run_of(params), group_limit, grid);
}

static void specialise(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    enum { MOST_FOR_MEAN = 600, MOST_FOR_VARIANCE = 35, LARGEST_RADIUS = 12 };
    const vxm_rank_params *params = node->work.params;
    if (params->voxels > (params->method == VXM_MOMENT_MEAN ? MOST_FOR_MEAN : MOST_FOR_VARIANCE) ||
        VXM_MAX(VXM_MAX(params->radius[VXM_X], params->radius[VXM_Y]), params->radius[VXM_Z]) > LARGEST_RADIUS)
        return;
    kernel->gpu_name = "moments_window";
    kernel->gpu_grid = window_grid;
    vxm_define_chords(node, run_of(params), definitions);
    vxm_add_text(definitions, "#define MOMENT %d\n#define INPUTS %d\n", params->method, params->inputs);
}

/* `groups` is the image, and may go on with its offsets and variances (ops/rank/local_moments.cl). It ends with NULL.
 */
static vxm_status add_moment(vxm_graph *graph, int moment, vxm_neighbourhood around, vxm_node *const *groups,
                             vxm_node **result)
{
    const vxm_info info = vxm_info_as(groups[0], VXM_FLOAT32, VXM_INTENSITIES);
    const vxm_type type = groups[0]->info.type;
    vxm_visit visit;
    VXM_TRY(vxm_start_visit(graph, moment == VXM_MOMENT_MEAN ? "mean" : "variance", around, &visit));
    vxm_rank_params *params = visit.params;
    while (groups[params->inputs])
        params->inputs++;
    params->method = moment;
    params->blocks = VXM_MAX(params->inputs, type == VXM_UINT32 || type == VXM_INT32 ? 2 : 1);
    params->own_words = 2 * params->chords;
    /* Pieces are long where the halo is, and narrow if it is on every side. */
    if (!around.radius[VXM_Z])
        vxm_set_visit_piece(params, 256, around.radius[VXM_Y] ? 128 : 16, 1);
    else if (!around.radius[VXM_Y])
        vxm_set_visit_piece(params, 256, 2, 64);
    else
        vxm_set_visit_piece(params, params->voxels > 1000 ? 64 : 256, 32, 8);
    visit.work.kernel = &moments_kernel;
    visit.work.specialise = specialise;
    visit.work.cost = 16 + (moment == VXM_MOMENT_VARIANCE ? 12.0 : 4.0) * params->voxels;
    return vxm_add_map(graph, &visit.work, groups, &info, result);
}

vxm_status vxm_mean(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result)
{
    around = vxm_neighbourhood_in(image, around);
    vxm_warn_of_labels(graph, image);
    if (around.sphere)
        return add_moment(graph, VXM_MOMENT_MEAN, around, (vxm_node *[]){image, NULL}, result);
    vxm_sweep sweep = {.name = "mean", .kernels = box_kernels, .block_kernels = block_kernels, .border = around.border};
    double voxels = 1;
    for (int axis = 0; axis < 3; axis++) {
        sweep.taps[axis] = around.radius[axis] ? 2 * around.radius[axis] + 1 : 0;
        voxels *= 2 * around.radius[axis] + 1;
    }
    sweep.divisor = (float)voxels;
    const vxm_info info = vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
    return vxm_add_sweeps(graph, &sweep, image, &info, result);
}

/* A box goes one axis at a time, unless it is so small that one visit to each voxel is quicker. */
vxm_status vxm_variance(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result)
{
    vxm_neighbourhood rest = vxm_neighbourhood_in(image, around);
    int *radius = rest.radius;
    vxm_node *groups[] = {image, NULL, NULL, NULL};
    vxm_warn_of_labels(graph, image);
    for (int axis = VXM_Z; axis > VXM_X && !rest.sphere; axis--) {
        const double voxels = (2.0 * radius[0] + 1) * (2.0 * radius[1] + 1) * (2.0 * radius[2] + 1);
        if (!radius[axis] || voxels <= VXM_MAX(27, 2 * radius[axis] + 1))
            continue;
        vxm_neighbourhood line = {.border = rest.border};
        vxm_node *offsets;
        line.radius[axis] = radius[axis];
        radius[axis] = 0;
        VXM_TRY(add_moment(graph, VXM_MOMENT_OFFSET, line, (vxm_node *[]){image, groups[1], NULL}, &offsets));
        VXM_TRY(add_moment(graph, VXM_MOMENT_VARIANCE, line, groups, &groups[2]));
        groups[1] = offsets;
    }
    return add_moment(graph, VXM_MOMENT_VARIANCE, rest, groups, result);
}

static vxm_status build_mean(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_mean(graph, image, vxm_arg_neighbourhood(args), result);
}

static vxm_status build_variance(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return vxm_variance(graph, image, vxm_arg_neighbourhood(args), result);
}

const vxm_operation vxm_op_mean = {
    .name = "mean",
    .category = VXM_RANK_FILTERS,
    .summary = "Replace each voxel by the mean around it",
    .details = "The sum over the neighbourhood, in float32, divided by its number of voxels. The result is float32. A "
               "NaN or an infinity reaches just the neighbourhoods that hold it. An image of one plane is filtered in "
               "x and y only. The time for a box grows little with its radius. " VXM_SPHERE_LIMIT,
    .example = "mean in.tif out.tif --radius 2,2,1",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .build = build_mean,
};

const vxm_operation vxm_op_variance = {
    .name = "variance",
    .category = VXM_RANK_FILTERS,
    .summary = "Replace each voxel by the variance around it, showing texture and edges",
    .details =
        "The mean squared distance from the neighbourhood's mean: divided by n, not n - 1. The result is float32, "
        "never negative, and as accurate on a large offset as without one. It is NaN where the neighbourhood "
        "holds a NaN or an infinity. An image of one plane is filtered in x and y only. The time for a box "
        "grows with its sides, not its volume. " VXM_SPHERE_LIMIT,
    .example = "variance in.tif out.tif --radius 2,2,1",
    .inputs = vxm_image_input,
    .outputs = vxm_image_output,
    .params = vxm_neighbourhood_params,
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_variance,
};
