/* A file is named by the hash of its key. It holds the contents and then their hash, since drivers crash on damaged
 * binaries. */
#include "device/disk_cache.h"

#include "base/file.h"
#include "base/os.h"

#include <inttypes.h>
#include <string.h>

enum { LARGEST_FILE = 256 << 20 };

/* FNV-1a. */
static uint64_t hash(uint64_t state, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        state = (state ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
    return state;
}

void vxm_disk_entry_open(vxm_disk_entry *entry, const vxm_device_info *device, const char *kind, const char *options,
                         const char *text)
{
    char folder[4096];
    const char *const parts[] = {device->name, device->driver, options, text};
    *entry = (vxm_disk_entry){.owner = {.runtime = &entry->runtime}, .key = 0xcbf29ce484222325U};
    vxm_runtime_init(&entry->runtime);
    for (int i = 0; i < VXM_COUNT(parts); i++)
        entry->key = hash(entry->key, parts[i], strlen(parts[i]) + 1);
    if (vxm_os_cache_folder(folder, sizeof folder) &&
        vxm_own_text(&entry->owner, &entry->folder, "%s", folder) == VXM_OK)
        vxm_own_text(&entry->owner, &entry->path, "%s/%016" PRIx64 ".%s", folder, entry->key, kind);
}

void vxm_disk_entry_close(vxm_disk_entry *entry)
{
    vxm_empty(&entry->owner);
    vxm_runtime_destroy(&entry->runtime);
}

const void *vxm_disk_entry_load(vxm_disk_entry *entry, size_t *bytes)
{
    vxm_file *file;
    if (!entry->path || vxm_file_open(&entry->owner, entry->path, &file) != VXM_OK ||
        file->size <= (int64_t)sizeof(uint64_t) || file->size > LARGEST_FILE)
        return NULL;
    char *contents = vxm_allocate(&entry->owner, file->size, 1);
    if (!contents || vxm_file_read(file, 0, file->size, contents) != VXM_OK)
        return NULL;
    *bytes = (size_t)file->size - sizeof(uint64_t);
    const uint64_t expected = hash(entry->key, contents, *bytes);
    return memcmp(contents + *bytes, &expected, sizeof expected) == 0 ? contents : NULL;
}

void vxm_disk_entry_save(vxm_disk_entry *entry, const void *contents, size_t bytes)
{
    const uint64_t check = hash(entry->key, contents, bytes);
    const int64_t size = (int64_t)(bytes + sizeof check);
    char *whole = entry->path ? vxm_allocate(&entry->owner, size, 1) : NULL;
    if (!whole)
        return;
    memcpy(whole, contents, bytes);
    memcpy(whole + bytes, &check, sizeof check);
    vxm_clear_error(&entry->runtime); /* of a miss */
    vxm_make_folders(entry->folder);
    vxm_file_save(&entry->runtime, entry->path, whole, size);
}
