/* An OpenCL layer that makes any device act as a small or failing card. OPENCL_LAYERS names this library, CARD holds
 * its settings as name=number with blanks between, and what happens is appended to the file that CARD_LOG names.
 *
 *   gpu=1          CPU devices say that they are discrete GPUs
 *   accelerator=1  or rather that they are accelerators
 *   integrated=1   or the first of them asked about says that it is an integrated GPU
 *   memory=B       bytes of memory; one buffer may take a quarter
 *   units=N        it has this many compute units, which only the planner heeds
 *   held=B         of which others hold this much, which shows only when a buffer is first used
 *   group=N        every kernel allows N work items, though the device allows more
 *   pins=1         it offers NVIDIA's extension that pins the host's memory
 *   item_ns=N      each work item takes this much longer
 *   watchdog_ms=N  a launch that would take longer than this, by item_ns alone, loses the context
 *   lose_at=N      the N-th launch loses the context: it is accepted, and fails only in its event and in later calls
 *   dead=1         once a context is lost, no other can be made on that device
 *   fail_allocation=N, fail_launch=N, fail_transfer=N, fail_build=N: that call returns an error
 *   spoil_transfer=N: that transfer is accepted and does nothing, and its event reports an error
 *
 * disguise.h has the ways to make it compute wrongly. */
#include "disguise.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_BUFFERS = 4096, MOST_ARGUMENTS = 32 };

typedef struct buffer {
    cl_mem handle;
    long long bytes;
    bool resident;
} buffer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static buffer buffers[MOST_BUFFERS];
static cl_mem arguments[MOST_ARGUMENTS]; /* of the kernel that is about to be launched */
static long long resident_bytes, peak_bytes;
static atomic_llong allocations, launches, transfers, boxes, builds, uploaded_bytes, live_objects, largest_group,
    longest_ms;
static atomic_bool lost;
static cl_device_id first_device, open_device, dead_device;
static cl_context open_context;

static long long setting(const char *name)
{
    const char *card = getenv("CARD");
    const size_t length = strlen(name);
    for (const char *at = card; at && (at = strstr(at, name)); at += length) {
        if ((at == card || at[-1] == ' ') && at[length] == '=')
            return strtoll(at + length + 1, NULL, 10);
    }
    return 0;
}

static void note(const char *event, long long number)
{
    const char *path = getenv("CARD_LOG");
    FILE *log = path ? fopen(path, "a") : NULL;
    if (log) {
        fprintf(log, "%s %lld\n", event, number);
        fclose(log);
    }
}

__attribute__((destructor)) static void note_totals(void)
{
    note("allocations", allocations);
    note("launches", launches);
    note("transfers", transfers);
    note("boxes", boxes);
    note("builds", builds);
    note("uploaded_bytes", uploaded_bytes);
    note("peak_bytes", peak_bytes);
    note("largest_group", largest_group);
    note("longest_ms", longest_ms);
    note("live_objects", live_objects);
}

static bool fires(const char *fault, long long count)
{
    if (setting(fault) == count)
        note(fault, count);
    return setting(fault) == count;
}

static void *refuse(cl_int code, cl_int *result)
{
    if (result)
        *result = code;
    return NULL;
}

static void *counted(void *object)
{
    live_objects += object != NULL;
    return object;
}

static cl_int get_device_info(cl_device_id device, cl_device_info what, size_t size, void *value, size_t *given)
{
    if (disguised_text(what))
        return answer_text(disguised_text(what), size, value, given);
    const cl_int code = real.clGetDeviceInfo(device, what, size, value, given);
    cl_device_type type = 0;
    real.clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    const bool poses = setting("gpu") && (type & CL_DEVICE_TYPE_CPU);
    first_device = poses && !first_device ? device : first_device;
    if (what == CL_DEVICE_TYPE && poses)
        return answer(setting("accelerator") ? CL_DEVICE_TYPE_ACCELERATOR : CL_DEVICE_TYPE_GPU, size, value);
    if (what == CL_DEVICE_HOST_UNIFIED_MEMORY && poses)
        return answer(setting("integrated") && device == first_device, sizeof(cl_bool), value);
    if (what == CL_DEVICE_MAX_COMPUTE_UNITS && setting("units"))
        return answer(setting("units"), sizeof(cl_uint), value);
    if ((what == CL_DEVICE_GLOBAL_MEM_SIZE || what == CL_DEVICE_MAX_MEM_ALLOC_SIZE) && setting("memory"))
        return answer(setting("memory") / (what == CL_DEVICE_GLOBAL_MEM_SIZE ? 1 : 4), size, value);
    return code;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                                 void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *), void *user,
                                 cl_int *code)
{
    if (devices[0] == dead_device) {
        note("stayed_dead", 1);
        return refuse(CL_DEVICE_NOT_AVAILABLE, code);
    }
    lost = false;
    note("context", 1);
    note("integrated_context", setting("integrated") && devices[0] == first_device);
    open_device = devices[0];
    open_context = counted(real.clCreateContext(properties, count, devices, notify, user, code));
    return open_context;
}

