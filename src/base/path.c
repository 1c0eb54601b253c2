/* base/path.h on Linux. */
#include "base/path.h"

#include "base/partial.h"
#include "base/random.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { DEEPEST = 16 }; /* of folders that are walked, since links may go round */

vxm_path_facts vxm_path_look(const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return (vxm_path_facts){0};
    const bool folder = S_ISDIR(facts.st_mode);
    const uint64_t changed = (uint64_t)facts.st_mtim.tv_sec * 1000000000 + (uint64_t)facts.st_mtim.tv_nsec;
    return (vxm_path_facts){true,
                            folder,
                            {facts.st_dev, facts.st_ino},
                            facts.st_size,
                            folder ? 0 : vxm_scramble(vxm_scramble(changed) + (uint64_t)facts.st_size),
                            (uint64_t)facts.st_ctim.tv_sec * 1000000000 + (uint64_t)facts.st_ctim.tv_nsec};
}

bool vxm_same_file(vxm_file_id a, vxm_file_id b)
{
    return a.disk == b.disk && a.number == b.number;
}

vxm_status vxm_disk_of(vxm_runtime *runtime, const char *folder, vxm_disk *disk)
{
    struct statfs facts;
    const vxm_path_facts place = vxm_path_look(folder);
    if (!place.folder)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "there is no folder %s. Create it, or choose another place", folder);
    if (access(folder, W_OK) != 0 || statfs(folder, &facts) != 0)
        return vxm_fail_to_write(runtime, folder, errno);
    /* Some network and user-space disks state no size at all. */
    const double free_bytes = facts.f_blocks ? (double)facts.f_bavail * (double)facts.f_bsize : 0x1p62;
    *disk = (vxm_disk){.id = place.id.disk,
                       .free_bytes = (int64_t)VXM_MIN(free_bytes, 0x1p62),
                       .in_memory = facts.f_type == TMPFS_MAGIC};
    return VXM_OK;
}

vxm_status vxm_path_folder(vxm_owner *owner, const char *path, char **folder)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return vxm_own_text(owner, folder, ".");
    return vxm_own_text(owner, folder, "%.*s", (int)VXM_MAX(slash - path, 1), path);
}

bool vxm_make_folders(const char *path)
{
    char prefix[PATH_MAX];
    if (!*path || (size_t)snprintf(prefix, sizeof prefix, "%s/", path) >= sizeof prefix)
        return false;
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(prefix, 0777);
        *slash = '/';
    }
    return vxm_path_look(path).folder;
}

int vxm_path_move(const char *from, const char *to)
{
    return rename(from, to) == 0 ? 0 : errno;
}

int vxm_path_remove(const char *path)
{
    return remove(path) == 0 ? 0 : errno;
}

void vxm_path_sync_parent(const char *path)
{
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    fsync(descriptor);
    close(descriptor);
}

static vxm_status fail_to_list(vxm_runtime *runtime, const char *path)
{
    return VXM_FAIL(runtime, VXM_ERROR_INPUT, "cannot list %s: %s", path, strerror(errno));
}

vxm_status vxm_folder_visit(vxm_runtime *runtime, const char *path, vxm_name_visitor visit, void *state)
{
    DIR *listing = opendir(path);
    if (!listing)
        return fail_to_list(runtime, path);
    vxm_status status = VXM_OK;
    for (bool stop = false; !stop && status == VXM_OK;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        stop = !entry;
        if (!entry && errno)
            status = fail_to_list(runtime, path);
        else if (entry && strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = visit(state, entry->d_name, &stop);
    }
    closedir(listing);
    return status;
}

bool vxm_path_is_absent(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) != 0 && errno == ENOENT;
}

bool vxm_path_is_link(const char *path)
{
    struct stat facts;
    return lstat(path, &facts) == 0 && S_ISLNK(facts.st_mode);
}

uint64_t vxm_path_version(const char *path)
{
    const vxm_path_facts facts = vxm_path_look(path);
    return facts.exists ? (facts.stamp + facts.id.number) * 2 + 1 : 0;
}

vxm_status vxm_path_resolve(vxm_owner *owner, const char *path, char **resolved)
{
    char real[PATH_MAX];
    return vxm_own_text(owner, resolved, "%s", realpath(path, real) ? real : path);
}

vxm_status vxm_path_absolute(vxm_owner *owner, const char *path, char **absolute)
{
    char here[PATH_MAX];
    if (*path == '/' || !getcwd(here, sizeof here))
        return vxm_own_text(owner, absolute, "%s", path);
    return vxm_own_text(owner, absolute, "%s/%s", here, path);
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

const char *vxm_first_dot(const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    name += *name == '.';
    return name + strcspn(name, ".");
}
