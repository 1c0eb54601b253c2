/* Launching kernels: the choice of variant and group, and slicing by measured time.
 *
 * A card that drives a display kills any launch that runs for about two seconds. So each kernel has limits on the
 * cost and on the work items of one launch. Each starts small, and grows only after a launch near it has been timed.
 * Costs are estimates, so without the second, a kernel's costly phase would vouch for any number of cheap items. */
#include "base/box.h"
#include "base/os.h"
#include "device/opencl/driver.h"

#include <math.h>

#define LAUNCH_SECONDS 0.1
#define FIRST_COST 0x1p24 /* about 10 ms on the slowest integrated GPU */
#define FIRST_ITEMS 0x1p20
#define MOST_GROWTH 8.0
#define TIMED_SHARE (1.0 / 3) /* of a limit */
enum { MOST_GROUPS = 65535, SMALLEST_TUNED_GROUP = 32 };

vxm_status vxm_cl_finish(vxm_device *device)
{
    vxm_cl_device *state = device->state;
    cl_int code = state->pending_count ? state->cl->Flush(state->queues[VXM_CL_COMPUTE]) : CL_SUCCESS;
    /* The last goes first, so that the thread waits only once. The earliest failure is the cause. */
    for (int i = state->pending_count - 1; i >= 0; i--) {
        const cl_int ended = vxm_cl_settle(state->cl, state->pending[i]);
        code = ended == CL_SUCCESS ? code : ended;
    }
    state->pending_count = 0;
    state->pending_share = 0;
    return vxm_cl_check(device, code, "running a kernel");
}

static vxm_grid plain_grid(const vxm_window *box, int group_limit)
{
    int width = box->end[1] - box->first[1] == 1 ? group_limit : VXM_MIN(group_limit, 64);
    if (width == 64 && box->end[0] - box->first[0] <= 32) /* few shapes, since some drivers compile for each */
        width = box->end[0] - box->first[0] <= 8 ? 8 : 32;
    const int height = group_limit / width;
    return (vxm_grid){.groups = {vxm_divide_up(box->end[0] - box->first[0], width),
                                 vxm_divide_up(box->end[1] - box->first[1], height), box->end[2] - box->first[2]},
                      .group = {width, height, 1}};
}

static vxm_status choose_variant(vxm_device *device, const vxm_launch *launch, vxm_cl_kernel **built, vxm_grid *grid)
{
    const vxm_kernel *kernel = launch->kernel;
    if (kernel->gpu_name && !device->variants.plain) {
        VXM_TRY(vxm_cl_build(device, launch, true, built));
        vxm_cl_kernel *tuned = *built;
        if (tuned->group_limit && !kernel->gpu_grid) {
            *grid = plain_grid(&launch->tile.out, tuned->group_limit);
            return VXM_OK;
        }
        if (tuned->group_limit >= SMALLEST_TUNED_GROUP &&
            kernel->gpu_grid(&launch->tile, launch->params, tuned->group_limit, grid))
            return VXM_OK;
        if (!tuned->passed_over)
            VXM_WARN(device->runtime,
                     "%s cannot run the tuned kernel %s here; using the slower plain variant, same result",
                     device->info.name, tuned->name);
        tuned->passed_over = true;
    }
    VXM_TRY(vxm_cl_build(device, launch, false, built));
    *grid = plain_grid(&launch->tile.out, (*built)->group_limit);
    return VXM_OK;
}

static vxm_status set_arguments(vxm_device *device, const vxm_launch *launch, const vxm_cl_kernel *built)
{
    const vxm_buffer *const buffers[] = {launch->in[0], launch->in[1], launch->in[2], launch->in[3],  launch->in[4],
                                         launch->in[5], launch->table, launch->out,   launch->partial};
    cl_int code = built->cl->SetKernelArg(built->kernel, 0, sizeof launch->tile, &launch->tile);
    if (code == CL_SUCCESS)
        code = built->cl->SetKernelArg(built->kernel, 1, launch->kernel->params_bytes, launch->params);
    for (int i = 0; i < VXM_COUNT(buffers) && code == CL_SUCCESS; i++) {
        cl_mem handle = buffers[i] ? buffers[i]->handle : NULL;
        code = built->cl->SetKernelArg(built->kernel, (cl_uint)(2 + i), sizeof(cl_mem), &handle);
    }
    return vxm_cl_check(device, code, "preparing a kernel");
}

