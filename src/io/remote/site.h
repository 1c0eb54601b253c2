/* Reading from an https, http or S3 address, through libcurl. */
#ifndef VXM_IO_REMOTE_SITE_H
#define VXM_IO_REMOTE_SITE_H

#include "base/memory.h"

/* The connections to one server, and its credentials. Any thread may fetch from it. */
typedef struct vxm_site vxm_site;

/* Refuses an address that holds a password or a query, without repeating it. */
vxm_status vxm_check_address(vxm_runtime *runtime, const char *address);
vxm_status vxm_site_open(vxm_owner *owner, const char *address, vxm_site **site);

typedef enum vxm_answer {
    VXM_FETCHED,
    VXM_ABSENT,    /* status 404, and nothing else */
    VXM_TOO_LONG,  /* for the room */
    VXM_FORBIDDEN, /* only for a probe */
} vxm_answer;

enum { VXM_WHOLE = -1, VXM_FROM_END = -2 };

typedef struct vxm_site_request {
    const char *address; /* on the same site */
    int64_t offset;      /* or VXM_WHOLE, or VXM_FROM_END */
    int64_t room;        /* a part has exactly this length */
    char *to;
    bool probe; /* S3 forbids what is absent to those who may not list it */

    vxm_answer answer;
    int64_t bytes;
} vxm_site_request;

/* Tries again, a bounded number of times, after a fault that may pass. Any other is an error. */
vxm_status vxm_site_fetch(vxm_site *site, vxm_site_request *fetch);

#endif
