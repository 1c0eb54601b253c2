/* The planner at work: engine/plan/plan.c searches for cuts, and engine/plan/layout.c and fitting.c turn each choice of
 * them into a plan. */
#ifndef VXM_ENGINE_PLAN_PLANNER_H
#define VXM_ENGINE_PLAN_PLANNER_H

#include "engine/plan/plan.h"

typedef struct vxm_planned_node {
    bool chosen;   /* by the search */
    bool repeated; /* by the search: each pass that needs it computes it, and all that only it needs */
    bool cut;
    bool must_stand; /* a user of it needs it stored */
    bool shared;     /* several passes need it, and could each read or compute it */
    int runs;        /* how many passes compute it, at most */
    int user;        /* the pass and the space that it is computed in, or that it has none or several */
    int step;        /* in the pass being built */
    int first_pass;
    vxm_box extent;
} vxm_planned_node;

typedef struct planner {
    vxm_goal goal;
    vxm_runtime *runtime;
    vxm_plan *plan;
    vxm_planned_node *items;
    vxm_step *steps;
    int step_count, step_room, space_count;
    vxm_place best_place;
    double arena_share; /* of the device's budget, for packed volumes; with 0, none is packed */
    bool may_use_host;  /* for batches; the last resort */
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

static inline bool is_live(const planner *p, int item, int pass)
{
    return p->items[item].cut && p->items[item].first_pass <= pass && pass <= p->plan->last_pass[item];
}

/* What scratch volumes and tiles may take of the host. */
static inline int64_t host_room(const planner *p)
{
    return p->goal.limits.host_bytes - p->plan->table_bytes;
}

#define SCRATCH_SHARE 0.7 /* of a budget; the rest is for tiles */

/* engine/plan/traffic.c: replaces a plan that fits by a faster one, if packing or repeating gives one. */
void vxm_reduce_traffic(planner *p);

/* engine/plan/packing.c */
bool vxm_may_pack(const planner *p, const vxm_node *node);
/* Chooses the volumes that are packed, and gives their arena what they are expected to need. */
void vxm_plan_arena(planner *p);
/* Once the other volumes have their places: lets the arena have what they leave of the RAM. */
void vxm_finish_arena(planner *p, int64_t others_in_ram);
/* Adds what the arena and its volumes hold in each place while a pass runs. */
void vxm_count_arena(const planner *p, int pass, int64_t live[VXM_ON_DISK + 1]);
int64_t vxm_most_arena_on_disk(const planner *p, int pass);

/* engine/plan/fitting.c. `live` is what the device holds already. */
bool vxm_fits_device(const planner *p, const vxm_node *node, int64_t live);
int64_t vxm_device_room(const planner *p);
int64_t vxm_table_share(const planner *p);
void vxm_place_scratch(planner *p);
/* Shares what the scratch volumes leave among passes that run together. False if they do not fit. */
bool vxm_choose_tiles(planner *p, int first, int count);

/* Builds the plan for the cuts now chosen, and returns its time: infinite if it does not fit. */
double vxm_lay_out(planner *p);

#endif