static buffer *find_buffer(cl_mem handle)
{
    for (buffer *entry = buffers; entry < buffers + MOST_BUFFERS; entry++) {
        if (entry->handle == handle)
            return entry;
    }
    return NULL;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host, cl_int *code)
{
    if (fires("fail_allocation", ++allocations))
        return refuse(CL_MEM_OBJECT_ALLOCATION_FAILURE, code);
    if (setting("memory") && (long long)bytes > setting("memory") / 4) {
        note("buffer_too_large", (long long)bytes);
        return refuse(CL_INVALID_BUFFER_SIZE, code);
    }
    cl_mem handle = counted(real.clCreateBuffer(context, flags, bytes, host, code));
    pthread_mutex_lock(&lock);
    buffer *entry = find_buffer(NULL);
    if (entry && !(flags & CL_MEM_ALLOC_HOST_PTR))
        *entry = (buffer){handle, (long long)bytes, false};
    pthread_mutex_unlock(&lock);
    return handle;
}

/* False if the card has no room for a buffer that is now used for the first time. */
static bool touch(cl_mem handle)
{
    bool fits = true;
    pthread_mutex_lock(&lock);
    buffer *entry = handle ? find_buffer(handle) : NULL;
    if (entry && !entry->resident) {
        fits = !setting("memory") || resident_bytes + entry->bytes <= setting("memory") - setting("held");
        entry->resident = fits;
        resident_bytes += fits ? entry->bytes : 0;
        peak_bytes = resident_bytes > peak_bytes ? resident_bytes : peak_bytes;
    }
    pthread_mutex_unlock(&lock);
    if (!fits)
        note("out_of_memory", 1);
    return fits;
}

static cl_int release_buffer(cl_mem handle)
{
    pthread_mutex_lock(&lock);
    buffer *entry = find_buffer(handle);
    if (entry) {
        resident_bytes -= entry->resident ? entry->bytes : 0;
        *entry = (buffer){0};
    }
    pthread_mutex_unlock(&lock);
    live_objects--;
    return real.clReleaseMemObject(handle);
}

/* Accepts a command without doing it. */
static cl_int end_badly(cl_event *event)
{
    if (event) {
        *event = counted(real.clCreateUserEvent(open_context, NULL));
        real.clSetUserEventStatus(*event, CL_OUT_OF_RESOURCES);
    }
    return CL_SUCCESS;
}

static cl_int with_event(cl_int code, const cl_event *event)
{
    live_objects += code == CL_SUCCESS && event;
    return code;
}

/* True if the transfer should go ahead; otherwise `code` is its answer. */
static bool admit_transfer(cl_mem handle, cl_event *event, cl_int *code)
{
    const long long number = ++transfers;
    if (fires("fail_transfer", number) || lost)
        *code = CL_OUT_OF_RESOURCES;
    else if (fires("spoil_transfer", number))
        *code = end_badly(event);
    else if (!touch(handle))
        *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    else
        return true;
    return false;
}

static cl_int write_buffer(cl_command_queue queue, cl_mem handle, cl_bool blocking, size_t offset, size_t bytes,
                           const void *from, cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    cl_int code;
    if (!admit_transfer(handle, event, &code))
        return code;
    uploaded_bytes += (long long)bytes;
    return with_event(real.clEnqueueWriteBuffer(queue, handle, blocking, offset, bytes, from, waits, wait_list, event),
                      event);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem handle, cl_bool blocking, size_t offset, size_t bytes,
                          void *to, cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    cl_int code;
    if (!admit_transfer(handle, event, &code))
        return code;
    return with_event(real.clEnqueueReadBuffer(queue, handle, blocking, offset, bytes, to, waits, wait_list, event),
                      event);
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem handle, const void *pattern, size_t pattern_bytes,
                          size_t offset, size_t bytes, cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    cl_int code;
    if (!admit_transfer(handle, event, &code))
        return code;
    return with_event(
        real.clEnqueueFillBuffer(queue, handle, pattern, pattern_bytes, offset, bytes, waits, wait_list, event), event);
}

