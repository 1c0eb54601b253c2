/* Listing the devices, and choosing one by the user's word. */
#ifndef VXM_DEVICE_CHOICE_H
#define VXM_DEVICE_CHOICE_H

#include "base/text.h"
#include "device/device.h"

enum { VXM_MAX_DEVICES = 64 };

/* Best first. A device's number is its place here. */
typedef struct vxm_device_list {
    int count;
    vxm_device_info devices[VXM_MAX_DEVICES];
    vxm_phrase advice; /* about a GPU driver that is installed but cannot be reached; or empty */
} vxm_device_list;

/* Loads OpenCL if it is there, and the cached results of self-tests. Always holds the native CPU. */
void vxm_list_devices(const vxm_runtime *runtime, vxm_device_list *list);

/* Whether the word leaves the choice to voxmill, which may then move on from a device that fails. */
bool vxm_device_word_is_open(const char *word);
/* Whether it also lets a short job stay on the CPU. */
bool vxm_device_word_weighs_jobs(const char *word);
/* Why the word may not choose the device, or NULL. */
const char *vxm_device_objection(const vxm_device_info *device, const char *word);
/* `word` is auto, gpu, cpu, opencl, a number or part of a name. Devices before `from` are passed over. */
vxm_status vxm_choose_device(vxm_runtime *runtime, const vxm_device_list *list, const char *word, int from,
                             int *number);
void vxm_warn_of_devices_passed_over(vxm_runtime *runtime, const vxm_device_list *list, const char *word, int from,
                                     int chosen);

#endif
