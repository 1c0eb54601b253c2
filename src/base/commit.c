/* Checking that every output may take its place, moving them all, and moving them back if one cannot. */
#include "base/commit.h"

#include "base/partial.h"

#include <errno.h>
#include <string.h>

/* The first few files stay open while they wait, and so locked. A study may write thousands. */
enum { MOST_OPEN_FILES = 8 };

typedef enum action { PLACE_FILE, PLACE_FOLDER, REMOVE_FILE, RETIRE_FOLDER } action;

typedef struct vxm_commit_entry {
    action action;
    const char *name; /* for messages */
    const char *final_path, *new_path, *aside;
    uint64_t replaces;
    vxm_file *file;       /* or NULL, if it was closed */
    uint64_t new_version; /* of one that was closed */
    vxm_new_folder *folder;
    bool set_aside, placed;
    struct vxm_commit_entry *previous;
} entry;

vxm_status vxm_check_output(vxm_runtime *runtime, const char *path, bool force)
{
    if (!force && vxm_path_look(path).exists)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s exists. Add --force to replace it, or choose another name", path);
    return VXM_OK;
}

static bool is_still_ours(const entry *one)
{
    return one->file ? vxm_file_is_at(one->file, one->new_path) : vxm_path_version(one->new_path) == one->new_version;
}

static void discard(void *object)
{
    const entry *one = object;
    if (!one->placed && is_still_ours(one))
        vxm_sys_remove(one->new_path);
}

static vxm_status new_entry(vxm_commit *commit, action kind, const char *name, const char *final_path, entry **made)
{
    VXM_NEW(commit->owner, *made, 1);
    **made = (entry){kind, .replaces = VXM_REPLACE_ANY, .previous = commit->last};
    VXM_TRY(vxm_own_text(commit->owner, (char **)&(*made)->name, "%s", name));
    VXM_TRY(vxm_own_text(commit->owner, (char **)&(*made)->final_path, "%s", final_path));
    commit->changes++;
    return vxm_own_text(commit->owner, (char **)&(*made)->aside, "%s" VXM_ASIDE_ENDING, final_path);
}

static entry *find_file(const vxm_commit *commit, const char *name)
{
    entry *one = commit->last;
    while (one && (one->action != PLACE_FILE || !one->file || strcmp(one->name, name) != 0))
        one = one->previous;
    return one;
}

vxm_status vxm_commit_add_file(vxm_commit *commit, vxm_file *file, uint64_t replaces)
{
    entry *made;
    const int cause = vxm_file_sync(file);
    if (cause)
        return vxm_fail_to_write(file->runtime, file->path, cause);
    if (!vxm_file_is_at(file, file->partial_path))
        return vxm_fail_taken_over(file->runtime, file->partial_path, file->path);
    if (file->waits)
        return VXM_OK;
    VXM_TRY(new_entry(commit, PLACE_FILE, file->path, file->final_path, &made));
    VXM_TRY(vxm_own_text(commit->owner, (char **)&made->new_path, "%s", file->partial_path));
    made->replaces = replaces;
    made->new_version = vxm_path_version(file->partial_path);
    if (commit->open_files < MOST_OPEN_FILES || file->may_be_reopened) {
        VXM_TRY(vxm_file_share(commit->owner, file, &made->file));
        made->file->path = made->name;
        made->file->partial_path = (char *)made->new_path;
        made->file->waits = true;
        commit->open_files++;
    }
    VXM_TRY(vxm_defer(commit->owner, discard, made));
    file->waits = true;
    commit->last = made;
    return VXM_OK;
}

static vxm_status add_bytes(vxm_commit *commit, vxm_owner *owner, const char *path, const void *data, int64_t bytes,
                            bool force)
{
    vxm_file *file;
    VXM_TRY(vxm_file_create(owner, path, &file));
    VXM_TRY(vxm_file_write(file, 0, bytes, data));
    return vxm_commit_add_file(commit, file, vxm_replacing(force));
}

vxm_status vxm_commit_add_bytes(vxm_commit *commit, const char *path, const void *data, int64_t bytes, bool force)
{
    vxm_owner owner = {.runtime = commit->owner->runtime};
    const vxm_status status = add_bytes(commit, &owner, path, data, bytes, force);
    vxm_empty(&owner);
    return status;
}

vxm_status vxm_commit_add_folder(vxm_commit *commit, vxm_new_folder *folder, bool force)
{
    entry *made;
    VXM_TRY(vxm_folder_check_whole(folder));
    VXM_TRY(vxm_folder_sync(folder));
    VXM_TRY(new_entry(commit, PLACE_FOLDER, folder->final_path, folder->final_path, &made));
    made->new_path = folder->path;
    made->aside = folder->aside;
    made->folder = folder;
    made->replaces = vxm_replacing(force);
    commit->last = made;
    return VXM_OK;
}

vxm_status vxm_commit_remove(vxm_commit *commit, const char *path)
{
    entry *made;
    VXM_TRY(new_entry(commit, REMOVE_FILE, path, path, &made));
    commit->last = made;
    return VXM_OK;
}

