/* Finding kernels for an FFT that the device can run, and that give the right sums. */
#include "base/info.h"
#include "device/opencl/driver.h"
#include "device/opencl/vkfft.h"

#include <math.h>

#define TOLERANCE 2e-6
enum { LARGEST_GROUP = 256, SMALLEST_GROUP = 4 };

typedef struct impulse {
    int64_t at[3];
    float value;
} impulse;

static int64_t row_offset(const vxm_fft_shape *shape, const int64_t at[3])
{
    return (at[1] % shape->size[1] * shape->row + at[2] % shape->size[2] * shape->plane) * (int64_t)sizeof(float);
}

static vxm_status fill(const vxm_fft_shape *shape, vxm_buffer *buffer, const impulse *impulses, int count)
{
    const vxm_cl_device *state = buffer->device->state;
    const float zeros[8] = {0}; /* a row is a multiple of them */
    cl_event event;
    const cl_int code = state->cl->EnqueueFillBuffer(state->queues[VXM_CL_COMPUTE], buffer->handle, zeros, sizeof zeros,
                                                     0, (size_t)shape->floats * sizeof *zeros, 0, NULL, &event);
    VXM_TRY(
        vxm_cl_check(buffer->device, code == CL_SUCCESS ? vxm_cl_settle(state->cl, event) : code, "preparing an FFT"));
    for (const impulse *one = impulses; one < impulses + count; one++)
        VXM_TRY(vxm_upload(buffer, row_offset(shape, one->at) + one->at[0] * (int64_t)sizeof(float), &one->value,
                           sizeof(float)));
    return VXM_OK;
}

/* Impulses have every frequency, and so meet every butterfly. The two lie in an even row and an odd one, which VkFFT
 * transforms together; the kernel shifts them round the grid's far corner. */
static vxm_status try_impulses(const vxm_fft_plan *plan, const vxm_fft_task *task, bool *right)
{
    const vxm_fft_shape *shape = &plan->shape;
    const int64_t *size = shape->size;
    const impulse shift = {{size[0] - 3, size[1] - 1, size[2] - 1}, 1};
    const impulse data[] = {{{1, size[1] / 2, size[2] / 3}, 1}, {{size[0] - 2, size[1] / 2 - 1, size[2] - 1}, -0.5F}};
    float row[VXM_LONGEST_FFT];
    VXM_TRY(fill(shape, task->spectrum, &shift, 1));
    VXM_TRY(fill(shape, task->grid, data, VXM_COUNT(data)));
    VXM_TRY(vxm_vkfft_run(plan, task->spectrum, NULL));
    VXM_TRY(vxm_vkfft_run(plan, task->grid, task->spectrum));
    VXM_TRY(vxm_device_finish(plan->device));
    *right = true;
    for (const impulse *one = data; one < data + VXM_COUNT(data); one++) {
        const int64_t at[] = {one->at[0] + shift.at[0], one->at[1] + shift.at[1], one->at[2] + shift.at[2]};
        VXM_TRY(vxm_download(task->grid, row_offset(shape, at), row, size[0] * (int64_t)sizeof *row));
        for (int64_t x = 0; x < size[0]; x++)
            *right &= fabsf(row[x] - (x == at[0] % size[0] ? one->value : 0)) < TOLERANCE;
    }
    return VXM_OK;
}

static vxm_status prove(vxm_fft_plan *plan, const vxm_fft_task *task)
{
    vxm_device *device = plan->device;
    for (int limit = device->caution > 1 ? 64 : LARGEST_GROUP, allowed; limit >= SMALLEST_GROUP;
         limit = VXM_MIN(allowed, limit / 2)) {
        bool right = false;
        VXM_TRY(vxm_vkfft_make(plan, limit, &allowed));
        if (allowed == limit)
            VXM_TRY(try_impulses(plan, task, &right));
        if (right)
            return VXM_OK;
    }
    return VXM_FAIL(
        device->runtime, VXM_ERROR_DEVICE, "%s failed while trying an FFT of %s (it gave wrong sums)",
        device->info.name,
        vxm_size_text((int64_t[]){plan->shape.size[0], plan->shape.size[1], plan->shape.size[2], 1, 1}).text);
}

vxm_status vxm_cl_fft(vxm_fft_plan *plan, const vxm_fft_task *task)
{
    if (task->proves)
        return plan->state ? VXM_OK : prove(plan, task);
    return vxm_vkfft_run(plan, task->grid, task->spectrum);
}
