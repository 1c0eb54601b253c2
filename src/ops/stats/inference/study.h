/* The heavy part of a permutation test: from subjects, a model and shuffles to statistics and their null maxima. */
#ifndef VXM_OPS_STATS_INFERENCE_STUDY_H
#define VXM_OPS_STATS_INFERENCE_STUDY_H

#include "ops/stats/cluster/spatial.h"
#include "ops/stats/glm/voxelwise_model.h"

/* Row k has a number for each subject: the design row that it gets, from 1, and negative where its sign is flipped.
 * The first row is the identity. */
typedef struct vxm_shuffles {
    int64_t count;
    const int32_t *rows;
    int64_t unmade; /* the last rows, if they are only reserved. Such shuffles serve for a dry run alone. */
} vxm_shuffles;

/* A t contrast or an F-test, by Freedman-Lane. All of the design's span but `effect` is its nuisance. */
typedef struct vxm_test {
    bool is_f;
    int rank;                     /* 1 for t */
    const double *effect;         /* `rank` orthonormal columns within the design's span, one after another */
    const vxm_shuffles *shuffles; /* tests that point to the same ones share their products */
    bool infers[VXM_INFERENCES];
    /* For all kinds but VXM_BY_VOXEL. TFCE takes F as z. If `steps` is NULL and `step_count` is not 0, the step is the
     * observed maximum divided by `step_count`; otherwise it is the first of `steps`. */
    vxm_scoring scoring[VXM_INFERENCES];
    bool two_sided;

    /* The shuffles still to do, for each kind. Those before `next` are in the maxima and counts. */
    int64_t next[VXM_INFERENCES], end;

    /* Results. The arrays for voxels are maps over the support, and hold 0 where a voxel was left out. */
    float *statistic;              /* what inference is of: t or F at the full degrees of freedom, or else z */
    float *reported;               /* if that is not what a user is given: v, G, or a voxelwise model's t or F */
    float *scores[VXM_INFERENCES]; /* of each kind inferred; for VXM_BY_VOXEL the statistic, or its size */
    float *maxima[VXM_INFERENCES]; /* for each shuffle; the first is the observed maximum, bit for bit */
    uint32_t
        *counts[VXM_INFERENCES]; /* with `uncorrected`, for voxels and TFCE: shuffles that reach the voxel's score */
    double step;                 /* that TFCE took */
} vxm_test;

typedef enum vxm_voxel_status {
    VXM_TESTED,
    VXM_NOT_FINITE,
    VXM_CONSTANT,
    VXM_PERFECT_FIT,
    VXM_NOT_ESTIMABLE,
    VXM_NOT_COVERED, /* outside some subject's field of view */
    VXM_VOXEL_STATUSES
} vxm_voxel_status;

/* What an exact 0 in a subject is: a value; missing if it lies in a region of zeros (coverage.c); always missing. */
typedef enum vxm_zeros { VXM_ZEROS_DATA, VXM_ZEROS_AUTO, VXM_ZEROS_MISSING } vxm_zeros;

/* It is looked for only in studies where some voxel is 0 in some subjects and not in others. */
typedef struct vxm_coverage {
    bool known;
    int64_t lacking;        /* voxels that are left out */
    int narrowest;          /* the subject with the fewest voxels that are not 0 */
    double narrowest_share; /* of the voxels that any subject covers */
} vxm_coverage;

/* A score reaches another unless it is lower by more than 1e-5 of it, so that rounding does not break true ties. Below
 * 1 the margin stays at 1e-5, since a t near zero is no more precise. */
bool vxm_ties_or_exceeds(float score, float observed);

typedef struct vxm_study {
    /* The frames of these sources, in order, are the subjects. All have the support's grid. Further ones may follow,
     * for the voxelwise model. */
    int source_count, further_count;
    vxm_node *const *sources;
    vxm_support support;

    int subjects, rank;  /* the degrees of freedom are their difference */
    const double *basis; /* `rank` orthonormal columns that span the design, one after another */
    int test_count;
    vxm_test *tests;
    double variance_sigma[3]; /* in voxels; zeros for no smoothing. Only t contrasts are smoothed. */
    const int *groups;        /* the variance group of each row of the design, from 0; or NULL */
    int group_count;
    vxm_voxelwise_model *voxelwise; /* or NULL. With it, `basis` and the effects serve only to choose shuffles. */
    bool uncorrected;
    bool wants_fit;
    vxm_zeros zeros;
    int64_t reserve;    /* bytes that count as held during the jobs, and that work between them may use */
    const char *output; /* a path beside which scratch files may go */

    /* Called on any thread after each batch, while the tests' `next`, maxima and counts agree; or NULL. With
     * `resumable`, there are several batches even where that costs time. */
    vxm_status (*after_batch)(void *state);
    /* Called once the coverage is known and all shuffles are to do again, to restore earlier runs' results; or NULL. */
    vxm_status (*after_restart)(void *state);
    void *state;
    bool resumable;

    /* Results. */
    vxm_coverage coverage;
    uint8_t *statuses;  /* a vxm_voxel_status for each voxel; any but VXM_TESTED is left out */
    float *projections; /* with `wants_fit`: the data on each column of the basis, a map each */
    float *variance;    /* with `wants_fit`: of the residuals */
} vxm_study;

/* Of all sources: first the subjects' data, and then any regressors. */
static inline int vxm_study_data_volumes(const vxm_study *study)
{
    return study->subjects * (study->voxelwise ? study->voxelwise->modalities : 1);
}

static inline int vxm_study_volumes(const vxm_study *study)
{
    return vxm_study_data_volumes(study) + (study->voxelwise ? study->subjects * study->voxelwise->regressors : 0);
}

static inline bool vxm_combines(const vxm_study *study)
{
    return study->voxelwise && study->voxelwise->combining;
}

static inline bool vxm_freedom_varies(const vxm_study *study)
{
    return study->voxelwise && (study->voxelwise->regressors || study->voxelwise->most_missing);
}

static inline bool vxm_infers_from_z(const vxm_study *study)
{
    return study->groups || vxm_combines(study);
}

static inline const float *vxm_reported_statistic(const vxm_test *test)
{
    return test->reported ? test->reported : test->statistic;
}

/* Allocates the results, and leaves all shuffles to do. */
vxm_status vxm_begin_study(vxm_owner *owner, vxm_study *study);
/* Finds the observed scores and does the shuffles that are left, within the budgets; the engine's record covers all of
 * its jobs, and progress runs once from 0 to 1. A dry run fills only the record, and reads no voxels. */
vxm_status vxm_run_study(vxm_study *study, bool dry_run);
/* Once all shuffles are done: adds the identity to the results. */
void vxm_end_study(const vxm_study *study);

#endif
