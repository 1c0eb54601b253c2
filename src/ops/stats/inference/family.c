/* A family's basis and its table, in double until they are stored. */
#include "ops/stats/inference/family.h"

#include "base/elementary.h"
#include "base/pool.h"
#include "kernels/union_find.cl"
#include "math/algebra.h"
#include "math/distributions.h"
#include "ops/stats/glm/fit.cl"

#include <math.h>
#include <stdlib.h>

#define NEGLIGIBLE 1e-9 /* of a column of length 1 */
enum { TEST_WORDS = sizeof(fit_test) / sizeof(uint32_t) };

/* Orthonormal directions within the design's span, as weights of its basis. */
typedef struct directions {
    int count, size;
    double *weights; /* with room for one more than can be found */
} directions;

static double *candidate(const directions *found)
{
    return found->weights + (int64_t)found->count * found->size;
}

/* Takes what is new in the candidate. The second pass of Gram-Schmidt removes the first one's rounding. */
static void consider(directions *found)
{
    double *next = candidate(found);
    for (int pass = 0; pass < 2; pass++) {
        for (const double *earlier = found->weights; earlier < next; earlier += found->size) {
            const double along = vxm_dot(found->size, earlier, next);
            for (int k = 0; k < found->size; k++)
                next[k] -= along * earlier[k];
        }
    }
    const double length = sqrt(vxm_dot(found->size, next, next));
    if (length < NEGLIGIBLE || found->count == found->size)
        return;
    for (int k = 0; k < found->size; k++)
        next[k] /= length;
    found->count++;
}

/* Joins subjects, numbered from 1, that any shuffle exchanges; and those whose sign is ever flipped with 0. */
static void find_orbits(const vxm_shuffles *shuffles, int subjects, uint32_t *parents)
{
    for (int i = 0; i <= subjects; i++)
        parents[i] = (uint32_t)i;
    const int32_t *end = shuffles->rows + (shuffles->count - shuffles->unmade) * subjects;
    for (const int32_t *rows = shuffles->rows; rows < end; rows += subjects) {
        for (int i = 1; i <= subjects; i++) {
            unite(parents, (uint32_t)i, (uint32_t)abs(rows[i - 1]));
            if (rows[i - 1] < 0)
                unite(parents, (uint32_t)i, 0);
        }
    }
}

/* A column stays as it is under all shuffles if each subject has the value of its orbit's root, where 0 has the value
 * 0. So the differences from the root span all that moves. */
static vxm_status find_directions(vxm_owner *owner, const vxm_residuals *residuals, const vxm_family *family,
                                  directions *found)
{
    const vxm_study *study = family->study;
    const int64_t subjects = study->subjects;
    uint32_t *parents;
    *found = (directions){.size = study->rank};
    VXM_NEW(owner, found->weights, (int64_t)study->rank * (study->rank + 1));
    VXM_NEW(owner, parents, subjects + 1);
    for (int t = 0; t < family->test_count; t++) {
        const int64_t first = residuals->first_effects[family->tests[t] - study->tests];
        for (int64_t j = first; j < first + family->tests[t]->rank; j++) {
            memcpy(candidate(found), residuals->weights + j * study->rank, (size_t)study->rank * sizeof(double));
            consider(found);
        }
    }
    find_orbits(family->shuffles, study->subjects, parents);
    for (int i = 0; i < subjects && found->count < study->rank; i++) {
        const uint32_t root = find_root(parents, (uint32_t)i + 1);
        for (int k = 0; k < study->rank; k++)
            candidate(found)[k] = study->basis[k * subjects + i] - (root ? study->basis[k * subjects + root - 1] : 0);
        consider(found);
    }
    return VXM_OK;
}

static vxm_status reduce_basis(vxm_owner *owner, const vxm_residuals *residuals, vxm_family *family)
{
    const vxm_study *study = family->study;
    const int64_t subjects = study->subjects;
    directions found;
    VXM_TRY(find_directions(owner, residuals, family, &found));
    family->rank = found.count;
    VXM_NEW(owner, family->basis, family->rank * subjects);
    for (int64_t k = 0; k < family->rank; k++) {
        for (int old = 0; old < study->rank; old++) {
            for (int i = 0; i < subjects; i++)
                family->basis[k * subjects + i] +=
                    found.weights[k * found.size + old] * study->basis[old * subjects + i];
        }
    }
    return VXM_OK;
}

static void fill_curve(int rank, int freedom, uint32_t *words)
{
    for (uint32_t step = CURVE_FIRST; step < CURVE_FIRST + CURVE_STEPS; step++) {
        const double from = vxm_bits_float(step << CURVE_SHIFT), to = vxm_bits_float((step + 1) << CURVE_SHIFT);
        double z[4];
        for (int i = 0; i < 4; i++)
            z[i] = vxm_f_to_z(vxm_square(from + (to - from) * i / 3), rank, freedom);
        float cubic[4];
        vxm_cubic_through_thirds(z, cubic);
        memcpy(words, cubic, sizeof cubic);
        words += 4;
    }
}

static bool needs_curve(const vxm_test *test)
{
    return test->is_f && test->infers[VXM_BY_TFCE];
}

/* Returns where the next part of the model goes. */
static int64_t put_columns(const vxm_family *family, int64_t at, const double *columns, int count)
{
    const int subjects = family->study->subjects;
    for (int k = 0; k < count; k++, columns += subjects, at += 2 * (int64_t)subjects) {
        for (int i = 0; i < subjects; i++) {
            const float high = (float)columns[i];
            family->model[at + i] = vxm_float_bits(high);
            family->model[at + subjects + i] = vxm_float_bits((float)(columns[i] - high));
        }
    }
    return at;
}

