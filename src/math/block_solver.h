/* Block-sparse least squares: many small nodes, with quadratic regularisers that link pairs of them.
 *
 * A node's step is `terms` vectors of three numbers. The steps s minimise the sum over nodes of s' H s - 2 g' s,
 * with H the Hessian and g the negative gradient, and over links of e' stiffness e for each axis, where e = gap + step
 * of a - step of b. */
#ifndef VXM_MATH_BLOCK_SOLVER_H
#define VXM_MATH_BLOCK_SOLVER_H

#include "base/memory.h"

enum { VXM_MOST_TERMS = 10 };

typedef struct vxm_link {
    int a, b;
    double stiffness[3][3], gap[9]; /* so linked nodes have at most three terms */
} vxm_link;

typedef struct vxm_network {
    int terms, node_count, link_count;
    double *hessians, *negative_gradients, *steps; /* node after node; Hessians must be positive definite */
    vxm_link *links;
} vxm_network;

/* All is zero, and there are no links yet. */
vxm_status vxm_new_network(vxm_owner *owner, int terms, int node_count, int most_links, vxm_network *network);
/* With the solver's own memory. */
int64_t vxm_network_bytes(int terms, int64_t node_count, int64_t most_links);
vxm_status vxm_solve_network(vxm_owner *owner, vxm_network *network);

#endif
