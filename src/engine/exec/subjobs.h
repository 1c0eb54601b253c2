/* Running the subjobs that deferred nodes wait for, before the job that needs those nodes. */
#ifndef VXM_ENGINE_EXEC_SUBJOBS_H
#define VXM_ENGINE_EXEC_SUBJOBS_H

#include "engine/engine.h"

typedef struct vxm_job {
    vxm_node *const *roots;
    int root_count;
    bool dry_run;
    bool checks_first; /* a dry run of it comes before the subjobs, so that a bad output costs no work */
    vxm_status (*run)(void *state, bool dry_run); /* or NULL */
    void *state;
} vxm_job;

/* They share one record and one progress. */
vxm_status vxm_run_with_subjobs(const vxm_job *job);

#endif
