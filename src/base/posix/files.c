/* base/system.h on POSIX. */
#include "base/system.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/posix/flavour.h"

static int cause_of(int64_t result)
{
    return result < 0 ? errno : 0;
}

vxm_phrase vxm_sys_cause_text(int cause)
{
    return vxm_phrase_of("%s", strerror(cause));
}

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static int describe(int result, const struct stat *found, vxm_sys_facts *facts)
{
    if (result != 0)
        return errno;
    *facts = (vxm_sys_facts){VXM_SYS_DEVICE,
                             {(uint64_t)found->st_dev, found->st_ino},
                             found->st_size,
                             nanoseconds(found->VXM_MODIFIED),
                             nanoseconds(found->VXM_CHANGED)};
    if (S_ISREG(found->st_mode))
        facts->kind = VXM_SYS_FILE;
    else if (S_ISDIR(found->st_mode))
        facts->kind = VXM_SYS_FOLDER;
    else if (S_ISLNK(found->st_mode))
        facts->kind = VXM_SYS_LINK;
    return 0;
}

int vxm_sys_look(const char *path, bool follow_link, vxm_sys_facts *facts)
{
    struct stat found;
    return describe(follow_link ? stat(path, &found) : lstat(path, &found), &found, facts);
}

int vxm_sys_look_at(vxm_handle handle, vxm_sys_facts *facts)
{
    struct stat found;
    return describe(fstat((int)handle, &found), &found, facts);
}

int vxm_sys_list(const char *folder, bool (*each)(void *state, const char *name), void *state)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return errno;
    int cause = 0;
    for (bool more = true; more;) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        cause = entry ? 0 : errno;
        more = entry &&
               (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 || each(state, entry->d_name));
    }
    closedir(listing);
    return cause;
}

int vxm_sys_disk(const char *folder, vxm_disk *disk)
{
    struct statvfs facts;
    if (access(folder, W_OK) != 0 || statvfs(folder, &facts) != 0)
        return errno;
    /* Some network and user-space disks state no size at all. */
    const double free_bytes = facts.f_blocks ? (double)facts.f_bavail * (double)facts.f_frsize : 0x1p62;
    disk->free_bytes = (int64_t)VXM_MIN(free_bytes, 0x1p62);
    disk->in_memory = vxm_posix_is_in_memory(folder);
    return 0;
}

int vxm_sys_resolve(const char *path, char resolved[VXM_PATH_SIZE])
{
    _Static_assert(PATH_MAX <= VXM_PATH_SIZE, "realpath needs that much room");
    return realpath(path, resolved) ? 0 : errno;
}

int vxm_sys_absolute(const char *path, char absolute[VXM_PATH_SIZE])
{
    *absolute = '\0';
    if (*path != '/' && !getcwd(absolute, VXM_PATH_SIZE))
        return errno;
    if (strlen(absolute) + strlen(path) + 2 > VXM_PATH_SIZE)
        return ENAMETOOLONG;
    vxm_append(absolute, VXM_PATH_SIZE, "%s%s", *absolute ? "/" : "", path);
    return 0;
}

int vxm_sys_make_folder(const char *path)
{
    return cause_of(mkdir(path, 0777));
}

int vxm_sys_remove(const char *path)
{
    return cause_of(remove(path));
}

int vxm_sys_move(const char *from, const char *to)
{
    return cause_of(rename(from, to));
}

int vxm_sys_move_to_new(const char *from, const char *to)
{
    return cause_of(link(from, to));
}

int vxm_sys_check_movable(const char *path)
{
    (void)path;
    return 0;
}

void vxm_sys_copy_access(const char *model, const char *path)
{
    struct stat from, to;
    if (stat(model, &from) != 0 || lstat(path, &to) != 0)
        return;
    if (S_ISDIR(to.st_mode))
        chmod(path, (from.st_mode & 07777) | S_IRWXU);
    else if (S_ISREG(to.st_mode))
        chmod(path, from.st_mode & (S_ISDIR(from.st_mode) ? 0666 : 0777));
}

void vxm_sys_sync_folder(const char *folder)
{
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    fsync(descriptor);
    close(descriptor);
}

int vxm_sys_open(const char *path, vxm_handle *handle)
{
    return cause_of(*handle = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)); /* a pipe must not block the open */
}

int vxm_sys_open_to_write(const char *path, vxm_handle *handle)
{
    return cause_of(*handle = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0666));
}

int vxm_sys_make_unique_folder(char *path)
{
    return mkdtemp(path) ? 0 : errno;
}

int vxm_sys_create_unique(char *path, bool vanishes, vxm_handle *handle)
{
    *handle = mkostemp(path, O_CLOEXEC);
    return *handle >= 0 && vanishes ? cause_of(unlink(path)) : cause_of(*handle);
}

int vxm_sys_duplicate(vxm_handle handle, vxm_handle *copy)
{
    return cause_of(*copy = fcntl((int)handle, F_DUPFD_CLOEXEC, 0));
}

int vxm_sys_close(vxm_handle handle)
{
    return cause_of(close((int)handle));
}

int vxm_sys_lock(vxm_handle handle, bool shared)
{
    const int cause = cause_of(flock((int)handle, (shared ? LOCK_SH : LOCK_EX) | LOCK_NB));
    return cause == EWOULDBLOCK ? VXM_IN_USE : cause;
}

int vxm_sys_read(vxm_handle handle, int64_t offset, int64_t bytes, void *data, int64_t *done)
{
    do
        *done = pread((int)handle, data, (size_t)VXM_MIN(bytes, VXM_GIB), offset);
    while (*done < 0 && errno == EINTR);
    return cause_of(*done);
}

int vxm_sys_write(vxm_handle handle, int64_t offset, int64_t bytes, const void *data, int64_t *done)
{
    do
        *done = pwrite((int)handle, data, (size_t)VXM_MIN(bytes, VXM_GIB), offset);
    while (*done < 0 && errno == EINTR);
    return cause_of(*done);
}

int vxm_sys_resize(vxm_handle handle, int64_t bytes)
{
    return cause_of(ftruncate((int)handle, bytes));
}

int vxm_sys_sync(vxm_handle handle)
{
    return cause_of(fsync((int)handle));
}

/* For reading only, so that printing to one still fails. */
void vxm_guard_standard_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    }
}

void vxm_let_file_move(int descriptor)
{
    (void)descriptor;
}

vxm_status vxm_path_for_library(vxm_owner *owner, const char *path, char **spelt)
{
    return vxm_own_text(owner, spelt, "%s", path);
}

/* Disks of macOS mostly ignore case. */
void vxm_path_fold(char *path)
{
    for (; VXM_NAMES_IGNORE_CASE && *path; path++)
        *path = (char)(*path >= 'a' && *path <= 'z' ? *path - 'a' + 'A' : *path);
}
