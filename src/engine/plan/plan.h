/* Planning: cutting a graph into passes, and placing the scratch volumes between them. */
#ifndef VXM_ENGINE_PLAN_PLAN_H
#define VXM_ENGINE_PLAN_PLAN_H

#include "engine/plan/pass.h"
#include "engine/storage/arena.h"

typedef struct vxm_goal {
    int target_count;
    vxm_target *targets; /* only those that are due count */
    vxm_span batch, channels;
    bool by_boxes;                 /* all nodes are maps, and need hold only what the targets' boxes need of them */
    const vxm_device_info *device; /* NULL if no kernel is needed */
    const vxm_device_info *cpu;
    vxm_footprint limits; /* beyond what is held already */
    const int64_t *tile;  /* as the user set it */
    int threads;
    vxm_variants variants;
    bool has_disk; /* whether the scratch folder is on one */
    bool may_pack;
} vxm_goal;

typedef struct vxm_plan {
    vxm_node_list list;
    int *last_pass; /* for each listed node, the last pass that reads its scratch volume */
    vxm_pass *passes;
    int pass_count;
    double seconds;
    vxm_footprint peak;
    vxm_arena_layout arena; /* all 0 if nothing is packed */
    int64_t disk_bytes;     /* if the volumes pack as expected */
    int64_t most_disk_bytes;
    int64_t dense_disk_bytes; /* of the volumes that are not packed */
    int64_t table_bytes;      /* the part of the peak that is set aside for tables */
    int64_t table_records;    /* the part of that which is for their records and files, and not for pages */
} vxm_plan;

/* Of its volume, that a reduction which picks its own boxes is taken to read. */
#define VXM_SOME_BOXES 0.05

static inline bool vxm_reads_some_boxes(const vxm_pass *pass)
{
    return pass->reduced && (pass->reduced->work.reduce.next_box || pass->reduced->work.schedule.no_tiles);
}

/* How many passes from this one on hold their buffers at once: those of a loop, or else one. */
int vxm_passes_together(const vxm_plan *plan, int first);

/* Plans what is not ready yet, and describes the scratch volume of each node that a pass stores. A goal that does not
 * fit is refused with the smallest budget that would do; `held` is what the budgets cover beyond the limits. */
vxm_status vxm_plan_goal(vxm_owner *owner, const vxm_goal *goal, const vxm_footprint *held, vxm_plan **plan);

#endif
