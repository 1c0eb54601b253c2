/* Tells the zeros that pad a subject outside its field of view from zeros that are values. */
#ifndef VXM_OPS_STATS_INFERENCE_COVERAGE_H
#define VXM_OPS_STATS_INFERENCE_COVERAGE_H

#include "engine/graph/evaluate.h"
#include "ops/stats/inference/study.h"

/* Reads the matrix of vxm_add_gathered once. Gives VXM_NOT_COVERED to the voxels that some subjects lack, and fills the
 * study's `coverage`. The voxel statuses must all be VXM_TESTED. */
vxm_status vxm_find_coverage(const vxm_multi_stage *job, vxm_study *study, const vxm_store *subjects);
/* The least memory that this takes. */
int64_t vxm_coverage_workspace(const vxm_study *study);

#endif
