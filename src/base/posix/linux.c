/* What only Linux has: its limits, leases and abstract sockets, and quicker ways to fill and sync files. */
#include "base/os.h"
#include "base/pool.h"
#include "base/posix/control_group.h"
#include "base/posix/flavour.h"
#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <malloc.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Of Linux 5.14. Older kernels refuse it, and older headers lack it. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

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

/* Each takes a stack, and glibc would reserve 64 MiB more for each one's heap. The pipeline has five of its own. */
int vxm_threads_that_fit(int wanted)
{
    enum { SHARE = 8, PIPELINE_THREADS = 5 };
    struct rlimit space;
    pthread_attr_t usual;
    size_t stack;
    if (getrlimit(RLIMIT_AS, &space) != 0 || space.rlim_cur == RLIM_INFINITY)
        return wanted;
    mallopt(M_ARENA_MAX, 1);
    pthread_attr_init(&usual);
    pthread_attr_getstacksize(&usual, &stack);
    pthread_attr_destroy(&usual);
    const int64_t room = (int64_t)(space.rlim_cur / SHARE / stack) - PIPELINE_THREADS;
    return (int)VXM_MAX(VXM_MIN(wanted, room), 1);
}

void vxm_posix_ask_for_huge_pages(void *pages, size_t bytes)
{
    madvise(pages, bytes, MADV_HUGEPAGE);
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
    const int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    gpu_lock->handle = descriptor;
    gpu_lock->taken = descriptor >= 0 && bind(descriptor, (struct sockaddr *)&address, sizeof address) == 0;
    if (!gpu_lock->taken && descriptor >= 0)
        close(descriptor);
    return gpu_lock->taken;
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

bool vxm_posix_is_in_memory(const char *folder)
{
    struct statfs disk;
    return statfs(folder, &disk) == 0 && disk.f_type == TMPFS_MAGIC;
}

/* A mapping is safe only on a disk that writes in place. */
int vxm_sys_reserve(vxm_handle handle, int64_t bytes, bool *mappable)
{
    struct statfs disk;
    if (fstatfs((int)handle, &disk) != 0 ||
        (disk.f_type != TMPFS_MAGIC && disk.f_type != EXT4_SUPER_MAGIC && disk.f_type != XFS_SUPER_MAGIC))
        return 0;
    *mappable = fallocate((int)handle, 0, 0, bytes) == 0;
    return *mappable || errno == EOPNOTSUPP || errno == EINTR ? 0 : errno;
}

int vxm_sys_sync_disk(vxm_handle handle)
{
    return syncfs((int)handle) == 0 ? 0 : errno;
}

void vxm_sys_start_write_back(vxm_handle handle)
{
    sync_file_range((int)handle, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static int64_t page_start(int64_t offset)
{
    return offset - offset % sysconf(_SC_PAGESIZE);
}

void vxm_sys_map(vxm_mapping *mapping)
{
    mapping->first = page_start(mapping->first);
    void *pages = mmap(NULL, (size_t)(mapping->end - mapping->first), PROT_WRITE, MAP_SHARED,
                       (int)mapping->file->handle, mapping->first);
    mapping->pages = pages == MAP_FAILED ? NULL : pages;
}

/* Asking for the pages first turns what would be a bus error into a refusal. Dropping them afterwards leaves them in
 * the system's cache, and out of this process's memory. */
bool vxm_sys_write_mapped(const vxm_mapping *mapping, int64_t offset, int64_t bytes, const void *data)
{
    char *pages = mapping->pages + (page_start(offset) - mapping->first);
    const size_t length = (size_t)(offset + bytes - page_start(offset));
    if (madvise(pages, length, MADV_POPULATE_WRITE) != 0)
        return false;
    memcpy(mapping->pages + (offset - mapping->first), data, (size_t)bytes);
    madvise(pages, length, MADV_DONTNEED);
    return true;
}

void vxm_sys_unmap(const vxm_mapping *mapping)
{
    munmap(mapping->pages, (size_t)(mapping->end - mapping->first));
}
