/* The minimum cut between a source and a sink, in a graph with integer capacities. */
#ifndef VXM_MATH_MIN_CUT_H
#define VXM_MATH_MIN_CUT_H

#include "base/memory.h"

enum { VXM_MOST_CUT_EDGES = (1 << 30) - 1, VXM_MOST_CAPACITY = (1 << 30) - 1 };
enum { VXM_IN_NO_TREE, VXM_WITH_SOURCE, VXM_WITH_SINK };

typedef struct vxm_cut_node {
    int64_t possible; /* the capacity from the source, less that to the sink */
    int64_t stamp;    /* the augmentation at which `depth` was known */
    int32_t first_arc, parent, depth, next_active, next_orphan;
    int32_t tree;
} vxm_cut_node;

/* Edge e has the arcs 2e, from its first node to its second, and 2e + 1 back. */
typedef struct vxm_arc {
    int32_t to, next, capacity;
} vxm_arc;

typedef struct vxm_cut {
    vxm_runtime *runtime;
    int32_t node_count, edge_count;
    vxm_cut_node *nodes;
    vxm_arc *arcs;
} vxm_cut;

/* With room for `edges`, and none joined. */
vxm_status vxm_cut_create(vxm_owner *owner, int32_t nodes, int32_t edges, vxm_cut *cut);
void vxm_cut_join(vxm_cut *cut, int32_t first, int32_t second);
/* Uses up the supplies and capacities that the caller has set. The nodes whose tree is then VXM_WITH_SOURCE are the
 * source's side of a minimum cut, and the smallest such side. */
vxm_status vxm_cut_find(const vxm_cut *cut);

#endif