static int64_t put_test(const vxm_residuals *residuals, vxm_family *family, int index, int64_t at)
{
    const vxm_study *study = family->study;
    const vxm_test *test = family->tests[index];
    const int64_t subjects = study->subjects;
    fit_test entry = {.rank = test->rank,
                      .is_f = test->is_f,
                      .two_sided = test->two_sided,
                      .first_effect = residuals->first_effects[test - study->tests],
                      .columns = (int32_t)at,
                      .overlaps = (int32_t)family->overlap_words};
    at = put_columns(family, at, test->effect, test->rank);
    entry.weights = (int32_t)at;
    for (int j = 0; j < test->rank; j++) {
        for (int k = 0; k < family->rank; k++)
            family->model[at++] = vxm_float_bits(
                (float)vxm_dot(study->subjects, test->effect + j * subjects, family->basis + k * subjects));
    }
    entry.curve = (int32_t)at;
    if (needs_curve(test))
        fill_curve(test->rank, study->subjects - study->rank, family->model + at);
    memcpy(family->model + (int64_t)index * TEST_WORDS, &entry, sizeof entry);
    family->overlap_words += (int64_t)test->rank * (family->rank + test->rank);
    return needs_curve(test) ? at + CURVE_WORDS : at;
}

static vxm_status make_model(vxm_owner *owner, const vxm_residuals *residuals, vxm_family *family)
{
    const int64_t column_words = 2 * (int64_t)family->study->subjects;
    family->basis_at = (int64_t)family->test_count * TEST_WORDS;
    family->model_words = family->basis_at + family->rank * column_words;
    for (vxm_test **test = family->tests; test < family->tests + family->test_count; test++)
        family->model_words += (*test)->rank * (column_words + family->rank) + (needs_curve(*test) ? CURVE_WORDS : 0);
    VXM_NEW(owner, family->model, family->model_words);
    int64_t at = put_columns(family, family->basis_at, family->basis, family->rank);
    for (int t = 0; t < family->test_count; t++)
        at = put_test(residuals, family, t, at);
    return VXM_OK;
}

vxm_status vxm_make_family(vxm_owner *owner, const vxm_residuals *residuals, int first,
                           bool (*alike)(const vxm_study *, const vxm_test *, const vxm_test *), vxm_family *family)
{
    const vxm_study *study = residuals->study;
    const vxm_test *eldest = &study->tests[first];
    *family = (vxm_family){.study = study, .shuffles = eldest->shuffles, .first = 1, .end = eldest->end};
    for (vxm_test *test = study->tests; test < study->tests + study->test_count; test++) {
        if (test->shuffles != eldest->shuffles || !alike(study, eldest, test))
            continue;
        if (test < eldest)
            return VXM_OK;
        if (!family->tests)
            VXM_NEW(owner, family->tests, study->test_count - first); /* NOLINT(bugprone-sizeof-expression) */
        family->tests[family->test_count++] = test;
    }
    VXM_TRY(reduce_basis(owner, residuals, family));
    return make_model(owner, residuals, family);
}

const float *vxm_family_curve(const vxm_family *family, int test)
{
    fit_test entry;
    memcpy(&entry, family->model + (int64_t)test * TEST_WORDS, sizeof entry);
    return needs_curve(family->tests[test]) ? (const float *)family->model + entry.curve : NULL;
}

int64_t vxm_family_words(const vxm_family *family, int64_t count)
{
    return family->model_words + count * (family->study->subjects + family->overlap_words);
}

typedef struct filling {
    const vxm_family *family;
    int64_t first;
    int32_t *rows;
    float *overlaps;
} filling;

static double shuffled_dot(const int32_t *rows, const double *shuffled, const double *other, int subjects)
{
    double sum = 0;
    for (int i = 0; i < subjects; i++)
        sum += copysign(1, rows[i]) * shuffled[abs(rows[i]) - 1] * other[i];
    return sum;
}

static vxm_status fill_shuffle(void *state, int64_t index, int worker)
{
    (void)worker;
    const filling *job = state;
    const vxm_family *family = job->family;
    const int64_t subjects = family->study->subjects;
    const int32_t *rows = family->shuffles->rows + VXM_MIN(job->first + index, family->shuffles->count - 1) * subjects;
    float *overlap = job->overlaps + index * family->overlap_words;
    memcpy(job->rows + index * subjects, rows, (size_t)subjects * sizeof *rows);
    for (int t = 0; t < family->test_count; t++) {
        const vxm_test *test = family->tests[t];
        for (int k = 0; k < family->rank + test->rank; k++) {
            const double *column =
                k < family->rank ? family->basis + k * subjects : test->effect + (k - family->rank) * subjects;
            for (int j = 0; j < test->rank; j++)
                *overlap++ = (float)shuffled_dot(rows, column, test->effect + j * subjects, (int)subjects);
        }
    }
    return VXM_OK;
}

void vxm_family_fill(vxm_runtime *runtime, const vxm_family *family, int64_t first, int64_t count, uint32_t *table)
{
    uint32_t *rows = table + family->model_words;
    filling job = {family, first, (int32_t *)rows, (float *)rows + count * family->study->subjects};
    memcpy(table, family->model, (size_t)family->model_words * sizeof *table);
    vxm_parallel(runtime, count, fill_shuffle, &job); /* a failure stops the job at its next checkpoint */
}
