/* From a design to what regress.cl needs: an orthonormal basis, its lagged products, and the tests' weights in it. */
#include "ops/fmri/glm.h"

#include <math.h>

#define MEMORY_SECONDS 8 /* that the default order spans */
#define NEGLIGIBLE 1e-7  /* of a column's length */
enum { FREEDOM_PER_LAG = 8, LAGS = REGRESS_MOST_ORDER + 1 };

typedef struct basis_maker {
    vxm_glm *glm;
    vxm_owner owner;
    regress_params *p;
    vxm_linear_model *nuisance, task;
    /* For Worsley's matrix: traces that are sums over the runs, and the task's lagged products, which are too. */
    double traces[LAGS][LAGS], *shared;
} basis_maker;

static vxm_status model_of(vxm_owner *owner, int count, int length, double *const *columns, vxm_linear_model *model)
{
    double *rows;
    *model = (vxm_linear_model){0};
    VXM_NEW(owner, rows, (int64_t)count * length);
    for (int column = 0; column < count; column++)
        for (int64_t row = 0; row < length; row++)
            rows[row * count + column] = columns[column][row];
    return count ? vxm_model_create(owner, rows, length, count, model) : VXM_OK;
}

static vxm_status make_models(basis_maker *m)
{
    const vxm_glm *glm = m->glm;
    const int times = glm->task.length;
    double *columns[VXM_MOST_GLM_COLUMNS];
    VXM_NEW(&m->owner, m->nuisance, glm->run_count);
    for (int run = 0; run < glm->run_count; run++) {
        const vxm_regressors *own = &glm->runs[run].nuisance;
        VXM_TRY(model_of(&m->owner, own->count, own->length, own->columns, &m->nuisance[run]));
    }
    for (int i = 0; i < glm->task.count; i++) {
        const double *given = glm->task.columns[i];
        VXM_NEW(&m->owner, columns[i], times);
        memcpy(columns[i], given, (size_t)times * sizeof *given);
        for (const vxm_linear_model *n = m->nuisance; n < m->nuisance + glm->run_count; n++)
            for (int64_t k = 0; k < n->rank; k++) {
                double *part = columns[i] + glm->runs[n - m->nuisance].first;
                const double *basis = n->basis + k * n->subjects, along = vxm_dot(n->subjects, basis, part);
                for (int t = 0; t < n->subjects; t++)
                    part[t] -= along * basis[t];
            }
        if (vxm_dot(times, columns[i], columns[i]) <= NEGLIGIBLE * NEGLIGIBLE * vxm_dot(times, given, given))
            memset(columns[i], 0, (size_t)times * sizeof *given);
    }
    return model_of(&m->owner, glm->task.count, times, columns, &m->task);
}

static const double *column_in(const basis_maker *m, int run, int64_t column)
{
    const vxm_linear_model *own = &m->nuisance[run];
    return column < own->rank ? own->basis + column * own->subjects
                              : m->task.basis + (column - own->rank) * m->task.subjects + m->glm->runs[run].first;
}

/* The sum over a run of a[t - i] b[t - j], with zeros before it, from that over all t at the same lag. */
static double cut_short(double whole, int length, const double *a, const double *b, int i, int j)
{
    for (int t = length; t < length + VXM_MIN(i, j); t++)
        whole -= t >= VXM_MAX(i, j) ? a[t - i] * b[t - j] : 0;
    return whole;
}

/* lagged[(lag * n + a) * n + b] is the sum of column a at t times column b at t - lag. */
static void fill_products(const basis_maker *m, int index, const double *lagged)
{
    const regress_run *run = (const regress_run *)m->glm->table + index;
    const int64_t n = run->nuisance + m->p->tasks, width = regress_padded(regress_triangle((int)n));
    for (int i = 0; i <= m->p->order; i++)
        for (int j = 0; j <= i; j++) {
            float *to = m->glm->table + run->products + (regress_triangle(i) + j) * width;
            const double *at_lag = lagged + (i - j) * n * n;
            for (int64_t a = 0; a < n; a++)
                for (int64_t b = 0; b <= a; b++) {
                    const double *one = column_in(m, index, a), *other = column_in(m, index, b);
                    const double turned = cut_short(at_lag[a * n + b], run->length, one, other, j, i);
                    *to++ =
                        (float)(turned + (i == j ? 0 : cut_short(at_lag[b * n + a], run->length, one, other, i, j)));
                }
        }
}

/* With R = I - BB', D a shift by `lag`, and C the sum of the shifts by `other` either way, or the identity:
 * tr(RDRC) = tr(DC) - tr(B'DCB) - tr(B'CDB) + tr(B'DB B'CB). This is one run's part, but for the task's own products.
 */
