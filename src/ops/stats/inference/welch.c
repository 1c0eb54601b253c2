/* The host's side of ops/stats/inference/welch.cl: its table. */
#include "base/elementary.h"
#include "math/algebra.h"
#include "math/distributions.h"
#include "ops/stats/inference/refit.h"
#include "ops/stats/inference/welch_layout.cl"

#include <math.h>
#include <string.h>

#define NEGLIGIBLE 1e-12   /* in a column of length 1 */
#define ENOUGH_FOR_HILL 12 /* degrees of freedom */

typedef struct weighing {
    vxm_refit refit;
    welch_params params;
    int *places;     /* of each row of the design, once they are sorted by group */
    uint32_t *model; /* the table, up to the shuffles */
} weighing;

/* Completes the effects to a basis of the design's span, each time by the column of which most is left. */
static void find_basis(const vxm_study *study, const vxm_test *test, double *basis, double *rest)
{
    const int64_t n = study->subjects, nuisance = study->rank - test->rank;
    memcpy(rest, study->basis, (size_t)(n * study->rank) * sizeof *rest);
    memcpy(basis + nuisance * n, test->effect, (size_t)(n * test->rank) * sizeof *basis);
    for (int64_t k = study->rank - 1; k >= 0; k--) {
        double *own = basis + k * n, longest = 0;
        for (const double *column = rest; column < rest + n * study->rank && k < nuisance; column += n) {
            const double length = sqrt(vxm_dot((int)n, column, column));
            for (int i = 0; i < n && length > longest; i++)
                own[i] = column[i] / length;
            longest = fmax(longest, length);
        }
        for (double *column = rest; column < rest + n * study->rank; column += n) {
            const double along = vxm_dot((int)n, column, own);
            for (int i = 0; i < n; i++)
                column[i] -= along * own[i];
        }
    }
}

static welch_span span_of(double low, double high)
{
    return (welch_span){(float)((low + high) / 2), (float)(2 / fmax(high - low, 1e-3 * high))};
}

/* Chebyshev's node `index` of `count`, and what its value adds to each term. */
static double node_of(welch_span span, int index, int count, double *weights)
{
    const double angle = M_PI * (index + 0.5) / count;
    for (int k = 0; k < count; k++)
        weights[k] = (k ? 2.0 : 1.0) / count * vxm_cos(k * angle);
    return span.middle + vxm_cos(angle) / span.inverse_radius;
}

/* It spans z from about -3 to 12, and all the degrees of freedom that any weights of the groups can give. */
static welch_series series_of(const vxm_test *test, const double *freedom, int groups)
{
    const double rank = test->rank, least_y = test->is_f ? rank / 3 * vxm_pow(1e-3, 2 / rank) : 0;
    double total = 0, inverses = 0, largest = 0, terms[WELCH_SIZE_TERMS][WELCH_FREEDOM_TERMS] = {{0}};
    for (int group = 0; group < groups; group++) {
        total += freedom[group];
        inverses += 1 / freedom[group];
        largest = fmax(largest, freedom[group]);
    }
    const double scale = 3 / (rank * (rank + 2)), most = 1 / (double)WELCH_LEAST_FREEDOM;
    welch_series series = {.size = span_of(sqrt(sqrt(sqrt(least_y))), sqrt(sqrt(sqrt(150 + 4 * rank)))),
                           .inverse_freedom = span_of(fmin(scale * vxm_square(groups - 1) / total, most),
                                                      fmin(scale * (inverses - 1 / largest), most))};
    for (int node = 0; node < WELCH_SIZE_TERMS * WELCH_FREEDOM_TERMS; node++) {
        double down[WELCH_SIZE_TERMS], across[WELCH_FREEDOM_TERMS];
        const double y = vxm_pow(node_of(series.size, node / WELCH_FREEDOM_TERMS, WELCH_SIZE_TERMS, down), 8);
        const double n = 1 / node_of(series.inverse_freedom, node % WELCH_FREEDOM_TERMS, WELCH_FREEDOM_TERMS, across);
        const double g = (vxm_exp(y / n) - 1) * n / rank;
        const double rest = (test->is_f ? vxm_f_to_z(g, rank, n) : vxm_t_to_z(sqrt(g), n)) - sqrt(y);
        for (int i = 0; i < WELCH_SIZE_TERMS; i++) {
            for (int j = 0; j < WELCH_FREEDOM_TERMS; j++)
                series.terms[i][j] = (float)(terms[i][j] += rest * down[i] * across[j]);
        }
    }
    return series;
}

