/* Tests of a formula's terms: "age", "-age", "site", "age, site", "group: patient - control", "group:age: a - b". */
#include "base/text.h"
#include "io/text/number.h"
#include "ops/stats/glm/contrast.h"
#include "ops/stats/glm/participants.h"

#include <math.h>
#include <string.h>

enum { MOST_CELLS = 4096 };

typedef struct posed_test {
    char *title;
    bool is_f;
    int rows;
    double *weights; /* of the design's columns */
} posed_test;

static int design_columns(const vxm_model_formula *f)
{
    return f->terms[f->term_count - 1].first + f->terms[f->term_count - 1].count;
}

static uint64_t factors_of(const vxm_model_formula *f)
{
    uint64_t factors = 0;
    for (int i = 0; i < f->variable_count; i++)
        factors |= (uint64_t)(f->variables[i].factor.count > 0) << i;
    return factors;
}

/* Of the variables in the order that they were typed, the first changes slowest. */
typedef struct typed_term {
    uint64_t variables;
    int count, order[VXM_MOST_VARIABLES];
} typed_term;

/* Returns what follows the term. */
static const char *take_term(const vxm_model_formula *f, const char *text, typed_term *term)
{
    for (const char *next = text;; next = text + 1) {
        next += strspn(next, " \t");
        const int column = vxm_column_at(f->table, next, ":,");
        int index = 0;
        while (index < f->variable_count && f->variables[index].column != column)
            index++;
        if (index == f->variable_count || term->variables >> index & 1)
            return text;
        term->variables |= UINT64_C(1) << index;
        term->order[term->count++] = index;
        text = next + strlen(f->table->names[column]);
        text += strspn(text, " \t");
        if (*text != ':')
            return text;
    }
}

/* Sets the level of each factor in a cell of the term. */
static void place_cell(const vxm_model_formula *f, const typed_term *term, int cell, int *levels)
{
    for (int i = term->count - 1; i >= 0; i--) {
        const int count = VXM_MAX(f->variables[term->order[i]].factor.count, 1);
        levels[term->order[i]] = cell % count;
        cell /= count;
    }
}

static vxm_status name_cells(const vxm_model_formula *f, const typed_term *term, const char ***names, int *count)
{
    vxm_owner *owner = f->table->owner;
    double cells = 1;
    for (int i = 0; i < term->count; i++)
        cells *= VXM_MAX(f->variables[term->order[i]].factor.count, 1);
    if (cells > MOST_CELLS)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "a term of --test has more than the limit of %d cells",
                        MOST_CELLS);
    *count = (int)cells;
    VXM_NEW(owner, *names, *count + 1);
    for (int cell = 0; cell < *count; cell++) {
        int levels[VXM_MOST_VARIABLES];
        vxm_text name = {.owner = owner};
        place_cell(f, term, cell, levels);
        for (const int *i = term->order; i < term->order + term->count; i++) {
            if (f->variables[*i].factor.count)
                vxm_add_text(&name, "%s%s", name.length ? ":" : "", f->variables[*i].factor.levels[levels[*i]]);
        }
        VXM_TRY(vxm_own_text(owner, (char **)&(*names)[cell], "%s", name.length ? name.characters : ""));
    }
    return VXM_OK;
}

/* A cell's mean, or its slope along the term's covariates, averaged over the levels of all other factors. */
static void weigh_cell(const vxm_model_formula *f, const typed_term *typed, int cell, double weight, double *row)
{
    const uint64_t factors = factors_of(f);
    int levels[VXM_MOST_VARIABLES] = {0};
    place_cell(f, typed, cell, levels);
    for (const vxm_model_term *term = f->terms; term < f->terms + f->term_count; term++) {
        const bool counts =
            !(term->variables & ~typed->variables) && !((term->variables ^ typed->variables) & ~factors);
        for (int index = 0; index < term->count && counts; index++)
            row[term->first + index] += weight * vxm_factor_code(f, term, index, levels);
    }
}

