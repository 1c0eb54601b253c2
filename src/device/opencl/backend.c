/* An open OpenCL device: its context, its buffers and its transfers. Each direction has its own queue, so that
 * uploads, kernels and downloads overlap. */
#include "device/fft.h"
#include "device/opencl/driver.h"

#include <string.h>

vxm_status vxm_cl_check(vxm_device *device, cl_int code, const char *doing)
{
    if (code == CL_SUCCESS)
        return VXM_OK;
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE)
        device->out_of_memory = true;
    return VXM_FAIL(device->runtime, VXM_ERROR_DEVICE, "%s failed while %s (%s, OpenCL code %d)", device->info.name,
                    doing, vxm_cl_error_name(code), code);
}

cl_int vxm_cl_settle(const vxm_cl *cl, cl_event event)
{
    cl_int ended = CL_COMPLETE;
    const cl_int waited = cl->WaitForEvents(1, &event);
    const cl_int asked = cl->GetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof ended, &ended, NULL);
    cl->ReleaseEvent(event);
    return ended < 0 ? ended : waited != CL_SUCCESS ? waited : asked;
}

static void close_context(void *object)
{
    vxm_cl_device *state = object;
    for (int i = 0; i < state->pending_count; i++)
        vxm_cl_settle(state->cl, state->pending[i]);
    for (int i = 0; i < VXM_CL_QUEUES; i++) {
        if (state->queues[i])
            state->cl->ReleaseCommandQueue(state->queues[i]);
    }
    if (state->context)
        state->cl->ReleaseContext(state->context);
}

static vxm_status open_context(vxm_device *device)
{
    vxm_cl_device *state;
    VXM_NEW(&device->owner, state, 1);
    const vxm_cl *cl = state->cl = vxm_cl_load();
    device->state = state;
    VXM_TRY(vxm_defer(&device->owner, close_context, state));

    cl_device_id id = device->info.id;
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)device->info.platform, 0};
    cl_int code;
    state->context = cl->CreateContext(properties, 1, &id, NULL, NULL, &code);
    for (int i = 0; i < VXM_CL_QUEUES && code == CL_SUCCESS; i++)
        state->queues[i] = cl->CreateCommandQueue(state->context, id, 0, &code);
    return vxm_cl_check(device, code, "starting");
}

static int64_t host_bytes(const vxm_buffer *buffer)
{
    return buffer->memory == VXM_STAGING_MEMORY || buffer->device->info.shares_host_memory ? buffer->bytes : 0;
}

static void release_buffer(void *object)
{
    const vxm_buffer *buffer = object;
    const vxm_cl_device *state = buffer->device->state;
    if (buffer->data) {
        state->cl->EnqueueUnmapMemObject(state->queues[VXM_CL_UPLOAD], buffer->handle, buffer->data, 0, NULL, NULL);
        state->cl->Finish(state->queues[VXM_CL_UPLOAD]);
    }
    state->cl->ReleaseMemObject(buffer->handle);
    vxm_count_memory(buffer->device->runtime, -host_bytes(buffer));
}

/* Staging memory is a buffer that the driver allocates on the host, and so pins, and that stays mapped. */
static vxm_status allocate(vxm_buffer *buffer)
{
    const vxm_cl_device *state = buffer->device->state;
    const bool staging = buffer->memory == VXM_STAGING_MEMORY;
    const size_t bytes = (size_t)buffer->bytes;
    cl_int code;
    buffer->handle = state->cl->CreateBuffer(state->context, CL_MEM_READ_WRITE | (staging ? CL_MEM_ALLOC_HOST_PTR : 0),
                                             bytes, NULL, &code);
    VXM_TRY(vxm_cl_check(buffer->device, code, "allocating memory"));
    vxm_count_memory(buffer->device->runtime, host_bytes(buffer));
    VXM_TRY(vxm_defer(&buffer->owner, release_buffer, buffer));
    if (staging)
        buffer->data = state->cl->EnqueueMapBuffer(state->queues[VXM_CL_UPLOAD], buffer->handle, CL_TRUE,
                                                   CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes, 0, NULL, NULL, &code);
    return vxm_cl_check(buffer->device, code, "pinning memory");
}

