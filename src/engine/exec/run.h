/* A job in progress. engine/exec/job.c sets it up, engine/exec/run.c takes it through its rounds, engine/exec/passes.c
 * runs the passes of one, and engine/exec/recovery.c keeps it going. */
#ifndef VXM_ENGINE_EXEC_RUN_H
#define VXM_ENGINE_EXEC_RUN_H

#include "engine/exec/stages.h"
#include "engine/plan/plan.h"

enum { VXM_MOST_RECOVERIES = 64 };

typedef struct vxm_run {
    vxm_owner owner;
    vxm_engine *engine;
    vxm_runtime *runtime;

    /* What is asked. */
    int target_count;
    vxm_target *targets;
    vxm_commit *commit; /* takes the targets that are files */
    bool dry_run;
    bool narrowed; /* to a share or a box; only then are the next two set */
    vxm_span channels;
    bool by_boxes;

    /* How far it is. */
    vxm_node_list *all;
    bool inexact; /* its results agree between tilings and devices only to rounding */
    bool needs_device, started, warned_of_host;
    int64_t host_bytes_before; /* held at the start; later rounds must not count the formats' workspaces twice */
    char *scratch_folder;
    vxm_disk scratch_disk;
    vxm_span times; /* of the whole job */
    int64_t batch;  /* time points that go through all passes together */

    /* Recovery. */
    int64_t device_budget;
    int64_t planned_device_bytes;
    int halvings, losses_of_device;
} vxm_run;

vxm_status vxm_run_to_end(vxm_run *run);

/* Whether the node keeps the job from taking a few of its `all` channels, or time points, at a time. */
bool vxm_mixes_frames(const vxm_node *node, int axis, int64_t all);
/* For a target that is a box of its volume: has the run compute no more than that needs. */
vxm_status vxm_narrow_run(vxm_run *run);
/* For targets with ledgers that last: leaves pending what falls to this part, and no earlier run has done. */
vxm_status vxm_take_share(vxm_run *run, vxm_journal *const *journals);

vxm_status vxm_choose_scratch_folder(vxm_run *run);
/* Refuses outputs and scratch volumes that their disks cannot hold. */
vxm_status vxm_check_disks(const vxm_run *run, const vxm_plan *plan);
vxm_status vxm_start_outputs(vxm_run *run);

/* Runs a round's plan, and writes its rows of tables. */
vxm_status vxm_run_passes(vxm_run *run, const vxm_plan *plan, const vxm_span *round);
/* Runs the prepared passes of a loop's body to its last turn. Progress goes from `from` towards `to`. */
vxm_status vxm_run_loop(vxm_owner *owner, vxm_flow *flows, int count, double from, double to);

/* The names of what a pass computes. */
vxm_phrase vxm_pass_steps(const vxm_pass *pass);
/* Puts a plan into the engine's record. `held` is what the budgets cover beside it. */
void vxm_record_plan(const vxm_run *run, const vxm_plan *plan, const vxm_footprint *held);

/* For messages: "same result", or what holds instead. */
const char *vxm_sameness(const vxm_run *run);

/* After a round has failed with `status`: clears the error and prepares another try, or returns what to report. */
vxm_status vxm_recover(vxm_run *run, vxm_status status, bool while_planning);

#endif
