/* A series as a matrix with a row for each voxel of a mask, and its products. Rows are padded to whole vectors. */
#ifndef VXM_OPS_FMRI_SAMPLES_H
#define VXM_OPS_FMRI_SAMPLES_H

#include "ops/fmri/series.h"

/* Each voxel's course, with a mean of 0 and a variance of 1, and then a 1. A course that does not vary is zeros. */
vxm_status vxm_add_samples(vxm_graph *graph, vxm_node *series, const vxm_support *support, vxm_node **samples);
/* Times a matrix, which has a row for each column of the samples. It starts as zeros, and the caller may change it
 * between jobs. With `bends`, the result is the hyperbolic tangent of that. */
vxm_status vxm_add_mixture(vxm_graph *graph, vxm_node *samples, int columns, bool bends, float **matrix,
                           vxm_node **mixed);
vxm_status vxm_add_cross_products(vxm_graph *graph, vxm_node *a, vxm_node *b, vxm_node **products);
/* Row j gets the means of a's columns times b's column j; and one more row, those of their squares. */
vxm_status vxm_average_products(vxm_node *products, double *means);

#endif
