/* The class and the run of each volume, for cross-validation. */
#ifndef VXM_OPS_FMRI_CONDITIONS_H
#define VXM_OPS_FMRI_CONDITIONS_H

#include "ops/operation.h"

typedef struct vxm_conditions {
    int times, classes, folds;
    int *class_of; /* -1 for a volume that is left out */
    int *fold_of;
    bool has_runs; /* which are the folds; else those are stretches of the one run */
} vxm_conditions;

/* `wanted` lists the classes with commas between, or is NULL for all. Every class must be in two folds. */
vxm_status vxm_read_conditions(vxm_owner *owner, const vxm_arg *table, const char *wanted, int times,
                               vxm_conditions *conditions);
/* Exchanges the classes of whole blocks within each fold. `blocks` is room for a number for each volume. */
void vxm_shuffle_blocks(const vxm_conditions *conditions, uint64_t *random, int *blocks, int *shuffled);

#endif
