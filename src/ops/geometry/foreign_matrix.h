/* The matrices of ITK and FSL. */
#ifndef VXM_OPS_GEOMETRY_FOREIGN_MATRIX_H
#define VXM_OPS_GEOMETRY_FOREIGN_MATRIX_H

#include "ops/operation.h"

/* ITK's affine transforms, as text or as the MATLAB file of ANTs. `found` is false for any other kind of file. */
vxm_status vxm_load_itk_matrix(vxm_owner *owner, const char *path, vxm_affine *matrix, bool *found);
/* The matrix of an input, in our format or ITK's. A text file that ends in .mat is taken for FSL's and refused, unless
 * `any_name`. */
vxm_status vxm_matrix_of_arg(vxm_graph *graph, const vxm_arg *arg, bool any_name, vxm_affine *matrix);

#endif
