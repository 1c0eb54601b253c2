/* From the design to the study's model. */
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>

vxm_status vxm_design_of_ones(vxm_owner *owner, const char *name, int rows, int columns, vxm_design *design)
{
    *design = (vxm_design){name, rows, columns, .values = NULL};
    VXM_NEW(owner, design->values, (int64_t)rows * columns);
    VXM_NEW(owner, design->lines, rows);
    for (int64_t i = 0; i < (int64_t)rows * columns; i++)
        design->values[i] = 1;
    return VXM_OK;
}

/* Removing the mean from the data and the design is fitting an intercept beside the centred columns. */
static vxm_status demean(vxm_analysis *a, double **values)
{
    const int rows = a->design.rows, columns = a->design.columns;
    bool moved = false;
    VXM_NEW(&a->owner, *values, (int64_t)rows * (columns + 1));
    for (int j = 0; j <= columns; j++) {
        double sum = 0, least = INFINITY, most = -INFINITY;
        for (int i = 0; i < rows && j < columns; i++) {
            const double value = vxm_design_row(&a->design, i)[j];
            sum += value;
            least = fmin(least, value);
            most = fmax(most, value);
        }
        moved |= fabs(sum) > 1e-4 && !vxm_varies(a, j);
        for (int64_t i = 0; i < rows; i++)
            (*values)[i * (columns + 1) + j] = j == columns    ? 1
                                               : least == most ? 0
                                                               : vxm_design_row(&a->design, i)[j] - sum / rows;
    }
    if (moved)
        VXM_WARN(a->runtime, "--demean removes the mean from the columns of %s as well as from the data",
                 a->design.path);
    return VXM_OK;
}

/* The design with a last column of ones. */
static vxm_status add_intercept(vxm_analysis *a)
{
    const int rows = a->design.rows, columns = a->design.columns;
    double *values;
    VXM_NEW(&a->owner, values, (int64_t)rows * (columns + 1));
    for (int64_t i = 0; i < rows; i++) {
        memcpy(values + i * (columns + 1), vxm_design_row(&a->design, i), (size_t)columns * sizeof *values);
        values[i * (columns + 1) + columns] = 1;
    }
    a->revised = true;
    VXM_WARN(a->runtime, "%s has no intercept, so one is added. To take the data's mean to be 0, add --intercept no",
             a->design.path);
    a->modelled = values;
    return vxm_model_create(&a->owner, values, rows, columns + 1, &a->model);
}

static vxm_status create_model(vxm_analysis *a)
{
    enum { COPIES = 3 }; /* centred, scaled, and the singular vectors */
    const vxm_design *design = &a->design;
    const int64_t bytes = COPIES * (int64_t)design->rows * (design->columns + 1) * (int64_t)sizeof(double);
    double *values = design->values;
    if (design->columns > VXM_MOST_DESIGN_COLUMNS)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT, "%s has %d columns, but the limit is %d", design->path,
                        design->columns, VXM_MOST_DESIGN_COLUMNS);
    VXM_TRY(vxm_check_holding(a, bytes, VXM_SLACK_BYTES, "the design's matrices"));
    if (a->options.demean)
        VXM_TRY(demean(a, &values));
    a->modelled = values;
    VXM_TRY(vxm_model_create(&a->owner, values, design->rows, design->columns + a->options.demean, &a->model));
    if (a->model.has_intercept || !a->options.intercept)
        return VXM_OK;
    VXM_TRY(vxm_check_holding(a, bytes, VXM_SLACK_BYTES, "the design's matrices"));
    return add_intercept(a);
}

vxm_status vxm_fit_model(vxm_analysis *a)
{
    const vxm_design *design = &a->design;
    const vxm_linear_model *model = &a->model;
    VXM_TRY(create_model(a));
    if (model->rank >= design->rows)
        return VXM_FAIL(
            a->runtime, VXM_ERROR_INPUT,
            "%s has rank %d%s, which leaves no degrees of freedom to %d subject%s. Add subjects, or drop columns",
            design->path, model->rank, model->columns > design->columns ? " with the mean" : "", design->rows,
            design->rows == 1 ? "" : "s");
    if (model->rank < model->columns)
        vxm_notify(a->runtime, VXM_NOTE, "the columns of %s depend on each other, so there are %d degrees of freedom",
                   design->path, design->rows - model->rank);
    if (model->condition > 1e6)
        VXM_WARN(a->runtime,
                 "the columns of %s nearly depend on each other (condition %.1e), so results may hang on their "
                 "last digits. Drop a column, or centre them",
                 design->path, model->condition);
    if (!model->has_intercept && !a->options.intercept_stated)
        VXM_WARN(a->runtime,
                 "%s has no intercept, so the data's mean is taken to be 0. Add a column of ones, or --demean",
                 design->path);
    a->study.rank = model->rank;
    a->study.basis = model->basis;
    return VXM_OK;
}
