/* One request and its response: taking the bytes that were asked for, and nothing that only looks like them. */
#ifndef VXM_IO_REMOTE_TRANSFER_H
#define VXM_IO_REMOTE_TRANSFER_H

#include "base/text.h"
#include "io/remote/curl.h"
#include "io/remote/site.h"

typedef struct vxm_transfer {
    vxm_runtime *runtime;
    vxm_site_request *fetch;
    double timeout; /* seconds without progress */

    int status;         /* of HTTP; 0 if there was no response */
    const char *fault;  /* why the response is of no use; or NULL */
    bool lasting_fault; /* another try would not help */
    vxm_phrase region;  /* that S3 names as the bucket's */

    /* While it runs. */
    int64_t length, first, total; /* as the headers state them; or -1 */
    int64_t seen;
    double last_progress;
    bool complete;
} vxm_transfer;

/* The handle has its address and credentials. */
void vxm_transfer_run(const vxm_curl *curl, void *handle, vxm_transfer *transfer);

#endif
