/* From the contrasts and the F-tests to the study's tests. */
#include "base/elementary.h"
#include "math/distributions.h"
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>

#define ROUNDING 1e-12 /* of the largest value in a column */
#define LARGEST_P 0.1  /* a cluster threshold up to this is taken to be a p-value */

vxm_status vxm_read_contrasts(vxm_analysis *a)
{
    const vxm_design *design = &a->design, *contrasts = &a->contrasts;
    VXM_TRY(a->options.contrasts.path ? vxm_design_read(&a->owner, a->options.contrasts, "name", &a->contrasts)
                                      : vxm_design_of_ones(&a->owner, "the test of the mean", 1, 1, &a->contrasts));
    VXM_TRY(vxm_settle_numbered_header(a, &a->contrasts));
    VXM_TRY(vxm_drop_index_columns(a));
    const vxm_names columns = {design->path, "column", design->column_names, design->columns};
    VXM_TRY(vxm_match_columns(&a->owner, &a->contrasts, &columns, a->options.contrasts_by_name, &a->revised));
    if (contrasts->columns != design->columns)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s, line %d: a contrast has %d number%s, but %s has %d column%s. Give one for each",
                        contrasts->path, contrasts->lines[0], contrasts->columns, contrasts->columns == 1 ? "" : "s",
                        design->path, design->columns, design->columns == 1 ? "" : "s");
    a->t_count = a->options.f_only ? 0 : contrasts->rows;
    return VXM_OK;
}

static const char *title_of(const vxm_design *matrix, int row)
{
    return matrix->row_names ? matrix->row_names[row] : NULL;
}

static vxm_status refuse_contrast(const vxm_analysis *a, int row, bool empty)
{
    const vxm_design *contrasts = &a->contrasts;
    if (a->table)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT, "--test '%s' %s", title_of(contrasts, row),
                        empty ? "weighs nothing"
                              : "cannot be estimated: a combination of levels has no participant, or one column of "
                                "--model follows from others");
    vxm_phrase name = vxm_phrase_of("%s, line %d: contrast %d", contrasts->path, contrasts->lines[row], row + 1);
    if (title_of(contrasts, row))
        vxm_append(name.text, sizeof name.text, " (%s)", title_of(contrasts, row));
    if (empty)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT, "%s is all zeros, and tests nothing. Leave it out", name.text);
    return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                    "%s cannot be estimated: it weighs a column of %s that is zero or follows from others%s. Drop that "
                    "column, or test a difference between such columns",
                    name.text, a->design.path, a->options.demean ? " once --demean has removed the means" : "");
}

static vxm_status weigh_contrasts(vxm_analysis *a)
{
    const vxm_design *contrasts = &a->contrasts;
    double *padded;
    VXM_NEW(&a->owner, padded, a->model.columns);
    VXM_NEW(&a->owner, a->weights, (int64_t)contrasts->rows * a->model.rank);
    for (int row = 0; row < contrasts->rows; row++) {
        bool empty = true;
        for (int j = 0; j < contrasts->columns; j++) {
            padded[j] = vxm_design_row(contrasts, row)[j];
            empty &= padded[j] == 0;
        }
        if (empty || !vxm_model_estimates(&a->model, padded))
            return refuse_contrast(a, row, empty);
        vxm_model_weigh(&a->model, padded, a->weights + (int64_t)row * a->model.rank);
    }
    return VXM_OK;
}

static vxm_status read_f_tests(vxm_analysis *a, vxm_design *choices)
{
    if (!a->options.f_tests.path)
        return a->options.f_only ? vxm_design_of_ones(&a->owner, "", 1, a->contrasts.rows, choices) : VXM_OK;
    VXM_TRY(vxm_design_read(&a->owner, a->options.f_tests, "name", choices));
    VXM_TRY(vxm_settle_numbered_header(a, choices));
    const vxm_names contrasts = {a->contrasts.path, "contrast", a->contrasts.row_names, a->contrasts.rows};
    VXM_TRY(vxm_match_columns(&a->owner, choices, &contrasts, a->options.f_tests_by_name, &a->revised));
    if (choices->columns != a->contrasts.rows)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s, line %d: an F-test has %d numbers, but %s has %d contrasts. Give a 0 or 1 for each",
                        choices->path, choices->lines[0], choices->columns, a->contrasts.path, a->contrasts.rows);
    for (int row = 0; row < choices->rows; row++) {
        int ones = 0, zeros = 0;
        for (int j = 0; j < choices->columns; j++) {
            ones += vxm_design_row(choices, row)[j] == 1;
            zeros += vxm_design_row(choices, row)[j] == 0;
        }
        if (!ones || ones + zeros < choices->columns)
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "%s, line %d: F-test %d must have a 1 for each contrast that it takes, and else 0",
                            choices->path, choices->lines[row], row + 1);
    }
    return VXM_OK;
}

