/* What a part leaves of a pass beside its volume: the rows and totals that its tiles gave. The file appears last, and
 * so says that the part has done the pass. */
#ifndef VXM_ENGINE_SHARE_CONTRIBUTIONS_H
#define VXM_ENGINE_SHARE_CONTRIBUTIONS_H

#include "base/file.h"
#include "base/thread.h"

/* It starts the file. The number of rows in each frame follows, as int64, and then the entries. */
typedef struct vxm_pass_note {
    int64_t has_run, changed; /* a part may have nothing to do */
    int64_t tile[3];          /* of a map that runs `once` */
    int64_t frames, entry_bytes;
    uint32_t entry_sum, sum;
} vxm_pass_note;

typedef struct vxm_contribution {
    int64_t frame;
    int16_t node; /* its number in the division */
    int16_t is_total;
    int32_t bytes; /* that follow */
} vxm_contribution;

enum { VXM_CONTRIBUTION_BUFFER = 64 << 10 };

/* A file that is being written, from any thread. */
typedef struct vxm_contributions {
    vxm_file *file;
    vxm_mutex lock;
    vxm_pass_note note;
    int64_t *rows;
    int64_t held;
    char buffer[VXM_CONTRIBUTION_BUFFER];
} vxm_contributions;

vxm_status vxm_contributions_path(vxm_owner *owner, const char *folder, int pass, int part, char **path);
vxm_status vxm_create_contributions(vxm_owner *owner, const char *path, int64_t frames, vxm_contributions **made);
vxm_status vxm_add_contribution(vxm_contributions *all, vxm_contribution entry, const void *data);
/* Forgets all so far, for another try. */
void vxm_restart_contributions(vxm_contributions *all);
vxm_status vxm_finish_contributions(vxm_contributions *all);

/* `rows` has room for the frames. */
vxm_status vxm_read_pass_note(const vxm_file *file, int64_t frames, vxm_pass_note *note, int64_t *rows);
typedef vxm_status (*vxm_contribution_taker)(void *state, const vxm_contribution *entry, const void *data);
/* Gives the entries from `*done` bytes on, up to the first of a later frame, and moves that on. */
vxm_status vxm_read_contributions(vxm_owner *owner, const vxm_file *file, int64_t frames, int64_t last_frame,
                                  int64_t *done, vxm_contribution_taker take, void *state);

#endif
