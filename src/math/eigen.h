/* The eigenvectors of a symmetric matrix, with the same bits on every machine. */
#ifndef VXM_MATH_EIGEN_H
#define VXM_MATH_EIGEN_H

#include "base/memory.h"

/* Replaces the finite matrix by its unit eigenvectors, one after another, in descending order of `values`. */
vxm_status vxm_diagonalise(vxm_owner *owner, int size, double *matrix, double *values);

#endif
