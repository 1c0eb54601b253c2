/* What the back ends share: opening, closing, and the reuse and counting of buffers. */
#include "device/device.h"

#include "device/cpu.h"
#include "device/fft.h"
#include "device/opencl/opencl.h"
#include "device/voxelwise.cl"

const char *const vxm_device_class_names[] = {"discrete GPU", "integrated GPU", "native CPU",
                                              "OpenCL CPU",   "accelerator",    NULL};

vxm_status vxm_device_open(vxm_runtime *runtime, const vxm_device_info *info, int caution, vxm_device **device)
{
    vxm_owner owner = {.runtime = runtime};
    vxm_device *made;
    VXM_NEW(&owner, made, 1);
    made->backend = info->class == VXM_NATIVE_CPU ? &vxm_cpu_backend : &vxm_opencl_backend;
    made->owner = owner;
    made->runtime = runtime;
    made->info = *info;
    made->variants.isa = vxm_cpu_isa();
    made->caution = caution;
    made->idle_limit = info->class == VXM_NATIVE_CPU ? info->memory : 0;
    const vxm_status status = made->backend->open(made);
    if (status == VXM_OK)
        *device = made;
    else
        vxm_device_close(made);
    return status;
}

void vxm_device_close(vxm_device *device)
{
    if (!device)
        return;
    vxm_device_release_idle(device);
    vxm_forget_fft_plans(device, 0);
    vxm_empty(&device->owner);
}

static bool is_on_host(const vxm_buffer *buffer)
{
    return buffer->memory == VXM_STAGING_MEMORY || buffer->device->info.shares_host_memory;
}

static void count_as_idle(const vxm_buffer *buffer, int sign)
{
    buffer->device->idle_bytes[is_on_host(buffer)] += sign * buffer->bytes;
    if (is_on_host(buffer))
        vxm_count_memory(buffer->device->runtime, -sign * buffer->bytes);
}

static void release(vxm_buffer **link)
{
    vxm_buffer *buffer = *link;
    vxm_runtime *runtime = buffer->device->runtime;
    *link = buffer->next_idle;
    if (buffer->memory == VXM_DEVICE_MEMORY)
        buffer->device->held_bytes -= buffer->bytes;
    buffer->device->idle_bytes[is_on_host(buffer)] -= buffer->bytes;
    const int64_t uncounted = is_on_host(buffer) ? buffer->bytes : 0;
    vxm_empty(&buffer->owner);
    vxm_count_memory(runtime, uncounted);
}

void vxm_device_release_idle(vxm_device *device)
{
    while (device->idle)
        release(&device->idle);
}

void vxm_device_trim_idle(vxm_device *device, int64_t host_bytes)
{
    int64_t kept = 0;
    for (vxm_buffer **link = &device->idle; *link;) {
        const int64_t bytes = is_on_host(*link) ? (*link)->bytes : 0;
        if (bytes && kept + bytes > host_bytes) {
            release(link);
        } else {
            kept += bytes;
            link = &(*link)->next_idle;
        }
    }
}

void vxm_device_note_peak(vxm_device *device)
{
    int64_t bytes = device->held_bytes;
    for (const vxm_buffer *idle = device->idle; idle; idle = idle->next_idle)
        bytes -= idle->memory == VXM_DEVICE_MEMORY ? idle->bytes : 0;
    device->peak_bytes = VXM_MAX(device->peak_bytes, bytes);
}

/* On the device the smallest go first, being the quickest to get again. */
static void make_room(vxm_device *device, int64_t bytes)
{
    vxm_device_trim_idle(device, device->host_idle_limit);
    while (device->held_bytes + bytes > device->idle_limit) {
        vxm_buffer **smallest = NULL;
        for (vxm_buffer **link = &device->idle; *link; link = &(*link)->next_idle) {
            if ((*link)->memory == VXM_DEVICE_MEMORY && (!smallest || (*link)->bytes < (*smallest)->bytes))
                smallest = link;
        }
        if (!smallest)
            return;
        release(smallest);
    }
}

