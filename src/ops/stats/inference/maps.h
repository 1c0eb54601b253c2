/* The inference that needs whole maps: clusters, TFCE, and anything of a statistic that is not the plain t or F. */
#ifndef VXM_OPS_STATS_INFERENCE_MAPS_H
#define VXM_OPS_STATS_INFERENCE_MAPS_H

#include "engine/graph/evaluate.h"
#include "ops/stats/glm/residuals.h"

bool vxm_is_smoothed(const vxm_study *study, const vxm_test *test);
/* Its variance is smoothed, or there are variance groups, or the model is voxelwise. */
bool vxm_has_own_variance(const vxm_study *study, const vxm_test *test);

/* For the tests that need maps, once the residuals are observed: fills smoothed statistics, and the step, scores,
 * maxima and counts of each kind that needs them. The identity is in neither the maxima nor the counts. */
vxm_status vxm_infer_from_maps(vxm_multi_stage *job, vxm_residuals *residuals);

#endif
