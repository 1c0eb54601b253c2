/* From the descriptors of one frame's supervoxels to their classes: the forest's votes, and then refinement. */
#ifndef VXM_OPS_SEGMENT_CLASSIFY_H
#define VXM_OPS_SEGMENT_CLASSIFY_H

#include "io/model.h"
#include "ops/segment/pairing.h"

enum { VXM_BY_CONTRAST, VXM_BY_POTTS, VXM_UNREFINED };

typedef struct vxm_classifier {
    vxm_model model;
    int refinement;
    double smoothness;
    uint32_t only;      /* the class that becomes 1, and the others 0; or 0 */
    vxm_node *contacts; /* vxm_meeting rows; NULL if unrefined */
    vxm_table *votes;   /* gets a byte for each class, beside each row */
} vxm_classifier;

typedef struct vxm_classification {
    int64_t supervoxels, changed;
    uint32_t restored; /* a class that refinement would have erased; or 0 */
    double energy[2];  /* before refinement and after */
} vxm_classification;

/* Refuses a frame whose graph would not fit. `node` is any of the job's. */
vxm_status vxm_check_refinement(vxm_node *node, const vxm_classifier *classifier, int64_t supervoxels,
                                int64_t contacts);

/* Appends a vxm_lookup_row to the node's rows for each supervoxel of the frame: its class, and as `high` the bits of
 * the share of trees that voted for it. */
vxm_status vxm_classify_frame(vxm_node *node, const vxm_classifier *classifier, vxm_table *descriptors, uint32_t frame,
                              vxm_classification *outcome);

#endif
