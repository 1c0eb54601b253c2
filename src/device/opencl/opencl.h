/* The OpenCL back end, as the rest of the device layer sees it. */
#ifndef VXM_DEVICE_OPENCL_OPENCL_H
#define VXM_DEVICE_OPENCL_OPENCL_H

#include "base/text.h"
#include "device/device.h"

extern const vxm_backend vxm_opencl_backend;

/* Returns how many devices it described: none where OpenCL is not installed. */
int vxm_opencl_list(vxm_device_info *devices, int room);
/* The cure, if a GPU's driver is installed but gave none of these devices. Otherwise empty. */
vxm_phrase vxm_opencl_advice(const vxm_device_info *devices, int count);

#endif
