/* base/file.h on Linux. */
#include "base/file.h"

#include "base/partial.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* An output's bytes start on their way to the disk in steps of this, so that its commit has little to wait for. */
enum { WRITE_BACK_BYTES = 16 << 20 };

vxm_status vxm_fail_to_write(vxm_runtime *runtime, const char *path, int cause)
{
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return VXM_FAIL(runtime, VXM_ERROR_SPACE, "cannot write %s: %s. Free some space, or write to another disk",
                        path, strerror(cause));
    const bool bad_place = cause == ENOENT || cause == ENOTDIR || cause == EACCES || cause == EROFS ||
                           cause == EISDIR || cause == ENAMETOOLONG || cause == EPERM || cause == ELOOP;
    return VXM_FAIL(runtime, bad_place ? VXM_ERROR_USAGE : VXM_ERROR_SPACE, "cannot write %s: %s. Choose another place",
                    path, strerror(cause));
}

static vxm_status fail_to_write(vxm_runtime *runtime, const char *path)
{
    return vxm_fail_to_write(runtime, path, errno);
}

vxm_status vxm_fail_taken_over(vxm_runtime *runtime, const char *partial, const char *path)
{
    return VXM_FAIL(runtime, VXM_ERROR_SPACE,
                    "%s was deleted, or taken over by another run, before %s was whole. Run this again, and leave that "
                    "alone meanwhile",
                    partial, path);
}

/* For reading only, so that printing to one still fails. */
void vxm_guard_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    }
}

bool vxm_file_is_at(const vxm_file *file, const char *path)
{
    struct stat held;
    struct stat named;
    return fstat(file->descriptor, &held) == 0 && lstat(path, &named) == 0 && named.st_ino == held.st_ino &&
           named.st_dev == held.st_dev;
}

void vxm_file_close(vxm_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    file->descriptor = -1;
}

static void close_file(void *object)
{
    vxm_file *file = object;
    if (file->partial_path && !file->waits && vxm_file_is_at(file, file->partial_path))
        unlink(file->partial_path);
    vxm_file_close(file);
}

static vxm_status new_file(vxm_owner *owner, const char *path, vxm_file **file)
{
    VXM_NEW(owner, *file, 1);
    **file = (vxm_file){.runtime = owner->runtime, .path = path, .descriptor = -1};
    return vxm_defer(owner, close_file, *file);
}

vxm_status vxm_file_open(vxm_owner *owner, const char *path, vxm_file **file)
{
    char *name;
    struct stat facts;
    VXM_TRY(vxm_own_text(owner, &name, "%s", path));
    VXM_TRY(new_file(owner, name, file));
    (*file)->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe must not block the open */
    if ((*file)->descriptor < 0 || fstat((*file)->descriptor, &facts) != 0)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "cannot open %s: %s", path, strerror(errno));
    if (!S_ISREG(facts.st_mode))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s is %s, not a file", path,
                        S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or a device");
    (*file)->size = facts.st_size;
    return VXM_OK;
}

vxm_status vxm_file_create_scratch(vxm_owner *owner, const char *folder, vxm_file **file)
{
    char *name;
    char *pattern;
    VXM_TRY(vxm_own_text(owner, &name, "a scratch file in %s (set by --scratch)", folder));
    VXM_TRY(vxm_own_text(owner, &pattern, "%s/voxmill-XXXXXX", folder));
    VXM_TRY(new_file(owner, name, file));
    (*file)->descriptor = mkostemp(pattern, O_CLOEXEC);
    if ((*file)->descriptor < 0 || unlink(pattern) != 0)
        return fail_to_write(owner->runtime, name);
    return VXM_OK;
}

/* Some cluster file systems have no locks. There, only a run that made the file can be sure that no other has it. */
static vxm_status open_locked(vxm_file *file, const char *path, bool shared, const char *what)
{
    const bool existed = !vxm_path_is_absent(path);
    file->descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666);
    if (file->descriptor < 0)
        return fail_to_write(file->runtime, file->path);
    const int cause = flock(file->descriptor, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0 ? 0 : errno;
    if (cause == EWOULDBLOCK || !vxm_file_is_at(file, path))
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
    (*copy)->descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    return (*copy)->descriptor < 0 ? fail_to_write(owner->runtime, file->path) : VXM_OK;
}

