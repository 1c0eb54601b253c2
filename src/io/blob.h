/* A stretch of a file in memory, and the numbers in it. */
#ifndef VXM_IO_BLOB_H
#define VXM_IO_BLOB_H

#include "base/file.h"

/* Followed by a zero byte, so that it is also text. */
typedef struct vxm_blob {
    const char *data;
    int64_t size;
    bool big_endian;
} vxm_blob;

/* Little-endian. Refuses a stretch that the file does not hold, or of more than 512 MiB, before it takes any memory. */
vxm_status vxm_blob_load(vxm_owner *owner, const vxm_file *file, int64_t offset, int64_t bytes, vxm_blob *blob);
/* The same check, for a stretch of any length. */
vxm_status vxm_check_stretch(const vxm_file *file, int64_t offset, int64_t bytes);
/* Fails with "PATH is damaged: " and the cause. */
#define VXM_DAMAGED(file, cause)                                                                                       \
    VXM_FAIL((file)->runtime, VXM_ERROR_INPUT, "%s is damaged: %s. Copy or export it again", (file)->path, cause)

/* Each gives 0 past the end, and for a value that is not finite. */
int64_t vxm_blob_integer(const vxm_blob *bytes, int64_t at, int width);
int64_t vxm_blob_signed(const vxm_blob *bytes, int64_t at, int width);
double vxm_blob_real(const vxm_blob *bytes, int64_t at, int width);
bool vxm_blob_has(const vxm_blob *bytes, int64_t at, const char *mark);

/* The finite number that a text starts with. The text may be NULL. */
double vxm_leading_number(const char *text, double absent);

#endif
