/* Jobs: computing a volume into a file, into memory, into a scratch volume or for a visitor, within the budgets and
 * through any device fault that can be recovered from. Each leaves its account in the engine's record. */
#ifndef VXM_ENGINE_EXEC_JOB_H
#define VXM_ENGINE_EXEC_JOB_H

#include "engine/exec/stages.h"

typedef struct vxm_output_file {
    vxm_node *node; /* a volume, or a table */
    const char *path;
    vxm_type type;
    vxm_write_options options;
} vxm_output_file;

/* Up to VXM_MAX_TARGETS files, which then wait in the commit. A step that several need is computed once. If they have
 * ledgers that last, it does what their share still lacks and marks that as done, and the commit gets nothing. */
vxm_status vxm_job_write(vxm_commit *commit, const vxm_output_file *files, int count, bool dry_run);
vxm_status vxm_job_read(vxm_node *node, const vxm_box *box, void *data, vxm_type type);
vxm_status vxm_job_read_rows(vxm_node *node, vxm_rows_callback taker, void *user);
vxm_status vxm_job_keep(vxm_node *node);
/* One or two volumes of the same size. `box` NULL is the whole. */
vxm_status vxm_job_visit(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor);

/* A sequence is several jobs that the user sees as one: they share a record, and progress runs once over them all. Its
 * function is called first for a rehearsal, in which jobs are only planned, so that one that cannot fit is refused
 * before any starts; a dry run ends there. Each call must release the volumes that it keeps. */
typedef struct vxm_multi_stage {
    vxm_engine *engine;
    bool planning;
    bool low_memory; /* the jobs did not fit otherwise: keep nothing for speed alone */
    int64_t budget;  /* the lower of the host's and the device's, to size batches by */

    /* The engine's. */
    const char *folder;
    bool probing; /* for the least budget, whatever the disks hold */
    vxm_record record;
    double planned_seconds; /* of all jobs, by the rehearsal */
    double shown;           /* progress so far */
    vxm_progress_callback progress;
    void *progress_user;
} vxm_multi_stage;

typedef vxm_status (*vxm_jobs)(vxm_multi_stage *job, void *state);
/* Scratch files may go beside `output`, which may be NULL. */
vxm_status vxm_run_multi_stage(vxm_engine *engine, const char *output, bool dry_run, vxm_jobs jobs, void *state);
/* The volume goes in the place `nearest`, or in a later one. */
vxm_status vxm_stage_keep(vxm_multi_stage *job, vxm_node *node, vxm_place nearest);
vxm_status vxm_stage_visit(vxm_multi_stage *job, vxm_node *node, const vxm_visitor *visitor);

/* Refuses a file or dataset that any of the node's sources reads. */
vxm_status vxm_check_not_input(vxm_node *node, const char *path);

#endif