/* A leftover is unlinked, never emptied: it may have another name too. */
static vxm_status claim_partial(vxm_file *file, char *partial)
{
    VXM_TRY(open_locked(file, partial, false, file->path));
    if (file->unproven)
        return vxm_fail_unproven(file->runtime, partial);
    if (file->size > 0) {
        VXM_WARN(file->runtime, "discarding %s, left by a run that was killed", partial);
        if (unlink(partial) != 0)
            return fail_to_write(file->runtime, file->path);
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
    const int cause = vxm_path_is_absent(final_path) ? vxm_path_move(aside, final_path) : vxm_path_remove(aside);
    return cause ? vxm_fail_to_write(owner->runtime, final_path, cause) : VXM_OK;
}

vxm_status vxm_file_create(vxm_owner *owner, const char *path, vxm_file **file)
{
    char *name;
    char *final_path;
    char *partial;
    char resolved[PATH_MAX];
    struct stat earlier;
    const bool exists = stat(path, &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode))
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s is %s; name a file to write", path,
                        S_ISDIR(earlier.st_mode) ? "a folder" : "a pipe or a device");
    /* A link is written through, so that the data lands on the disk that the link names. */
    VXM_TRY(vxm_own_text(owner, &final_path, "%s", exists && realpath(path, resolved) ? resolved : path));
    VXM_TRY(vxm_own_text(owner, &name, "%s", path));
    VXM_TRY(vxm_own_text(owner, &partial, "%s.partial", final_path));
    VXM_TRY(new_file(owner, name, file));
    (*file)->final_path = final_path;
    VXM_NEW(owner, (*file)->unsynced, 1);
    VXM_TRY(claim_partial(*file, partial));
    VXM_TRY(recover_aside(owner, final_path));
    if (exists)
        fchmod((*file)->descriptor, earlier.st_mode & 0777); /* a private file stays private */
    return VXM_OK;
}

/* Some network and user-space disks cannot be asked to. */
static int cause_of_failed_sync(void)
{
    return errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP ? 0 : errno;
}

int vxm_file_sync(const vxm_file *file)
{
    return fsync(file->descriptor) == 0 ? 0 : cause_of_failed_sync();
}

int vxm_disk_sync(const vxm_file *file)
{
    return syncfs(file->descriptor) == 0 ? 0 : cause_of_failed_sync();
}

