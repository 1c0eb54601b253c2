/* Small dense algebra in double precision, by LAPACKE, which is loaded at first use. */
#ifndef VXM_MATH_ALGEBRA_H
#define VXM_MATH_ALGEBRA_H

#include "base/memory.h"

/* A matrix as the sum over k of values[k] left_k right_k'. The vectors are orthonormal, and lie one after another. */
typedef struct vxm_svd {
    int count;      /* the lesser of the matrix's rows and columns */
    double *values; /* descending */
    double *left, *right;
} vxm_svd;

/* The matrix is finite and stored column after column. It is overwritten. */
vxm_status vxm_decompose(vxm_owner *owner, int rows, int columns, double *matrix, vxm_svd *svd);

double vxm_dot(int count, const double *a, const double *b);
/* Scales a vector to length 1, unless it is zero, and returns the length that it had. */
double vxm_make_unit(int count, double *vector);

#endif
