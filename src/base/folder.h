/* Writing a folder so that it appears whole or not at all, in one run or in many. */
#ifndef VXM_BASE_FOLDER_H
#define VXM_BASE_FOLDER_H

#include "base/file.h"

#define VXM_NOTES_NAME "voxmill-notes"

typedef enum vxm_open_mode {
    VXM_FRESH,   /* in PATH.partial, discarding what is there */
    VXM_RESUMED, /* in a PATH.partial that has notes, or else in PATH.parts, keeping what is there */
    VXM_SHARED,  /* in PATH.parts, beside other runs */
} vxm_open_mode;

typedef struct vxm_new_folder {
    vxm_runtime *runtime;
    char *final_path;
    char *partial_path; /* holds the next four */
    char *path;         /* where the files go */
    char *notes;        /* for what is no part of the result */
    char *aside;        /* where an earlier folder waits to be removed */
    vxm_file *lock;     /* a file, since a lock on a folder does not reach other clients of NFS */
    bool claimed;
    bool counts;                      /* this run alone fills it */
    atomic_int_fast64_t files, bytes; /* that it then put there */
    atomic_bool
        lasting; /* else its owner removes it. It starts so unless it is fresh, and ends when it is committed. */
} vxm_new_folder;

/* Where that would be, without touching the disk. */
vxm_status vxm_folder_place(vxm_owner *owner, const char *path, vxm_open_mode mode, char **partial_path);
vxm_status vxm_folder_create(vxm_owner *owner, const char *path, vxm_open_mode mode, vxm_new_folder **folder);
/* Writes a file whole, making the folders in its name. Any thread may call it. */
vxm_status vxm_folder_put(vxm_new_folder *folder, const char *name, const void *data, int64_t bytes);
/* Removes a file that an earlier run may have put. */
void vxm_folder_drop(const vxm_new_folder *folder, const char *name);
/* Refuses a folder that was deleted, or taken over by another run; and the same for one that lacks what was put. */
vxm_status vxm_folder_check_ours(const vxm_new_folder *folder);
vxm_status vxm_folder_check_whole(const vxm_new_folder *folder);
/* Waits until all that was put would outlast a loss of power. */
vxm_status vxm_folder_sync(const vxm_new_folder *folder);

/* A private folder for temporary files, which its owner removes. It may be removed earlier, too. */
vxm_status vxm_temporary_folder(vxm_owner *owner, char **path);
void vxm_remove_temporary_folder(void *path);

#endif
