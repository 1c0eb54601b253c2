/* The calls to the file system, which posix/ and win32/ each provide. They decide nothing and word no message. For
 * src/base only.
 *
 * Paths are UTF-8. A function that returns an int gives 0, or a cause: an errno, one of those below, or a negative
 * code that only vxm_sys_cause_text knows. */
#ifndef VXM_BASE_SYSTEM_H
#define VXM_BASE_SYSTEM_H

#include "base/file.h"
#include "base/text.h"

enum {
    VXM_IN_USE = 100000, /* another program has it open, or locked */
    VXM_BAD_NAME,        /* no file can have such a name */
    VXM_READ_ONLY,       /* it is marked so, on a system where that protects it from being replaced */
};
vxm_phrase vxm_sys_cause_text(int cause);

typedef enum vxm_sys_kind { VXM_SYS_FILE, VXM_SYS_FOLDER, VXM_SYS_LINK, VXM_SYS_DEVICE } vxm_sys_kind;

typedef struct vxm_sys_facts {
    vxm_sys_kind kind;
    vxm_file_id id;
    int64_t size;
    uint64_t modified, changed; /* in nanoseconds since 1970 */
} vxm_sys_facts;

/* ---- By path ---- */

int vxm_sys_look(const char *path, bool follow_link, vxm_sys_facts *facts);
/* Gives each name but "." and "..", for as long as `each` returns true. */
int vxm_sys_list(const char *folder, bool (*each)(void *state, const char *name), void *state);
/* Fails unless the user may write in the folder. */
int vxm_sys_disk(const char *folder, vxm_disk *disk);
/* Both write / between names. The first follows links, and needs a path that exists. */
int vxm_sys_resolve(const char *path, char resolved[VXM_PATH_SIZE]);
int vxm_sys_absolute(const char *path, char absolute[VXM_PATH_SIZE]);
int vxm_sys_make_folder(const char *path);
/* One for this user alone, within their folder for temporary files. Replaces the six X that end the path. */
int vxm_sys_make_unique_folder(char *path);
/* A file, a link or an empty folder. */
int vxm_sys_remove(const char *path);
/* Replaces a file at `to`, in one step. Windows may refuse that for a file that could still be moved away. */
int vxm_sys_move(const char *from, const char *to);
/* The same, but fails with EEXIST if `to` exists, even on a network disk. `from` may keep its name too. */
int vxm_sys_move_to_new(const char *from, const char *to);
/* Whether a file that exists could be moved away now. */
int vxm_sys_check_movable(const char *path);
/* Lets those who may use `model` use `path`, and no others. A file may take a folder as its model. */
void vxm_sys_copy_access(const char *model, const char *path);
/* Makes the renames in it last, where the disk can. */
void vxm_sys_sync_folder(const char *folder);

/* ---- By handle. An open file may still be read, written, moved and removed by others. ---- */

int vxm_sys_open(const char *path, vxm_handle *handle);
/* For reading and writing. Creates it if need be, and follows no link. */
int vxm_sys_open_to_write(const char *path, vxm_handle *handle);
/* Replaces the six X that end the path. One that `vanishes` does so even if the process is killed. */
int vxm_sys_create_unique(char *path, bool vanishes, vxm_handle *handle);
int vxm_sys_duplicate(vxm_handle handle, vxm_handle *copy);
int vxm_sys_close(vxm_handle handle);
int vxm_sys_look_at(vxm_handle handle, vxm_sys_facts *facts);
/* Excludes only other lockers, until the last duplicate is closed. Does not wait. */
int vxm_sys_lock(vxm_handle handle, bool shared);
/* These may do fewer bytes than asked. Reading none means the end of the file. */
int vxm_sys_read(vxm_handle handle, int64_t offset, int64_t bytes, void *data, int64_t *done);
int vxm_sys_write(vxm_handle handle, int64_t offset, int64_t bytes, const void *data, int64_t *done);
int vxm_sys_resize(vxm_handle handle, int64_t bytes);
/* Does nothing on a disk that cannot. */
int vxm_sys_reserve(vxm_handle handle, int64_t bytes, bool *mappable);
int vxm_sys_sync(vxm_handle handle);

/* ---- What only Linux has. Elsewhere no file is mappable, and each is synced by itself. ---- */

#if defined(__linux__)
#define VXM_SYS_SYNCS_DISKS true
#else
#define VXM_SYS_SYNCS_DISKS false
#endif
/* All that was written to the disk that holds this file. */
int vxm_sys_sync_disk(vxm_handle handle);
void vxm_sys_start_write_back(vxm_handle handle);
/* Sets the mapping's pages, and may move its start back. */
void vxm_sys_map(vxm_mapping *mapping);
/* False if the system cannot provide the pages. */
bool vxm_sys_write_mapped(const vxm_mapping *mapping, int64_t offset, int64_t bytes, const void *data);
void vxm_sys_unmap(const vxm_mapping *mapping);

#endif