static void start_write_back(const vxm_file *file)
{
    sync_file_range(file->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static void count_written(const vxm_file *file, int64_t bytes)
{
    const int64_t before = file->unsynced ? atomic_fetch_add(file->unsynced, bytes) : -1;
    if (before >= 0 && (before + bytes) / WRITE_BACK_BYTES > before / WRITE_BACK_BYTES)
        start_write_back(file);
}

static vxm_status save(vxm_owner *owner, const char *path, const void *data, int64_t bytes)
{
    vxm_file *file;
    VXM_TRY(vxm_file_create(owner, path, &file));
    VXM_TRY(vxm_file_write(file, 0, bytes, data));
    start_write_back(file);
    /* Network disks report a failed write only on close. Closing a duplicate hears that and keeps the lock. */
    const int duplicate = dup(file->descriptor);
    if (duplicate < 0 || close(duplicate) != 0 || rename(file->partial_path, file->final_path) != 0)
        return fail_to_write(file->runtime, file->path);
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

/* A link never replaces a file, and is atomic on network disks too. */
static vxm_status save_first(vxm_owner *owner, const char *path, const void *data, int64_t bytes)
{
    vxm_file *file;
    char *name;
    struct stat folder;
    VXM_TRY(vxm_path_folder(owner, path, &name));
    const mode_t mode = stat(name, &folder) == 0 ? folder.st_mode & 0666 : 0600;
    VXM_TRY(vxm_own_text(owner, &name, "%s-XXXXXX", path));
    VXM_TRY(new_file(owner, path, &file));
    file->descriptor = mkostemp(name, O_CLOEXEC);
    if (file->descriptor < 0)
        return fail_to_write(owner->runtime, path);
    file->partial_path = name;
    fchmod(file->descriptor, mode);
    VXM_TRY(vxm_file_write(file, 0, bytes, data));
    return fsync(file->descriptor) == 0 && (link(name, path) == 0 || errno == EEXIST)
               ? VXM_OK
               : fail_to_write(owner->runtime, path);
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
    return unlink(path) == 0 || errno == ENOENT ? VXM_OK : fail_to_write(runtime, path);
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
    **file = (vxm_file){owner->runtime, .size = source.bytes, .descriptor = -1, .memory = source.data};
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
    for (int64_t done = 0; done < bytes;) {
        const ssize_t got = pread(file->descriptor, (char *)data + done, (size_t)(bytes - done), offset + done);
        if (got == 0)
            return VXM_FAIL(file->runtime, VXM_ERROR_INPUT,
                            "%s is truncated: it ends before byte %" PRId64 ". Copy or export it again", file->path,
                            offset + bytes);
        if (got < 0 && errno != EINTR)
            return VXM_FAIL(file->runtime, VXM_ERROR_INPUT, "cannot read %s: %s", file->path, strerror(errno));
        done += VXM_MAX(got, 0);
    }
    return VXM_OK;
}

vxm_status vxm_file_write(const vxm_file *file, int64_t offset, int64_t bytes, const void *data)
{
    for (int64_t done = 0; done < bytes;) {
        const ssize_t put = pwrite(file->descriptor, (const char *)data + done, (size_t)(bytes - done), offset + done);
        if (put < 0 && errno != EINTR)
            return fail_to_write(file->runtime, file->path);
        done += VXM_MAX(put, 0);
    }
    count_written(file, bytes);
    return VXM_OK;
}

vxm_status vxm_file_resize(const vxm_file *file, int64_t bytes)
{
    return ftruncate(file->descriptor, bytes) == 0 ? VXM_OK : fail_to_write(file->runtime, file->path);
}

vxm_status vxm_file_reserve(vxm_file *file, int64_t bytes)
{
    struct statfs disk;
    if (fstatfs(file->descriptor, &disk) != 0 ||
        (disk.f_type != TMPFS_MAGIC && disk.f_type != EXT4_SUPER_MAGIC && disk.f_type != XFS_SUPER_MAGIC))
        return VXM_OK;
    file->mappable = fallocate(file->descriptor, 0, 0, bytes) == 0;
    return file->mappable || errno == EOPNOTSUPP || errno == EINTR ? VXM_OK : fail_to_write(file->runtime, file->path);
}

static int64_t page_start(int64_t offset)
{
    return offset - offset % sysconf(_SC_PAGESIZE);
}

vxm_mapping vxm_file_map(const vxm_file *file, int64_t first, int64_t end)
{
    vxm_mapping mapping = {file, NULL, page_start(first), end};
    if (!file->mappable)
        return mapping;
    void *pages = mmap(NULL, (size_t)(end - mapping.first), PROT_WRITE, MAP_SHARED, file->descriptor, mapping.first);
    mapping.pages = pages == MAP_FAILED ? NULL : pages;
    return mapping;
}

/* Asking for the pages first turns what would be a bus error into a plain write, which can report its cause. Dropping
 * them afterwards leaves them in the system's cache, and out of this process's memory. */
vxm_status vxm_mapping_write(const vxm_mapping *mapping, int64_t offset, int64_t bytes, const void *data)
{
    char *pages = mapping->pages + (page_start(offset) - mapping->first);
    const size_t length = (size_t)(offset + bytes - page_start(offset));
    if (madvise(pages, length, MADV_POPULATE_WRITE) != 0)
        return vxm_file_write(mapping->file, offset, bytes, data);
    memcpy(mapping->pages + (offset - mapping->first), data, (size_t)bytes);
    madvise(pages, length, MADV_DONTNEED);
    count_written(mapping->file, bytes);
    return VXM_OK;
}

void vxm_file_unmap(const vxm_mapping *mapping)
{
    munmap(mapping->pages, (size_t)(mapping->end - mapping->first));
}
