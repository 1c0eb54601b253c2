/* The subjects' values within the support, as a matrix: x runs over the voxels and y over the subjects. */
#ifndef VXM_OPS_STATS_INFERENCE_SUBJECTS_H
#define VXM_OPS_STATS_INFERENCE_SUBJECTS_H

#include "engine/graph/evaluate.h"
#include "ops/stats/inference/study.h"

/* Gives a source, in a type that holds all values exactly. Unless any box of the files can be read cheaply, they are
 * read now, once, and it is kept on the host. */
vxm_status vxm_add_gathered(vxm_graph *graph, vxm_multi_stage *job, const vxm_study *study, vxm_node **matrix);

#endif
