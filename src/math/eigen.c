/* Householder's reduction to a tridiagonal matrix, and then the implicit QR method with Wilkinson's shift (Golub and
 * Van Loan, section 8.3). All work is on whole rows. */
#include "math/eigen.h"

#include "base/elementary.h"
#include "math/algebra.h"

#include <float.h>
#include <string.h>

enum { MOST_STEPS = 60 }; /* for each eigenvalue */

static void add_times(int64_t count, double *restrict to, double factor, const double *restrict from)
{
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

/* Leaves the unit normal of reflection k in row k, after the diagonal. */
static vxm_status reduce(vxm_runtime *runtime, int64_t n, double *a, double *diagonal, double *beside, double *w)
{
    for (int64_t k = 0; k < n; k++) {
        const int m = (int)(n - k - 1);
        double *v = a + k * n + k + 1;
        diagonal[k] = a[k * n + k];
        if (m == 0)
            break;
        beside[k] = -copysign(sqrt(vxm_dot(m, v, v)), *v);
        *v -= beside[k];
        vxm_make_unit(m, v);
        memset(w, 0, (size_t)m * sizeof *w);
        for (int64_t i = 0; i < m; i++)
            add_times(m, w, 2 * v[i], v + (i + 1) * n);
        add_times(m, w, -vxm_dot(m, v, w), v);
        for (int64_t i = 0; i < m; i++) {
            add_times(m, v + (i + 1) * n, -v[i], w);
            add_times(m, v + (i + 1) * n, -w[i], v);
        }
        VXM_TRY(vxm_repeat_progress(runtime));
    }
    return VXM_OK;
}

/* The product of the reflections, by columns. */
static void multiply_reflections(int64_t n, const double *a, double *q, double *w)
{
    for (int64_t k = n - 1; k >= 0; k--) {
        const int64_t m = n - k - 1;
        const double *v = a + k * n + k + 1;
        double *corner = q + (k + 1) * (n + 1);
        q[k * n + k] = 1;
        memset(w, 0, (size_t)m * sizeof *w);
        for (int64_t i = 0; i < m; i++)
            add_times(m, w, v[i], corner + i * n);
        for (int64_t i = 0; i < m; i++)
            add_times(m, corner + i * n, -2 * v[i], w);
    }
}

/* Chases the bulge from `low` to `high`. */
static void take_step(int64_t n, int64_t low, int64_t high, double *d, double *e, double *vectors)
{
    const double half = (d[high - 1] - d[high]) / 2, last = e[high - 1];
    double x = d[low] - d[high] + last * last / (half + copysign(vxm_hypot(half, last), half)), z = e[low];
    for (int64_t k = low; k < high; k++) {
        const double length = vxm_hypot(x, z), c = length > 0 ? x / length : 1, s = length > 0 ? z / length : 0;
        const double upper = d[k], lower = d[k + 1], between = e[k];
        if (k > low)
            e[k - 1] = length;
        d[k] = c * c * upper + 2 * c * s * between + s * s * lower;
        d[k + 1] = upper + lower - d[k];
        x = e[k] = c * s * (lower - upper) + (c * c - s * s) * between;
        if (k + 1 < high) {
            z = s * e[k + 1];
            e[k + 1] *= c;
        }
        double *restrict one = vectors + k * n, *restrict other = one + n;
        for (int64_t i = 0; i < n; i++) {
            const double first = one[i];
            one[i] = c * first + s * other[i];
            other[i] = c * other[i] - s * first;
        }
    }
}

vxm_status vxm_diagonalise(vxm_owner *owner, int size, double *matrix, double *values)
{
    const int64_t n = size;
    double *d, *e, *w, *q, norm = 0;
    VXM_NEW(owner, d, 3 * n);
    VXM_NEW(owner, q, n * n);
    e = d + n;
    w = e + n;
    VXM_TRY(reduce(owner->runtime, n, matrix, d, e, w));
    multiply_reflections(n, matrix, q, w);
    for (int64_t i = 0; i < n * n; i++)
        matrix[i] = q[i % n * n + i / n];
    for (int64_t i = 0; i < n; i++)
        norm = fmax(norm, fabs(d[i]) + fabs(e[i]));
    for (int64_t high = n - 1, steps = 0; high > 0 && steps < MOST_STEPS * n; steps++) {
        int64_t low = high;
        while (low > 0 && fabs(e[low - 1]) > DBL_EPSILON * norm)
            low--;
        if (low < high)
            take_step(n, low, high, d, e, matrix);
        else
            high--;
        VXM_TRY(vxm_repeat_progress(owner->runtime));
    }
    memcpy(q, matrix, (size_t)(n * n) * sizeof *q);
    for (int64_t place = 0; place < n; place++) {
        int64_t best = 0;
        for (int64_t i = 1; i < n; i++)
            best = d[i] > d[best] ? i : best;
        values[place] = d[best];
        d[best] = -INFINITY;
        memcpy(matrix + place * n, q + best * n, (size_t)n * sizeof *q);
    }
    return VXM_OK;
}
