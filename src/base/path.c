/* What is at a path, and what lies below it. */
#include "base/path.h"

#include "base/partial.h"
#include "base/random.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { DEEPEST = 16 }; /* of folders that are walked, since links may go round */

vxm_path_facts vxm_path_look(const char *path)
{
    vxm_sys_facts facts;
    if (vxm_sys_look(path, true, &facts) != 0)
        return (vxm_path_facts){0};
    const bool folder = facts.kind == VXM_SYS_FOLDER;
    const uint64_t stamp = vxm_scramble(vxm_scramble(facts.modified) + (uint64_t)facts.size);
    return (vxm_path_facts){true, folder, facts.id, facts.size, folder ? 0 : stamp, facts.changed};
}

bool vxm_same_file(vxm_file_id a, vxm_file_id b)
{
    return a.disk == b.disk && a.number == b.number;
}

vxm_status vxm_disk_of(vxm_runtime *runtime, const char *folder, vxm_disk *disk)
{
    const vxm_path_facts place = vxm_path_look(folder);
    if (!place.folder)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there is no folder %s. Create it, or choose another place", folder);
    const int cause = vxm_sys_disk(folder, disk);
    if (cause)
        return vxm_fail_to_write(runtime, folder, cause);
    disk->id = place.id.disk;
    return VXM_OK;
}

vxm_status vxm_path_folder(vxm_owner *owner, const char *path, char **folder)
{
    const int length = (int)(vxm_path_name(path) - path);
    const bool relative = !length || !vxm_is_separator(path[length - 1]); /* to a drive's working folder, in C:name */
    VXM_TRY(vxm_own_text(owner, folder, "%.*s%s", length, path, relative && vxm_path_root_length(path) < 3 ? "." : ""));
    vxm_path_trim(*folder);
    return VXM_OK;
}

bool vxm_make_folders(const char *path)
{
    char prefix[VXM_PATH_SIZE];
    if (!*path || (size_t)snprintf(prefix, sizeof prefix, "%s/", path) >= sizeof prefix)
        return false;
    for (char *slash = prefix + vxm_path_root_length(prefix); (slash = strpbrk(slash, VXM_SEPARATORS)); slash++) {
        *slash = '\0';
        vxm_sys_make_folder(prefix);
        *slash = '/';
    }
    return vxm_path_look(path).folder;
}

void vxm_remove_if_empty(const char *folder)
{
    if (vxm_path_look(folder).folder)
        vxm_sys_remove(folder);
}

typedef struct listing {
    vxm_name_visitor visit;
    void *state;
    vxm_status status;
} listing;

static bool visit_name(void *state, const char *name)
{
    listing *job = state;
    bool stop = false;
    job->status = job->visit(job->state, name, &stop);
    return job->status == VXM_OK && !stop;
}

vxm_status vxm_folder_visit(vxm_runtime *runtime, const char *path, vxm_name_visitor visit, void *state)
{
    listing job = {visit, state, VXM_OK};
    const int cause = vxm_sys_list(path, visit_name, &job);
    if (cause)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "cannot list %s: %s", path, vxm_cause_text(cause).text);
    return job.status;
}

bool vxm_path_is_absent(const char *path)
{
    vxm_sys_facts facts;
    const int cause = vxm_sys_look(path, false, &facts);
    return cause == ENOENT || cause == VXM_BAD_NAME;
}

bool vxm_path_is_link(const char *path)
{
    vxm_sys_facts facts;
    return vxm_sys_look(path, false, &facts) == 0 && facts.kind == VXM_SYS_LINK;
}

uint64_t vxm_path_version(const char *path)
{
    const vxm_path_facts facts = vxm_path_look(path);
    return facts.exists ? (facts.stamp + facts.id.number) * 2 + 1 : 0;
}

vxm_status vxm_path_resolve(vxm_owner *owner, const char *path, char **resolved)
{
    char real[VXM_PATH_SIZE];
    return vxm_own_text(owner, resolved, "%s", vxm_sys_resolve(path, real) == 0 ? real : path);
}

vxm_status vxm_path_absolute(vxm_owner *owner, const char *path, char **absolute)
{
    char whole[VXM_PATH_SIZE];
    return vxm_own_text(owner, absolute, "%s", vxm_sys_absolute(path, whole) == 0 ? whole : path);
}

typedef struct walk {
    vxm_runtime *runtime;
    const char *folder;
    int depth;
    vxm_file_visitor visit;
    void *state;
} walk;

static vxm_status walk_entry(void *state, const char *name, bool *stop) // NOLINT(misc-no-recursion)
{
    const walk *job = state;
    char path[VXM_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", job->folder, name);
    const vxm_path_facts facts = vxm_path_look(path);
    walk inner = {job->runtime, path, job->depth + 1, job->visit, job->state};
    *stop = false;
    if (facts.folder)
        return job->depth < DEEPEST ? vxm_folder_visit(job->runtime, path, walk_entry, &inner) : VXM_OK;
    VXM_TRY(job->visit(job->state, path, &facts));
    return vxm_repeat_progress(job->runtime);
}

vxm_status vxm_folder_walk(vxm_runtime *runtime, const char *path, vxm_file_visitor visit, void *state)
{
    return vxm_folder_visit(runtime, path, walk_entry, &(walk){runtime, path, 0, visit, state});
}

typedef struct stamping {
    vxm_runtime *runtime;
    const char *folder;
    int depth;
    uint64_t stamp;
} stamping;

static vxm_status stamp_entry(void *state, const char *name, bool *stop) // NOLINT(misc-no-recursion)
{
    stamping *job = state;
    char path[VXM_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%s", job->folder, name);
    const vxm_path_facts facts = vxm_path_look(path);
    stamping inner = {job->runtime, path, job->depth + 1, facts.stamp};
    if (facts.folder && job->depth < DEEPEST)
        VXM_TRY(vxm_folder_visit(job->runtime, path, stamp_entry, &inner));
    for (; *name; name++)
        inner.stamp = vxm_scramble(inner.stamp + (unsigned char)*name);
    job->stamp += inner.stamp;
    *stop = false;
    return vxm_repeat_progress(job->runtime);
}

vxm_status vxm_folder_stamp(vxm_runtime *runtime, const char *path, uint64_t *stamp)
{
    stamping job = {runtime, .folder = path};
    VXM_TRY(vxm_folder_visit(runtime, path, stamp_entry, &job));
    *stamp = job.stamp;
    return VXM_OK;
}
