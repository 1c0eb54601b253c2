/* Filters over a neighbourhood, for operations that are built from them. */
#ifndef VXM_OPS_RANK_FILTERS_H
#define VXM_OPS_RANK_FILTERS_H

#include "ops/morphology/neighbourhood.h"

vxm_status vxm_mean(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result);
vxm_status vxm_variance(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result);
vxm_status vxm_percentile(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, double percent,
                          vxm_node **result);

#endif
