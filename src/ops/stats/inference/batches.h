/* What a job takes the residuals through. Each batch has an equal share of the shuffles that every family has left,
 * or else the identity alone. */
#ifndef VXM_OPS_STATS_INFERENCE_BATCHES_H
#define VXM_OPS_STATS_INFERENCE_BATCHES_H

#include "ops/stats/inference/family.h"

typedef struct vxm_refit {
    vxm_residuals *residuals;
    int family_count; /* one, for maps */
    const vxm_family *families;
    bool identity;
    int64_t batches;
    /* In the copy that starts the state of a node that finds maxima: gives those of a finished batch to the tests. */
    void (*hand_out)(const struct vxm_refit *own, int64_t batch);
} vxm_refit;

enum { VXM_CHECKPOINTS = 16 }; /* batches, so that a run that is killed loses little */

/* Sets the batches: at least `least` where there are shuffles enough, and with tables that are small beside the budget.
 */
void vxm_choose_batches(vxm_refit *refit, int64_t least, int64_t budget);
int64_t vxm_batch_size(const vxm_refit *refit, const vxm_family *family);
/* The number of a batch's first shuffle. */
int64_t vxm_batch_start(const vxm_refit *refit, const vxm_family *family, int64_t batch);
/* For each shuffle of a batch of maps and each row of the design, the subject that gets it: from 1, and negative if its
 * sign is flipped. `places` gives the rows another order; or is NULL. */
void vxm_fill_subjects_of_rows(const vxm_refit *refit, int64_t batch, const int *places, int32_t *to);
/* What a node needs of its inputs: all rows of the first, which is the matrix. */
vxm_box vxm_need_whole_columns(const vxm_node *node, int input, const vxm_box *box);
/* Its results for these kinds are with the tests. */
vxm_status vxm_end_batch(const vxm_refit *refit, const vxm_inference *kinds, int kind_count, int64_t batch);

#endif
