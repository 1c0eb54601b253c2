/* What voxmill uses of libcurl, which is loaded only for an address. The numbers are part of its stable interface. */
#ifndef VXM_IO_REMOTE_CURL_H
#define VXM_IO_REMOTE_CURL_H

#include "base/runtime.h"

enum {
    VXM_CURL_WRITEDATA = 10001,
    VXM_CURL_URL = 10002,
    VXM_CURL_RANGE = 10007,
    VXM_CURL_USERAGENT = 10018,
    VXM_CURL_HTTPHEADER = 10023,
    VXM_CURL_HEADERDATA = 10029,
    VXM_CURL_XFERINFODATA = 10057,
    VXM_CURL_CAINFO = 10065,
    VXM_CURL_ACCEPT_ENCODING = 10102,
    VXM_CURL_USERNAME = 10173,
    VXM_CURL_PASSWORD = 10174,
    VXM_CURL_AWS_SIGV4 = 10305,
    VXM_CURL_WRITEFUNCTION = 20011,
    VXM_CURL_HEADERFUNCTION = 20079,
    VXM_CURL_XFERINFOFUNCTION = 20219,
    VXM_CURL_NOPROGRESS = 43,
    VXM_CURL_NETRC = 51,
    VXM_CURL_FOLLOWLOCATION = 52,
    VXM_CURL_MAXREDIRS = 68,
    VXM_CURL_BUFFERSIZE = 98,
    VXM_CURL_NOSIGNAL = 99,
    VXM_CURL_REDIR_PROTOCOLS = 182,
};

typedef struct vxm_curl {
    int (*global_init)(long flags);
    void *(*easy_init)(void);
    int (*easy_setopt)(void *handle, int option, ...);
    int (*easy_perform)(void *handle);
    void (*easy_cleanup)(void *handle);
    const char *(*easy_strerror)(int code);
    void *(*slist_append)(void *list, const char *line);
    void (*slist_free_all)(void *list);
} vxm_curl;

vxm_status vxm_curl_load(vxm_runtime *runtime, const char *address, const vxm_curl **curl);

#endif