/* As 'a - b - c' for 'a - b/2 - c/2', or 0.33 for a third. */
static void warn_of_imbalance(const vxm_model_formula *f, const posed_test *test, const double *weights, int cells)
{
    double positive = 0, negative = 0;
    for (int cell = 0; cell < cells; cell++) {
        positive += fmax(weights[cell], 0);
        negative -= fmin(weights[cell], 0);
    }
    if (positive > 0 && negative > 0 && fabs(positive - negative) > 1e-9 * positive)
        VXM_WARN(f->table->owner->runtime,
                 "the weights of --test '%s' sum to %g, so it tests what the levels share as well as how they differ. "
                 "For a difference alone they must sum to 0, as in 'a - b/2 - c/2'",
                 test->title, positive - negative);
}

static vxm_status pose_sum(const vxm_model_formula *f, const typed_term *term, const char *text, posed_test *test)
{
    vxm_owner *owner = f->table->owner;
    const int64_t columns = design_columns(f);
    const char **names = NULL;
    vxm_typed_test *typed;
    int cells = 0, count;
    if (!(term->variables & factors_of(f)))
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "--test '%s' weighs levels, but has only numbers. Test the slope by its name alone, or write "
                        "factor() around it in --model",
                        test->title);
    VXM_TRY(name_cells(f, term, &names, &cells));
    VXM_TRY(vxm_parse_tests(owner, text, names, &typed, &count));
    test->is_f = typed->is_f;
    test->rows = typed->rows;
    for (int64_t row = 0; row < test->rows; row++)
        warn_of_imbalance(f, test, typed->weights + row * cells, cells);
    VXM_NEW(owner, test->weights, test->rows * columns);
    for (int i = 0; i < test->rows * cells; i++)
        weigh_cell(f, term, i % cells, typed->weights[i], test->weights + i / cells * columns);
    for (int64_t i = 0; i < test->rows * columns; i++) /* thirds leave a trace */
        test->weights[i] = fabs(test->weights[i]) < 1e-12 ? 0 : test->weights[i];
    return VXM_OK;
}

static const vxm_model_term *find_term(const vxm_model_formula *f, const typed_term *typed)
{
    for (const vxm_model_term *term = f->terms; term < f->terms + f->term_count; term++) {
        if (term->variables == typed->variables)
            return term;
    }
    return NULL;
}

static vxm_status refuse_term(const vxm_model_formula *f, const posed_test *test)
{
    return VXM_FAIL(f->table->owner->runtime, VXM_ERROR_USAGE,
                    "--test '%s' names no term of --model. Write it as in 'group: patient - control', 'group', "
                    "'age', '-age', 'age, group:age' or 'mean'",
                    test->title);
}

/* One F-test of all columns of several terms. */
static vxm_status pose_terms(const vxm_model_formula *f, posed_test *test)
{
    const int64_t columns = design_columns(f);
    bool *chosen;
    VXM_NEW(f->table->owner, chosen, columns);
    for (const char *text = test->title; *text; text += *text == ',') {
        typed_term typed = {0};
        const char *start = text + strspn(text, " \t");
        text = take_term(f, text, &typed);
        const vxm_model_term *term = find_term(f, &typed);
        if (!typed.count || !term || *text == ':')
            return VXM_FAIL(f->table->owner->runtime, VXM_ERROR_USAGE,
                            "in --test '%s', '%.*s' names no term of --model. Between commas go only its columns and "
                            "their interactions, and neither the mean nor levels",
                            test->title, (int)strcspn(start, ","), start);
        for (int column = term->first; column < term->first + term->count; column++) {
            test->rows += !chosen[column];
            chosen[column] = true;
        }
    }
    test->is_f = true;
    VXM_NEW(f->table->owner, test->weights, test->rows * columns);
    for (int64_t column = 0, row = 0; column < columns; column++) {
        if (chosen[column])
            test->weights[row++ * columns + column] = 1;
    }
    return VXM_OK;
}

