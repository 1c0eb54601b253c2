/* The native CPU back end. */
#ifndef VXM_DEVICE_CPU_H
#define VXM_DEVICE_CPU_H

#include "device/device.h"

extern const vxm_backend vxm_cpu_backend;

/* The widest instruction set that this processor runs. */
vxm_isa vxm_cpu_isa(void);
void vxm_cpu_describe(const vxm_runtime *runtime, vxm_device_info *info);
/* What each thread needs to run the kernel. */
int64_t vxm_cpu_workspace_bytes(const vxm_kernel *kernel, const void *params);
/* The device keeps that from launch to launch, until this is called. */
void vxm_cpu_release_workspace(void *device);
/* For all threads. The device may be NULL. */
int64_t vxm_cpu_workspace_held(const vxm_device *device);
/* Runs a kernel's variant in the default floating-point mode. Any library of the process that was built with
 * -ffast-math may have set the thread to flush subnormal numbers to zero. */
void vxm_cpu_call(vxm_cpu_function function, const struct vxm_call *call, const void *params, void *workspace);

#endif
