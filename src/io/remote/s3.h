/* Where an s3:// address leads, and who asks: from the variables and files that AWS's own tools read. */
#ifndef VXM_IO_REMOTE_S3_H
#define VXM_IO_REMOTE_S3_H

#include "base/path.h"
#include "base/text.h"

/* Each is NULL if it is not set. Without a key, requests are anonymous. */
typedef struct vxm_s3 {
    const char *key, *secret, *token;
    const char *endpoint;
    const char *region; /* never NULL */
} vxm_s3;

vxm_status vxm_s3_settings(vxm_owner *owner, vxm_s3 *s3);
void vxm_s3_url(const vxm_s3 *s3, const char *region, const char *address, char url[VXM_PATH_SIZE]);
bool vxm_is_region(const char *text);

#endif
