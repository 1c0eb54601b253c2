/* Planning: cutting a graph into passes, and placing the scratch volumes between them. */
#ifndef VXM_ENGINE_PLAN_H
#define VXM_ENGINE_PLAN_H

#include "engine/pass.h"

enum { VXM_MAX_ROOTS = 2 };

typedef struct vxm_goal {
    int root_count;
    vxm_node *roots[VXM_MAX_ROOTS];
    const vxm_store *stores[VXM_MAX_ROOTS]; /* NULL to keep the one root in a scratch volume */
    vxm_box box;                            /* of the roots; its time points are those of every pass */
    const vxm_device_info *device;          /* NULL if no kernel is needed */
    vxm_footprint limits;                   /* beyond what is held already */
    const int64_t *tile;                    /* the user's wish */
    int threads;
    bool has_disk; /* whether the scratch folder is on one */
} vxm_goal;

typedef struct vxm_plan {
    vxm_node_list list;
    int *last_pass; /* for each listed node, the last pass that reads its scratch volume */
    vxm_pass *passes;
    int pass_count;
    double seconds;
    vxm_footprint peak;
    int64_t disk_bytes;
} vxm_plan;

/* Plans what is not ready yet, and describes the scratch volume of each node that a pass stores. A goal that does not
 * fit is refused with the smallest budget that would do; `held` is what the budgets cover beyond the limits. */
vxm_status vxm_plan_goal(vxm_owner *owner, const vxm_goal *goal, const vxm_footprint *held, vxm_plan **plan);

#endif
