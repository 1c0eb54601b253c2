/* The seeded watershed, for operations that find their own seeds. */
#ifndef VXM_OPS_LABEL_WATERSHED_H
#define VXM_OPS_LABEL_WATERSHED_H

#include "ops/operation.h"

/* The mask may be NULL. `connectivity` is as vxm_arg_connectivity gives it. `is_sparse` tells the planner that most
 * voxels are likely to be masked or NaN. */
vxm_status vxm_watershed(vxm_graph *graph, vxm_node *image, vxm_node *seeds, vxm_node *mask, int connectivity,
                         bool is_sparse, vxm_node **result);

#endif
