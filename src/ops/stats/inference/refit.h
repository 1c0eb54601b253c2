/* Nodes that take the residuals through shuffles, with a time point for each batch. */
#ifndef VXM_OPS_STATS_INFERENCE_REFIT_H
#define VXM_OPS_STATS_INFERENCE_REFIT_H

#include "ops/stats/inference/batches.h"
#include "ops/stats/inference/refit_params.cl"

/* `smoothed` is for REFIT_SMOOTHED. The last batch of maps is filled up with the last shuffle's. A node for maxima or
 * counts is run by vxm_count_exceedances; without counts, its own values mean nothing. */
vxm_status vxm_add_refit(vxm_graph *graph, const vxm_refit *refit, refit_result result, vxm_node *smoothed,
                         vxm_node **node);
/* welch.c: the same maps for variance groups, of v or G; or of the z that has the same tail. */
vxm_status vxm_add_welch(vxm_graph *graph, const vxm_refit *refit, bool as_z, vxm_node **maps);
/* voxelwise.c: those of a voxelwise model; with `as_z`, F goes as z. */
vxm_status vxm_add_voxelwise(vxm_graph *graph, const vxm_refit *refit, bool as_z, vxm_node **maps);

#endif
