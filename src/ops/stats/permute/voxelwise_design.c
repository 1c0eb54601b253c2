/* From the design and its tests to a voxelwise model.
 *
 * The design holds arbitrary numbers in place of a voxelwise regressor. Its rank, what can be estimated and which
 * shuffles differ are then as at nearly every voxel. */
#include "io/text/number.h"
#include "ops/stats/inference/combining.h"
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>

#define INDEPENDENT_SHARE 1e-7
enum { MOST_MATRIX_ROWS = 1 << 24 };

/* From 1 to 2, by SplitMix64's mixing. */
static double stand_in(int regressor, int row)
{
    uint64_t bits = ((uint64_t)regressor * VXM_MOST_SUBJECTS + (uint64_t)row + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return 1 + (double)(bits >> 11) * 0x1p-53;
}

vxm_status vxm_add_voxelwise_names(vxm_analysis *a)
{
    vxm_participants *table = a->table;
    for (int i = 0; i < a->options.regressor_count; i++) {
        const char *name = a->options.regressor_columns[i];
        vxm_number number;
        if (vxm_find_name(name, table->names) >= 0 || vxm_scan_number(name, &number))
            return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                            "with --table, --voxelwise-columns gives each image a new name for --model, but '%s' is a "
                            "number or is taken. Choose another",
                            name);
        VXM_TRY(vxm_add_image_column(table, name));
        for (int row = 0; row < table->all_rows; row++)
            table->cells[row][table->columns - 1].number = stand_in(i, row);
    }
    return VXM_OK;
}

static vxm_status mark_column(vxm_analysis *a, int column, int regressor, double **factors)
{
    if (!a->varying)
        VXM_NEW(&a->owner, a->varying, a->design.columns);
    if (a->varying[column].factors)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE, "column %d of the design would hold two voxelwise regressors. %s",
                        column + 1, a->table ? "Give their product as an image" : "Give each its own");
    VXM_NEW(&a->owner, *factors, a->design.rows);
    a->varying[column] = (vxm_voxelwise_column){regressor, *factors};
    return VXM_OK;
}

static vxm_status mark_term(vxm_analysis *a, const vxm_model_term *term, const vxm_variable *variable, int regressor)
{
    for (int column = term->first; column < term->first + term->count; column++) {
        double *factors;
        VXM_TRY(mark_column(a, column, regressor, &factors));
        for (int row = 0; row < a->design.rows; row++)
            factors[row] = vxm_design_row(&a->design, row)[column] / vxm_centred(a->table, variable, row);
    }
    return VXM_OK;
}

vxm_status vxm_mark_voxelwise_terms(vxm_analysis *a, const vxm_model_formula *formula)
{
    const int first = a->table->columns - a->table->image_columns;
    for (int regressor = 0; regressor < a->table->image_columns; regressor++) {
        int i = 0;
        while (i < formula->variable_count && formula->variables[i].column != first + regressor)
            i++;
        if (i == formula->variable_count || formula->variables[i].stated == VXM_AS_FACTOR)
            return VXM_FAIL(a->runtime, VXM_ERROR_USAGE, "the voxelwise regressor %s must be in --model, as a number",
                            a->table->names[first + regressor]);
        for (const vxm_model_term *term = formula->terms; term < formula->terms + formula->term_count; term++)
            VXM_TRY(term->variables >> i & 1 ? mark_term(a, term, &formula->variables[i], regressor) : VXM_OK);
    }
    return VXM_OK;
}

static bool excludes(const vxm_analysis *a, int regressor)
{
    return !a->table && a->options.regressor_columns[regressor][0] == '-';
}

/* As in randomise, a negative number is the first of a column for each subject, which marks where it is missing. */
static vxm_status clear_marking_columns(vxm_analysis *a, const char *name)
{
    const vxm_design *design = &a->design;
    int64_t first;
    VXM_TRY(
        vxm_parse_integer(a->runtime, "--voxelwise-columns, after its minus,", name + 1, 1, design->columns, &first));
    if (first - 1 + design->rows > design->columns)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "--voxelwise-columns %s takes a column for each of the %d subjects from there on, but %s has "
                        "only %d in all",
                        name, design->rows, design->path, design->columns);
    for (int row = 0; row < design->rows; row++)
        memset(vxm_design_row(design, row) + first - 1, 0, (size_t)design->rows * sizeof(double));
    return VXM_OK;
}

