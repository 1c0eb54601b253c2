/* Launches and transfers on behalf of an operation. */
#include "engine/graph/tile_context.h"

#include "engine/engine.h"
#include "engine/share/contributions.h"
#include "engine/share/division.h"

#include "engine/exec/clear.cl"

enum { WORD = sizeof(uint32_t) };

vxm_status vxm_launch_voxels(const vxm_tile_context *context, const void *params, double cost)
{
    vxm_launch launch = context->launch;
    launch.params = params;
    launch.cost = cost;
    return vxm_device_launch(context->device, &launch);
}

vxm_status vxm_launch_items(const vxm_tile_context *context, const void *params, const int64_t extent[3], double cost)
{
    vxm_tile_context over = *context;
    for (int axis = 0; axis < 3; axis++) {
        if (extent[axis] <= 0)
            return VXM_OK;
        over.launch.tile.out.first[axis] = 0;
        over.launch.tile.out.end[axis] = (int32_t)extent[axis];
    }
    return vxm_launch_voxels(&over, params, cost);
}

vxm_status vxm_check_tile_cancelled(const vxm_tile_context *context)
{
    return context->on_callers_thread ? vxm_repeat_progress(context->runtime) : vxm_check_cancelled(context->runtime);
}

bool vxm_runs_on_host(const vxm_tile_context *context)
{
    return context->device->info.class == VXM_NATIVE_CPU;
}

vxm_call vxm_call_on_host(const vxm_tile_context *context)
{
    const vxm_launch *launch = &context->launch;
    vxm_call call = {launch->tile, .out = launch->out->data, .partial = launch->partial->data};
    for (int input = 0; input < context->node->input_count; input++)
        call.in[input] = launch->in[input]->data;
    return call;
}

VXM_DECLARE_KERNEL(clear);

vxm_status vxm_clear(const vxm_tile_context *context, int64_t first, int64_t count)
{
    static const vxm_kernel kernel = {VXM_KERNEL(clear, clear_params)};
    const clear_params params = {first, count};
    vxm_tile_context clearing = *context;
    clearing.launch.kernel = &kernel;
    return vxm_launch_items(&clearing, &params,
                            (int64_t[]){CLEAR_ROW, vxm_divide_up(count, (int64_t)CLEAR_ROW * CLEAR_ROWS), 1},
                            16.0 * CLEAR_ROWS);
}

vxm_status vxm_fetch(const vxm_tile_context *context, int64_t first, int64_t count, void *to)
{
    VXM_TRY(vxm_download_in_order(context->workspace, first * WORD, to, count * WORD));
    return vxm_check_tile_cancelled(context);
}

vxm_status vxm_send(const vxm_tile_context *context, int64_t first, int64_t count, const void *from)
{
    return vxm_upload_in_order(context->workspace, first * WORD, from, count * WORD);
}

vxm_status vxm_contribute(const vxm_tile_context *context, const void *row, int bytes)
{
    if (!context->share)
        return vxm_take_row(context->node, row);
    const vxm_contribution entry = {context->frame, (int16_t)context->node->state->shared->number, .bytes = bytes};
    return vxm_add_contribution(context->node->graph->engine->share->contributions, entry, row);
}