static vxm_status upload(vxm_buffer *to, int64_t offset, const void *from, int64_t bytes)
{
    const vxm_cl_device *state = to->device->state;
    cl_event event;
    const cl_int code = state->cl->EnqueueWriteBuffer(state->queues[VXM_CL_UPLOAD], to->handle, CL_FALSE,
                                                      (size_t)offset, (size_t)bytes, from, 0, NULL, &event);
    return vxm_cl_check(to->device, code == CL_SUCCESS ? vxm_cl_settle(state->cl, event) : code, "receiving data");
}

static vxm_status download(const vxm_buffer *from, int64_t offset, void *to, int64_t bytes)
{
    const vxm_cl_device *state = from->device->state;
    cl_event event;
    const cl_int code = state->cl->EnqueueReadBuffer(state->queues[VXM_CL_DOWNLOAD], from->handle, CL_FALSE,
                                                     (size_t)offset, (size_t)bytes, to, 0, NULL, &event);
    return vxm_cl_check(from->device, code == CL_SUCCESS ? vxm_cl_settle(state->cl, event) : code, "returning data");
}

/* One wait serves the launches and the transfer. */
static vxm_status exchange(const vxm_buffer *buffer, int64_t offset, const void *from, void *to, int64_t bytes)
{
    const vxm_cl_device *state = buffer->device->state;
    cl_command_queue queue = state->queues[VXM_CL_COMPUTE];
    cl_event event;
    cl_int code = to ? state->cl->EnqueueReadBuffer(queue, buffer->handle, CL_FALSE, (size_t)offset, (size_t)bytes, to,
                                                    0, NULL, &event)
                     : state->cl->EnqueueWriteBuffer(queue, buffer->handle, CL_FALSE, (size_t)offset, (size_t)bytes,
                                                     from, 0, NULL, &event);
    code = code == CL_SUCCESS ? vxm_cl_settle(state->cl, event) : code;
    VXM_TRY(vxm_cl_finish(buffer->device));
    return vxm_cl_check(buffer->device, code, to ? "returning data" : "receiving data");
}

typedef struct pinning {
    const vxm_cl *cl;
    cl_mem handle;
    vxm_buffer *memory;
} pinning;

static void unpin(void *object)
{
    const pinning *held = object;
    held->memory->pinned = false;
    held->cl->ReleaseMemObject(held->handle);
}

/* OpenCL pins only what it allocates, and that dies with its context. The extension cl_nv_create_buffer pins ours,
 * and takes no device memory for a buffer that no command names. */
static vxm_status pin(vxm_device *device, vxm_owner *owner, vxm_buffer *memory)
{
    enum { PINNED_NV = 2 };
    const vxm_cl_device *state = device->state;
    const void *address = state->cl->GetExtensionFunctionAddressForPlatform(device->info.platform, "clCreateBufferNV");
    cl_mem (*create)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
    pinning *held;
    memcpy(&create, &address, sizeof create);
    if (!create)
        return VXM_OK;
    VXM_NEW(owner, held, 1);
    *held = (pinning){state->cl,
                      create(state->context, CL_MEM_USE_HOST_PTR, PINNED_NV, (size_t)memory->bytes, memory->data, NULL),
                      memory};
    memory->pinned = held->handle;
    return held->handle ? vxm_defer(owner, unpin, held) : VXM_OK;
}

static vxm_status move_box(const vxm_buffer *buffer, const vxm_host_box *box, bool up)
{
    const vxm_cl_device *state = buffer->device->state;
    const size_t corner[3] = {0}, extent[] = {(size_t)box->extent[0], (size_t)box->extent[1], (size_t)box->extent[2]};
    const size_t row = (size_t)box->row, plane = (size_t)box->plane;
    cl_event event;
    const cl_int code =
        up ? state->cl->EnqueueWriteBufferRect(state->queues[VXM_CL_UPLOAD], buffer->handle, CL_FALSE, corner, corner,
                                               extent, 0, 0, row, plane, box->first, 0, NULL, &event)
           : state->cl->EnqueueReadBufferRect(state->queues[VXM_CL_DOWNLOAD], buffer->handle, CL_FALSE, corner, corner,
                                              extent, 0, 0, row, plane, box->first, 0, NULL, &event);
    return vxm_cl_check(buffer->device, code == CL_SUCCESS ? vxm_cl_settle(state->cl, event) : code,
                        up ? "receiving data" : "returning data");
}

const vxm_backend vxm_opencl_backend = {open_context,  allocate,      upload,     download, exchange,
                                        vxm_cl_launch, vxm_cl_finish, vxm_cl_fft, pin,      move_box};
