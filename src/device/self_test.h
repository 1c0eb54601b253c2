/* A short test that a device and its driver compute as the host does. Its result is cached on disk, and sets `tested`,
 * `refusal` and `caveat` of the device's description. */
#ifndef VXM_DEVICE_SELF_TEST_H
#define VXM_DEVICE_SELF_TEST_H

#include "device/device.h"

/* Takes the result from the cache, if it is there. Calls no driver. */
void vxm_recall_self_test(vxm_device_info *info);
/* Wrong results are no error. An error, such as a full card or a lost context, leaves the device untested. */
vxm_status vxm_run_self_test(vxm_device *device, vxm_device_info *info);

#endif
