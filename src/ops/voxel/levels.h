/* Reductions that find two levels in each group of a scope, from all its finite voxels whatever its range. */
#ifndef VXM_OPS_VOXEL_LEVELS_H
#define VXM_OPS_VOXEL_LEVELS_H

#include "ops/measure/statistics.h"

typedef struct vxm_levels {
    int64_t count;       /* of finite voxels */
    double origin, span; /* the lower level, and the way to the upper; 0 if there are no voxels */
} vxm_levels;

/* Each fills `levels`, which has room for every group, when `node` has run. */

/* Two percentiles, exactly as NumPy's default method interpolates them. */
vxm_status vxm_add_percentiles(vxm_graph *graph, const vxm_scope *scope, const double percent[2], vxm_levels *levels,
                               vxm_node **node);
/* The mean and the standard deviation of the population. The sums of integers are exact; floats are first rounded by at
 * most 2^-31 of the largest magnitude. */
vxm_status vxm_add_moments(vxm_graph *graph, const vxm_scope *scope, vxm_levels *levels, vxm_node **node);

#endif