/* Takes a subject's row of the basis into its group's Cholesky factor, by Givens rotations: the group may lack rank. */
static void add_to_root(const vxm_study *study, const double *first, double *root)
{
    double row[WELCH_MOST_RANK];
    for (int64_t k = 0; k < study->rank; k++)
        row[k] = first[k * study->subjects];
    for (int i = 0; i < study->rank; i++) {
        double *entry = root + i * (i + 3) / 2;
        const double length = vxm_hypot(*entry, row[i]);
        if (length < NEGLIGIBLE)
            continue;
        const double cosine = *entry / length, sine = row[i] / length;
        for (int k = i; k < study->rank; entry += ++k) {
            const double old = *entry;
            *entry = cosine * old + sine * row[k];
            row[k] = cosine * row[k] - sine * old;
        }
    }
}

static vxm_status put_test(vxm_owner *owner, const weighing *w, const vxm_test *test, welch_test *entry)
{
    const vxm_study *study = w->refit.residuals->study;
    const int64_t n = study->subjects, entries = study->rank * (study->rank + 1) / 2;
    double *basis, *sums, *roots, freedom[WELCH_MOST_GROUPS] = {0};
    VXM_NEW(owner, basis, 2 * n * study->rank);
    VXM_NEW(owner, sums, entries * study->group_count);
    VXM_NEW(owner, roots, entries * study->group_count);
    find_basis(study, test, basis, basis + n * study->rank);
    for (int64_t i = 0; i < n * test->rank; i++)
        w->model[entry->effects + i] = vxm_float_bits((float)test->effect[i]);
    for (int i = 0; i < n; i++) {
        double *sum = sums + study->groups[i] * entries;
        freedom[study->groups[i]]++;
        add_to_root(study, basis + i, roots + study->groups[i] * entries);
        for (int64_t k = 0; k < study->rank; k++) {
            w->model[entry->basis + (int64_t)w->places[i] * w->params.width + k] =
                vxm_float_bits((float)basis[k * n + i]);
            freedom[study->groups[i]] -= basis[k * n + i] * basis[k * n + i];
            for (int64_t j = 0; j <= k; j++)
                *sum++ += basis[k * n + i] * basis[j * n + i];
        }
    }
    for (int64_t i = 0; i < entries * study->group_count; i++) {
        w->model[entry->triangles + i] = vxm_float_bits((float)sums[i]);
        w->model[entry->roots + i] = vxm_float_bits((float)roots[i]);
    }
    for (int group = 0; group < study->group_count; group++)
        w->model[w->params.freedom_at + group] = vxm_float_bits((float)freedom[group]);
    welch_series *series = (welch_series *)(w->model + entry->series);
    *series = series_of(test, freedom, study->group_count);
    const double fewest = 1 / (series->inverse_freedom.middle + 1 / series->inverse_freedom.inverse_radius);
    entry->series = test->is_f || fewest < ENOUGH_FOR_HILL ? entry->series : 0;
    return VXM_OK;
}

