/* Launches and transfers on behalf of an operation. */
#include "engine/turn.h"

#include "engine/clear.cl"

enum { WORD = sizeof(uint32_t) };

vxm_status vxm_launch_voxels(const vxm_turn *turn, const void *params, double cost)
{
    vxm_launch launch = turn->launch;
    launch.params = params;
    launch.cost = cost;
    return vxm_device_launch(turn->device, &launch);
}

vxm_status vxm_launch_items(const vxm_turn *turn, const void *params, const int64_t extent[3], double cost)
{
    vxm_turn over = *turn;
    for (int axis = 0; axis < 3; axis++) {
        if (extent[axis] <= 0)
            return VXM_OK;
        over.launch.tile.out.first[axis] = 0;
        over.launch.tile.out.end[axis] = (int32_t)extent[axis];
    }
    return vxm_launch_voxels(&over, params, cost);
}

vxm_status vxm_check_cancelled(const vxm_turn *turn)
{
    return turn->on_callers_thread ? vxm_repeat_progress(turn->host) : vxm_checkpoint(turn->host);
}

bool vxm_runs_on_host(const vxm_turn *turn)
{
    return turn->device->info.class == VXM_NATIVE_CPU;
}

vxm_call vxm_call_on_host(const vxm_turn *turn)
{
    const vxm_launch *launch = &turn->launch;
    vxm_call call = {launch->tile, .out = launch->out->data, .partial = launch->partial->data};
    for (int input = 0; input < turn->node->input_count; input++)
        call.in[input] = launch->in[input]->data;
    return call;
}

VXM_DECLARE_KERNEL(clear);

vxm_status vxm_clear(const vxm_turn *turn, int64_t first, int64_t count)
{
    static const vxm_kernel kernel = {VXM_KERNEL(clear, clear_params)};
    const clear_params params = {first, count};
    vxm_turn clearing = *turn;
    clearing.launch.kernel = &kernel;
    return vxm_launch_items(&clearing, &params,
                            (int64_t[]){CLEAR_ROW, vxm_divide_up(count, (int64_t)CLEAR_ROW * CLEAR_ROWS), 1},
                            16.0 * CLEAR_ROWS);
}

/* Transfers have queues of their own, so the launches must end first. */
vxm_status vxm_fetch(const vxm_turn *turn, int64_t first, int64_t count, void *to)
{
    VXM_TRY(vxm_device_finish(turn->device));
    VXM_TRY(vxm_check_cancelled(turn));
    return count ? vxm_download(turn->workspace, first * WORD, to, count * WORD) : VXM_OK;
}

vxm_status vxm_send(const vxm_turn *turn, int64_t first, int64_t count, const void *from)
{
    VXM_TRY(vxm_device_finish(turn->device));
    return count ? vxm_upload(turn->workspace, first * WORD, from, count * WORD) : VXM_OK;
}
