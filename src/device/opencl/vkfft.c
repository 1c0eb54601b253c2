/* FFTs on OpenCL, by VkFFT, whose last forward kernel also multiplies by the spectrum and starts on the way back.
 *
 * As shipped it links OpenCL, compiles without a cache, launches without events, prints, and sets the process's locale.
 * Macros send all that here, so that its kernels are cached, sliced and confirmed like our own. */
#include "device/opencl/vkfft.h"

#include "base/os.h"
#include "device/opencl/driver.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

enum { MOST_KERNELS = 24, OPERATIONS_PER_POINT = 50 };

/* What the macros know of one VkFFT application. */
typedef struct hooks {
    vxm_device *device;
    const vxm_cl *cl;
    double cost;     /* of one launch */
    int group_limit; /* that VkFFT is told */
    cl_int code;     /* of the first call that failed */
    int64_t bytes;   /* of its tables */
    int kernel_count;
    vxm_cl_kernel kernels[MOST_KERNELS];
} hooks;

static hooks *hooks_of(void *app);

static cl_int noted(hooks *own, cl_int code)
{
    own->code = own->code == CL_SUCCESS ? code : own->code;
    return code;
}

static cl_int describe_device(hooks *own, cl_device_id id, cl_device_info what, size_t size, void *value)
{
    const cl_int code = own->cl->GetDeviceInfo(id, what, size, value, NULL);
    size_t *counts = value;
    const bool of_groups = what == CL_DEVICE_MAX_WORK_GROUP_SIZE || what == CL_DEVICE_MAX_WORK_ITEM_SIZES;
    for (size_t i = 0; of_groups && i < size / sizeof *counts; i++)
        counts[i] = VXM_MIN(counts[i], (size_t)own->group_limit);
    return noted(own, code);
}

static cl_mem make_table(hooks *own, cl_context context, cl_mem_flags flags, size_t bytes, void *data, cl_int *code)
{
    cl_mem made = own->cl->CreateBuffer(context, flags, bytes, data, code);
    noted(own, *code);
    own->bytes += (int64_t)bytes;
    own->device->held_bytes += (int64_t)bytes;
    vxm_device_note_peak(own->device);
    return made;
}

static cl_program make_program(hooks *own, const char *text, cl_int *code)
{
    static const char sliced[] =
        "#define get_group_id(axis) "
        "((uint)get_group_id(axis) + (uint)get_global_offset(axis) / (uint)get_local_size(axis))";
    vxm_owner owner = {.runtime = own->device->runtime};
    cl_program program = NULL;
    char *whole;
    *code = CL_OUT_OF_HOST_MEMORY;
    if (vxm_own_text(&owner, &whole, "%s\n%s", sliced, text) == VXM_OK)
        *code = vxm_cl_build_program(own->device, whole, "-w", &program);
    vxm_empty(&owner);
    if (noted(own, *code) != CL_SUCCESS && program)
        own->cl->ReleaseProgram(program);
    return *code == CL_SUCCESS ? program : NULL;
}

static cl_kernel make_kernel(hooks *own, cl_program program, const char *name, cl_int *code)
{
    cl_kernel made = own->cl->CreateKernel(program, name, code);
    if (noted(own, *code) == CL_SUCCESS && own->kernel_count < MOST_KERNELS)
        own->kernels[own->kernel_count++] = (vxm_cl_kernel){.cl = own->cl, .name = name, .kernel = made};
    return made;
}

static cl_int launch(hooks *own, cl_kernel kernel, const size_t *items, const size_t *group)
{
    vxm_grid grid;
    for (int axis = 0; axis < 3; axis++) {
        grid.group[axis] = (int)group[axis];
        grid.groups[axis] = (int64_t)(items[axis] / group[axis]);
    }
    for (vxm_cl_kernel *built = own->kernels; built < own->kernels + own->kernel_count; built++) {
        if (built->kernel == kernel && vxm_cl_launch_grid(own->device, built, &grid, own->cost) == VXM_OK)
            return CL_SUCCESS;
    }
    return CL_INVALID_KERNEL;
}

/* Each of VkFFT's functions has its application as `app`. The last few calls serve only lengths that we never ask for.
 */
#define OWN hooks_of(app)
#define clGetDeviceInfo(id, what, size, value, written) describe_device(OWN, id, what, size, value)
#define clCreateBuffer(...) make_table(OWN, __VA_ARGS__)
#define clCreateProgramWithSource(context, count, text, length, code) make_program(OWN, *(text), code)
#define clBuildProgram(...) CL_SUCCESS
#define clCreateKernel(...) make_kernel(OWN, __VA_ARGS__)
#define clSetKernelArg(...) noted(OWN, OWN->cl->SetKernelArg(__VA_ARGS__))
#define clEnqueueNDRangeKernel(queue, kernel, axes, offset, items, group, ...) launch(OWN, kernel, items, group)
#define clReleaseKernel OWN->cl->ReleaseKernel
#define clReleaseMemObject OWN->cl->ReleaseMemObject
#define clReleaseProgram OWN->cl->ReleaseProgram
#define clCreateCommandQueue OWN->cl->CreateCommandQueue
#define clCreateProgramWithBinary OWN->cl->CreateProgramWithBinary
#define clEnqueueWriteBuffer OWN->cl->EnqueueWriteBuffer
#define clFinish OWN->cl->Finish
#define clGetProgramBuildInfo OWN->cl->GetProgramBuildInfo
#define clGetProgramInfo OWN->cl->GetProgramInfo
#define clReleaseCommandQueue OWN->cl->ReleaseCommandQueue
#define setlocale(...) NULL
#define printf(...) (void)0
#define VKFFT_BACKEND 3
#include <vkFFT.h>