static vxm_status pose_test(const vxm_model_formula *f, posed_test *test)
{
    vxm_owner *owner = f->table->owner;
    const int64_t columns = design_columns(f);
    const int minus = vxm_column_at(f->table, test->title, ":,") < 0 ? vxm_minus_length(test->title) : 0;
    const char *start = test->title + minus + strspn(test->title + minus, " \t");
    typed_term typed = {0};
    const char *rest = take_term(f, start, &typed);
    const bool is_mean = !typed.count && vxm_find_name(start, (const char *const[]){"mean", "intercept", NULL}) >= 0;
    const vxm_model_term *term = find_term(f, &typed);
    const bool has_factor = typed.variables & factors_of(f);
    if ((!typed.count && !is_mean) || !term || (minus && has_factor))
        return refuse_term(f, test);
    if (*rest == ',')
        return pose_terms(f, test);
    if (*rest && !is_mean)
        return pose_sum(f, &typed, rest + 1, test);
    test->is_f = has_factor;
    test->rows = term->count;
    VXM_NEW(owner, test->weights, test->rows * columns);
    for (int row = 0; row < test->rows; row++)
        test->weights[row * columns + term->first + row] = minus ? -1 : 1;
    return VXM_OK;
}

static vxm_status make_matrix(vxm_owner *owner, int rows, int columns, vxm_design *matrix)
{
    *matrix = (vxm_design){"--test", rows, .columns = columns};
    VXM_NEW(owner, matrix->values, (int64_t)rows * columns);
    VXM_NEW(owner, matrix->row_names, rows);
    return VXM_OK;
}

static vxm_status lay_out(const vxm_model_formula *f, const posed_test *tests, int count, vxm_design *contrasts,
                          int *t_count, vxm_design *choices)
{
    int rows = 0;
    *t_count = 0;
    for (int i = 0; i < count; i++) {
        rows += tests[i].rows;
        *t_count += !tests[i].is_f;
    }
    VXM_TRY(make_matrix(f->table->owner, rows, design_columns(f), contrasts));
    VXM_TRY(make_matrix(f->table->owner, count - *t_count, rows, choices));
    int next[] = {0, *t_count}, choice = 0;
    for (const posed_test *test = tests; test < tests + count; choice += test++->is_f) {
        int *row = &next[test->is_f];
        memcpy(vxm_design_row(contrasts, *row), test->weights,
               (size_t)test->rows * (size_t)contrasts->columns * sizeof(double));
        for (int i = 0; i < test->rows; i++, ++*row) {
            contrasts->row_names[*row] = test->title;
            if (test->is_f) {
                vxm_design_row(choices, choice)[*row] = 1;
                choices->row_names[choice] = test->title;
            }
        }
    }
    return VXM_OK;
}

vxm_status vxm_parse_named_tests(const vxm_model_formula *f, const char *text, vxm_design *contrasts, int *t_count,
                                 vxm_design *choices)
{
    vxm_owner *owner = f->table->owner;
    posed_test *tests;
    int count = 0;
    VXM_NEW(owner, tests, VXM_MOST_TYPED_TESTS);
    for (; *(text += strspn(text, " \t;")); text += strcspn(text, ";")) {
        int length = (int)strcspn(text, ";");
        while (text[length - 1] == ' ')
            length--;
        if (count == VXM_MOST_TYPED_TESTS)
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "there are more than the limit of %d tests",
                            VXM_MOST_TYPED_TESTS);
        VXM_TRY(vxm_own_text(owner, &tests[count].title, "%.*s", length, text));
        VXM_TRY(pose_test(f, &tests[count++]));
    }
    return count ? lay_out(f, tests, count, contrasts, t_count, choices)
                 : VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "--test is empty");
}
