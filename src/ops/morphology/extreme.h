/* The minimum and maximum over a box or a sphere, for operations that are built from them. */
#ifndef VXM_OPS_MORPHOLOGY_EXTREME_H
#define VXM_OPS_MORPHOLOGY_EXTREME_H

#include "ops/morphology/neighbourhood.h"

vxm_status vxm_minimum(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result);
vxm_status vxm_maximum(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result);

#endif