/* Subjects are alike if the contrast weighs their rows of the design alike. `values` has room for a column. */
static vxm_status split_by_contrast(const vxm_analysis *a, int contrast, double *values, int *labels)
{
    const double *weights = vxm_design_row(&a->contrasts, contrast);
    double largest = 0;
    memset(values, 0, (size_t)a->design.rows * sizeof *values);
    for (int j = 0; j < a->design.columns; j++) {
        const double offset = weights[j] != 0 ? vxm_column_offset(a, j) : 0;
        for (int i = 0; i < a->design.rows; i++) {
            const double term = weights[j] * (vxm_design_row(&a->design, i)[j] - offset);
            values[i] += term;
            largest = fmax(largest, fabs(term));
        }
    }
    return vxm_split_labels(a->runtime, a->design.rows, values, 1, ROUNDING * largest, labels);
}

static void choose_inference(vxm_analysis *a, vxm_test *test)
{
    for (int kind = 0; kind < VXM_INFERENCES; kind++) {
        test->infers[kind] = a->options.infers[test->is_f][kind];
        test->scoring[kind] = a->options.scoring[test->is_f][kind];
        test->scoring[kind].two_sided = test->two_sided;
    }
    if (a->options.voxel_by_default && !memchr(test->infers, true, sizeof test->infers))
        test->infers[VXM_BY_VOXEL] = a->revised = true;
}

/* The t contrast `number` if there are no `choices`. `spare` has room for all weights, and then a column. */
static vxm_status add_test(vxm_analysis *a, int number, const vxm_design *choices, double *spare)
{
    const int rank = a->model.rank;
    vxm_named_test *named = &a->named_tests[a->study.test_count];
    vxm_test *test = &a->study.tests[a->study.test_count++];
    int64_t count = 0;
    *test = (vxm_test){.is_f = choices, .two_sided = a->options.two_sided && !choices};
    vxm_append(named->name, sizeof named->name, "%cstat%d", choices ? 'f' : 't', number + 1);
    named->title = title_of(choices ? choices : &a->contrasts, number);
    VXM_NEW(&a->owner, named->labels, a->design.rows);
    VXM_NEW(&a->owner, named->chosen, a->contrasts.rows);
    for (int row = 0; row < a->contrasts.rows; row++) {
        named->chosen[row] = choices ? vxm_design_row(choices, number)[row] != 0 : row == number;
        if (!named->chosen[row])
            continue;
        memcpy(spare + count++ * rank, a->weights + (int64_t)row * rank, (size_t)rank * sizeof *spare);
        VXM_TRY(split_by_contrast(a, row, spare + (int64_t)a->contrasts.rows * rank, named->labels));
    }
    choose_inference(a, test);
    return vxm_model_effect(&a->owner, &a->model, spare, (int)count, &test->effect, &test->rank);
}

/* SPM and nilearn take the cluster-forming threshold as a p-value. No t or F that low makes sense. */
static vxm_status check_thresholds(const vxm_analysis *a, int index)
{
    const vxm_test *test = &a->study.tests[index];
    for (vxm_inference kind = VXM_BY_EXTENT; kind <= VXM_BY_MASS && !a->options.old_command; kind++) {
        const double given = test->scoring[kind].threshold;
        if (!test->infers[kind] || given > LARGEST_P)
            continue;
        const vxm_phrase option =
            vxm_phrase_of("%s%s", test->is_f ? "f-" : "", kind == VXM_BY_MASS ? "mass" : "extent");
        const char letter = test->is_f ? 'F' : 't';
        const double meant = vxm_statistic_of_tail(&a->study, test, vxm_log(given));
        const vxm_phrase rank = test->is_f ? vxm_phrase_of("%d and ", test->rank) : (vxm_phrase){""};
        return VXM_FAIL(
            a->runtime, VXM_ERROR_USAGE,
            "--%s %g looks like a p-value, but must be a value of %c. With %s%d degrees of freedom, p = %g%s "
            "is %c = %.3f, so write --%s %.3f",
            option.text, given, letter, rank.text, a->study.subjects - a->study.rank, given,
            test->two_sided ? " on two sides" : "", letter, meant, option.text, meant);
    }
    return VXM_OK;
}

/* Each test holds its labels, and a column for each contrast that it takes, up to the design's rank. */
static vxm_status check_room_for_tests(const vxm_analysis *a, const vxm_design *choices)
{
    int64_t columns = a->t_count;
    const int64_t tests = columns + choices->rows;
    for (int row = 0; row < choices->rows; row++) {
        const double *chosen = vxm_design_row(choices, row);
        columns += VXM_MIN((int64_t)vxm_dot(choices->columns, chosen, chosen), a->model.rank);
    }
    const int64_t bytes = (columns * (int64_t)sizeof(double) + tests * (int64_t)sizeof(int)) * a->design.rows;
    return vxm_check_holding(a, bytes, VXM_SLACK_BYTES, "the contrasts");
}

