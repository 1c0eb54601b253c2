/* Null distributions of the maximum, and false discovery rates. */
#include "ops/stats/inference/significance.h"

#include "base/elementary.h"
#include "math/distributions.h"
#include "ops/stats/glm/fit.cl"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_FITTED_P 0.1

static bool is_in_family(const vxm_test *other, const vxm_test *test, vxm_inference kind, bool across)
{
    return other == test || (across && other->infers[kind]);
}

static double log_tail(const vxm_study *study, const vxm_test *test, double score)
{
    const int freedom = study->subjects - study->rank;
    score = fmin(fmax(score, -FLT_MAX), FLT_MAX);
    if (test->is_f)
        return vxm_log_f_tail(fmax(score, 0), test->rank, freedom);
    return vxm_log_t_tail(score, freedom) + (test->two_sided ? vxm_log(2) : 0);
}

static double hyperbolic_sine(double x)
{
    return (vxm_exp(x) - vxm_exp(-x)) / 2;
}

/* By bisection. */
float vxm_statistic_of_tail(const vxm_study *study, const vxm_test *test, double log_p)
{
    double high = vxm_log(2.0 * FLT_MAX), low = test->is_f || test->two_sided ? 0 : -high;
    while (high - low > 1e-8) {
        const double middle = (low + high) / 2;
        *(log_tail(study, test, hyperbolic_sine(middle)) > log_p ? &low : &high) = middle;
    }
    return (float)fmin(hyperbolic_sine(low), FLT_MAX);
}

static void include(const vxm_study *study, const vxm_test *test, const vxm_test *other, vxm_inference kind,
                    vxm_null *null)
{
    const bool one_scale =
        kind != VXM_BY_VOXEL || vxm_infers_from_z(study) || (test->is_f == other->is_f && test->rank == other->rank);
    for (int64_t i = 0; i < null->count; i++) {
        const float score = other->maxima[kind][i];
        if (one_scale)
            null->maxima[i] = fmaxf(null->maxima[i], score);
        else if (log_tail(study, other, score) < log_tail(study, test, null->maxima[i]))
            null->maxima[i] = fmaxf(null->maxima[i], vxm_statistic_of_tail(study, test, log_tail(study, other, score)));
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

vxm_status vxm_find_null(vxm_owner *owner, const vxm_study *study, const vxm_test *test, vxm_inference kind,
                         bool across, vxm_null *null)
{
    null->count = test->shuffles->count;
    VXM_NEW(owner, null->maxima, null->count);
    VXM_NEW(owner, null->sorted, null->count);
    memcpy(null->maxima, test->maxima[kind], (size_t)null->count * sizeof(float));
    for (const vxm_test *other = study->tests; other < study->tests + study->test_count; other++) {
        if (other != test && is_in_family(other, test, kind, across))
            include(study, test, other, kind, null);
    }
    memcpy(null->sorted, null->maxima, (size_t)null->count * sizeof(float));
    qsort(null->sorted, (size_t)null->count, sizeof(float), ascending);
    return VXM_OK;
}

/* The observed maximum is left out of the fit, since a true effect makes it an outlier. */
bool vxm_fit_null_tail(vxm_null *null)
{
    float *sorted = null->sorted;
    int64_t at = 0;
    while (sorted[at] < null->maxima[0])
        at++;
    const size_t bytes = (size_t)(null->count - 1 - at) * sizeof *sorted;
    memmove(sorted + at, sorted + at + 1, bytes);
    const bool fits = vxm_fit_tail(sorted, null->count - 1, &null->tail);
    memmove(sorted + at + 1, sorted + at, bytes);
    sorted[at] = null->maxima[0];
    return fits;
}

static int64_t count_exceedances(const vxm_null *null, float score)
{
    int64_t first = 0;
    if (vxm_ties_or_exceeds(null->sorted[0], score)) /* as for nearly every voxel */
        return null->count;
    for (int64_t end = null->count - 1; first < end;) {
        const int64_t middle = first + (end - first) / 2;
        if (vxm_ties_or_exceeds(null->sorted[middle], score))
            end = middle;
        else
            first = middle + 1;
    }
    return null->count - first;
}

double vxm_null_p(const vxm_null *null, float score)
{
    const double count = (double)null->count, counted = (double)count_exceedances(null, score) / count;
    if (null->tail.share == 0 || score <= null->tail.from || counted >= LARGEST_FITTED_P)
        return counted;
    return fmin(fmax(vxm_tail_probability(&null->tail, score), 1 / (VXM_TAIL_REACH * count)), LARGEST_FITTED_P);
}

float vxm_null_threshold(const vxm_null *null, double alpha)
{
    const int64_t allowed = (int64_t)(alpha * (double)null->count + 1e-7);
    if (null->tail.share == 0 || alpha >= LARGEST_FITTED_P)
        return null->sorted[VXM_MAX(null->count - allowed - 1, 0)];
    float low = null->sorted[0], high = FLT_MAX / 2;
    for (float middle; (middle = (low + high) / 2) > low && middle < high;)
        *(vxm_null_p(null, middle) > alpha ? &low : &high) = middle;
    return least_tie(low); /* so that it ties with no significant score */
}

/* A p-value is one of few numbers, so a histogram does for sorting them. */
vxm_status vxm_find_discovery_rates(vxm_owner *owner, const vxm_study *study, const vxm_test *test, vxm_inference kind,
                                    bool across, bool dependent, double **rates)
{
    const int64_t shuffles = test->shuffles->count;
    double *table;
    int64_t tested = 0;
    VXM_NEW(owner, table, shuffles + 1);
    for (const vxm_test *other = study->tests; other < study->tests + study->test_count; other++) {
        for (int64_t i = 0; i < study->support.count && is_in_family(other, test, kind, across); i++) {
            table[other->counts[kind][i]] += study->statuses[i] == VXM_TESTED;
            tested += study->statuses[i] == VXM_TESTED;
        }
    }
    double factor = 1, least = 1, rank = (double)tested;
    for (int64_t k = 2; k <= tested && dependent; k++)
        factor += 1 / (double)k;
    for (int64_t count = shuffles; count >= 0; count--) {
        if (table[count] > 0)
            least = fmin(least, factor * (double)tested * (double)count / (double)shuffles / rank);
        rank -= table[count];
        table[count] = least;
    }
    *rates = table;
    return VXM_OK;
}
