/* From the design to the study's model. */
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>

#define NARROW_RANGE 1e-3   /* of a column's size */
#define ROUNDED_RANGE 1e-5  /* a column within this is a constant that was written with few digits */
#define WORST_CONDITION 1e9 /* t is then right to about 1e-6 */

vxm_status vxm_design_of_ones(vxm_owner *owner, const char *name, int rows, int columns, vxm_design *design)
{
    *design = (vxm_design){name, rows, columns, .values = NULL};
    VXM_NEW(owner, design->values, (int64_t)rows * columns);
    VXM_NEW(owner, design->lines, rows);
    for (int64_t i = 0; i < (int64_t)rows * columns; i++)
        design->values[i] = 1;
    return VXM_OK;
}

/* Of a column's values but 0. */
static double range_of(const vxm_design *design, int column, double *least)
{
    double most = -INFINITY;
    *least = INFINITY;
    for (int i = 0; i < design->rows; i++) {
        const double value = vxm_design_row(design, i)[column];
        *least = value != 0 ? fmin(*least, value) : *least;
        most = value != 0 ? fmax(most, value) : most;
    }
    return most - *least;
}

double vxm_column_offset(const vxm_analysis *a, int column)
{
    double least;
    const double range = range_of(&a->design, column, &least);
    return !a->table && range > ROUNDED_RANGE && range < NARROW_RANGE * fabs(least) ? least : 0;
}

/* Times in nanoseconds are rounded as they are read, which no centring undoes. */
static vxm_status check_digits(const vxm_analysis *a)
{
    for (int j = 0; j < a->design.columns && !a->table; j++) {
        double least;
        const double range = range_of(&a->design, j, &least);
        if (isfinite(least) && fabs(least) >= 0x1p53 && range * WORST_CONDITION < fabs(least))
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "column %d of %s is near %.6g, and varies in its last digits at most, which a double does "
                            "not hold. Subtract its least value from it",
                            j + 1, a->design.path, least);
    }
    return VXM_OK;
}

/* What the design spans once its columns' offsets are subtracted. With them, a column may pass for the intercept, or
 * be lost beside it. */
typedef struct shifted_design {
    int column; /* the one whose offset is largest; -1 if none has any, and then the rest is not known */
    double offset;
    int rank;
    bool has_intercept;
} shifted_design;

static vxm_status shift_design(const vxm_analysis *a, vxm_owner *owner, shifted_design *shifted)
{
    const int rows = a->design.rows, columns = a->design.columns;
    vxm_linear_model model;
    double *values;
    VXM_NEW(owner, values, (int64_t)rows * columns);
    for (int j = 0; j < columns; j++) {
        const double offset = vxm_column_offset(a, j);
        if (fabs(offset) > fabs(shifted->offset))
            *shifted = (shifted_design){j, .offset = offset};
        for (int64_t i = 0; i < rows; i++) {
            const double value = vxm_design_row(&a->design, i)[j];
            values[i * columns + j] = value != 0 ? value - offset : 0;
        }
    }
    if (shifted->column < 0)
        return VXM_OK;
    VXM_TRY(vxm_model_create(owner, values, rows, columns, &model));
    shifted->rank = model.rank;
    shifted->has_intercept = model.has_intercept;
    return VXM_OK;
}

static vxm_status check_offsets(const vxm_analysis *a, const shifted_design *shifted)
{
    const vxm_linear_model *model = &a->model;
    const bool is_lost = model->has_intercept && model->rank < shifted->rank + !shifted->has_intercept;
    if (shifted->column < 0 || (!is_lost && model->condition <= WORST_CONDITION))
        return VXM_OK;
    return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                    "column %d of %s varies too little beside its size of %.6g, so rounding would spoil the fit. "
                    "Subtract %.17g from its values, or centre it",
                    shifted->column + 1, a->design.path, shifted->offset, shifted->offset);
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
    vxm_owner passing = {.runtime = a->runtime};
    shifted_design shifted = {.column = -1};
    const vxm_status status = a->options.demean ? demean(a, &values) : shift_design(a, &passing, &shifted);
    vxm_empty(&passing);
    VXM_TRY(status);
    a->modelled = values;
    VXM_TRY(vxm_model_create(&a->owner, values, design->rows, design->columns + a->options.demean, &a->model));
    a->model.has_intercept &= shifted.column < 0 || shifted.has_intercept;
    if (!a->model.has_intercept && a->options.intercept) {
        VXM_TRY(vxm_check_holding(a, bytes, VXM_SLACK_BYTES, "the design's matrices"));
        VXM_TRY(add_intercept(a));
    }
    return check_offsets(a, &shifted);
}

vxm_status vxm_fit_model(vxm_analysis *a)
{
    const vxm_design *design = &a->design;
    const vxm_linear_model *model = &a->model;
    VXM_TRY(check_digits(a));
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