static vxm_status set_smoothing(vxm_analysis *a)
{
    const vxm_info *grid = &a->grid;
    for (int axis = 0; axis < 3 && a->options.variance_smoothing > 0; axis++) {
        const double size = grid->voxel_size[axis];
        if (size <= 0 && grid->size[axis] > 1)
            return VXM_FAIL(
                a->runtime, VXM_ERROR_INPUT,
                "--variance-smoothing is in mm, but %s states no voxel size. Give it as in --voxel-size 2mm",
                vxm_node_origin(a->study.sources[0]));
        if (grid->size[axis] > 1)
            a->study.variance_sigma[axis] =
                a->options.variance_smoothing / (grid->unit ? vxm_length_in(size, grid->unit, VXM_MILLIMETRE) : size);
    }
    if (a->options.variance_smoothing > 0 && !grid->unit)
        vxm_notify(a->runtime, VXM_NOTE, "the voxel size has no unit; taking it to be in mm");
    return VXM_OK;
}

/* It is shuffled as an F-test of all their contrasts would be. */
static vxm_status merge_tests(vxm_analysis *a)
{
    const int count = a->study.test_count;
    vxm_design all = {.rows = 1, .columns = a->contrasts.rows};
    double *spare;
    if (count < 2)
        return VXM_FAIL(a->runtime, VXM_ERROR_USAGE, "--combine needs several tests, or --modalities");
    VXM_NEW(&a->owner, all.values, all.columns);
    VXM_NEW(&a->owner, spare, (int64_t)a->contrasts.rows * a->model.rank + a->design.rows);
    for (int test = 0; test < count; test++) {
        for (int column = 0; column < all.columns; column++)
            all.values[column] += a->named_tests[test].chosen[column];
    }
    a->study.voxelwise->parts_each = count;
    a->study.test_count = 0;
    a->named_tests[0] = (vxm_named_test){0};
    return add_test(a, 0, &all, spare);
}

vxm_status vxm_combine_tests(vxm_analysis *a)
{
    const int modalities = a->study.voxelwise->modalities;
    a->study.voxelwise->parts_each = modalities;
    VXM_TRY(modalities == 1 ? merge_tests(a) : VXM_OK);
    for (int i = 0; i < a->study.test_count; i++) {
        vxm_test *test = &a->study.tests[i];
        vxm_named_test *named = &a->named_tests[i];
        const vxm_phrase name = modalities == 1 ? vxm_phrase_of("npc") : vxm_phrase_of("npc_%s", named->name);
        named->name[0] = '\0';
        vxm_append(named->name, sizeof named->name, "%s", name.text);
        test->is_f = test->two_sided = false;
        choose_inference(a, test);
        for (vxm_inference kind = VXM_BY_EXTENT; kind <= VXM_BY_MASS; kind++) {
            if (test->infers[kind] && test->scoring[kind].threshold <= LARGEST_P)
                return VXM_FAIL(a->runtime, VXM_ERROR_USAGE,
                                "the cluster threshold %g looks like a p-value, but must be a value of z. Write %.3f",
                                test->scoring[kind].threshold,
                                vxm_z_of_log_tail(vxm_log(test->scoring[kind].threshold)));
        }
    }
    return VXM_OK;
}

vxm_status vxm_pose_tests(vxm_analysis *a)
{
    vxm_design choices = a->f_tests;
    double *spare;
    VXM_TRY(weigh_contrasts(a));
    VXM_TRY(read_f_tests(a, &choices));
    if (a->contrasts.rows + choices.rows > VXM_MOST_TESTS)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT, "there are %d contrasts and F-tests, but the limit is %d",
                        a->contrasts.rows + choices.rows, VXM_MOST_TESTS);
    VXM_TRY(check_room_for_tests(a, &choices));
    VXM_NEW(&a->owner, a->study.tests, a->contrasts.rows + choices.rows);
    VXM_NEW(&a->owner, a->named_tests, a->contrasts.rows + choices.rows);
    VXM_NEW(&a->owner, spare, (int64_t)a->contrasts.rows * a->model.rank + a->design.rows);
    for (int row = 0; row < a->t_count; row++)
        VXM_TRY(add_test(a, row, NULL, spare));
    for (int row = 0; row < choices.rows; row++)
        VXM_TRY(add_test(a, row, &choices, spare));
    for (int i = 0; i < a->study.test_count; i++) {
        VXM_TRY(a->options.combining ? VXM_OK : check_thresholds(a, i));
        if (a->table)
            vxm_notify(a->runtime, VXM_NOTE, "%s is %s", a->named_tests[i].name, a->named_tests[i].title);
    }
    a->study.zeros = a->options.zeros;
    a->study.uncorrected = a->options.uncorrected || a->options.fdr;
    a->study.wants_fit = a->options.save_fit;
    return set_smoothing(a);
}
