/* The shapes of FFTs, and the plans that a device keeps for them. */
#include "device/fft.h"

#include "base/box.h"

#include <string.h>

enum { ROW_FLOATS = 8 };

static int64_t side_for(int64_t least)
{
    static const int eighths[] = {8, 9, 10, 12, 14};
    for (int64_t octave = 1;; octave *= 2) {
        for (int i = 0; i < VXM_COUNT(eighths); i++) {
            if (octave * eighths[i] % 16 == 0 && octave * eighths[i] / 8 >= least)
                return octave * eighths[i] / 8;
        }
    }
}

vxm_fft_shape vxm_fft_shape_for(const int64_t least[3])
{
    vxm_fft_shape shape = {
        .size = {side_for(VXM_MAX(least[0], 8)), side_for(least[1]), least[2] > 1 ? side_for(least[2]) : 1}};
    shape.row = vxm_round_up(shape.size[0] + 2, ROW_FLOATS);
    shape.plane = shape.row * shape.size[1];
    shape.floats = shape.plane * shape.size[2];
    return shape;
}

double vxm_fft_points(const vxm_fft_shape *shape)
{
    return (double)shape->size[0] * (double)shape->size[1] * (double)shape->size[2];
}

/* Tables of sines for each kernel; or blocks of lines, and the same tables. */
int64_t vxm_fft_extra_bytes(const vxm_fft_shape *shape, bool on_cpu)
{
    const int64_t *size = shape->size;
    return 64 * (size[0] + size[1] + size[2]) + (on_cpu ? 256 * (VXM_MAX(size[1], size[2]) + 16) : 0);
}

void vxm_forget_fft_plans(vxm_device *device, int kept)
{
    vxm_fft_plan **link = &device->fft_plans;
    for (; *link && kept; kept--)
        link = &(*link)->next;
    while (*link) {
        vxm_fft_plan *plan = *link;
        *link = plan->next;
        vxm_empty(&plan->owner);
    }
}

static vxm_status run(const vxm_fft_shape *shape, const vxm_fft_task *task)
{
    vxm_device *device = task->grid->device;
    vxm_fft_plan **link = &device->fft_plans;
    while (*link && memcmp(&(*link)->shape, shape, sizeof *shape) != 0)
        link = &(*link)->next;
    vxm_fft_plan *plan = *link;
    if (plan) {
        *link = plan->next;
    } else {
        vxm_owner owner = {.runtime = device->runtime};
        VXM_NEW(&owner, plan, 1);
        *plan = (vxm_fft_plan){device, *shape, .owner = owner};
    }
    const vxm_status status = device->backend->fft(plan, task);
    if (status != VXM_OK) { /* it may be half made */
        vxm_device_finish(device);
        vxm_empty(&plan->owner);
        return status;
    }
    plan->next = device->fft_plans;
    device->fft_plans = plan;
    return VXM_OK;
}

vxm_status vxm_prove_fft(const vxm_fft_shape *shape, vxm_buffer *grid, vxm_buffer *spectrum)
{
    return run(shape, &(vxm_fft_task){grid, spectrum, .proves = true});
}

vxm_status vxm_make_spectrum(const vxm_fft_shape *shape, vxm_buffer *grid)
{
    return run(shape, &(vxm_fft_task){.grid = grid});
}

vxm_status vxm_convolve_grid(const vxm_fft_shape *shape, vxm_buffer *grid, vxm_buffer *spectrum)
{
    return run(shape, &(vxm_fft_task){grid, .spectrum = spectrum});
}

vxm_status vxm_filter_grid(const vxm_fft_shape *shape, vxm_buffer *grid, vxm_line_filter change, const void *state)
{
    return run(shape, &(vxm_fft_task){grid, .change = change, .state = state});
}
