/* The text of CLIJ2's affineTransform. */
#ifndef VXM_WORKFLOW_CLIJ_MATRIX_H
#define VXM_WORKFLOW_CLIJ_MATRIX_H

#include "base/memory.h"

/* Gives the matrix from the result's voxels to those of an image of this size, with centres at whole numbers. */
vxm_status vxm_parse_clij_matrix(vxm_runtime *runtime, const char *text, const int64_t size[3], double matrix[12]);

#endif
