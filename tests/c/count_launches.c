/* Linked into a copy of the command, which then says at its exit how many kernels it has launched. */
#include "device/device.h"

#include <stdio.h>

static atomic_long launches;

__typeof__(vxm_device_launch) __real_vxm_device_launch;
vxm_status __wrap_vxm_device_launch(vxm_device *device, const vxm_launch *launch)
{
    launches++;
    return __real_vxm_device_launch(device, launch);
}

__attribute__((destructor)) static void tell(void)
{
    fprintf(stderr, "launches: %ld\n", (long)launches);
}
