/* With X = U S V' D, where D holds the lengths of the columns, the parameters are D^-1 V S^-1 U'y. A contrast c is
 * estimable if c D^-1 lies in the span of V. Its estimate is w'y with w in the span of X, and w is orthogonal to every
 * fit that has c'b = 0: so w is the effect, and the rest of the span the nuisance. */
#include "ops/stats/glm/model.h"

#include "base/elementary.h"

#include <math.h>
#include <string.h>

#define LEAST_SINGULAR_SHARE 1e-11 /* of the largest singular value */
#define LEAST_EFFECT_SHARE 1e-8
#define SPAN_TOLERANCE 1e-6 /* how far a unit vector may be from a span that holds it */

static int rank_of(const vxm_svd *svd, double share)
{
    int rank = 0;
    while (rank < svd->count && svd->values[rank] > share * svd->values[0])
        rank++;
    return rank;
}

/* Reflects the `count` numbers at each of `places` places in the plane that has this unit normal. */
static void reflect(double *values, int64_t places, int64_t place_stride, int count, int64_t stride,
                    const double *normal)
{
    for (double *at = values; at < values + places * place_stride; at += place_stride) {
        double along = 0;
        for (int k = 0; k < count; k++)
            along += at[k * stride] * normal[k];
        for (int k = 0; k < count; k++)
            at[k * stride] -= 2 * along * normal[k];
    }
}

/* A large mean then stays out of the other projections, which are stored in single precision. */
static vxm_status put_intercept_first(vxm_owner *owner, vxm_linear_model *model)
{
    double *normal;
    VXM_NEW(owner, normal, model->rank + 1);
    for (int64_t k = 0; k < model->rank; k++) {
        for (int i = 0; i < model->subjects; i++)
            normal[k] += model->basis[k * model->subjects + i] / sqrt(model->subjects);
    }
    model->has_intercept = 1 - vxm_dot(model->rank, normal, normal) < 1e-10;
    if (!model->has_intercept)
        return VXM_OK;
    vxm_make_unit(model->rank, normal);
    normal[0] += copysign(1, normal[0]);
    vxm_make_unit(model->rank, normal);
    reflect(model->basis, model->subjects, 1, model->rank, model->subjects, normal);
    reflect(model->inverse, model->columns, model->rank, model->rank, 1, normal);
    return VXM_OK;
}

vxm_status vxm_model_create(vxm_owner *owner, const double *design, int subjects, int columns, vxm_linear_model *model)
{
    const vxm_svd *svd = &model->svd;
    double *scaled;
    *model = (vxm_linear_model){subjects, columns, .rank = 0};
    VXM_NEW(owner, scaled, (int64_t)subjects * columns);
    VXM_NEW(owner, model->lengths, columns);
    for (int64_t j = 0; j < columns; j++) {
        for (int64_t i = 0; i < subjects; i++)
            scaled[j * subjects + i] = design[i * columns + j];
        model->lengths[j] = vxm_make_unit(subjects, scaled + j * subjects);
    }
    VXM_TRY(vxm_decompose(owner, subjects, columns, scaled, &model->svd));
    const int rank = model->rank = rank_of(svd, LEAST_SINGULAR_SHARE);
    model->basis = svd->left;
    model->condition = rank ? svd->values[0] / svd->values[rank - 1] : 1;
    VXM_NEW(owner, model->inverse, (int64_t)columns * rank);
    for (int64_t j = 0; j < columns; j++) {
        for (int64_t k = 0; k < rank && model->lengths[j] > 0; k++)
            model->inverse[j * rank + k] = svd->right[k * columns + j] / svd->values[k] / model->lengths[j];
    }
    return put_intercept_first(owner, model);
}

bool vxm_model_estimates(const vxm_linear_model *model, const double *contrast)
{
    double whole = 0, within = 0;
    for (int j = 0; j < model->columns; j++) {
        if (contrast[j] != 0 && model->lengths[j] == 0)
            return false;
        whole = vxm_hypot(whole, contrast[j] != 0 ? contrast[j] / model->lengths[j] : 0);
    }
    for (int64_t k = 0; k < model->rank; k++) {
        double along = 0;
        for (int j = 0; j < model->columns; j++)
            along += contrast[j] != 0 ? model->svd.right[k * model->columns + j] * contrast[j] / model->lengths[j] : 0;
        within = vxm_hypot(within, along);
    }
    return within > whole * (1 - SPAN_TOLERANCE * SPAN_TOLERANCE / 2);
}

void vxm_model_weigh(const vxm_linear_model *model, const double *contrast, double *weights)
{
    for (int k = 0; k < model->rank; k++) {
        weights[k] = 0;
        for (int64_t j = 0; j < model->columns; j++)
            weights[k] += contrast[j] * model->inverse[j * model->rank + k];
    }
}

vxm_status vxm_model_effect(vxm_owner *owner, const vxm_linear_model *model, const double *weights, int count,
                            const double **effect, int *rank)
{
    double *directions, *columns;
    vxm_svd svd;
    VXM_NEW(owner, directions, (int64_t)count * model->rank);
    memcpy(directions, weights, (size_t)count * (size_t)model->rank * sizeof *weights);
    for (int64_t i = 0; i < count; i++)
        vxm_make_unit(model->rank, directions + i * model->rank);
    *rank = 1;
    if (count > 1) {
        VXM_TRY(vxm_decompose(owner, model->rank, count, directions, &svd));
        *rank = rank_of(&svd, LEAST_EFFECT_SHARE);
        directions = svd.left;
    }
    VXM_NEW(owner, columns, (int64_t)*rank * model->subjects);
    for (int64_t e = 0; e < *rank; e++) {
        for (int64_t k = 0; k < model->rank; k++) {
            for (int i = 0; i < model->subjects; i++)
                columns[e * model->subjects + i] +=
                    directions[e * model->rank + k] * model->basis[k * model->subjects + i];
        }
    }
    *effect = columns;
    return VXM_OK;
}
