/* Files, read and written by offset from any number of threads. Errors name the file and the cause. */
#ifndef VXM_BASE_FILE_H
#define VXM_BASE_FILE_H

#include "base/path.h"

typedef intptr_t vxm_handle;
#define VXM_NO_HANDLE ((vxm_handle)-1)

/* Closed by its owner. */
typedef struct vxm_file {
    vxm_runtime *runtime;
    const char *path; /* as messages name it */
    int64_t size;     /* when it was opened */
    vxm_handle handle;
    const char *memory; /* the contents of one that is on no disk; or NULL */
    char *partial_path; /* of an output */
    char *final_path;
    bool waits;                    /* for a commit, which now answers for the partial file */
    atomic_int_fast64_t *unsynced; /* bytes of an output that the system has not yet been asked to store */
    bool may_be_reopened;          /* while it waits */
    bool unproven;                 /* it was there already, and could not be locked */
    bool mappable;                 /* its space is reserved, on a disk that writes in place */
} vxm_file;

/* Fills the places of standard streams that are closed, so that no file takes one and is then printed into. */
void vxm_guard_standard_streams(void);
/* For a file that another library has opened for reading: it may then be replaced while it is open, as ours may. */
void vxm_let_file_move(int descriptor);

vxm_status vxm_file_open(vxm_owner *owner, const char *path, vxm_file **file);
/* A file on disk; or, with `data`, one that is in memory, which messages call by the path. */
typedef struct vxm_file_source {
    const char *path;
    const void *data;
    int64_t bytes;
} vxm_file_source;
#define VXM_ON_PATH(where) ((vxm_file_source){.path = (where)})
/* For reading. The source's memory must outlast the file. */
vxm_status vxm_file_open_source(vxm_owner *owner, vxm_file_source source, vxm_file **file);
/* Has no name on disk, so it vanishes even if the process is killed. */
vxm_status vxm_file_create_scratch(vxm_owner *owner, const char *folder, vxm_file **file);
/* Writes go to PATH.partial, which its owner removes unless it joins a commit (base/commit.h). */
vxm_status vxm_file_create(vxm_owner *owner, const char *path, vxm_file **file);
/* Writes a small file whole, for notes and caches: a loss of power may still cut it short. */
vxm_status vxm_file_save(vxm_runtime *runtime, const char *path, const void *data, int64_t bytes);
/* The same, unless it exists. Any number of processes, on any machines, may try at once. */
vxm_status vxm_file_save_first(vxm_runtime *runtime, const char *path, const void *data, int64_t bytes);
/* It need not exist. */
vxm_status vxm_file_remove(vxm_runtime *runtime, const char *path);
/* Opens or creates a file that keeps its contents, for this run alone. `what` is what another run would be writing. */
vxm_status vxm_file_continue(vxm_owner *owner, const char *path, const char *what, vxm_file **file);

/* Before its owner would. */
void vxm_file_close(vxm_file *file);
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

#endif
