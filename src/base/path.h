/* Looking at paths, folders and disks. */
#ifndef VXM_BASE_PATH_H
#define VXM_BASE_PATH_H

#include "base/memory.h"
#include "base/path_text.h"

/* Tells two paths to one file from paths to two. */
typedef struct vxm_file_id {
    uint64_t disk;
    uint64_t number;
} vxm_file_id;

typedef struct vxm_path_facts {
    bool exists;
    bool folder;
    vxm_file_id id;
    int64_t size;
    uint64_t stamp;   /* of a file's size and date, and so the same on every machine; 0 for a folder */
    uint64_t changed; /* when its contents or attributes last changed, which no program can set back */
} vxm_path_facts;
vxm_path_facts vxm_path_look(const char *path);
bool vxm_same_file(vxm_file_id a, vxm_file_id b);

typedef struct vxm_disk {
    uint64_t id;
    int64_t free_bytes;
    bool in_memory; /* tmpfs */
} vxm_disk;
/* Fails unless `folder` is one that the user may write in. */
vxm_status vxm_disk_of(vxm_runtime *runtime, const char *folder, vxm_disk *disk);

vxm_status vxm_path_folder(vxm_owner *owner, const char *path, char **folder);
bool vxm_make_folders(const char *path);
void vxm_remove_if_empty(const char *folder);

/* Room for any path that the system takes, and for enough more that it refuses one that was cut short. */
enum { VXM_PATH_SIZE = 4096 + 16 };

/* Gets each name but "." and "..", in no order. Sets `stop` to hear no more. */
typedef vxm_status (*vxm_name_visitor)(void *state, const char *name, bool *stop);
vxm_status vxm_folder_visit(vxm_runtime *runtime, const char *path, vxm_name_visitor visit, void *state);

/* Gets each file below a folder, in no order. For the thread that shows progress. */
typedef vxm_status (*vxm_file_visitor)(void *state, const char *path, const vxm_path_facts *facts);
vxm_status vxm_folder_walk(vxm_runtime *runtime, const char *path, vxm_file_visitor visit, void *state);

/* True only for "no such file": not for a broken link, nor for a place that may not be looked at. */
bool vxm_path_is_absent(const char *path);
bool vxm_path_is_link(const char *path);
/* A number that changes when the file is written or replaced; 0 if there is no file. */
uint64_t vxm_path_version(const char *path);
/* The absolute path without links, with / between its names; the path as it is if it does not exist. */
vxm_status vxm_path_resolve(vxm_owner *owner, const char *path, char **resolved);
/* The same path from any working folder, whether it exists or not. Its names too have / between them. */
vxm_status vxm_path_absolute(vxm_owner *owner, const char *path, char **absolute);
/* As a library that opens files itself must be given it. */
vxm_status vxm_path_for_library(vxm_owner *owner, const char *path, char **spelt);
/* As a file's stamp, for all that lies below a folder. For the thread that shows progress. */
vxm_status vxm_folder_stamp(vxm_runtime *runtime, const char *path, uint64_t *stamp);

#endif