/* The largest box of at most `most` groups that continues from group `done`, counted x fastest. */
static int64_t next_slice(const vxm_grid *grid, int64_t done, int64_t most, size_t offset[3], size_t items[3])
{
    int64_t count = 1;
    bool whole = true; /* along every faster axis */
    for (int axis = 0; axis < 3; axis++) {
        const int64_t at = done % grid->groups[axis];
        const int64_t room = VXM_MIN(VXM_MAX(most / count, 1), MOST_GROUPS);
        const int64_t along = whole ? VXM_MIN(grid->groups[axis] - at, room) : 1;
        whole = whole && along == grid->groups[axis];
        offset[axis] = (size_t)(at * grid->group[axis]);
        items[axis] = (size_t)(along * grid->group[axis]);
        count *= along;
        done /= grid->groups[axis];
    }
    return count;
}

static vxm_status enqueue(vxm_device *device, const vxm_cl_kernel *built, const vxm_grid *grid, const size_t offset[3],
                          const size_t items[3])
{
    vxm_cl_device *state = device->state;
    const size_t group[] = {(size_t)grid->group[0], (size_t)grid->group[1], (size_t)grid->group[2]};
    const cl_int code = state->cl->EnqueueNDRangeKernel(state->queues[VXM_CL_COMPUTE], built->kernel, 3, offset, items,
                                                        group, 0, NULL, &state->pending[state->pending_count]);
    state->pending_count += code == CL_SUCCESS;
    return vxm_cl_check(device, code, "launching a kernel");
}

static void adapt(double *limit, double timed, double speed_up)
{
    if (timed > TIMED_SHARE * *limit)
        *limit = timed * fmax(fmin(speed_up, MOST_GROWTH), 1 / MOST_GROWTH);
}

vxm_status vxm_cl_launch_grid(vxm_device *device, vxm_cl_kernel *built, const vxm_grid *grid, double whole_cost)
{
    vxm_cl_device *state = device->state;
    const double restraint = ldexp(1, -3 * device->caution);
    const int64_t groups = grid->groups[0] * grid->groups[1] * grid->groups[2];
    const double group_cost = whole_cost / (double)groups;
    const double group_items = (double)grid->group[0] * grid->group[1] * grid->group[2];
    if (built->most_cost == 0) {
        built->most_cost = FIRST_COST * restraint;
        built->most_items = FIRST_ITEMS * restraint;
    }

    for (int64_t done = 0; done < groups;) {
        size_t offset[3];
        size_t items[3];
        const double most = fmin(built->most_cost / group_cost, built->most_items / group_items);
        const int64_t count = next_slice(grid, done, (int64_t)fmin(most, (double)groups), offset, items);
        const double share = (double)count / most;
        const bool timed = share > TIMED_SHARE;
        /* Some drivers submit queued launches as one, so the limit holds for their sum too. */
        if (timed || state->pending_count == VXM_CL_PENDING || state->pending_share + share > 1)
            VXM_TRY(vxm_cl_finish(device));
        VXM_TRY(vxm_check_cancelled(device->runtime));
        const double start = vxm_os_seconds();
        VXM_TRY(enqueue(device, built, grid, offset, items));
        state->pending_share += share;
        if (timed) {
            VXM_TRY(vxm_cl_finish(device));
            const double speed_up = LAUNCH_SECONDS * restraint / (vxm_os_seconds() - start);
            adapt(&built->most_cost, (double)count * group_cost, speed_up);
            adapt(&built->most_items, (double)count * group_items, speed_up);
        }
        done += count;
    }
    return VXM_OK;
}

vxm_status vxm_cl_launch(vxm_device *device, const vxm_launch *launch)
{
    vxm_cl_kernel *built;
    vxm_grid grid;
    double cost = launch->cost;
    VXM_TRY(choose_variant(device, launch, &built, &grid));
    VXM_TRY(set_arguments(device, launch, built));
    for (int axis = 0; axis < 3; axis++)
        cost *= launch->tile.out.end[axis] - launch->tile.out.first[axis];
    return vxm_cl_launch_grid(device, built, &grid, cost);
}
