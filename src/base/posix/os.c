/* base/os.h on POSIX. */
#include "base/os.h"

#include "base/posix/flavour.h"

#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#if defined(__APPLE__)
#include <xlocale.h>
#endif

long vxm_os_process(void)
{
    return getpid();
}

double vxm_os_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

const char *vxm_os_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool vxm_os_cache_folder(char *path, size_t size)
{
    const char *caches = vxm_os_variable("XDG_CACHE_HOME");
    const char *home = vxm_os_variable("HOME");
    if (!caches && !home)
        return false;
    return (size_t)snprintf(path, size, caches ? "%s/voxmill" : "%s/.cache/voxmill", caches ? caches : home) < size;
}

const char *vxm_os_temporary_folder(void)
{
    return "/var/tmp";
}

void *vxm_os_take_pages(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    vxm_posix_ask_for_huge_pages(pages, bytes);
    return pages;
}

void vxm_os_give_pages(void *pages, size_t bytes)
{
    munmap(pages, bytes);
}

void *vxm_os_load_library(const char *name)
{
    return dlopen(name, RTLD_LAZY | RTLD_LOCAL);
}

void (*vxm_os_symbol(void *library, const char *name))(void)
{
    void *address = dlsym(library, name);
    void (*function)(void);
    memcpy(&function, &address, sizeof function);
    return function;
}

/* The C locale is a static object in the C library: asking for it allocates nothing and cannot fail. */
size_t vxm_os_format(char *text, size_t size, const char *format, va_list arguments)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const locale_t before = uselocale(plain);
    const int length = vsnprintf(text, size, format, arguments);
    uselocale(before);
    freelocale(plain);
    return length < 0 ? 0 : (size_t)length;
}

double vxm_os_parse_number(const char *text, const char **end)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *stop;
    const double value = strtod_l(text, &stop, plain);
    freelocale(plain);
    *end = stop;
    return value;
}

void vxm_os_in_plain_locale(void (*function)(void *), void *state)
{
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const locale_t before = uselocale(plain);
    function(state);
    uselocale(before);
    freelocale(plain);
}

void vxm_os_unlock_gpu(vxm_gpu_lock *gpu_lock)
{
    if (gpu_lock->taken)
        close((int)gpu_lock->handle);
    gpu_lock->taken = false;
}
