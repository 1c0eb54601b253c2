/* Checkpoints of a subjob that several runs share or resume. The engine keeps a file for each part in the job's
 * journal, decides when to save it, and guards it with a checksum; the subjob says what goes into it. */
#ifndef VXM_ENGINE_GRAPH_CHECKPOINT_H
#define VXM_ENGINE_GRAPH_CHECKPOINT_H

#include "engine/graph/graph.h"
#include "io/journal.h"

typedef struct vxm_checkpoints {
    struct vxm_engine *engine;
    vxm_journal *journal; /* has this run's share */
    bool joining;         /* all parts have run, and this run only puts them together */
    /* The engine's caller adds to the journal, and opens it. */
    vxm_status (*open)(struct vxm_checkpoints *checkpoints);
    double next_save;
} vxm_checkpoints;

/* One part's file, in order. Reading past its end sets `damaged`, and reads nothing. */
typedef struct vxm_checkpoint_file {
    vxm_file *file;
    int64_t at;
    uint32_t sum;
    bool damaged;
} vxm_checkpoint_file;
vxm_status vxm_checkpoint_put(vxm_checkpoint_file *file, const void *data, int64_t bytes);
vxm_status vxm_checkpoint_get(vxm_checkpoint_file *file, void *data, int64_t bytes);
/* After the last get: sets `damaged` unless the checksum is right. */
vxm_status vxm_checkpoint_verify(vxm_checkpoint_file *file);

typedef vxm_status (*vxm_checkpoint_user)(void *state, vxm_checkpoint_file *file);

/* Before the work: opens the journal. When joining, it refuses unless every part is done. */
vxm_status vxm_begin_checkpoints(vxm_checkpoints *checkpoints);
/* `read` is not called if the part has saved none. */
vxm_status vxm_load_checkpoint(const vxm_checkpoints *checkpoints, int part, vxm_checkpoint_user read, void *state);
/* Saves only if enough work has been done since the last time. */
vxm_status vxm_offer_checkpoint(vxm_checkpoints *checkpoints, vxm_checkpoint_user write, void *state);
/* After the work: if this run is a part or resumes, saves and marks its share as done. */
vxm_status vxm_end_checkpoints(vxm_checkpoints *checkpoints, vxm_checkpoint_user write, void *state);

#endif
