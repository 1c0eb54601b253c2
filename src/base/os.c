/* base/os.h on Linux. */
#include "base/os.h"

#include "base/control_group.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <locale.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

int vxm_os_processors(void)
{
    cpu_set_t allowed;
    const long count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(1, fmin((double)count, vxm_control_group_processors()));
}

/* What a limit of setrlimit leaves. `key` names the line of the process's status that counts against it, in KiB. */
static double free_within_limit(int resource, const char *key)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return INFINITY;
    return (double)limit.rlim_cur - 1024 * vxm_system_number("/proc/self", "status", key, 0);
}

static double memory_fact(const char *key, double absent)
{
    return 1024 * vxm_system_number("/proc", "meminfo", key, absent / 1024);
}

int64_t vxm_os_free_memory(void)
{
    enum { NEVER_OVERCOMMIT = 2 };
    double room = memory_fact("MemAvailable:", (double)sysconf(_SC_AVPHYS_PAGES) * (double)sysconf(_SC_PAGESIZE));
    if (vxm_system_number("/proc/sys/vm", "overcommit_memory", "", 0) == NEVER_OVERCOMMIT)
        room = fmin(room, memory_fact("CommitLimit:", INFINITY) - memory_fact("Committed_AS:", 0));
    room = fmin(room, vxm_control_group_free_memory());
    room = fmin(room, free_within_limit(RLIMIT_AS, "VmSize:"));
    room = fmin(room, free_within_limit(RLIMIT_DATA, "VmData:"));
    return (int64_t)fmax(0, room);
}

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

void *vxm_os_take_pages(size_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, bytes, MADV_HUGEPAGE);
    return pages;
}

void vxm_os_give_pages(void *pages, size_t bytes)
{
    munmap(pages, bytes);
}

void vxm_os_prepare_pages(void *memory, size_t bytes)
{
    const size_t before = (uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)memory - before, before + bytes, MADV_POPULATE_WRITE);
}

/* An abstract socket's name leaves no file behind. Nothing listens on it. */
bool vxm_os_lock_gpu(const char *name, vxm_gpu_lock *gpu_lock)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "voxmill-%s", name);
    gpu_lock->descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    gpu_lock->taken =
        gpu_lock->descriptor >= 0 && bind(gpu_lock->descriptor, (struct sockaddr *)&address, sizeof address) == 0;
    if (!gpu_lock->taken && gpu_lock->descriptor >= 0)
        close(gpu_lock->descriptor);
    return gpu_lock->taken;
}

void vxm_os_unlock_gpu(vxm_gpu_lock *gpu_lock)
{
    if (gpu_lock->taken)
        close(gpu_lock->descriptor);
    gpu_lock->taken = false;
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

/* A read lease is refused for such a file. One that is granted ends with the descriptor; should a writer come within
 * that moment, the signal is one that is ignored by default. */
bool vxm_os_is_open_for_writing(const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct statfs system;
    const bool remote =
        fstatfs(descriptor, &system) != 0 || system.f_type == NFS_SUPER_MAGIC; /* it refuses most leases */
    const bool refused = !remote && fcntl(descriptor, F_SETSIG, SIGURG) == 0 &&
                         fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
    close(descriptor);
    return refused;
}
