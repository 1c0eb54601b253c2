/* The paths that jobs read and write, so that a clash is found before any work. */
#ifndef VXM_IO_CLAIMS_H
#define VXM_IO_CLAIMS_H

#include "base/memory.h"

/* Start one as {.owner.runtime = runtime}, and empty its owner. */
typedef struct vxm_claims {
    vxm_owner owner;
    int count;
    struct vxm_claim *last;
} vxm_claims;

/* `writer` says in a message what would be written there; NULL is a path that is read. */
vxm_status vxm_claim(vxm_claims *claims, const char *path, const char *writer);
/* Refuses a path that is written twice, or both read and written, however it is spelt. */
vxm_status vxm_check_claims(vxm_claims *claims);

#endif