static double trace_in_run(const basis_maker *m, int index, const double *lagged, int lag, int other)
{
    const int length = m->nuisance[index].subjects, own = m->nuisance[index].rank;
    const int64_t n = own + m->p->tasks;
    double trace = lag == other ? length - lag : 0;
    for (int64_t a = 0; a < n; a++) {
        const double *column = column_in(m, index, a);
        for (int t = 0; t < length; t++) {
            const double by_other =
                (t >= other ? column[t - other] : 0) + (other && t + other < length ? column[t + other] : 0);
            trace -= by_other * ((t >= lag ? column[t - lag] : 0) + (t + lag < length ? column[t + lag] : 0));
        }
        for (int64_t b = 0; b < (a < own ? n : own); b++)
            trace += lagged[(lag * n + a) * n + b] *
                     (lagged[(other * n + b) * n + a] + (other ? lagged[(other * n + a) * n + b] : 0));
    }
    return trace;
}

static vxm_status fill_run(basis_maker *m, int index, double *lagged)
{
    const regress_run *run = (const regress_run *)m->glm->table + index;
    const int64_t tasks = m->p->tasks, n = run->nuisance + tasks, lags = m->p->order + 1;
    for (int64_t a = 0; a < n; a++)
        for (int64_t t = 0; t < run->length; t++)
            m->glm->table[run->basis + t * regress_padded((int)n) + a] = (float)column_in(m, index, a)[t];
    for (int64_t i = 0; i < lags * n * n; i++) {
        const int64_t lag = i / n / n, a = i / n % n, b = i % n;
        lagged[i] = vxm_dot(run->length - (int)lag, column_in(m, index, a) + lag, column_in(m, index, b));
        if (a >= run->nuisance && b >= run->nuisance)
            m->shared[(lag * tasks + a - run->nuisance) * tasks + b - run->nuisance] += lagged[i];
    }
    fill_products(m, index, lagged);
    for (int i = 0; i < lags * lags; i++)
        m->traces[i / lags][i % lags] += trace_in_run(m, index, lagged, (int)(i / lags), (int)(i % lags));
    return vxm_check_cancelled(m->owner.runtime);
}

static vxm_status fill_bias(basis_maker *m)
{
    const int64_t tasks = m->p->tasks, area = tasks * tasks;
    const int lags = m->p->order + 1;
    double matrix[LAGS * LAGS];
    vxm_svd svd;
    for (int i = 0; i < lags * lags; i++) {
        const int lag = i % lags, other = i / lags;
        const double *by_other = m->shared + other * area;
        matrix[i] = m->traces[lag][other];
        for (int64_t k = 0; k < area; k++)
            matrix[i] +=
                m->shared[lag * area + k] * (by_other[k % tasks * tasks + k / tasks] + (other ? by_other[k] : 0));
    }
    VXM_TRY(vxm_decompose(&m->owner, lags, lags, matrix, &svd));
    for (int i = 0; i < lags * lags; i++) {
        double sum = 0;
        for (int k = 0; k < lags && svd.values[k] > NEGLIGIBLE * svd.values[0]; k++)
            sum += svd.left[k * lags + i / lags] * svd.right[k * lags + i % lags] / svd.values[k];
        m->glm->table[m->p->bias + i / lags * regress_padded(lags) + i % lags] = (float)sum;
    }
    return VXM_OK;
}

/* Appends the weights of a test. Rows of an F-test that add nothing are left out. */
static vxm_status fill_test(basis_maker *m, vxm_glm_test *test, float **next)
{
    const int tasks = m->p->tasks, columns = m->glm->task.count;
    double *rows;
    VXM_NEW(&m->owner, rows, (int64_t)test->typed.rows * tasks);
    float *rank = (*next)++;
    for (int64_t i = 0; i < test->typed.rows; i++) {
        double *own = rows + (int64_t)test->rank * tasks;
        if (!vxm_model_estimates(&m->task, test->typed.weights + i * columns))
            return VXM_FAIL(
                m->owner.runtime, VXM_ERROR_INPUT,
                "the design cannot estimate '%s': its weights are all 0, or a regressor has no event within "
                "its run, or follows from the others and the drift. Leave out a condition such as rest, or "
                "test a difference",
                test->typed.text);
        vxm_model_weigh(&m->task, test->typed.weights + i * columns, own);
        if (test->typed.is_f)
            vxm_make_unit(tasks, own);
        for (const double *other = rows; other < own; other += tasks) {
            const double along = vxm_dot(tasks, other, own);
            for (int k = 0; k < tasks; k++)
                own[k] -= along * other[k];
        }
        test->rank += !test->typed.is_f || vxm_make_unit(tasks, own) > NEGLIGIBLE;
    }
    *rank = test->typed.is_f ? (float)test->rank : 0;
    for (int i = 0; i < test->rank * tasks; i++)
        *(*next)++ = (float)rows[i];
    return VXM_OK;
}

