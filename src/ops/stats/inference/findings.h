/* What one test found under one kind of inference: its significant clusters, and a picture. */
#ifndef VXM_OPS_STATS_INFERENCE_FINDINGS_H
#define VXM_OPS_STATS_INFERENCE_FINDINGS_H

#include "io/picture/picture.h"
#include "ops/stats/inference/significance.h"

/* Significant voxels of one sign that touch. */
typedef struct vxm_finding {
    int64_t voxels;
    int64_t peak; /* the place in the support of its strongest statistic */
    double p;     /* the least corrected one */
    double mass;  /* the sum of the statistic */
} vxm_finding;

typedef struct vxm_findings {
    const vxm_study *study;
    const vxm_test *test;
    vxm_inference kind;
    const vxm_null *null;
    double alpha;

    /* Filled by vxm_list_findings. The largest comes first. */
    float threshold;
    int64_t count, voxels;
    vxm_finding *clusters;
} vxm_findings;

vxm_status vxm_list_findings(vxm_owner *owner, vxm_findings *findings);
bool vxm_is_significant(const vxm_findings *findings, int64_t place);
/* Three views through the highest peak, and the null distribution. The findings must have been listed. */
vxm_status vxm_draw_findings(vxm_owner *owner, const vxm_findings *findings, const vxm_info *grid, const char *title,
                             vxm_picture *picture);

#endif
