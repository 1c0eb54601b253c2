/* Loading LAPACKE, and calling it with counted memory. */
#include "math/algebra.h"

#include "base/os.h"

#include <lapacke.h>
#include <math.h>

static __typeof__(LAPACKE_dgesvd_work) *dgesvd;

static void load(void)
{
    void *library = vxm_os_load_library(VXM_LAPACKE_LIBRARY);
    dgesvd = library ? (__typeof__(dgesvd))vxm_os_symbol(library, "LAPACKE_dgesvd_work") : NULL;
}

vxm_status vxm_decompose(vxm_owner *owner, int rows, int columns, double *matrix, vxm_svd *svd)
{
    static vxm_once once = VXM_ONCE_INIT;
    vxm_call_once(&once, load);
    if (!dgesvd)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "this job needs the library " VXM_LAPACKE_LIBRARY ", which cannot be loaded. Install it");
    const int count = svd->count = VXM_MIN(rows, columns);
    const int room = 5 * count + VXM_MAX(rows, columns);
    double *work, *across;
    VXM_NEW(owner, svd->values, count);
    VXM_NEW(owner, svd->left, (int64_t)count * rows);
    VXM_NEW(owner, svd->right, (int64_t)count * columns);
    VXM_NEW(owner, across, (int64_t)count * columns);
    VXM_NEW(owner, work, room);
    if (dgesvd(LAPACK_COL_MAJOR, 'S', 'S', rows, columns, matrix, rows, svd->values, svd->left, rows, across, count,
               work, room) != 0)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "a matrix of %d by %d numbers could not be decomposed. Bring its columns to like sizes", rows,
                        columns);
    for (int64_t k = 0; k < count; k++) {
        for (int64_t j = 0; j < columns; j++)
            svd->right[k * columns + j] = across[j * count + k];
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