vxm_status vxm_replace_voxelwise_columns(vxm_analysis *a)
{
    const vxm_design *design = &a->design;
    for (int regressor = 0; regressor < a->options.regressor_count; regressor++) {
        const char *name = a->options.regressor_columns[regressor];
        int64_t column = 0;
        double *factors;
        if (excludes(a, regressor)) {
            VXM_TRY(clear_marking_columns(a, name));
            continue;
        }
        for (int j = 0; j < design->columns && design->column_names; j++)
            column = design->column_names[j] && strcmp(design->column_names[j], name) == 0 ? j + 1 : column;
        if (!column)
            VXM_TRY(vxm_parse_integer(a->runtime, "--voxelwise-columns, unless it names a column of the design,", name,
                                      1, design->columns, &column));
        VXM_TRY(mark_column(a, (int)column - 1, regressor, &factors));
        for (int row = 0; row < design->rows; row++) {
            factors[row] = 1;
            vxm_design_row(design, row)[column - 1] = stand_in(regressor, row) - 1.5;
        }
    }
    return VXM_OK;
}

bool vxm_varies(const vxm_analysis *a, int column)
{
    return a->varying && column < a->design.columns && a->varying[column].factors;
}

/* The model of the design with zeros in its voxelwise columns. */
static vxm_status fit_fixed_columns(vxm_analysis *a, vxm_voxelwise_model *model, vxm_linear_model *fixed)
{
    const int columns = a->model.columns;
    double *values;
    VXM_NEW(&a->owner, values, (int64_t)a->design.rows * columns);
    VXM_NEW(&a->owner, model->columns, columns);
    for (int64_t i = 0; i < (int64_t)a->design.rows * columns; i++)
        values[i] =
            vxm_varies(a, (int)(i % columns)) ? 0 : a->modelled[i] * (model->weights ? model->weights[i / columns] : 1);
    model->column_count = 0;
    for (int column = 0; column < columns; column++) {
        if (vxm_varies(a, column))
            model->columns[model->column_count++] = a->varying[column];
    }
    VXM_TRY(vxm_model_create(&a->owner, values, a->design.rows, columns, fixed));
    model->fixed_rank = fixed->rank;
    model->fixed_basis = fixed->basis;
    if (vxm_voxelwise_width(model) > VOXELWISE_MOST_COLUMNS)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "the design has rank %d, but with --voxelwise, --allow-missing or --combine the limit is %d",
                        vxm_voxelwise_width(model), VOXELWISE_MOST_COLUMNS);
    return VXM_OK;
}

/* Each parameter, and then each contrast, as weights of the fixed basis and of the voxelwise columns. */
static vxm_status translate_contrasts(vxm_analysis *a, vxm_voxelwise_model *model, const vxm_linear_model *fixed)
{
    const int columns = a->design.columns;
    double *padded, *to;
    VXM_NEW(&a->owner, padded, a->model.columns);
    VXM_NEW(&a->owner, to, (int64_t)(columns + a->contrasts.rows) * vxm_voxelwise_width(model));
    model->estimated = to;
    for (int row = -columns; row < a->contrasts.rows; row++) {
        for (int j = 0; j < columns; j++)
            padded[j] = row < 0 ? j == row + columns : vxm_design_row(&a->contrasts, row)[j];
        vxm_model_weigh(fixed, padded, to);
        to += fixed->rank;
        for (int j = 0; j < columns; j++) {
            if (vxm_varies(a, j))
                *to++ = padded[j];
        }
    }
    return VXM_OK;
}

/* Orthonormal contrasts that span the chosen ones. A single one keeps its sign. */
static vxm_status span_contrasts(vxm_analysis *a, const vxm_voxelwise_model *model, vxm_partial_test *part)
{
    const int64_t width = vxm_voxelwise_width(model);
    double *found;
    VXM_NEW(&a->owner, found, (part->rank + 1) * width);
    part->contrasts = found;
    double *next = found;
    for (int row = 0; row < a->contrasts.rows && next < found + part->rank * width; row++) {
        memcpy(next, model->estimated + (a->design.columns + row) * width, (size_t)width * sizeof *next);
        vxm_make_unit((int)width, next);
        for (const double *earlier = found; earlier < next; earlier += width) {
            const double along = vxm_dot((int)width, earlier, next);
            for (int k = 0; k < width; k++)
                next[k] -= along * earlier[k];
        }
        next += part->chosen[row] && vxm_make_unit((int)width, next) > INDEPENDENT_SHARE ? width : 0;
    }
    return VXM_OK;
}

