/* The partial folder of an output: claiming it, filling it, and clearing it away. */
#include "base/folder.h"

#include "base/os.h"
#include "base/partial.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define NEW_NAME "voxmill-new"
#define ASIDE_NAME "voxmill-old"
#define LOCK_NAME "voxmill-lock"

static vxm_status fail_to_write(const vxm_new_folder *folder, int cause)
{
    return vxm_fail_to_write(folder->runtime, folder->final_path, cause);
}

typedef struct removal {
    char path[VXM_PATH_SIZE];
    uint64_t disk;
    int cause; /* of the first entry that stayed */
} removal;

static void remove_here(removal *job);

static bool remove_entry(void *state, const char *name) // NOLINT(misc-no-recursion)
{
    removal *job = state;
    const size_t length = strlen(job->path);
    if (length + strlen(name) + 2 > sizeof job->path)
        return true;
    vxm_append(job->path, sizeof job->path, "/%s", name);
    remove_here(job);
    job->path[length] = '\0';
    return true;
}

static void remove_here(removal *job) // NOLINT(misc-no-recursion)
{
    vxm_sys_facts facts;
    if (vxm_sys_look(job->path, false, &facts) == 0 && facts.kind == VXM_SYS_FOLDER && facts.id.disk == job->disk)
        vxm_sys_list(job->path, remove_entry, job);
    const int cause = vxm_sys_remove(job->path);
    job->cause = job->cause || cause == ENOENT ? job->cause : cause;
}

/* Follows no link and enters no other disk. This and the next three give 0 or a cause. */
static int remove_tree(const char *path)
{
    removal job = {.disk = vxm_path_look(path).id.disk};
    vxm_append(job.path, sizeof job.path, "%s", path);
    remove_here(&job);
    return job.cause;
}

/* An earlier folder that was moved aside and never replaced goes back, and is kept if it cannot. */
static int clear_aside(const vxm_new_folder *folder)
{
    if (!vxm_path_is_absent(folder->aside) && vxm_path_is_absent(folder->final_path))
        return vxm_sys_move(folder->aside, folder->final_path);
    return remove_tree(folder->aside);
}

/* The notes go first, so that they never speak of files that are gone. */
static int clear_partial(const vxm_new_folder *folder)
{
    int cause = clear_aside(folder);
    cause = cause ? cause : remove_tree(folder->notes);
    return cause ? cause : remove_tree(folder->path);
}

static int make_folder(const char *path)
{
    const int cause = vxm_sys_make_folder(path);
    return cause == EEXIST ? 0 : cause;
}

/* The lock is closed before the folder goes, since NFS keeps a hidden copy of an open file that is deleted. */
static void close_folder(void *object)
{
    const vxm_new_folder *folder = object;
    if (!folder->claimed || folder->lasting || !vxm_file_is_at(folder->lock, folder->lock->path))
        return;
    const bool cleared = clear_partial(folder) == 0;
    vxm_sys_remove(folder->lock->path);
    vxm_file_close(folder->lock);
    if (!cleared || vxm_sys_remove(folder->partial_path) != 0)
        VXM_WARN(folder->runtime, "cannot remove all of %s", folder->partial_path);
}

static vxm_status check_leftover(void *state, const char *name, bool *stop) // NOLINT(readability-non-const-parameter)
{
    (void)stop;
    const vxm_new_folder *folder = state;
    if (vxm_find_name(name, (const char *const[]){NEW_NAME, VXM_NOTES_NAME, ASIDE_NAME, LOCK_NAME, NULL}) < 0)
        return VXM_FAIL(folder->runtime, VXM_ERROR_USAGE,
                        "%s is in the way, and voxmill did not make it. Move it, or choose another output",
                        folder->partial_path);
    return VXM_OK;
}

static vxm_status lock_partial(vxm_owner *owner, vxm_new_folder *folder, vxm_open_mode mode, bool *fresh)
{
    char *path;
    vxm_sys_facts facts;
    VXM_TRY(vxm_own_text(owner, &path, "%s/" LOCK_NAME, folder->partial_path));
    const int cause = vxm_sys_make_folder(folder->partial_path);
    *fresh = cause == 0;
    if (!*fresh && cause != EEXIST)
        return fail_to_write(folder, cause);
    if (!*fresh && (vxm_sys_look(folder->partial_path, false, &facts) != 0 || facts.kind != VXM_SYS_FOLDER))
        return fail_to_write(folder, ENOTDIR);
    if (!*fresh)
        VXM_TRY(vxm_folder_visit(folder->runtime, folder->partial_path, check_leftover, folder));
    const vxm_status status = vxm_file_lock(owner, path, mode == VXM_SHARED, folder->final_path, &folder->lock);
    if (status != VXM_OK && *fresh)
        vxm_sys_remove(folder->partial_path);
    return status;
}

static vxm_status claim_partial(vxm_new_folder *folder, vxm_open_mode mode, bool fresh)
{
    if (!fresh && mode == VXM_FRESH && folder->lock->unproven)
        return vxm_fail_unproven(folder->runtime, folder->partial_path);
    if (!fresh && mode == VXM_FRESH)
        VXM_WARN(folder->runtime, "discarding %s, left by a run that was killed", folder->partial_path);
    folder->claimed = true;
    int cause = 0;
    if (mode != VXM_SHARED)
        cause = mode == VXM_FRESH ? clear_partial(folder) : clear_aside(folder);
    cause = cause ? cause : make_folder(folder->path);
    cause = cause ? cause : make_folder(folder->notes);
    return cause ? fail_to_write(folder, cause) : VXM_OK;
}

