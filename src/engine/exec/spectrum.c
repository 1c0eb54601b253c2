/* The engine's share of a convolution by FFT: the parts of the taps, the shape of the grid, and the spectrum. */
#include "engine/exec/spectrum.h"

#include "engine/exec/taps.cl"

#include <string.h>

vxm_box vxm_taps_part(const vxm_step *step, int64_t index)
{
    const vxm_box all = vxm_box_of(step->work->taps->size);
    return vxm_box_piece(&all, step->part, index);
}

vxm_fft_shape vxm_step_shape(const vxm_step *step)
{
    const vxm_taps *taps = step->work->taps;
    const bool whole = memcmp(step->part, taps->size, sizeof step->part) == 0;
    int64_t least[3];
    for (int axis = 0; axis < 3; axis++) {
        least[axis] = vxm_side(&step->region, axis) + step->part[axis] - 1;
        if (whole && taps->full)
            least[axis] = VXM_MIN(least[axis], step->node->info.size[axis]);
    }
    return vxm_fft_shape_for(least);
}

static vxm_status send_part(vxm_owner *owner, const vxm_tile_context *context)
{
    const vxm_taps *taps = context->node->work.taps;
    const vxm_box all = vxm_box_of(taps->size), *part = &context->part;
    float *dense;
    if (context->first_part && context->last_part)
        return vxm_send(context, 0, vxm_box_voxels(part), taps->weights);
    VXM_NEW(owner, dense, vxm_box_voxels(part));
    VXM_TRY(vxm_box_copy(context->runtime, part, sizeof *dense, taps->weights, &all, dense, part));
    return vxm_send(context, 0, vxm_box_voxels(part), dense);
}

VXM_DECLARE_KERNEL(taps);

static vxm_status lay_taps(const vxm_tile_context *context)
{
    static const vxm_kernel kernel = {VXM_KERNEL(taps, taps_params)};
    const int64_t *size = context->shape.size;
    taps_params params = {.row = context->shape.row, context->shape.plane};
    vxm_tile_context laying = *context;
    for (int axis = 0; axis < 3; axis++) {
        params.taps[axis] = (int32_t)vxm_side(&context->part, axis);
        params.size[axis] = (int32_t)size[axis];
    }
    laying.launch.kernel = &kernel;
    laying.launch.out = context->spectrum;
    return vxm_launch_items(&laying, &params, (int64_t[]){size[0], vxm_divide_up(size[1], TAPS_ROWS), size[2]},
                            16.0 * TAPS_ROWS);
}

vxm_status vxm_fill_spectrum(const vxm_tile_context *context)
{
    vxm_owner owner = {.runtime = context->runtime};
    VXM_TRY(vxm_prove_fft(&context->shape, context->workspace, context->spectrum));
    const vxm_status status = send_part(&owner, context);
    vxm_empty(&owner);
    VXM_TRY(status);
    VXM_TRY(lay_taps(context));
    return vxm_make_spectrum(&context->shape, context->spectrum);
}

vxm_status vxm_sum_taps(const vxm_tile_context *context)
{
    return vxm_convolve_grid(&context->shape, context->workspace, context->spectrum);
}

vxm_status vxm_filter_on_host(vxm_graph *graph, const vxm_fft_shape *shape, float *grid, vxm_line_filter change,
                              const void *state)
{
    VXM_TRY(vxm_engine_open_cpu(graph->engine));
    return vxm_filter_grid(shape, &(vxm_buffer){graph->engine->cpu, .data = grid}, change, state);
}