static vxm_status make_model(vxm_owner *owner, weighing *w)
{
    const vxm_family *family = w->refit.families;
    const vxm_study *study = family->study;
    welch_params *params = &w->params;
    welch_test *entries;
    VXM_NEW(owner, entries, family->test_count);
    params->ends_at = family->test_count * (int)(sizeof(welch_test) / sizeof(uint32_t));
    params->freedom_at = params->ends_at + study->group_count;
    int64_t at = params->freedom_at + study->group_count;
    for (int t = 0; t < family->test_count; t++) {
        const vxm_test *test = family->tests[t];
        const int64_t basis = vxm_round_up(at + (int64_t)test->rank * study->subjects, WELCH_STEP),
                      triangles = basis + (int64_t)params->width * study->subjects;
        const int64_t words = study->group_count * study->rank * (study->rank + 1) / 2;
        const int64_t roots = triangles + words, series = roots + words;
        entries[t] =
            (welch_test){test->rank,     test->is_f,     w->refit.residuals->first_effects[test - study->tests],
                         (int32_t)at,    (int32_t)basis, (int32_t)triangles,
                         (int32_t)roots, (int32_t)series};
        at = series + (int64_t)(sizeof(welch_series) / sizeof(uint32_t));
    }
    if (at > INT32_MAX / 2)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "the tests with variance groups pass the limit of 4 GiB. Run fewer at a time");
    params->shuffles_at = (int32_t)at;
    VXM_NEW(owner, w->model, at);
    VXM_NEW(owner, w->places, study->subjects);
    for (int group = 0, place = 0; group < study->group_count; group++) {
        for (int i = 0; i < study->subjects; i++)
            w->places[i] = study->groups[i] == group ? place++ : w->places[i];
        w->model[params->ends_at + group] = (uint32_t)place;
    }
    for (int t = 0; t < family->test_count; t++) {
        vxm_owner passing = {.runtime = owner->runtime};
        const vxm_status status = put_test(&passing, w, family->tests[t], &entries[t]);
        vxm_empty(&passing);
        VXM_TRY(status);
    }
    memcpy(w->model, entries, (size_t)family->test_count * sizeof *entries);
    return VXM_OK;
}

static void fill_table(const vxm_node *node, int64_t batch, void *table)
{
    const weighing *w = node->work.state;
    memcpy(table, w->model, (size_t)w->params.shuffles_at * sizeof *w->model);
    vxm_fill_subjects_of_rows(&w->refit, batch, w->places, (int32_t *)table + w->params.shuffles_at);
}

/* The matrix's rows, the data less the nuisance, and what a statistic takes. */
static vxm_cpu_needs cpu_needs(const void *given)
{
    const welch_params *params = given;
    const int64_t rows = params->rows + 2 * params->subjects + 1 + params->width +
                         params->groups * (params->width + 1) + params->rank * (params->rank + 1) / 2;
    return (vxm_cpu_needs){{256, 512, 1}, rows * WELCH_BLOCK * (int64_t)sizeof(float)};
}

VXM_DECLARE_KERNEL(welch);

vxm_status vxm_add_welch(vxm_graph *graph, const vxm_refit *refit, bool as_z, vxm_node **maps)
{
    static const vxm_kernel kernel = {VXM_KERNEL(welch, welch_params), .cpu_needs = cpu_needs};
    const vxm_family *family = refit->families;
    const vxm_study *study = family->study;
    const int64_t size = vxm_batch_size(refit, family);
    vxm_node *matrix = refit->residuals->matrix;
    weighing *w;
    VXM_NEW(&graph->owner, w, 1);
    w->refit = *refit;
    w->params = (welch_params){study->subjects,    study->rank,        (int32_t)vxm_round_up(study->rank, WELCH_STEP),
                               family->test_count, study->group_count, (int32_t)matrix->info.size[VXM_Y],
                               .as_z = as_z};
    VXM_TRY(make_model(&graph->owner, w));
    const double cost = 100 + study->subjects * (1.5 * w->params.width + 6) +
                        study->rank * study->rank * (study->group_count + study->rank);
    const vxm_work work = {"variance groups",
                           &kernel,
                           &w->params,
                           cost,
                           w,
                           .reads.need = vxm_need_whole_columns,
                           .constants = {(w->params.shuffles_at + size * study->subjects) * (int64_t)sizeof(uint32_t),
                                         .fill = fill_table}};
    const vxm_info info = {{study->support.count, size * family->test_count, 1, 1, refit->batches},
                           .type = VXM_FLOAT32};
    return vxm_add_map(graph, &work, (vxm_node *[]){matrix, NULL}, &info, maps);
}
