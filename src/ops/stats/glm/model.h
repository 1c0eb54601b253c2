/* The algebra of a linear model, of any rank. A contrast has a weight for each column of the design. */
#ifndef VXM_OPS_STATS_GLM_MODEL_H
#define VXM_OPS_STATS_GLM_MODEL_H

#include "math/algebra.h"

typedef struct vxm_linear_model {
    int subjects, columns, rank;
    double *basis;      /* `rank` orthonormal columns that span the design, one after another */
    bool has_intercept; /* the design spans a constant, which is then the first column of the basis */
    double condition;   /* of the design with its columns scaled to length 1, within its rank */
    double *inverse;    /* parameter j is row j of this times the data's projections on the basis */

    double *lengths; /* of the design's columns */
    vxm_svd svd;     /* of the scaled design; its left vectors became the basis */
} vxm_linear_model;

/* The design is given row after row. A design of zeros has rank 0. */
vxm_status vxm_model_create(vxm_owner *owner, const double *design, int subjects, int columns, vxm_linear_model *model);
/* Whether the data determine the contrast's value. */
bool vxm_model_estimates(const vxm_linear_model *model, const double *contrast);
/* The `rank` weights that take the projections to the contrast's value. */
void vxm_model_weigh(const vxm_linear_model *model, const double *contrast, double *weights);
/* Orthonormal columns that span what `count` sets of weights test, and their number. One set keeps its sign. */
vxm_status vxm_model_effect(vxm_owner *owner, const vxm_linear_model *model, const double *weights, int count,
                            const double **effect, int *rank);

#endif
