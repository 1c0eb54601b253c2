/* What macOS does in its own way. It is compiled, but has never been run. */
#include "base/os.h"
#include "base/pool.h"
#include "base/posix/flavour.h"
#include "base/system.h"

#include <fcntl.h>
#include <mach/mach.h>
#include <sys/file.h>
#include <unistd.h>

int vxm_os_processors(void)
{
    return (int)VXM_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

int64_t vxm_os_free_memory(void)
{
    vm_statistics64_data_t pages = {0};
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    const mach_port_t host = mach_host_self();
    host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count);
    mach_port_deallocate(mach_task_self(), host);
    return ((int64_t)pages.free_count + pages.inactive_count + pages.purgeable_count) * sysconf(_SC_PAGESIZE);
}

int vxm_threads_that_fit(int wanted)
{
    return wanted;
}

void vxm_os_prepare_pages(void *memory, size_t bytes)
{
    (void)memory, (void)bytes;
}

void vxm_posix_ask_for_huge_pages(void *pages, size_t bytes)
{
    (void)pages, (void)bytes;
}

bool vxm_posix_is_in_memory(const char *folder)
{
    (void)folder;
    return false;
}

bool vxm_os_lock_gpu(const char *name, vxm_gpu_lock *gpu_lock)
{
    const int flags = O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_EXLOCK | O_NONBLOCK;
    gpu_lock->handle = open(vxm_phrase_of("/tmp/voxmill-%s", name).text, flags, 0444);
    return gpu_lock->taken = gpu_lock->handle >= 0;
}

bool vxm_os_is_open_for_writing(const char *path)
{
    (void)path;
    return false;
}

int vxm_sys_reserve(vxm_handle handle, int64_t bytes, bool *mappable)
{
    (void)handle, (void)bytes;
    *mappable = false;
    return 0;
}
