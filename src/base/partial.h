/* The steps that commits are made of. For src/base only. */
#ifndef VXM_BASE_PARTIAL_H
#define VXM_BASE_PARTIAL_H

#include "base/system.h"

/* Where an earlier file waits while several outputs take their places. */
#define VXM_ASIDE_ENDING ".earlier.partial"

vxm_phrase vxm_cause_text(int cause);
/* Records why `path` cannot be written. */
vxm_status vxm_fail_to_write(vxm_runtime *runtime, const char *path, int cause);
vxm_status vxm_fail_unproven(vxm_runtime *runtime, const char *partial);
vxm_status vxm_fail_taken_over(vxm_runtime *runtime, const char *partial, const char *path);

/* Opens or creates a file and locks it, which tells a live run's from one that a kill left behind. `what` is what
 * another run would be writing. */
vxm_status vxm_file_lock(vxm_owner *owner, const char *path, bool shared, const char *what, vxm_file **file);
/* A second handle, with the same lock. */
vxm_status vxm_file_share(vxm_owner *owner, const vxm_file *file, vxm_file **copy);
/* Whether the path still leads to this open file. */
bool vxm_file_is_at(const vxm_file *file, const char *path);

/* These give 0 or a cause. */
int vxm_file_sync(const vxm_file *file);
/* All that was written to the disk that holds this file. */
int vxm_disk_sync(const vxm_file *file);

#endif
