/* Non-parametric combination (Pesarin; Winkler and others, 2016): the functions from each partial statistic to its
 * term, and from the terms together to z. */
#ifndef VXM_OPS_STATS_INFERENCE_COMBINING_H
#define VXM_OPS_STATS_INFERENCE_COMBINING_H

#include "ops/stats/inference/study.h"

/* Gives the study's voxelwise model and its partial tests their curves. */
vxm_status vxm_make_combining_curves(vxm_owner *owner, const vxm_study *study);

#endif
