/* Maxima and counts of the shuffles that reach a voxel's observed score. */
#ifndef VXM_OPS_STATS_INFERENCE_EXCEEDANCE_H
#define VXM_OPS_STATS_INFERENCE_EXCEEDANCE_H

#include "engine/graph/evaluate.h"
#include "ops/stats/inference/batches.h"

/* As vxm_add_refit with REFIT_COUNTS, but from the maps of one family. `observed` has a row for each test. */
vxm_status vxm_add_exceedance(vxm_graph *graph, const vxm_refit *refit, vxm_inference kind, vxm_node *maps,
                              vxm_node *observed, vxm_node **counts);

/* Runs a node of either sort, and gives the tests each batch's maxima, and its counts if they have any. */
vxm_status vxm_count_exceedances(vxm_multi_stage *job, vxm_inference kind, vxm_node *counts);

#endif