vxm_status vxm_folder_place(vxm_owner *owner, const char *path, vxm_open_mode mode, char **partial_path)
{
    char *real, *notes;
    VXM_TRY(vxm_path_resolve(owner, path, &real));
    VXM_TRY(vxm_own_text(owner, &notes, "%s.partial/" VXM_NOTES_NAME, real));
    VXM_TRY(vxm_own_text(owner, partial_path, "%s.parts", real));
    if (mode == VXM_FRESH || (mode == VXM_RESUMED && vxm_path_is_absent(*partial_path) && vxm_path_look(notes).exists))
        return vxm_own_text(owner, partial_path, "%s.partial", real);
    return VXM_OK;
}

vxm_status vxm_folder_create(vxm_owner *owner, const char *path, vxm_open_mode mode, vxm_new_folder **folder)
{
    vxm_new_folder *made;
    bool fresh;
    VXM_NEW(owner, made, 1);
    *made = (vxm_new_folder){.runtime = owner->runtime, .counts = mode == VXM_FRESH};
    VXM_TRY(vxm_path_resolve(owner, path, &made->final_path));
    VXM_TRY(vxm_folder_place(owner, path, mode, &made->partial_path));
    VXM_TRY(vxm_own_text(owner, &made->path, "%s/" NEW_NAME, made->partial_path));
    VXM_TRY(vxm_own_text(owner, &made->notes, "%s/" VXM_NOTES_NAME, made->partial_path));
    VXM_TRY(vxm_own_text(owner, &made->aside, "%s/" ASIDE_NAME, made->partial_path));
    VXM_TRY(lock_partial(owner, made, mode, &fresh));
    made->claimed = fresh;
    made->lasting = mode == VXM_SHARED || (mode == VXM_RESUMED && !fresh);
    VXM_TRY(vxm_defer(owner, close_folder, made));
    VXM_TRY(claim_partial(made, mode, fresh));
    made->lasting = mode != VXM_FRESH;
    if (vxm_path_look(path).folder)
        vxm_sys_copy_access(path, made->path); /* a private folder stays private */
    *folder = made;
    return VXM_OK;
}

vxm_status vxm_folder_put(vxm_new_folder *folder, const char *name, const void *data, int64_t bytes)
{
    char path[VXM_PATH_SIZE];
    VXM_TRY(vxm_folder_check_ours(folder));
    if ((size_t)snprintf(path, sizeof path, "%s/%s.partial", folder->path, name) >= sizeof path)
        return fail_to_write(folder, ENAMETOOLONG);
    if (folder->lasting) /* what a kill left here is expected, and needs no warning */
        vxm_sys_remove(path);
    *strrchr(path, '.') = '\0';
    for (char *slash = strchr(path + strlen(folder->path) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        const int cause = vxm_path_is_absent(path) ? make_folder(path) : 0;
        if (cause)
            return fail_to_write(folder, cause);
        *slash = '/';
    }
    const vxm_path_facts earlier = vxm_path_look(path); /* a box is written again after a recovery */
    VXM_TRY(vxm_file_save(folder->runtime, path, data, bytes));
    folder->files += !earlier.exists;
    folder->bytes += bytes - earlier.size;
    return VXM_OK;
}

void vxm_folder_drop(const vxm_new_folder *folder, const char *name)
{
    char path[VXM_PATH_SIZE];
    if (!folder->counts && (size_t)snprintf(path, sizeof path, "%s/%s", folder->path, name) < sizeof path)
        vxm_sys_remove(path);
}

vxm_status vxm_folder_check_ours(const vxm_new_folder *folder)
{
    if (!vxm_file_is_at(folder->lock, folder->lock->path))
        return vxm_fail_taken_over(folder->runtime, folder->partial_path, folder->final_path);
    return VXM_OK;
}

static vxm_status count_file(void *state, const char *path, const vxm_path_facts *facts)
{
    (void)path;
    int64_t *files_and_bytes = state;
    files_and_bytes[0]++;
    files_and_bytes[1] += facts->size;
    return VXM_OK;
}

vxm_status vxm_folder_check_whole(const vxm_new_folder *folder)
{
    int64_t found[2] = {0};
    VXM_TRY(vxm_folder_check_ours(folder));
    if (!folder->counts)
        return VXM_OK;
    VXM_TRY(vxm_folder_walk(folder->runtime, folder->path, count_file, found));
    if (found[0] != folder->files || found[1] != folder->bytes)
        return VXM_FAIL(folder->runtime, VXM_ERROR_SPACE,
                        "another program changed %s: it has %" PRId64 " files of %" PRId64 " bytes, where %" PRId64
                        " of %" PRId64 " were written. Run this again, and leave that alone meanwhile",
                        folder->partial_path, found[0], found[1], (int64_t)folder->files, (int64_t)folder->bytes);
    return VXM_OK;
}

/* One call for the whole disk costs far less than one for each of a million chunks. Where there is no such
 * call, each file was synced as it was saved. */
vxm_status vxm_folder_sync(const vxm_new_folder *folder)
{
    const int cause = vxm_disk_sync(folder->lock);
    return cause ? fail_to_write(folder, cause) : VXM_OK;
}

void vxm_remove_temporary_folder(void *path)
{
    if (*(char *)path && remove_tree(path) == 0)
        *(char *)path = '\0'; /* another program may now take the name */
}

vxm_status vxm_temporary_folder(vxm_owner *owner, char **path)
{
    VXM_TRY(vxm_path_absolute(owner, vxm_os_temporary_folder(), path));
    VXM_TRY(vxm_own_text(owner, path, "%s/voxmill-XXXXXX", *path));
    const int cause = vxm_sys_make_unique_folder(*path);
    return cause ? vxm_fail_to_write(owner->runtime, *path, cause)
                 : vxm_defer(owner, vxm_remove_temporary_folder, *path);
}
