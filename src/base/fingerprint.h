/* A checksum of what some files hold, which tells them from others of the same names, sizes and dates. It reads all of
 * a small input, and blocks spread evenly through a large one. It does not depend on where the files lie. */
#ifndef VXM_BASE_FINGERPRINT_H
#define VXM_BASE_FINGERPRINT_H

#include "base/file.h"

enum { VXM_FINGERPRINTED_FILES = 64 };

/* Start one as {owner}. Of many files it keeps those whose names hash lowest. */
typedef struct vxm_fingerprint {
    vxm_owner *owner;
    int count;
    uint64_t hashes[VXM_FINGERPRINTED_FILES];
    char *paths[VXM_FINGERPRINTED_FILES];
} vxm_fingerprint;

/* A file, or all those below a folder. */
vxm_status vxm_fingerprint_add(vxm_fingerprint *files, const char *path);
/* Reads about `bytes` at most. */
vxm_status vxm_fingerprint_take(const vxm_fingerprint *files, int64_t bytes, uint64_t *sum);

#endif
