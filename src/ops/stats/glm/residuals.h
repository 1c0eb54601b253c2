/* The subjects after the design is fitted, in double on the host: all that a shuffle needs of a voxel, as a float32
 * matrix. x runs over the voxels. Its rows are the subjects' residuals and then each test's effects, all in units of
 * the residuals' deviation; and last that deviation. A voxel that is left out has no residuals, and NaN for the rest.
 * A voxelwise model has other rows, which its header lists.
 */
#ifndef VXM_OPS_STATS_GLM_RESIDUALS_H
#define VXM_OPS_STATS_GLM_RESIDUALS_H

#include "ops/stats/inference/study.h"

typedef struct vxm_residuals {
    vxm_study *study;
    vxm_node *matrix;
    int effects;        /* of all tests */
    int *first_effects; /* for each test */
    double *weights;    /* of the basis's columns in each effect */

    /* Until `observed` is set, reading the matrix also fills these, the voxel statuses, the statistics and the fit. */
    bool observed;
    uint32_t largest_deviation; /* the bits of a float */

    /* Reading fails with this set at a voxel that some subject may lack, while the study's coverage is not known. */
    uint32_t met_zeros;

    /* Its own. */
    const vxm_store *subjects;
    vxm_reader reader;
} vxm_residuals;

/* `subjects` holds the matrix of vxm_add_gathered, on the host. */
vxm_status vxm_add_residuals(vxm_graph *graph, vxm_study *study, const vxm_store *subjects, vxm_residuals **residuals);

#endif