static vxm_status list_parts(vxm_analysis *a, vxm_voxelwise_model *model)
{
    const vxm_study *study = &a->study;
    const int64_t count = (int64_t)study->test_count * model->modalities, fixed = model->fixed_rank;
    int64_t rows = 1 + (int64_t)model->column_count * study->subjects;
    model->triangle_row = (int)rows;
    rows += model->most_missing ? fixed * (fixed + 1) / 2 : 0;
    VXM_NEW(&a->owner, model->parts, count);
    VXM_NEW(&a->owner, a->part_names, count);
    for (int i = 0; i < count && rows <= MOST_MATRIX_ROWS; i++) {
        const vxm_test *test = &study->tests[i / model->modalities];
        const vxm_named_test *named = &a->named_tests[i / model->modalities];
        vxm_partial_test *part = &model->parts[i];
        *part = (vxm_partial_test){i % model->modalities, test->rank,    test->is_f,
                                   test->two_sided,       named->chosen, .first_row = (int)rows};
        rows += study->subjects + test->rank * vxm_voxelwise_width(model);
        VXM_TRY(span_contrasts(a, model, part));
        const vxm_phrase modality =
            model->modalities > 1 ? vxm_phrase_of("m%d_", part->modality + 1) : (vxm_phrase){""};
        VXM_TRY(vxm_own_text(&a->owner, &a->part_names[i], "%s%s", modality.text, named->name));
    }
    model->rows = (int)rows;
    return rows <= MOST_MATRIX_ROWS
               ? VXM_OK
               : VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                          "the subjects times the tests and images pass the limit of %d. Run fewer tests at a time",
                          MOST_MATRIX_ROWS);
}

vxm_status vxm_make_voxelwise_model(vxm_analysis *a)
{
    const vxm_permute_options *w = &a->options;
    vxm_voxelwise_model *model;
    vxm_linear_model fixed;
    const int most_missing = (int)(w->missing_share * a->study.subjects + 1e-9);
    if (a->further_images[VXM_REGRESSORS] != w->regressor_count)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                        "--voxelwise has %d images, but --voxelwise-columns has %d. Give a column for each, as in "
                        "--voxelwise-columns 3,4; or with --table, a name",
                        a->further_images[VXM_REGRESSORS], w->regressor_count);
    if (!w->regressor_count && !most_missing && !w->combining)
        return VXM_OK;
    VXM_NEW(&a->owner, model, 1);
    *model = (vxm_voxelwise_model){1 + a->further_images[VXM_MODALITIES],
                                   w->regressor_count,
                                   a->table || w->demean,
                                   .most_missing = most_missing,
                                   .combining = w->combining,
                                   .parts_each = 1,
                                   .parameter_count = w->save_fit * a->design.columns,
                                   .contrast_count = w->save_fit * a->contrasts.rows};
    for (int regressor = 0; regressor < model->regressors; regressor++) {
        model->excludes[regressor] = excludes(a, regressor);
        model->most_missing = model->excludes[regressor] && !most_missing ? a->study.subjects : model->most_missing;
    }
    a->study.voxelwise = model;
    VXM_TRY(fit_fixed_columns(a, model, &fixed));
    VXM_TRY(translate_contrasts(a, model, &fixed));
    VXM_TRY(list_parts(a, model));
    VXM_TRY(w->combining ? vxm_combine_tests(a) : VXM_OK);
    return w->combining ? vxm_make_combining_curves(&a->owner, &a->study) : VXM_OK;
}

vxm_status vxm_weigh_subjects(vxm_analysis *a, const double *weights)
{
    vxm_voxelwise_model *model = a->study.voxelwise;
    vxm_linear_model fixed;
    model->weights = weights;
    VXM_TRY(fit_fixed_columns(a, model, &fixed));
    VXM_TRY(translate_contrasts(a, model, &fixed));
    for (int i = 0; i < a->study.test_count * model->parts_each; i++)
        VXM_TRY(span_contrasts(a, model, &model->parts[i]));
    return VXM_OK;
}
