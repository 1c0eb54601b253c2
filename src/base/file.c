/* Opening, reading and writing files, and claiming the partial file of an output. */
#include "base/file.h"

#include "base/partial.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#ifndef EDQUOT
#define EDQUOT EFBIG /* Windows gives ENOSPC for a quota */
#endif

/* An output's bytes start on their way to the disk in steps of this, so that its commit has little to wait for. */
enum { WRITE_BACK_BYTES = 16 << 20 };

vxm_phrase vxm_cause_text(int cause)
{
    switch (cause) {
    case VXM_IN_USE:
        return vxm_phrase_of("another program has it open. Close it there");
    case VXM_BAD_NAME:
        return vxm_phrase_of("Windows allows no such name, as NUL, AUX, or one with < > : \" | ? or *");
    case VXM_READ_ONLY:
        return vxm_phrase_of("it is marked as read-only");
    default:
        return vxm_sys_cause_text(cause);
    }
}

vxm_status vxm_fail_to_write(vxm_runtime *runtime, const char *path, int cause)
{
    const vxm_phrase why = vxm_cause_text(cause);
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return VXM_FAIL(runtime, VXM_ERROR_SPACE, "cannot write %s: %s. Free some space, or write to another disk",
                        path, why.text);
    if (cause == VXM_IN_USE)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "cannot write %s: %s, or choose another name", path, why.text);
    const bool bad_place = cause == ENOENT || cause == ENOTDIR || cause == EACCES || cause == EROFS ||
                           cause == EISDIR || cause == ENAMETOOLONG || cause == EPERM || cause == ELOOP ||
                           cause == VXM_BAD_NAME || cause == VXM_READ_ONLY;
    return VXM_FAIL(runtime, bad_place ? VXM_ERROR_USAGE : VXM_ERROR_SPACE, "cannot write %s: %s. Choose another place",
                    path, why.text);
}

static vxm_status check_write(const vxm_file *file, int cause)
{
    return cause ? vxm_fail_to_write(file->runtime, file->path, cause) : VXM_OK;
}

vxm_status vxm_fail_taken_over(vxm_runtime *runtime, const char *partial, const char *path)
{
    return VXM_FAIL(runtime, VXM_ERROR_SPACE,
                    "%s was deleted, or taken over by another run, before %s was whole. Run this again, and leave that "
                    "alone meanwhile",
                    partial, path);
}

bool vxm_file_is_at(const vxm_file *file, const char *path)
{
    vxm_sys_facts held, named;
    return file->handle != VXM_NO_HANDLE && vxm_sys_look_at(file->handle, &held) == 0 &&
           vxm_sys_look(path, false, &named) == 0 && vxm_same_file(named.id, held.id);
}

void vxm_file_close(vxm_file *file)
{
    if (file->handle != VXM_NO_HANDLE)
        vxm_sys_close(file->handle);
    file->handle = VXM_NO_HANDLE;
}

static void close_file(void *object)
{
    vxm_file *file = object;
    if (file->partial_path && !file->waits && vxm_file_is_at(file, file->partial_path))
        vxm_sys_remove(file->partial_path);
    vxm_file_close(file);
}

static vxm_status new_file(vxm_owner *owner, const char *path, vxm_file **file)
{
    VXM_NEW(owner, *file, 1);
    **file = (vxm_file){.runtime = owner->runtime, .path = path, .handle = VXM_NO_HANDLE};
    return vxm_defer(owner, close_file, *file);
}

static const char *kind_text(vxm_sys_kind kind)
{
    return kind == VXM_SYS_FOLDER ? "a folder" : "a pipe or a device";
}

vxm_status vxm_file_open(vxm_owner *owner, const char *path, vxm_file **file)
{
    char *name;
    vxm_sys_facts facts;
    VXM_TRY(vxm_own_text(owner, &name, "%s", path));
    VXM_TRY(new_file(owner, name, file));
    int cause = vxm_sys_open(path, &(*file)->handle);
    cause = cause ? cause : vxm_sys_look_at((*file)->handle, &facts);
    if (cause)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "cannot open %s: %s", path, vxm_cause_text(cause).text);
    if (facts.kind != VXM_SYS_FILE)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s is %s, not a file", path, kind_text(facts.kind));
    (*file)->size = facts.size;
    return VXM_OK;
}

vxm_status vxm_file_create_scratch(vxm_owner *owner, const char *folder, vxm_file **file)
{
    char *name;
    char *pattern;
    VXM_TRY(vxm_own_text(owner, &name, "a scratch file in %s (set by --scratch)", folder));
    VXM_TRY(vxm_own_text(owner, &pattern, "%s/voxmill-XXXXXX", folder));
    VXM_TRY(new_file(owner, name, file));
    return check_write(*file, vxm_sys_create_unique(pattern, true, &(*file)->handle));
}