#define MOVE_BOX(name, function, pointer)                                                                              \
    static cl_int name(cl_command_queue queue, cl_mem handle, cl_bool blocking, const size_t *corner,                  \
                       const size_t *host_corner, const size_t *extent, size_t row, size_t plane, size_t host_row,     \
                       size_t host_plane, pointer host, cl_uint waits, const cl_event *wait_list, cl_event *event)     \
    {                                                                                                                  \
        cl_int code;                                                                                                   \
        boxes++;                                                                                                       \
        if (!admit_transfer(handle, event, &code))                                                                     \
            return code;                                                                                               \
        return with_event(real.function(queue, handle, blocking, corner, host_corner, extent, row, plane, host_row,    \
                                        host_plane, host, waits, wait_list, event),                                    \
                          event);                                                                                      \
    }
MOVE_BOX(write_box, clEnqueueWriteBufferRect, const void *)
MOVE_BOX(read_box, clEnqueueReadBufferRect, void *)

static cl_mem pin(cl_context context, cl_mem_flags flags, cl_bitfield more_flags, size_t bytes, void *host,
                  cl_int *code)
{
    (void)more_flags;
    return counted(real.clCreateBuffer(context, flags, bytes, host, code));
}

static void *find_extension(cl_platform_id platform, const char *name)
{
    __typeof__(pin) *function = setting("pins") ? pin : NULL;
    void *address;
    memcpy(&address, &function, sizeof address);
    return strcmp(name, "clCreateBufferNV") == 0 ? address
                                                 : real.clGetExtensionFunctionAddressForPlatform(platform, name);
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                            void(CL_CALLBACK *notify)(cl_program, void *), void *user)
{
    const long long number = ++builds;
    if (setting("fail_build") && number >= setting("fail_build") && number <= setting("fail_build") + 1) {
        note("fail_build", number); /* twice: from the cache, and then from the text */
        return CL_BUILD_PROGRAM_FAILURE;
    }
    return build_with_more_options(program, count, devices, options, notify, user);
}

static cl_int get_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info what, size_t size,
                             void *value, size_t *given)
{
    const cl_int code = real.clGetKernelWorkGroupInfo(kernel, device, what, size, value, given);
    if (what != CL_KERNEL_WORK_GROUP_SIZE || !setting("group"))
        return code;
    note("group_limited", setting("group"));
    return answer(setting("group"), size, value);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    if (index < MOST_ARGUMENTS)
        arguments[index] = size == sizeof(cl_mem) && value ? *(const cl_mem *)value : NULL;
    return real.clSetKernelArg(kernel, index, size, value);
}

static cl_int lose_context(cl_event *event)
{
    lost = true;
    dead_device = setting("dead") ? open_device : NULL;
    return end_badly(event);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset, const size_t *global,
                     const size_t *local, cl_uint waits, const cl_event *wait_list, cl_event *event)
{
    const long long number = ++launches;
    long long nanoseconds = setting("item_ns");
    long long group = 1;
    for (cl_uint axis = 0; axis < rank; axis++) {
        nanoseconds *= (long long)global[axis];
        group *= local ? (long long)local[axis] : 1;
    }
    largest_group = group > largest_group ? group : largest_group;
    longest_ms = nanoseconds / 1000000 > longest_ms ? nanoseconds / 1000000 : longest_ms;
    if (fires("fail_launch", number) || lost || (setting("group") && group > setting("group")))
        return CL_OUT_OF_RESOURCES;
    for (int i = 0; i < MOST_ARGUMENTS; i++) {
        if (!touch(arguments[i]))
            return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
    if (fires("lose_at", number))
        return lose_context(event);
    if (setting("watchdog_ms") && nanoseconds > setting("watchdog_ms") * 1000000) {
        note("watchdog", nanoseconds / 1000000);
        return lose_context(event);
    }
    nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
    return with_event(real.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local, waits, wait_list, event),
                      event);
}

static cl_int release_event(cl_event event)
{
    live_objects--;
    return real.clReleaseEvent(event);
}

static cl_int release_context(cl_context context)
{
    live_objects--;
    return real.clReleaseContext(context);
}

static void replace_calls(void)
{
    layered.clGetDeviceInfo = get_device_info;
    layered.clCreateContext = create_context;
    layered.clReleaseContext = release_context;
    layered.clCreateBuffer = create_buffer;
    layered.clReleaseMemObject = release_buffer;
    layered.clEnqueueWriteBuffer = write_buffer;
    layered.clEnqueueReadBuffer = read_buffer;
    layered.clEnqueueFillBuffer = fill_buffer;
    layered.clEnqueueWriteBufferRect = write_box;
    layered.clEnqueueReadBufferRect = read_box;
    layered.clGetExtensionFunctionAddressForPlatform = find_extension;
    layered.clCreateProgramWithSource = create_program;
    layered.clBuildProgram = build_program;
    layered.clGetKernelWorkGroupInfo = get_group_info;
    layered.clSetKernelArg = set_argument;
    layered.clEnqueueNDRangeKernel = launch;
    layered.clReleaseEvent = release_event;
    note("active", 1);
}
