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

/* The image on the scale of 8 bits, as float32: `range` goes from 0 to 255, and the rest is clipped. If that is NULL it
 * is each frame's own; but uint8 then stays as it is. */
vxm_status vxm_on_byte_scale(vxm_graph *graph, vxm_node *image, const double *range, vxm_node **result);
/* clang-format off */
#define VXM_PARAM_BYTE_RANGE {"range", VXM_INTERVAL, .help = "The values that count as 0 and 255. By default uint8 is taken as it is, and any other type by each frame's range"}
/* clang-format on */

#endif