/* Some cluster file systems have no locks. There, only a run that made the file can be sure that no other has it. */
static vxm_status open_locked(vxm_file *file, const char *path, bool shared, const char *what)
{
    const bool existed = !vxm_path_is_absent(path);
    VXM_TRY(check_write(file, vxm_sys_open_to_write(path, &file->handle)));
    const int cause = vxm_sys_lock(file->handle, shared);
    if (cause == VXM_IN_USE || !vxm_file_is_at(file, path))
        return VXM_FAIL(file->runtime, VXM_ERROR_USAGE,
                        "another run is writing %s. Wait for it, or choose another output", what);
    file->unproven = cause && existed;
    file->size = vxm_path_look(path).size;
    return VXM_OK;
}

vxm_status vxm_file_lock(vxm_owner *owner, const char *path, bool shared, const char *what, vxm_file **file)
{
    VXM_TRY(new_file(owner, path, file));
    return open_locked(*file, path, shared, what);
}

vxm_status vxm_fail_unproven(vxm_runtime *runtime, const char *partial)
{
    return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                    "%s exists, and its disk has no locks to tell whether a run is still writing it. If none is, "
                    "delete it",
                    partial);
}

vxm_status vxm_file_share(vxm_owner *owner, const vxm_file *file, vxm_file **copy)
{
    VXM_TRY(new_file(owner, file->path, copy));
    return check_write(*copy, vxm_sys_duplicate(file->handle, &(*copy)->handle));
}

/* A leftover is unlinked, never emptied: it may have another name too. */
static vxm_status claim_partial(vxm_file *file, char *partial)
{
    VXM_TRY(open_locked(file, partial, false, file->path));
    if (file->unproven)
        return vxm_fail_unproven(file->runtime, partial);
    if (file->size > 0) {
        VXM_WARN(file->runtime, "discarding %s, left by a run that was killed", partial);
        VXM_TRY(check_write(file, vxm_sys_remove(partial)));
        vxm_file_close(file);
        VXM_TRY(open_locked(file, partial, false, file->path));
    }
    file->partial_path = partial;
    return VXM_OK;
}

/* A kill in the middle of a commit leaves an earlier file aside. It goes back, unless its successor is in place. */
static vxm_status recover_aside(vxm_owner *owner, const char *final_path)
{
    char *aside;
    VXM_TRY(vxm_own_text(owner, &aside, "%s" VXM_ASIDE_ENDING, final_path));
    if (vxm_path_is_absent(aside))
        return VXM_OK;
    const int cause = vxm_path_is_absent(final_path) ? vxm_sys_move(aside, final_path) : vxm_sys_remove(aside);
    return cause ? vxm_fail_to_write(owner->runtime, final_path, cause) : VXM_OK;
}

vxm_status vxm_file_create(vxm_owner *owner, const char *path, vxm_file **file)
{
    char *name;
    char *final_path;
    char *partial;
    vxm_sys_facts earlier;
    const bool exists = vxm_sys_look(path, true, &earlier) == 0;
    if (exists && earlier.kind != VXM_SYS_FILE)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s is %s; name a file to write", path,
                        kind_text(earlier.kind));
    /* A link is written through, so that the data lands on the disk that the link names. */
    VXM_TRY(exists ? vxm_path_resolve(owner, path, &final_path) : vxm_own_text(owner, &final_path, "%s", path));
    VXM_TRY(vxm_own_text(owner, &name, "%s", path));
    VXM_TRY(vxm_own_text(owner, &partial, "%s.partial", final_path));
    VXM_TRY(new_file(owner, name, file));
    (*file)->final_path = final_path;
    VXM_NEW(owner, (*file)->unsynced, 1);
    VXM_TRY(check_write(*file, exists ? vxm_sys_check_movable(final_path) : 0));
    VXM_TRY(claim_partial(*file, partial));
    VXM_TRY(recover_aside(owner, final_path));
    if (exists)
        vxm_sys_copy_access(final_path, partial); /* a private file stays private */
    return VXM_OK;
}

/* Some network and user-space disks cannot be asked to. */
static int cause_of_sync(int cause)
{
    return cause == EINVAL || cause == ENOSYS || cause == EOPNOTSUPP ? 0 : cause;
}

int vxm_file_sync(const vxm_file *file)
{
    return cause_of_sync(vxm_sys_sync(file->handle));
}

int vxm_disk_sync(const vxm_file *file)
{
    return cause_of_sync(vxm_sys_sync_disk(file->handle));
}

static void count_written(const vxm_file *file, int64_t bytes)
{
    const int64_t before = file->unsynced ? atomic_fetch_add(file->unsynced, bytes) : -1;
    if (before >= 0 && (before + bytes) / WRITE_BACK_BYTES > before / WRITE_BACK_BYTES)
        vxm_sys_start_write_back(file->handle);
}

static vxm_status save(vxm_owner *owner, const char *path, const void *data, int64_t bytes)
{
    vxm_file *file;
    VXM_TRY(vxm_file_create(owner, path, &file));
    VXM_TRY(vxm_file_write(file, 0, bytes, data));
    if (VXM_SYS_SYNCS_DISKS)
        vxm_sys_start_write_back(file->handle);
    else /* vxm_folder_sync could not reach it later */
        VXM_TRY(check_write(file, vxm_file_sync(file)));
    /* Network disks report a failed write only on close. Closing a duplicate hears that and keeps the lock. */
    vxm_handle duplicate;
    VXM_TRY(check_write(file, vxm_sys_duplicate(file->handle, &duplicate)));
    VXM_TRY(check_write(file, vxm_sys_close(duplicate)));
    VXM_TRY(check_write(file, vxm_sys_move(file->partial_path, file->final_path)));
    file->partial_path = NULL;
    return VXM_OK;
}

