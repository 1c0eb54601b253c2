/* The planner at work: engine/plan/plan.c searches for cuts, and engine/plan/layout.c and fitting.c turn each choice of
 * them into a plan. */
#ifndef VXM_ENGINE_PLAN_PLANNER_H
#define VXM_ENGINE_PLAN_PLANNER_H

#include "engine/plan/plan.h"

typedef struct vxm_planned_node {
    bool chosen; /* by the search */
    bool cut;
    int user; /* the pass and the space that it is computed in, or that it has none or several */
    int step; /* in the pass being built */
    int first_pass;
    vxm_box extent;
} vxm_planned_node;

typedef struct planner {
    vxm_goal goal;
    vxm_runtime *runtime;
    vxm_plan *plan;
    vxm_planned_node *items;
    vxm_step *steps;
    int step_count;
    vxm_place best_place;
    bool may_use_host; /* for batches; the last resort */
} planner;

static inline bool is_due(const planner *p, int target)
{
    return vxm_target_is_due(&p->goal.targets[target], &p->goal.batch);
}

static inline vxm_box current_box(const planner *p, const vxm_node *node)
{
    return p->items[vxm_node_index(node)].extent;
}

static inline vxm_box box_due(const planner *p, const vxm_target *target)
{
    vxm_box box = target->box;
    box.first[VXM_T] = VXM_MAX(box.first[VXM_T], p->goal.batch.first);
    box.end[VXM_T] = VXM_MIN(box.end[VXM_T], p->goal.batch.end);
    return box;
}

/* The node's input is in a space of its own. */
static inline bool needs_other_box(const vxm_node *node)
{
    return node->work.reads.need && !node->work.reads.nearby;
}

/* A state or the end of a loop. */
static inline bool is_rotated(const vxm_node *node)
{
    return node->loop && (!node->in_body || node == node->loop->end);
}

/* engine/plan/extent.c: sets each node's extent. */
void vxm_find_extents(planner *p);

/* engine/plan/fitting.c. `live` is what the device holds already. */
bool vxm_fits_device(const planner *p, const vxm_node *node, int64_t live);
int64_t vxm_table_share(const planner *p);
void vxm_place_scratch(planner *p);
/* Shares what the scratch volumes leave among passes that run together. False if they do not fit. */
bool vxm_choose_tiles(planner *p, int first, int count);

/* Builds the plan for the cuts now chosen, and returns its time: infinite if it does not fit. */
double vxm_lay_out(planner *p);

#endif
