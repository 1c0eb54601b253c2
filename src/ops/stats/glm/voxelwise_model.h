/* A model that is fitted anew at each voxel: some of its columns are images, or subjects are missing there. The partial
 * tests of a non-parametric combination take this way too. */
#ifndef VXM_OPS_STATS_GLM_VOXELWISE_MODEL_H
#define VXM_OPS_STATS_GLM_VOXELWISE_MODEL_H

#include "ops/stats/inference/voxelwise_layout.cl"

#include <stdbool.h>

/* A column of the design that differs between voxels. */
typedef struct vxm_voxelwise_column {
    int regressor;
    const double *factors; /* of each subject's value */
} vxm_voxelwise_column;

/* A t contrast or an F-test of one modality. Contrasts weigh the fixed basis, and then the voxelwise columns. */
typedef struct vxm_partial_test {
    int modality, rank;
    bool is_f, two_sided;
    const bool *chosen;      /* each of the user's contrasts */
    const double *contrasts; /* `rank` independent ones */
    const float *curve;      /* in a combination: from its t, or the root of its F, to its term */
    int first_row;           /* in the matrix */
    float *statistic;        /* a result: t or F over the support */
} vxm_partial_test;

typedef struct vxm_voxelwise_model {
    int modalities, regressors; /* the study's sources hold a volume of each for each subject, in this order */
    bool centred;               /* each regressor loses its mean at each voxel */
    const double *weights;      /* of each subject's row and data, which the fixed basis has already; or NULL */
    int fixed_rank, column_count;
    const double *fixed_basis; /* orthonormal columns that span the other columns of the design */
    vxm_voxelwise_column *columns;
    bool excludes[VOXELWISE_MOST_COLUMNS]; /* each regressor that is no column, but is not 0 where a subject is missing
                                            */
    int most_missing;                      /* subjects, at a voxel that is tested */

    voxelwise_combining combining;
    const float *curve; /* from the combined terms to z */
    int parts_each;     /* partial tests, for each of the study's tests */
    vxm_partial_test *parts;

    /* With `wants_fit`: contrasts for the design's parameters, and then the user's. */
    int parameter_count, contrast_count;
    const double *estimated;

    /* The rows of the matrix. A voxel's degrees of freedom come first, or 0 if it is left out. Then its columns, made
     * orthonormal to the fixed ones. With missing subjects, the triangle that does so for the fixed ones follows. Each
     * partial test then has the data less its nuisance, of length 1 and NaN for a missing subject; and the weights of
     * the orthonormal columns in each of its effects. */
    int triangle_row, rows;

    /* Results, as maps over the support. */
    float *freedom;
    float *estimates;   /* the parameters, the contrasts, and the variance of each contrast */
    uint8_t *uncovered; /* with `most_missing`: the statuses that the coverage gave */
} vxm_voxelwise_model;

static inline int vxm_voxelwise_width(const vxm_voxelwise_model *model)
{
    return model->fixed_rank + model->column_count;
}

#endif
