/* A forest of voxels, as a map. */
#ifndef VXM_OPS_SEGMENT_VOTES_H
#define VXM_OPS_SEGMENT_VOTES_H

#include "ops/segment/bank.h"

enum { VXM_VOTED_CLASS, VXM_VOTED_CONFIDENCE, VXM_VOTED_PROBABILITIES };

typedef struct vxm_voting {
    const vxm_feature_bank *bank;
    const vxm_model *model;
    vxm_node *mask; /* uint8; or NULL */
    uint32_t only;  /* the class that becomes 1, and the others 0; or 0 */
} vxm_voting;

/* The result has this info. Each call computes the features anew, since storing them would cost more. */
vxm_status vxm_add_votes(vxm_graph *graph, const vxm_voting *voting, int what, const vxm_info *info, vxm_node **result);

#endif
