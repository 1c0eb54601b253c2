/* Jobs: computing volumes into files or scratch volumes, within the budgets and through any device fault that can be
 * recovered from. engine/graph/evaluate.h has those that operations may start. Each leaves the engine's record. */
#ifndef VXM_ENGINE_EXEC_JOB_H
#define VXM_ENGINE_EXEC_JOB_H

#include "engine/exec/stages.h"
#include "engine/graph/deferred.h"

typedef struct vxm_output_file {
    vxm_node *node;
    const char *path;
    vxm_type type;
    vxm_write_options options;
} vxm_output_file;

/* Up to VXM_MAX_TARGETS files, which then wait in the commit. A step that several need is computed once. If they have
 * journals that last, it does what their share still lacks and marks that as done, and the commit gets nothing. */
vxm_status vxm_job_write(vxm_commit *commit, const vxm_output_file *files, int count, bool dry_run);
/* Computes the volume and holds it. It then no longer depends on its past (engine/storage/keep.c). */
vxm_status vxm_job_keep(vxm_node *node);
/* Runs or plans the subjobs that a node waits for, and nothing more. */
vxm_status vxm_job_prepare(vxm_node *node, bool dry_run);
/* Runs a subjob that has inputs, after those that they wait for. Does not mark it as done. */
vxm_status vxm_job_run_subjob(vxm_subjob *subjob, bool dry_run);

/* Refuses a file or dataset that any step behind the node reads. */
vxm_status vxm_check_not_input(vxm_node *node, const char *path);

#endif
