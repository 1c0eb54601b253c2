/* Loading libcurl. */
#include "io/remote/curl.h"

#include "base/os.h"

#if defined(_WIN32)
static const char *const names[] = {"voxmill_libcurl.dll", "libcurl.dll"};
#elif defined(__APPLE__)
static const char *const names[] = {"libcurl.4.dylib"};
#else
static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
#endif

static vxm_curl loaded;
static bool usable;

#define BIND(name) usable &= VXM_BIND(loaded.name, library, "curl_" #name)

static void load(void)
{
    enum { EVERYTHING = 3 };
    void *library = NULL;
    for (int i = 0; i < VXM_COUNT(names) && !library; i++)
        library = vxm_os_load_library(names[i]);
    usable = library;
    if (!library)
        return;
    BIND(global_init);
    BIND(easy_init);
    BIND(easy_setopt);
    BIND(easy_perform);
    BIND(easy_cleanup);
    BIND(easy_strerror);
    BIND(slist_append);
    BIND(slist_free_all);
    usable = usable && loaded.global_init(EVERYTHING) == 0;
}

vxm_status vxm_curl_load(vxm_runtime *runtime, const char *address, const vxm_curl **curl)
{
    static vxm_once once = VXM_ONCE_INIT;
    vxm_call_once(&once, load);
    *curl = &loaded;
    if (!usable)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s needs the library libcurl, which cannot be loaded. Install it",
                        address);
    return VXM_OK;
}
