/* One frame over many parts. The graph is divided into passes that all parts do side by side, each on a box of its
 * own. The division follows from the graph and the number of parts alone, so that all agree on any devices and budgets.
 * Within a pass, a part plans and tiles its box as any job does. */
#ifndef VXM_ENGINE_SHARE_DIVISION_H
#define VXM_ENGINE_SHARE_DIVISION_H

#include "engine/plan/target.h"
#include "engine/share/shared_volume.h"

typedef struct vxm_shared_node {
    vxm_node *node;
    int number;    /* in the division */
    bool stored;   /* a map whose values lie in the shared folder */
    bool has_pass; /* those, and the reductions that read voxels */
    int last_use;  /* the number of the last node whose pass reads it; the count of all for the outputs' pass */
    vxm_share_grid grid;

    /* A part's own job knows nothing of loops, so they are taken out of the nodes. */
    vxm_loop *loop;
    bool in_body;

    /* Once its pass is done. */
    int pass;
    bool merged;
    vxm_shared_volume volume;
} vxm_shared_node;

typedef struct vxm_division {
    int count;
    vxm_shared_node *nodes; /* each after all that it needs */
} vxm_division;

/* Until the owner is emptied, each node's state points to its entry. */
vxm_status vxm_divide_graph(vxm_owner *owner, const vxm_target *targets, int target_count, int parts,
                            vxm_division **division);
/* A checksum of its passes, for the journal. */
uint32_t vxm_division_sum(const vxm_division *division);

/* Calls `visit` for the root, and for each node that its pass computes or reads; some more than once. The root is read
 * too, and no more, if it `is_done`. */
typedef vxm_status (*vxm_shared_visitor)(void *state, vxm_shared_node *node, bool is_computed);
vxm_status vxm_visit_pass(vxm_shared_node *root, bool is_done, vxm_shared_visitor visit, void *state);
/* The same for the last pass, in which the target is written. */
vxm_status vxm_visit_outputs(const vxm_target *target, vxm_shared_visitor visit, void *state);

static inline bool vxm_is_done_before_outputs(const vxm_shared_node *root)
{
    return root->stored || vxm_is_reduction(root->node);
}

static inline bool vxm_ends_loop(const vxm_shared_node *own)
{
    return own->loop && own->loop->end == own->node;
}

#endif
