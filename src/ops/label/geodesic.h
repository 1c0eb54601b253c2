/* Grey reconstruction, for operations that are built from it. */
#ifndef VXM_OPS_LABEL_GEODESIC_H
#define VXM_OPS_LABEL_GEODESIC_H

#include "ops/operation.h"

/* By dilation; the two have one type. `connectivity` is as for a flood. */
vxm_status vxm_grey_reconstruct(vxm_graph *graph, vxm_node *marker, vxm_node *mask, int connectivity,
                                vxm_node **result);

#endif
