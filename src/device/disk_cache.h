/* What is kept on disk for each device and driver: compiled programs, and the result of the self-test. Any failure is
 * a miss, which costs only time. */
#ifndef VXM_DEVICE_DISK_CACHE_H
#define VXM_DEVICE_DISK_CACHE_H

#include "device/device.h"

/* It has a host of its own, so that its failures do not stop the job. */
typedef struct vxm_disk_entry {
    vxm_runtime runtime;
    vxm_owner owner;
    uint64_t key;
    char *folder, *path; /* NULL where there is no cache */
} vxm_disk_entry;

/* `kind` is the file's extension. The entry is for a program's text, built with these options. */
void vxm_disk_entry_open(vxm_disk_entry *entry, const vxm_device_info *device, const char *kind, const char *options,
                         const char *text);
void vxm_disk_entry_close(vxm_disk_entry *entry);

/* The contents, which last until the entry is closed; NULL if they are absent or damaged. */
const void *vxm_disk_entry_load(vxm_disk_entry *entry, size_t *bytes);
void vxm_disk_entry_save(vxm_disk_entry *entry, const void *contents, size_t bytes);

#endif
