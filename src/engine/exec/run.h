/* A job in progress. engine/exec/job.c sets it up, engine/exec/run.c takes it through its batches, engine/exec/passes.c
 * runs the passes of one, and engine/exec/recovery.c keeps it going. */
#ifndef VXM_ENGINE_EXEC_RUN_H
#define VXM_ENGINE_EXEC_RUN_H

#include "engine/exec/job.h"
#include "engine/plan/plan.h"

enum { VXM_MOST_RECOVERIES = 64 };

/* The engine's device, while a job that is too short for it runs on the CPU. */
typedef struct vxm_device_aside {
    bool is_set;
    vxm_device_info chosen;
    vxm_device *device;
} vxm_device_aside;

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
    bool is_shared;        /* it is a pass of a frame that several parts share (engine/share/part.h) */
    vxm_page_pool *tables; /* with those that the parts have merged; or NULL */

    /* How far it is. */
    vxm_node_list *all;
    bool inexact; /* its results agree between tilings and devices only to rounding */
    bool needs_device, started, warned_of_host;
    vxm_device_aside aside;
    int64_t host_bytes_before; /* held at the start; later batches must not count the formats' workspaces twice */
    char *scratch_folder;
    vxm_disk scratch_disk;
    vxm_span times;     /* of the whole job */
    int64_t batch_size; /* time points that go through all passes together */
    vxm_arena *arena;   /* while a plan that packs is running */

    /* The cache. */
    bool reuses_totals, remembers_totals;
    vxm_record earlier; /* of the jobs that filled it for this one */

    /* Recovery. */
    int64_t device_budget;
    int64_t planned_device_bytes, planned_host_bytes;
    int halvings, losses_of_device;
    bool overflowed; /* the last plan's arena did */
    bool unpacked;   /* so no later plan has one */
} vxm_run;

vxm_target vxm_new_target(vxm_node *node);
/* Starts the engine's record anew. The end empties the run's owner, and gives the first error. */
vxm_run vxm_begin_run(vxm_engine *engine, vxm_target *targets, int count, bool dry_run);
vxm_status vxm_run_to_end(vxm_run *run);
vxm_status vxm_end_run(vxm_run *run, vxm_status status);
/* Puts a conversion to the type before a target, if the device is the place for it. */
vxm_status vxm_convert_result(vxm_run *run, vxm_target *target, vxm_type type);
vxm_target vxm_visited_target(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor);

typedef enum vxm_cache_use {
    VXM_ONLY_USES,
    VXM_FILLS_CACHE,
    VXM_FILLS_ENTRY, /* on behalf of a job that fills the cache, whose keys it takes */
} vxm_cache_use;
/* A whole job, which leaves deferred nodes to its caller. */
vxm_status vxm_fill_array(vxm_node *node, const vxm_box *box, void *data, vxm_type type, vxm_cache_use use);

bool vxm_needs_whole_frames(const vxm_node *node);

/* Whether the node keeps the job from taking a few of its `all` channels, or time points, at a time. */
bool vxm_mixes_frames(const vxm_node *node, int axis, int64_t all);
/* For a target that is a box of its volume: has the run compute no more than that needs. */
vxm_status vxm_narrow_run(vxm_run *run);
/* For targets with journals that last: leaves pending what falls to this part, and no earlier run has done. A
 * shared frame may have earlier passes to do instead, and then `is_last` is false. */
vxm_status vxm_take_share(vxm_run *run, vxm_journal *const *journals, bool *is_last);

/* engine/exec/batches.c. Planning a batch also records the plan, claims its memory and checks the disks. */
void vxm_choose_batch(vxm_run *run);
vxm_status vxm_plan_batch(vxm_run *run, vxm_owner *owner, const vxm_span *batch, vxm_plan **plan);
/* The planner's time for the job on the chosen device; infinite if it does not fit. It leaves no trace. */
double vxm_estimate_run(vxm_run *run);
/* engine/exec/short_jobs.c: whether the CPU is now the chosen device, until the engine's own is restored. */
bool vxm_take_cpu_if_short(vxm_run *run);
void vxm_restore_device(vxm_run *run);

/* NULL unless it is a file, or names one. */
const char *vxm_folder_of_target(const vxm_target *target);
vxm_status vxm_choose_scratch_folder(vxm_run *run);
/* Refuses outputs and scratch volumes that their disks cannot hold. */
vxm_status vxm_check_disks(const vxm_run *run, const vxm_plan *plan);
vxm_status vxm_start_outputs(vxm_run *run);

/* Runs a batch's plan, and writes its rows of tables. */
vxm_status vxm_run_passes(vxm_run *run, const vxm_plan *plan, const vxm_span *batch);
/* Runs the prepared passes of a loop's body to its last iteration. Progress goes from `from` towards `to`. */
vxm_status vxm_run_loop(vxm_owner *owner, vxm_flow *flows, int count, double from, double to);

/* The names of what a pass computes. */
vxm_phrase vxm_pass_steps(const vxm_pass *pass);
/* Puts a plan into the engine's record. `held` is what the budgets cover beside it. */
void vxm_record_plan(const vxm_run *run, const vxm_plan *plan, const vxm_footprint *held);
/* After the plan has run: adds what its arena moved and spilt. */
void vxm_record_arena(const vxm_run *run, const vxm_plan *plan);

/* For messages: "same result", or what holds instead. */
const char *vxm_sameness(const vxm_run *run);

/* After a batch has failed with `status`: clears the error and prepares another try, or returns what to report. */
vxm_status vxm_recover(vxm_run *run, vxm_status status, bool while_planning);

#endif
