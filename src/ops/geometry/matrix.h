/* Matrices in text files. */
#ifndef VXM_OPS_GEOMETRY_MATRIX_H
#define VXM_OPS_GEOMETRY_MATRIX_H

#include "ops/geometry/grid.h"

/* Three rows of four numbers, and perhaps the row 0 0 0 1. Errors name the line. */
vxm_status vxm_load_matrix(vxm_owner *owner, const char *path, vxm_affine *matrix);

#endif
