/* A job in progress. engine/job.c sets it up, engine/run.c runs it and engine/recovery.c keeps it going. */
#ifndef VXM_ENGINE_RUN_H
#define VXM_ENGINE_RUN_H

#include "engine/plan.h"
#include "engine/stages.h"

enum { VXM_MOST_RECOVERIES = 64 };

typedef struct vxm_run {
    vxm_owner owner;
    vxm_engine *engine;
    vxm_host *host;

    /* What is asked. */
    int root_count;
    vxm_node *roots[VXM_MAX_ROOTS];
    vxm_store stores[VXM_MAX_ROOTS]; /* unused if `keep` */
    vxm_box box;
    bool keep, dry_run;
    const vxm_visitor *visitor;
    vxm_losses losses;

    /* How far it is. */
    vxm_node_list *all;
    bool needs_device, started;
    int64_t host_bytes_before; /* held at the start; later rounds must not count the formats' workspaces twice */
    char *scratch_folder;
    vxm_disk scratch_disk;
    int64_t batch;    /* time points that go through all passes together */
    vxm_box *pending; /* what the last pass has still to do; the next box is the last */
    int pending_count;

    /* Recovery. */
    int64_t device_budget;
    int64_t planned_device_bytes;
    int halvings, losses_of_device;
} vxm_run;

vxm_status vxm_run_to_end(vxm_run *run);

/* After a round has failed with `status`: clears the error and prepares another try, or returns what to report. */
vxm_status vxm_recover(vxm_run *run, vxm_status status, bool while_planning);

#endif
