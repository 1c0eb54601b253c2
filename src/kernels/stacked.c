/* The nodes that read volumes of stacked rows. */
#include "kernels/stacked.h"

#include "base/elementary.h"
#include "kernels/stacked.cl"

VXM_DECLARE_KERNEL(stacked);
static const vxm_kernel kernel = {VXM_KERNEL(stacked, stacked_params)};

vxm_box vxm_box_in_rows(const vxm_box *box, int from, int to)
{
    vxm_box other = *box;
    other.first[VXM_Y] = box->first[VXM_Y] / from * to;
    other.end[VXM_Y] = other.first[VXM_Y] + vxm_divide_up(vxm_side(box, VXM_Y), from) * to;
    return other;
}

vxm_status vxm_launch_over_image(vxm_tile_context context, int rows, const void *params, double cost)
{
    context.launch.tile.out.first[VXM_Y] /= rows;
    context.launch.tile.out.end[VXM_Y] /= rows;
    return vxm_launch_voxels(&context, params, cost);
}

vxm_info vxm_stacked_info(const vxm_info *grid, int rows)
{
    return (vxm_info){{grid->size[VXM_X], grid->size[VXM_Y] * rows, grid->size[VXM_Z], 1, 1}, .type = VXM_FLOAT32};
}

static vxm_status add_node(vxm_graph *graph, vxm_work work, stacked_params asked, vxm_node *stacked,
                           const vxm_info *info, vxm_node **result)
{
    stacked_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = asked;
    work.kernel = &kernel;
    work.params = params;
    return vxm_add_map(graph, &work, (vxm_node *[]){stacked, NULL}, info, result);
}

static vxm_box need_rows(const vxm_node *node, int input, const vxm_box *box)
{
    (void)input;
    return vxm_box_in_rows(box, 1, ((const stacked_params *)node->work.params)->rows);
}

static vxm_status take_row(vxm_tile_context *context)
{
    stacked_params params = *(const stacked_params *)context->node->work.params;
    params.first += (int32_t)context->frame * params.step;
    return vxm_launch_voxels(context, &params, context->node->work.cost);
}

vxm_status vxm_unstack(vxm_graph *graph, vxm_node *stacked, vxm_stacked_choice choice, const vxm_info *info,
                       vxm_node **result)
{
    const vxm_work work = {"unstack", .cost = 6, .compute = take_row, .reads = {.need = need_rows, .nearby = true},
                           .schedule = {.series = info->size[VXM_T] > 1, .stores_inputs = true}};
    return add_node(graph, work, (stacked_params){STACKED_TAKE, choice.rows, choice.first, .step = choice.step},
                    stacked, info, result);
}

vxm_status vxm_smooth_stacked(vxm_graph *graph, vxm_node *stacked, int rows, const double width[3], double sigmas,
                              vxm_node **result)
{
    *result = stacked;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t step = axis == VXM_Y ? rows : 1, side = stacked->info.size[axis] / step;
        const int radius = (int)fmin(ceil(width[axis] * (sigmas ? sigmas : 1)), (double)side - 1),
                  taps = 2 * radius + 1;
        float *weights;
        double sum = 0;
        if (radius == 0)
            continue;
        VXM_NEW(&graph->owner, weights, taps);
        for (int tap = 0; tap < taps; tap++)
            sum += weights[tap] = sigmas ? (float)vxm_exp(-vxm_square((tap - radius) / width[axis]) / 2) : 1;
        for (int tap = 0; tap < taps; tap++)
            weights[tap] = (float)(weights[tap] / sum);
        vxm_work work = {sigmas ? "gaussian" : "mean", .cost = 2.0 * taps, .reads.grain = rows,
                         .constants = {taps * (int64_t)sizeof *weights, .data = weights}};
        work.reads.halo[axis] = radius * step;
        VXM_TRY(add_node(graph, work, (stacked_params){STACKED_FILTER, rows, .axis = axis, radius}, *result,
                         &stacked->info, result));
    }
    return VXM_OK;
}

static vxm_box need_frame(const vxm_node *node, int input, const vxm_box *box)
{
    vxm_box frame = *box;
    for (int axis = 0; axis < 3; axis++) {
        frame.first[axis] = 0;
        frame.end[axis] = node->inputs[input]->info.size[axis];
    }
    return frame;
}

vxm_status vxm_gather_stacked(vxm_graph *graph, vxm_node *stacked, const vxm_stacked_choice *choice, vxm_node **result)
{
    const vxm_info info = {{choice->count, choice->taken, 1, 1, stacked->info.size[VXM_T]}, .type = VXM_FLOAT32};
    const vxm_work work = {"gather", .cost = 30, .reads.need = need_frame,
                           .constants = {choice->count * (int64_t)sizeof *choice->voxels, .data = choice->voxels},
                           .schedule.stores_inputs = true};
    return add_node(graph, work, (stacked_params){STACKED_GATHER, choice->rows, choice->first, .step = choice->step},
                    stacked, &info, result);
}
