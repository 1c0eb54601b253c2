/* The kernel that reduces by pairs of labels. */
#ifndef VXM_OPS_MEASURE_PAIRS_H
#define VXM_OPS_MEASURE_PAIRS_H

#include "kernels/per_label.h"
#include "ops/measure/pairs.cl"

extern const vxm_kernel vxm_pairs_kernel;
/* As the operation touching. */
vxm_status vxm_touching(vxm_graph *graph, vxm_node *labels, vxm_node **result);

#endif
