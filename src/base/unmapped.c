/* The last part of base/system.h, for systems other than Linux. */
#include "base/system.h"

#if !defined(__linux__)
int vxm_sys_sync_disk(vxm_handle handle)
{
    return vxm_sys_sync(handle);
}

void vxm_sys_start_write_back(vxm_handle handle)
{
    (void)handle;
}

void vxm_sys_map(vxm_mapping *mapping)
{
    mapping->pages = NULL;
}

bool vxm_sys_write_mapped(const vxm_mapping *mapping, int64_t offset, int64_t bytes, const void *data)
{
    (void)mapping, (void)offset, (void)bytes, (void)data;
    return false;
}

void vxm_sys_unmap(const vxm_mapping *mapping)
{
    (void)mapping;
}
#endif
