/* The OpenCL functions that voxmill uses, loaded at run time, and the state of an open device. */
#ifndef VXM_DEVICE_OPENCL_DRIVER_H
#define VXM_DEVICE_OPENCL_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "device/opencl/opencl.h"

/* clang-format off */
#define VXM_CL_FUNCTIONS(X) \
    X(GetPlatformIDs) X(GetDeviceIDs) X(GetDeviceInfo) X(CreateContext) X(ReleaseContext) X(CreateCommandQueue) \
    X(ReleaseCommandQueue) X(CreateBuffer) X(ReleaseMemObject) X(EnqueueMapBuffer) X(EnqueueUnmapMemObject) \
    X(EnqueueWriteBuffer) X(EnqueueReadBuffer) X(CreateProgramWithSource) X(CreateProgramWithBinary) X(BuildProgram) \
    X(GetProgramInfo) X(GetProgramBuildInfo) X(ReleaseProgram) X(CreateKernel) X(ReleaseKernel) X(SetKernelArg) \
    X(GetKernelWorkGroupInfo) X(EnqueueNDRangeKernel) X(WaitForEvents) X(GetEventInfo) X(ReleaseEvent) X(Flush) \
    X(Finish) X(EnqueueWriteBufferRect) X(EnqueueReadBufferRect) X(GetExtensionFunctionAddressForPlatform) \
    X(EnqueueFillBuffer) X(GetPlatformInfo)
/* clang-format on */

typedef struct vxm_cl {
#define VXM_CL_FIELD(name) __typeof__(cl##name) *(name);
    VXM_CL_FUNCTIONS(VXM_CL_FIELD)
} vxm_cl;

/* NULL where there is no OpenCL loader. */
const vxm_cl *vxm_cl_load(void);
const char *vxm_cl_error_name(cl_int code);

/* One variant of one kernel, built. */
typedef struct vxm_cl_kernel {
    struct vxm_cl_kernel *next;
    const vxm_cl *cl;
    const char *text, *name;
    const char *definitions, *epilogue; /* its own copies; empty for none */
    int in_type, out_type;              /* -1 for a plain variant */
    cl_program program;
    cl_kernel kernel; /* NULL for a tuned variant that did not build */
    int group_limit;
    double most_cost, most_items; /* in one launch */
    bool passed_over;             /* whether the user has been told that it cannot run */
} vxm_cl_kernel;

enum { VXM_CL_UPLOAD, VXM_CL_COMPUTE, VXM_CL_DOWNLOAD, VXM_CL_QUEUES };
enum { VXM_CL_PENDING = 32 };

typedef struct vxm_cl_device {
    const vxm_cl *cl;
    cl_context context;
    cl_command_queue queues[VXM_CL_QUEUES];
    vxm_cl_kernel *kernels;
    cl_event pending[VXM_CL_PENDING]; /* launches not yet confirmed */
    int pending_count;
    double pending_share; /* of the time allowed for one launch */
} vxm_cl_device;

/* VXM_OK for CL_SUCCESS. Otherwise records a device error, and whether it was for want of memory. */
vxm_status vxm_cl_check(vxm_device *device, cl_int code, const char *doing);
/* Waits for the event, releases it, and returns how its command ended. */
cl_int vxm_cl_settle(const vxm_cl *cl, cl_event event);

/* From the cache on disk, or compiled. The program may be set even if that fails. */
cl_int vxm_cl_build_program(const vxm_device *device, const char *text, const char *options, cl_program *program);
/* The plain or the tuned variant for this launch: from memory, from the cache on disk, or compiled. */
vxm_status vxm_cl_build(vxm_device *device, const vxm_launch *launch, bool tuned, vxm_cl_kernel **built);
vxm_status vxm_cl_launch(vxm_device *device, const vxm_launch *launch);
/* Launches a kernel that has its arguments, in slices. The cost is in operations, roughly. */
vxm_status vxm_cl_launch_grid(vxm_device *device, vxm_cl_kernel *built, const vxm_grid *grid, double whole_cost);
vxm_status vxm_cl_finish(vxm_device *device);

#endif
