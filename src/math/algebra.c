/* The singular value decomposition is Hestenes's: plane rotations make the columns orthogonal. A BLAS would choose its
 * order of sums by the processor. */
#include "math/algebra.h"

#include "base/elementary.h"

#include <float.h>
#include <string.h>

enum { MOST_SWEEPS = 60, LANES = 8 };

/* Columns of `length` numbers, each followed by the `count` numbers that record its rotations. */
typedef struct columns {
    int count, length;
    double *values, *squares;
    double negligible; /* a squared length that is only rounding error */
} columns;

static double *column(const columns *all, int index)
{
    return all->values + (int64_t)index * (all->length + all->count);
}

/* A fixed number of running sums, so that it can be vectorised. */
static double quick_dot(int count, const double *a, const double *b)
{
    double sums[LANES] = {0};
    int i = 0;
    for (; i + LANES <= count; i += LANES) {
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    }
    for (int lane = 1; lane < LANES; lane++)
        sums[0] += sums[lane];
    return sums[0] + vxm_dot(count - i, a + i, b + i);
}

static void rotate(int count, double *restrict a, double *restrict b, double cosine, double sine)
{
    for (int i = 0; i < count; i++) {
        const double first = a[i];
        a[i] = cosine * first - sine * b[i];
        b[i] = sine * first + cosine * b[i];
    }
}

/* False if the two are orthogonal already. */
static bool make_orthogonal(const columns *all, int p, int q)
{
    double *a = column(all, p), *b = column(all, q), *squares = all->squares;
    if (squares[p] <= all->negligible || squares[q] <= all->negligible)
        return false;
    const double product = quick_dot(all->length, a, b);
    if (fabs(product) <= DBL_EPSILON * sqrt(all->length) * sqrt(squares[p]) * sqrt(squares[q]))
        return false;
    const double cotangent = (squares[q] - squares[p]) / (2 * product); /* of twice the angle */
    const double tangent = copysign(1, cotangent) / (fabs(cotangent) + vxm_hypot(1, cotangent));
    const double cosine = 1 / vxm_hypot(1, tangent);
    rotate(all->length + all->count, a, b, cosine, cosine * tangent);
    squares[p] = quick_dot(all->length, a, a);
    squares[q] = quick_dot(all->length, b, b);
    return true;
}

/* Taking the longest of the rest first (de Rijk 1989) saves sweeps, and leaves the columns sorted. */
static void bring_longest(const columns *all, int to)
{
    int longest = to;
    for (int q = to + 1; q < all->count; q++)
        longest = all->squares[q] > all->squares[longest] ? q : longest;
    if (longest == to)
        return;
    const double square = all->squares[to];
    rotate(all->length + all->count, column(all, to), column(all, longest), 0, 1);
    all->squares[to] = all->squares[longest];
    all->squares[longest] = square;
}

static vxm_status orthogonalise(vxm_runtime *runtime, columns *all)
{
    for (int p = 0; p < all->count; p++) {
        all->squares[p] = quick_dot(all->length, column(all, p), column(all, p));
        all->negligible += all->squares[p] * DBL_EPSILON * DBL_EPSILON;
        column(all, p)[all->length + p] = 1;
    }
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        bool changed = false;
        for (int p = 0; p < all->count; p++) {
            VXM_TRY(vxm_repeat_progress(runtime));
            bring_longest(all, p);
            for (int q = p + 1; q < all->count; q++)
                changed |= make_orthogonal(all, p, q);
        }
        if (!changed)
            return VXM_OK;
    }
    return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                    "a matrix of %d by %d numbers could not be decomposed. Bring its columns to like sizes",
                    all->length, all->count);
}

/* A wide matrix is decomposed as its transpose. */
vxm_status vxm_decompose(vxm_owner *owner, int rows, int width, const double *matrix, vxm_svd *svd)
{
    const bool wide = width > rows;
    columns all = {.count = VXM_MIN(rows, width), .length = VXM_MAX(rows, width)};
    svd->count = all.count;
    VXM_NEW(owner, svd->values, all.count);
    VXM_NEW(owner, svd->left, (int64_t)all.count * rows);
    VXM_NEW(owner, svd->right, (int64_t)all.count * width);
    VXM_NEW(owner, all.values, (int64_t)all.count * (all.length + all.count));
    all.squares = svd->values;
    for (int64_t k = 0; k < all.count; k++) {
        for (int64_t i = 0; i < all.length; i++)
            column(&all, (int)k)[i] = matrix[wide ? i * rows + k : k * rows + i];
    }
    VXM_TRY(orthogonalise(owner->runtime, &all));
    for (int64_t k = 0; k < all.count; k++) {
        double *vector = column(&all, (int)k);
        svd->values[k] = vxm_make_unit(all.length, vector);
        memcpy(svd->left + k * rows, vector + (wide ? all.length : 0), (size_t)rows * sizeof *vector);
        memcpy(svd->right + k * width, vector + (wide ? 0 : all.length), (size_t)width * sizeof *vector);
    }
    return VXM_OK;
}

double vxm_dot(int count, const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

double vxm_make_unit(int count, double *vector)
{
    const double length = sqrt(vxm_dot(count, vector, vector));
    for (int i = 0; i < count && length > 0; i++)
        vector[i] /= length;
    return length;
}