static vxm_status allocate(vxm_device *device, vxm_memory memory, int64_t bytes, vxm_buffer **buffer)
{
    vxm_owner owner = {.runtime = device->runtime};
    vxm_buffer *made;
    VXM_NEW(&owner, made, 1);
    *made = (vxm_buffer){.device = device, .memory = memory, .bytes = bytes, .owner = owner};
    const vxm_status status = device->backend->allocate(made);
    if (status != VXM_OK) {
        vxm_empty(&made->owner);
        return status;
    }
    if (memory == VXM_DEVICE_MEMORY)
        device->held_bytes += bytes;
    *buffer = made;
    return VXM_OK;
}

vxm_status vxm_buffer_take(vxm_device *device, vxm_memory memory, int64_t bytes, vxm_buffer **buffer)
{
    vxm_buffer **link = &device->idle;
    while (*link && ((*link)->bytes != bytes || (*link)->memory != memory))
        link = &(*link)->next_idle;
    if (*link) {
        *buffer = *link;
        *link = (*link)->next_idle;
        count_as_idle(*buffer, -1);
    } else {
        make_room(device, memory == VXM_DEVICE_MEMORY ? bytes : 0);
        VXM_TRY(allocate(device, memory, bytes, buffer));
    }
    device->in_use[memory] += bytes;
    vxm_device_note_peak(device);
    return VXM_OK;
}

void vxm_buffer_give_back(void *object)
{
    vxm_buffer *buffer = object;
    buffer->device->in_use[buffer->memory] -= buffer->bytes;
    buffer->next_idle = buffer->device->idle;
    buffer->device->idle = buffer;
    count_as_idle(buffer, 1);
}

vxm_status vxm_upload(vxm_buffer *to, int64_t offset, const void *from, int64_t bytes)
{
    return to->device->backend->upload(to, offset, from, bytes);
}

vxm_status vxm_download(const vxm_buffer *from, int64_t offset, void *to, int64_t bytes)
{
    return from->device->backend->download(from, offset, to, bytes);
}

vxm_status vxm_upload_in_order(const vxm_buffer *to, int64_t offset, const void *from, int64_t bytes)
{
    return bytes ? to->device->backend->exchange(to, offset, from, NULL, bytes) : vxm_device_finish(to->device);
}

vxm_status vxm_download_in_order(const vxm_buffer *from, int64_t offset, void *to, int64_t bytes)
{
    return bytes ? from->device->backend->exchange(from, offset, NULL, to, bytes) : vxm_device_finish(from->device);
}

vxm_status vxm_pin(vxm_device *device, vxm_owner *owner, vxm_buffer *memory)
{
    return device->backend->pin && !memory->pinned ? device->backend->pin(device, owner, memory) : VXM_OK;
}

vxm_status vxm_move_box(const vxm_buffer *buffer, const vxm_host_box *box, bool up)
{
    return buffer->device->backend->move_box(buffer, box, up);
}

vxm_status vxm_device_launch(vxm_device *device, const vxm_launch *launch)
{
    return device->backend->launch(device, launch);
}

vxm_status vxm_device_finish(vxm_device *device)
{
    return device->backend->finish(device);
}

vxm_grid vxm_grid_of_rows(const vxm_window *box, int width, int rows, int planes, int group_limit)
{
    const int across = VXM_MIN(width, group_limit), down = group_limit / across;
    return (vxm_grid){{vxm_divide_up(box->end[0] - box->first[0], across),
                       vxm_divide_up(box->end[1] - box->first[1], (int64_t)down * rows),
                       vxm_divide_up(box->end[2] - box->first[2], planes)},
                      {across, down, 1}};
}

bool vxm_voxelwise_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    *grid = vxm_grid_of_rows(&tile->out, 128, VXM_VOXELWISE_ROWS, 1, group_limit);
    return true;
}
