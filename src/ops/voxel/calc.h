/* Formulas over the voxels of several volumes, for operations that combine the results of others. */
#ifndef VXM_OPS_VOXEL_CALC_H
#define VXM_OPS_VOXEL_CALC_H

#include "ops/operation.h"

/* The formula is written as for the operation calc. The inputs are a to f, each NULL if absent but for a, which gives
 * the result its grid. `name` is the step's, for plans. */
vxm_status vxm_calc(vxm_graph *graph, const char *name, const char *formula, vxm_node *const inputs[VXM_MAX_INPUTS],
                    vxm_node **result);
/* The same for one or two inputs, and a formula with numbers in it. `b` may be NULL. */
vxm_status vxm_calc_of(vxm_graph *graph, vxm_node *a, vxm_node *b, vxm_phrase formula, vxm_node **result);

#endif