typedef struct transform {
    VkFFTApplication app; /* first, so that its address is the transform's */
    hooks hooks;
    bool made;
    VkFFTConfiguration wanted;
    VkFFTResult result;
    cl_device_id id;
    cl_mem grid, spectrum;
    uint64_t bytes;
} transform;

static hooks *hooks_of(void *app)
{
    return &((transform *)app)->hooks;
}

static vxm_status check(transform *t)
{
    vxm_device *device = t->hooks.device;
    VXM_TRY(vxm_check_cancelled(device->runtime));
    VXM_TRY(vxm_cl_check(device, t->hooks.code, "preparing an FFT"));
    if (t->result == VKFFT_SUCCESS)
        return VXM_OK;
    return VXM_FAIL(device->runtime, t->result == VKFFT_ERROR_MALLOC_FAILED ? VXM_ERROR_SPACE : VXM_ERROR_DEVICE,
                    "%s failed while preparing an FFT (VkFFT code %d)", device->info.name, (int)t->result);
}

static void initialise(void *object)
{
    transform *t = object;
    t->result = initializeVkFFT(&t->app, t->wanted); /* it deletes what it cannot finish */
    t->made = t->result == VKFFT_SUCCESS;
    for (int axis = 0; axis < 3; axis++) /* its own limit overflows as it is rounded to a power of two */
        t->app.configuration.maxComputeWorkGroupCount[axis] = UINT64_C(1) << 40;
}

/* VkFFT trusts the device's limit on groups, but a kernel may allow fewer work items. Gives the least such limit. */
static int allowed_group(const transform *t)
{
    for (const vxm_cl_kernel *built = t->hooks.kernels; built < t->hooks.kernels + t->hooks.kernel_count; built++) {
        size_t most = SIZE_MAX, group[3] = {0};
        built->cl->GetKernelWorkGroupInfo(built->kernel, t->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL);
        built->cl->GetKernelWorkGroupInfo(built->kernel, t->id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof group, group,
                                          NULL);
        if (group[0] * group[1] * group[2] > most)
            return VXM_MIN((int)most, t->hooks.group_limit / 2);
    }
    return t->hooks.group_limit;
}

static vxm_status make(const vxm_fft_plan *plan, bool convolves, int group_limit, transform *t)
{
    vxm_cl_device *state = plan->device->state;
    const int64_t *size = plan->shape.size;
    t->id = plan->device->info.id;
    t->bytes = (uint64_t)plan->shape.floats * sizeof(float);
    t->hooks = (hooks){plan->device, state->cl, vxm_fft_points(&plan->shape) * OPERATIONS_PER_POINT,
                       .group_limit = group_limit};
    t->wanted = (VkFFTConfiguration){.FFTdim = size[2] > 1 ? 3 : 2,
                                     .size = {(uint64_t)size[0], (uint64_t)size[1], (uint64_t)size[2]},
                                     .bufferStride = {(uint64_t)plan->shape.row / 2},
                                     .device = &t->id,
                                     .context = &state->context,
                                     .buffer = &t->grid,
                                     .bufferSize = &t->bytes,
                                     .kernel = &t->spectrum,
                                     .kernelSize = &t->bytes,
                                     .performR2C = 1,
                                     .normalize = 1,
                                     .useLUT = 1,
                                     .performConvolution = convolves,
                                     .kernelConvolution = !convolves,
                                     .makeForwardPlanOnly = !convolves};
    vxm_os_in_plain_locale(initialise, t);
    return check(t);
}

static void unmake_both(void *object)
{
    transform *both = object;
    for (transform *t = both; t < both + 2 && t->hooks.device; t++) {
        if (t->made)
            deleteVkFFT(&t->app);
        t->hooks.device->held_bytes -= t->hooks.bytes;
        memset(t, 0, sizeof *t);
    }
}

vxm_status vxm_vkfft_make(vxm_fft_plan *plan, int group_limit, int *allowed)
{
    transform *both = plan->state;
    if (!both) {
        VXM_NEW(&plan->owner, both, 2);
        VXM_TRY(vxm_defer(&plan->owner, unmake_both, both));
    }
    unmake_both(plan->state = both);
    *allowed = group_limit;
    for (int i = 0; i < 2 && *allowed == group_limit; i++) {
        VXM_TRY(make(plan, i, group_limit, &both[i]));
        *allowed = allowed_group(&both[i]);
    }
    return VXM_OK;
}

vxm_status vxm_vkfft_run(const vxm_fft_plan *plan, const vxm_buffer *grid, const vxm_buffer *spectrum)
{
    vxm_cl_device *state = plan->device->state;
    transform *t = (transform *)plan->state + (spectrum != NULL);
    t->grid = grid->handle;
    t->spectrum = spectrum ? spectrum->handle : NULL;
    t->result = VkFFTAppend(&t->app, -1, &(VkFFTLaunchParams){.commandQueue = &state->queues[VXM_CL_COMPUTE]});
    return check(t);
}
