/* base/folder.h on Linux. */
#include "base/folder.h"

#include "base/partial.h"
#include "base/text.h"

#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEW_NAME "voxmill-new"
#define ASIDE_NAME "voxmill-old"
#define LOCK_NAME "voxmill-lock"

static vxm_status fail_to_write(const vxm_new_folder *folder, int cause)
{
    return vxm_fail_to_write(folder->runtime, folder->final_path, cause);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    remove(path);
    return 0;
}

/* Follows no link and enters no other disk. */
static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* An earlier folder that was moved aside and never replaced goes back, and is kept if it cannot. */
static bool clear_aside(const vxm_new_folder *folder)
{
    if (!vxm_path_is_absent(folder->aside) && vxm_path_is_absent(folder->final_path) &&
        rename(folder->aside, folder->final_path) != 0)
        return false;
    remove_tree(folder->aside);
    return vxm_path_is_absent(folder->aside);
}

/* The notes go first, so that they never speak of files that are gone. */
static bool clear_partial(const vxm_new_folder *folder)
{
    if (!clear_aside(folder))
        return false;
    remove_tree(folder->notes);
    remove_tree(folder->path);
    return vxm_path_is_absent(folder->notes) && vxm_path_is_absent(folder->path);
}

static bool make_folder(const char *path)
{
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

/* The lock is closed before the folder goes, since NFS keeps a hidden copy of an open file that is deleted. */
static void close_folder(void *object)
{
    const vxm_new_folder *folder = object;
    if (!folder->claimed || folder->lasting || !vxm_file_is_at(folder->lock, folder->lock->path))
        return;
    const bool cleared = clear_partial(folder);
    unlink(folder->lock->path);
    vxm_file_close(folder->lock);
    if (!cleared || rmdir(folder->partial_path) != 0)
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
    struct stat facts;
    VXM_TRY(vxm_own_text(owner, &path, "%s/" LOCK_NAME, folder->partial_path));
    *fresh = mkdir(folder->partial_path, 0777) == 0;
    if (!*fresh && errno != EEXIST)
        return fail_to_write(folder, errno);
    if (!*fresh && (lstat(folder->partial_path, &facts) != 0 || !S_ISDIR(facts.st_mode)))
        return fail_to_write(folder, ENOTDIR);
    if (!*fresh)
        VXM_TRY(vxm_folder_visit(folder->runtime, folder->partial_path, check_leftover, folder));
    const vxm_status status = vxm_file_lock(owner, path, mode == VXM_SHARED, folder->final_path, &folder->lock);
    if (status != VXM_OK && *fresh)
        rmdir(folder->partial_path);
    return status;
}

static vxm_status claim_partial(vxm_new_folder *folder, vxm_open_mode mode, bool fresh)
{
    if (!fresh && mode == VXM_FRESH && folder->lock->unproven)
        return vxm_fail_unproven(folder->runtime, folder->partial_path);
    if (!fresh && mode == VXM_FRESH)
        VXM_WARN(folder->runtime, "discarding %s, left by a run that was killed", folder->partial_path);
    folder->claimed = true;
    const bool cleared = mode == VXM_FRESH ? clear_partial(folder) : mode == VXM_SHARED || clear_aside(folder);
    return cleared && make_folder(folder->path) && make_folder(folder->notes) ? VXM_OK : fail_to_write(folder, errno);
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
    struct stat earlier;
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
    if (stat(path, &earlier) == 0 && S_ISDIR(earlier.st_mode))
        chmod(made->path, (earlier.st_mode & 07777) | S_IRWXU); /* a private folder stays private */
    *folder = made;
    return VXM_OK;
}

vxm_status vxm_folder_put(vxm_new_folder *folder, const char *name, const void *data, int64_t bytes)
{
    char path[PATH_MAX];
    VXM_TRY(vxm_folder_check_ours(folder));
    if ((size_t)snprintf(path, sizeof path, "%s/%s.partial", folder->path, name) >= sizeof path)
        return fail_to_write(folder, ENAMETOOLONG);
    if (folder->lasting) /* what a kill left here is expected, and needs no warning */
        unlink(path);
    *strrchr(path, '.') = '\0';
    for (char *slash = strchr(path + strlen(folder->path) + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (vxm_path_is_absent(path) && !make_folder(path))
            return fail_to_write(folder, errno);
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
    char path[PATH_MAX];
    if (!folder->counts && (size_t)snprintf(path, sizeof path, "%s/%s", folder->path, name) < sizeof path)
        unlink(path);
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

/* One call for the whole disk costs far less than one for each of a million chunks. */
vxm_status vxm_folder_sync(const vxm_new_folder *folder)
{
    const int cause = vxm_disk_sync(folder->lock);
    return cause ? fail_to_write(folder, cause) : VXM_OK;
}
