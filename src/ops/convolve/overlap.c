/* Convolution by FFT. */
#include "ops/convolve/overlap.cl"
#include "ops/convolve/convolution.h"
#include "ops/geometry/fold.cl"
#include "ops/operation.h"

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){.piece = {VXM_LONGEST_FFT, 32, 1}};
}

VXM_DECLARE_KERNEL(overlap);
static const vxm_kernel kernel = {VXM_KERNEL(overlap, overlap_params), cpu_needs, .gpu_name = "overlap_typed"};

vxm_convolution vxm_correlation_with(const vxm_pattern *pattern, int border)
{
    const int64_t *size = pattern->size, *centre = pattern->centre;
    return (vxm_convolution){{.size = {size[0], size[1], size[2], 1, 1}, pattern->values},
                             {-centre[0], -centre[1], -centre[2]},
                             .border = border};
}

vxm_convolution vxm_inner_correlation(const vxm_pattern *pattern)
{
    vxm_convolution how = vxm_correlation_with(pattern, VXM_BORDER_ZERO);
    memset(how.offset, 0, sizeof how.offset);
    how.grows = -1;
    return how;
}

vxm_convolution vxm_outer_correlation(const vxm_pattern *pattern)
{
    vxm_convolution how = vxm_correlation_with(pattern, VXM_BORDER_ZERO);
    for (int axis = 0; axis < 3; axis++)
        how.offset[axis] = 1 - pattern->size[axis];
    how.grows = 1;
    how.taps.full = true;
    return how;
}

vxm_info vxm_info_of_sums(const vxm_convolution *how, const vxm_node *input)
{
    vxm_info info = vxm_info_as(input, VXM_FLOAT32, VXM_INTENSITIES);
    for (int axis = 0; axis < 3; axis++)
        info.size[axis] += how->grows * (how->taps.size[axis] - 1);
    return info;
}

vxm_box vxm_convolution_need(const vxm_convolution *how, const vxm_node *input, const vxm_box *box)
{
    vxm_box from = *box;
    for (int axis = 0; axis < 3; axis++) {
        from.first[axis] = vxm_folded_start((int)(box->first[axis] + how->offset[axis]), (int)vxm_side(box, axis),
                                            (int)input->info.size[axis], how->border);
        from.end[axis] = from.first[axis] + vxm_side(box, axis);
    }
    return from;
}

/* The taps are its first member. */
static const vxm_convolution *convolution_of(const vxm_node *node)
{
    return (const vxm_convolution *)node->work.taps;
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    return input ? *box : vxm_convolution_need(convolution_of(node), node->inputs[0], box);
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    (void)node;
    (void)box;
    return 1;
}

static vxm_status launch(const vxm_tile_context *context, int phase, int along)
{
    const vxm_convolution *how = convolution_of(context->node);
    const vxm_fft_shape *shape = &context->shape;
    overlap_params params = {phase,
                             how->border,
                             along,
                             (int32_t)vxm_side(&context->part, along),
                             .rows = (int32_t)shape->size[VXM_Y],
                             shape->row,
                             shape->plane,
                             shape->floats};
    const bool with_halo = phase <= OVERLAP_SPREAD;
    int64_t items[3];
    for (int axis = 0; axis < 3; axis++) {
        const int64_t side = vxm_side(&context->box, axis) + (with_halo ? vxm_side(&context->part, axis) - 1 : 0);
        params.corner[axis] =
            (int32_t)(context->box.first[axis] + (with_halo ? context->part.first[axis] + how->offset[axis] : 0));
        params.extent[axis] = (int32_t)VXM_MIN(side, shape->size[axis]);
        items[axis] = phase <= OVERLAP_MARK ? shape->size[axis] : params.extent[axis];
    }
    if (phase == OVERLAP_SPREAD)
        items[along] = 1;
    else
        items[VXM_Y] = vxm_divide_up(items[VXM_Y], OVERLAP_ROWS);
    vxm_tile_context own = *context;
    own.launch.kernel = &kernel;
    return vxm_launch_items(&own, &params, items,
                            16.0 * (phase == OVERLAP_SPREAD ? params.extent[along] : OVERLAP_ROWS));
}

static vxm_status sum_part(const vxm_tile_context *context)
{
    VXM_TRY(launch(context, OVERLAP_LOAD, 0));
    return vxm_sum_taps(context);
}

static vxm_status store_part(const vxm_tile_context *context)
{
    return launch(context, context->first_part ? OVERLAP_STORE : OVERLAP_ADD, 0);
}

vxm_status vxm_sum_into_grid(const vxm_tile_context *context)
{
    VXM_TRY(sum_part(context));
    if (!context->last_part)
        return store_part(context);
    return context->first_part ? VXM_OK : launch(context, OVERLAP_GATHER, 0);
}

static vxm_status compute(vxm_tile_context *context)
{
    uint32_t unusable;
    VXM_TRY(vxm_clear(context, context->shape.floats, 1));
    VXM_TRY(sum_part(context));
    VXM_TRY(store_part(context));
    VXM_TRY(vxm_fetch(context, context->shape.floats, 1, &unusable));
    if (!unusable)
        return VXM_OK;
    VXM_TRY(launch(context, OVERLAP_MARK, 0));
    for (int axis = 0; axis < 3; axis++)
        VXM_TRY(launch(context, OVERLAP_SPREAD, axis));
    return launch(context, OVERLAP_SPOIL, 0);
}

vxm_status vxm_give_taps(vxm_graph *graph, const vxm_convolution *how, vxm_work *work)
{
    vxm_convolution *own;
    VXM_NEW(&graph->owner, own, 1);
    *own = *how;
    work->taps = &own->taps;
    work->reads.need = need;
    work->workspace.words = work->workspace.words ? work->workspace.words : workspace_words;
    return VXM_OK;
}

vxm_status vxm_sum_by_fft(vxm_graph *graph, const vxm_convolution *how, vxm_node *image, vxm_node **result)
{
    const vxm_info info = vxm_info_of_sums(how, image);
    vxm_work work = {graph->operation, &kernel, .cost = 8, .compute = compute};
    VXM_TRY(vxm_give_taps(graph, how, &work));
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}