/* Places everything in the table and in a voxel's workspace, and returns the most columns of a run. */
static int lay_out(basis_maker *m, regress_run *runs)
{
    vxm_glm *glm = m->glm;
    regress_params *p = m->p;
    const int pairs = regress_triangle(p->order + 1);
    int64_t words = p->runs * (int64_t)(sizeof *runs / sizeof(float));
    int own = 0, widest = 0, most_rows = 1;
    for (int i = 0; i < p->runs; i++) {
        const int length = m->nuisance[i].subjects, columns = m->nuisance[i].rank + p->tasks;
        const int64_t products = words + (int64_t)length * regress_padded(columns);
        runs[i] =
            (regress_run){glm->runs[i].first, length, m->nuisance[i].rank, (int32_t)words, (int32_t)products, own};
        words = products + (int64_t)pairs * regress_padded(regress_triangle(columns));
        own += 1 + regress_padded(columns);
        widest = VXM_MAX(widest, columns);
    }
    p->bias = (int32_t)words;
    words += (int64_t)LAGS * regress_padded(LAGS);
    p->weights = (int32_t)words;
    for (const vxm_glm_test *test = glm->tests; test < glm->tests + glm->test_count; test++) {
        words += 1 + (int64_t)test->typed.rows * p->tasks;
        most_rows = VXM_MAX(most_rows, VXM_MIN(test->typed.rows, p->tasks));
    }
    glm->table_words = words + (int64_t)glm->task.count * (1 + p->tasks);
    p->coefficients = p->times;
    p->filter = p->coefficients + own;
    p->pairs = p->filter + p->order + 1;
    p->system = p->pairs + regress_padded(pairs);
    p->sums = p->system + regress_triangle(widest + 1) + REGRESS_BLOCK;
    p->vectors = p->sums + regress_triangle(p->tasks + 1);
    p->words = p->vectors + most_rows * p->tasks;
    return widest;
}

static vxm_status choose_order(basis_maker *m, int order)
{
    const vxm_glm *glm = m->glm;
    int freedom = glm->task.length - m->task.rank, shortest = glm->task.length;
    for (int run = 0; run < glm->run_count; run++) {
        freedom -= m->nuisance[run].rank;
        shortest = VXM_MIN(shortest, m->nuisance[run].subjects);
    }
    const int most = VXM_MIN(freedom / FREEDOM_PER_LAG, shortest / 2);
    if (freedom < 1)
        return VXM_FAIL(m->owner.runtime, VXM_ERROR_INPUT,
                        "the design has %d independent columns, which leave nothing of %d "
                        "volumes to estimate the noise from. Take fewer confounds, or a longer --high-pass",
                        glm->task.length - freedom, glm->task.length);
    if (order > most)
        return VXM_FAIL(m->owner.runtime, VXM_ERROR_USAGE,
                        "--ar is %d, but %d degrees of freedom in these runs allow at most %d", order, freedom, most);
    *m->p = (regress_params){
        .runs = glm->run_count,
        glm->task.length,
        m->task.rank,
        order >= 0 ? order : (int)fmin(fmin(ceil(MEMORY_SECONDS / glm->runs->tr), most), REGRESS_MOST_ORDER),
        .freedom = (float)freedom};
    return VXM_OK;
}

static vxm_status make_basis(basis_maker *m, int order)
{
    vxm_glm *glm = m->glm;
    regress_run runs[VXM_MOST_RUNS];
    double *lagged;
    VXM_TRY(make_models(m));
    VXM_TRY(choose_order(m, order));
    const int64_t widest = lay_out(m, runs), tasks = m->p->tasks;
    if (glm->table_words > INT32_MAX / 4)
        return VXM_FAIL(m->owner.runtime, VXM_ERROR_INPUT,
                        "the design is too large. Fit fewer runs at once, or lower --ar");
    VXM_TRY(vxm_check_room(glm->graph, "the design", 4.0 * (double)glm->table_words));
    VXM_NEW(&glm->graph->owner, glm->table, glm->table_words);
    VXM_NEW(&m->owner, lagged, (m->p->order + 1) * widest * widest);
    VXM_NEW(&m->owner, m->shared, (m->p->order + 1) * tasks * tasks);
    memcpy(glm->table, runs, (size_t)glm->run_count * sizeof *runs);
    float *next = glm->table + m->p->weights;
    for (int test = 0; test < glm->test_count; test++)
        VXM_TRY(fill_test(m, &glm->tests[test], &next));
    for (int64_t i = 0; i < glm->task.count * (1 + tasks); i++)
        *next++ = i % (1 + tasks) ? (float)m->task.inverse[i - i / (1 + tasks) - 1] : 0;
    for (int run = 0; run < glm->run_count; run++)
        VXM_TRY(fill_run(m, run, lagged));
    return fill_bias(m);
}

vxm_status vxm_make_basis(vxm_glm *glm, int order)
{
    basis_maker m = {glm, .owner.runtime = glm->graph->runtime, .p = &glm->params};
    const vxm_status status = make_basis(&m, order);
    vxm_empty(&m.owner);
    return status;
}
