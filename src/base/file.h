/* Files, read and written by offset from any number of threads. Errors name the file and the cause. */
#ifndef VXM_BASE_FILE_H
#define VXM_BASE_FILE_H

#include "base/memory.h"

/* Tells two paths to one file from paths to two. */
typedef struct vxm_file_id {
    uint64_t disk;
    uint64_t number;
} vxm_file_id;

/* Closed by its owner. */
typedef struct vxm_file {
    vxm_host *host;
    const char *path; /* as messages name it */
    int64_t size;     /* when it was opened */
    int descriptor;
    char *partial_path; /* of an output that is not yet committed */
    char *final_path;
    bool mappable; /* its space is reserved, on a disk that writes in place */
} vxm_file;

vxm_status vxm_file_open(vxm_owner *owner, const char *path, vxm_file **file);
/* Has no name on disk, so it vanishes even if the process is killed. */
vxm_status vxm_file_create_scratch(vxm_owner *owner, const char *folder, vxm_file **file);
/* Writes go to PATH.partial, which replaces PATH on commit and is removed otherwise. */
vxm_status vxm_file_create(vxm_owner *owner, const char *path, vxm_file **file);
vxm_status vxm_file_commit(vxm_file *file);
/* Writes a small file whole. */
vxm_status vxm_file_save(vxm_host *host, const char *path, const void *data, int64_t bytes);

/* Reading past the end is an error. */
vxm_status vxm_file_read(const vxm_file *file, int64_t offset, int64_t bytes, void *data);
vxm_status vxm_file_write(const vxm_file *file, int64_t offset, int64_t bytes, const void *data);
vxm_status vxm_file_resize(const vxm_file *file, int64_t bytes);
/* Claims the space for a file that will be written whole, so that a full disk shows now and threads can fill it at
 * once. */
vxm_status vxm_file_reserve(vxm_file *file, int64_t bytes);

/* The system lets only one write into a file at a time, but any number of threads into a mapping of it. */
typedef struct vxm_mapping {
    const vxm_file *file;
    char *pages; /* NULL if the file cannot be mapped */
    int64_t first, end;
} vxm_mapping;
vxm_mapping vxm_file_map(const vxm_file *file, int64_t first, int64_t end);
/* At an offset in the file, within a mapping that has pages. */
vxm_status vxm_mapping_write(const vxm_mapping *mapping, int64_t offset, int64_t bytes, const void *data);
void vxm_file_unmap(const vxm_mapping *mapping);

typedef struct vxm_path_facts {
    bool exists;
    bool folder;
    vxm_file_id id;
} vxm_path_facts;
vxm_path_facts vxm_path_look(const char *path);
bool vxm_same_file(vxm_file_id a, vxm_file_id b);

typedef struct vxm_disk {
    uint64_t id;
    int64_t free_bytes;
    bool in_memory; /* tmpfs */
} vxm_disk;
/* Fails unless `folder` is one that the user may write in. */
vxm_status vxm_disk_of(vxm_host *host, const char *folder, vxm_disk *disk);

vxm_status vxm_path_folder(vxm_owner *owner, const char *path, char **folder);
bool vxm_make_folders(const char *path);

#endif