vxm_status vxm_file_save(vxm_runtime *runtime, const char *path, const void *data, int64_t bytes)
{
    vxm_owner owner = {.runtime = runtime};
    const vxm_status status = save(&owner, path, data, bytes);
    vxm_empty(&owner);
    return status;
}

static vxm_status save_first(vxm_owner *owner, const char *path, const void *data, int64_t bytes)
{
    vxm_file *file;
    char *name, *folder;
    VXM_TRY(vxm_path_folder(owner, path, &folder));
    VXM_TRY(vxm_own_text(owner, &name, "%s-XXXXXX", path));
    VXM_TRY(new_file(owner, path, &file));
    VXM_TRY(check_write(file, vxm_sys_create_unique(name, false, &file->handle)));
    file->partial_path = name;
    vxm_sys_copy_access(folder, name);
    VXM_TRY(vxm_file_write(file, 0, bytes, data));
    VXM_TRY(check_write(file, vxm_file_sync(file)));
    const int cause = vxm_sys_move_to_new(name, path);
    return check_write(file, cause == EEXIST ? 0 : cause);
}

vxm_status vxm_file_save_first(vxm_runtime *runtime, const char *path, const void *data, int64_t bytes)
{
    vxm_owner owner = {.runtime = runtime};
    const vxm_status status = save_first(&owner, path, data, bytes);
    vxm_empty(&owner);
    return status;
}

vxm_status vxm_file_remove(vxm_runtime *runtime, const char *path)
{
    const int cause = vxm_sys_remove(path);
    return cause && cause != ENOENT ? vxm_fail_to_write(runtime, path, cause) : VXM_OK;
}

vxm_status vxm_file_continue(vxm_owner *owner, const char *path, const char *what, vxm_file **file)
{
    return vxm_file_lock(owner, path, false, what, file);
}

vxm_status vxm_file_open_source(vxm_owner *owner, vxm_file_source source, vxm_file **file)
{
    if (!source.data)
        return vxm_file_open(owner, source.path, file);
    VXM_NEW(owner, *file, 1);
    **file = (vxm_file){owner->runtime, .size = source.bytes, .handle = VXM_NO_HANDLE, .memory = source.data};
    return vxm_own_text(owner, (char **)&(*file)->path, "%s", source.path);
}

vxm_status vxm_file_read(const vxm_file *file, int64_t offset, int64_t bytes, void *data)
{
    if (file->memory && offset + bytes > file->size)
        return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "%s is truncated: it ends before byte %" PRId64, file->path,
                        offset + bytes);
    if (file->memory) {
        memcpy(data, file->memory + offset, (size_t)bytes);
        return VXM_OK;
    }
    for (int64_t done = 0, got; done < bytes; done += got) {
        const int cause = vxm_sys_read(file->handle, offset + done, bytes - done, (char *)data + done, &got);
        if (cause)
            return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "cannot read %s: %s", file->path,
                            vxm_cause_text(cause).text);
        if (got == 0)
            return VXM_FAIL(file->runtime, VXM_ERROR_INPUT,
                            "%s is truncated: it ends before byte %" PRId64 ". Copy or export it again", file->path,
                            offset + bytes);
    }
    return VXM_OK;
}

vxm_status vxm_file_write(const vxm_file *file, int64_t offset, int64_t bytes, const void *data)
{
    for (int64_t done = 0, put; done < bytes; done += put)
        VXM_TRY(check_write(file,
                            vxm_sys_write(file->handle, offset + done, bytes - done, (const char *)data + done, &put)));
    count_written(file, bytes);
    return VXM_OK;
}

vxm_status vxm_file_resize(const vxm_file *file, int64_t bytes)
{
    return check_write(file, vxm_sys_resize(file->handle, bytes));
}

vxm_status vxm_file_reserve(vxm_file *file, int64_t bytes)
{
    return check_write(file, vxm_sys_reserve(file->handle, bytes, &file->mappable));
}

vxm_mapping vxm_file_map(const vxm_file *file, int64_t first, int64_t end)
{
    vxm_mapping mapping = {file, NULL, first, end};
    if (file->mappable)
        vxm_sys_map(&mapping);
    return mapping;
}

/* Where the pages are refused, a plain write can report the cause. */
vxm_status vxm_mapping_write(const vxm_mapping *mapping, int64_t offset, int64_t bytes, const void *data)
{
    if (!vxm_sys_write_mapped(mapping, offset, bytes, data))
        return vxm_file_write(mapping->file, offset, bytes, data);
    count_written(mapping->file, bytes);
    return VXM_OK;
}

void vxm_file_unmap(const vxm_mapping *mapping)
{
    vxm_sys_unmap(mapping);
}
