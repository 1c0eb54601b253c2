/* Small dense algebra in double precision, with the same bits on every machine. */
#ifndef VXM_MATH_ALGEBRA_H
#define VXM_MATH_ALGEBRA_H

#include "base/memory.h"

/* A matrix as the sum over k of values[k] left_k right_k'. The vectors lie one after another, and those of
 * values above rounding error are orthonormal. */
typedef struct vxm_svd {
    int count;      /* the lesser of the matrix's rows and columns */
    double *values; /* descending */
    double *left, *right;
} vxm_svd;

/* The matrix is finite and stored column after column. */
vxm_status vxm_decompose(vxm_owner *owner, int rows, int width, const double *matrix, vxm_svd *svd);

double vxm_dot(int count, const double *a, const double *b);
/* Scales a vector to length 1, unless it is zero, and returns the length that it had. */
double vxm_make_unit(int count, double *vector);

#endif