vxm_status vxm_commit_retire(vxm_commit *commit, vxm_new_folder *folder)
{
    entry *made;
    VXM_TRY(new_entry(commit, RETIRE_FOLDER, folder->final_path, folder->final_path, &made));
    made->folder = folder;
    commit->last = made;
    return VXM_OK;
}

vxm_status vxm_commit_reopen(vxm_commit *commit, const char *path, vxm_file **file)
{
    const entry *one = find_file(commit, path);
    *file = one ? one->file : NULL;
    commit->changes += one != NULL;
    if (one && !is_still_ours(one))
        return vxm_fail_taken_over(commit->owner->runtime, one->new_path, one->name);
    return VXM_OK;
}

static vxm_status check_entry(vxm_runtime *runtime, const entry *one)
{
    if (one->action == RETIRE_FOLDER)
        return VXM_OK;
    if (one->action == PLACE_FOLDER)
        VXM_TRY(vxm_folder_check_ours(one->folder));
    else if (vxm_path_look(one->final_path).folder)
        return vxm_fail_to_write(runtime, one->name, EISDIR);
    if (one->action == PLACE_FILE && !is_still_ours(one))
        return vxm_fail_taken_over(runtime, one->new_path, one->name);
    if (one->replaces == VXM_REPLACE_ANY || one->replaces == vxm_path_version(one->final_path))
        return VXM_OK;
    if (one->replaces == VXM_REPLACE_NOTHING)
        return vxm_check_output(runtime, one->final_path, false);
    return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                    "another program changed %s meanwhile, and its changes would be lost. Run this again", one->name);
}

/* The last file to be placed has no failure to fear after its own, and replaces the earlier one in one step. If that is
 * open, as an input of this very job may be, Windows may only let it be moved aside. */
static int place(entry *one)
{
    if (one->action == RETIRE_FOLDER)
        return 0;
    if (!one->previous && one->action == PLACE_FILE) {
        const int cause = vxm_sys_move(one->new_path, one->final_path);
        one->placed = cause == 0;
        if (cause != VXM_IN_USE)
            return cause;
    }
    int cause = vxm_sys_move(one->final_path, one->aside);
    one->set_aside = cause == 0;
    if (cause && cause != ENOENT)
        return cause;
    cause = one->new_path ? vxm_sys_move(one->new_path, one->final_path) : 0;
    one->placed = cause == 0;
    return cause;
}

static void take_back(vxm_runtime *runtime, entry *one)
{
    if (one->placed && one->new_path)
        one->placed = vxm_sys_move(one->final_path, one->new_path) != 0;
    if (one->placed && one->action == PLACE_FILE && !one->set_aside)
        vxm_sys_remove(one->final_path);
    if (one->set_aside && vxm_sys_move(one->aside, one->final_path) != 0)
        VXM_WARN(runtime, "the earlier %s could not be put back, and is now %s", one->name, one->aside);
}

static bool in_one_folder(const char *a, const char *b)
{
    const ptrdiff_t length = vxm_path_name(a) - a;
    return length == vxm_path_name(b) - b && strncmp(a, b, (size_t)length) == 0;
}

static void sync_parent(const char *path)
{
    char folder[VXM_PATH_SIZE] = "";
    vxm_append(folder, sizeof folder, "%.*s.", (int)(vxm_path_name(path) - path), path);
    vxm_sys_sync_folder(folder);
}

/* The earlier files go only once the new names are safe from a loss of power. */
static void settle(const vxm_commit *commit)
{
    for (const entry *one = commit->last; one; one = one->previous) {
        if (!one->previous || !in_one_folder(one->final_path, one->previous->final_path))
            sync_parent(one->final_path);
    }
    for (const entry *one = commit->last; one; one = one->previous) {
        if (one->folder)
            one->folder->lasting = false;
        else if (one->set_aside)
            vxm_sys_remove(one->aside);
    }
}

vxm_status vxm_commit_run(vxm_commit *commit)
{
    vxm_runtime *runtime = commit->owner->runtime;
    for (const entry *one = commit->last; one; one = one->previous)
        VXM_TRY(check_entry(runtime, one));
    for (entry *one = commit->last; one; one = one->previous) {
        const int cause = place(one);
        if (!cause)
            continue;
        for (entry *done = commit->last; done != one->previous; done = done->previous)
            take_back(runtime, done);
        return vxm_fail_to_write(runtime, one->name, cause);
    }
    settle(commit);
    commit->last = NULL;
    return VXM_OK;
}

vxm_status vxm_file_commit(vxm_file *file)
{
    vxm_owner owner = {.runtime = file->runtime};
    vxm_commit commit = {.owner = &owner};
    vxm_status status = vxm_commit_add_file(&commit, file, VXM_REPLACE_ANY);
    if (status == VXM_OK)
        status = vxm_commit_run(&commit);
    vxm_empty(&owner);
    return status;
}
