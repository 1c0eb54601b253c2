/* The one way that outputs appear: all of a job's together, on the disk for good, or none of them. Each is written
 * under a partial name, added here when it is whole, and waits for vxm_commit_run. */
#ifndef VXM_BASE_COMMIT_H
#define VXM_BASE_COMMIT_H

#include "base/folder.h"

/* Start one as {owner}. The owner removes what was added and never committed. */
typedef struct vxm_commit {
    vxm_owner *owner;
    struct vxm_commit_entry *last;
    int open_files;
    int64_t changes; /* how often it was added to, or a waiting file was reopened */
} vxm_commit;

/* What an output may replace: nothing, anything, or else only the file that has this vxm_path_version. */
enum { VXM_REPLACE_NOTHING = 0, VXM_REPLACE_ANY = 2 };

static inline uint64_t vxm_replacing(bool force)
{
    return force ? VXM_REPLACE_ANY : VXM_REPLACE_NOTHING;
}

/* Refuses a path that exists, unless `force`. */
vxm_status vxm_check_output(vxm_runtime *runtime, const char *path, bool force);

/* A file of vxm_file_create, which may then be closed. */
vxm_status vxm_commit_add_file(vxm_commit *commit, vxm_file *file, uint64_t replaces);
vxm_status vxm_commit_add_bytes(vxm_commit *commit, const char *path, const void *data, int64_t bytes, bool force);
/* The folder must stay open until the commit has run. */
vxm_status vxm_commit_add_folder(vxm_commit *commit, vxm_new_folder *folder, bool force);
/* A stale file that goes with the commit, and stays if that fails. */
vxm_status vxm_commit_remove(vxm_commit *commit, const char *path);
/* A folder of unfinished work that its owner may remove once the commit has succeeded. */
vxm_status vxm_commit_retire(vxm_commit *commit, vxm_new_folder *folder);
/* The file that waits for this path and `may_be_reopened`, to write more into; NULL if there is none. */
vxm_status vxm_commit_reopen(vxm_commit *commit, const char *path, vxm_file **file);

/* If any output cannot take its place, the earlier ones get theirs back. */
vxm_status vxm_commit_run(vxm_commit *commit);

/* All of that for one file, which replaces whatever is there. */
vxm_status vxm_file_commit(vxm_file *file);

#endif
