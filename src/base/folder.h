/* Folders: listing them, and writing one so that it appears whole or not at all. */
#ifndef VXM_BASE_FOLDER_H
#define VXM_BASE_FOLDER_H

#include "base/file.h"

/* Room for any path that the system takes, and for enough more that it refuses one that was cut short. */
enum { VXM_PATH_SIZE = 4096 + 16 };

/* Gets each name but "." and "..", in no order. Sets `stop` to hear no more. */
typedef vxm_status (*vxm_name_visitor)(void *state, const char *name, bool *stop);
vxm_status vxm_folder_visit(vxm_host *host, const char *path, vxm_name_visitor visit, void *state);

/* True only for "no such file": not for a broken link, nor for a place that may not be looked at. */
bool vxm_path_is_absent(const char *path);
/* A number that changes when the file is written or replaced; 0 if there is no file. */
uint64_t vxm_path_version(const char *path);
/* The absolute path without links; the path as it is if it does not exist. */
vxm_status vxm_path_resolve(vxm_owner *owner, const char *path, char **resolved);

/* Built within PATH.partial, which its owner removes. */
typedef struct vxm_new_folder {
    vxm_host *host;
    char *final_path;
    char *partial_path;
    char *path;  /* where the files go */
    char *aside; /* where an earlier folder waits to be removed */
    int descriptor;
    bool claimed;
} vxm_new_folder;

vxm_status vxm_folder_create(vxm_owner *owner, const char *path, vxm_new_folder **folder);
/* Writes a file whole, making the folders in its name. Any thread may call it. */
vxm_status vxm_folder_put(const vxm_new_folder *folder, const char *name, const void *data, int64_t bytes);
/* Replaces whatever is at the path. */
vxm_status vxm_folder_commit(const vxm_new_folder *folder);

#endif
