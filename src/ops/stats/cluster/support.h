/* The voxels of a mask. A map over them is a row of `count` values, and many maps are the rows of a float32 volume:
 * x runs over the voxels, y over the maps, z has one plane, and any channels and time points hold further maps. */
#ifndef VXM_OPS_STATS_CLUSTER_SUPPORT_H
#define VXM_OPS_STATS_CLUSTER_SUPPORT_H

#include "base/box.h"

typedef struct vxm_support {
    int64_t size[3];        /* of the grid, which has under 2^31 voxels */
    int64_t count;          /* at least 1 */
    const uint32_t *voxels; /* x + size[0] * (y + size[1] * z), ascending */
} vxm_support;

/* The first place in the support whose voxel is not before this one. */
int64_t vxm_support_place(const vxm_support *support, int64_t voxel);
void vxm_support_position(const vxm_support *support, int64_t place, int64_t at[3]);
/* The smallest box that holds the voxels. */
vxm_box vxm_support_box(const vxm_support *support);
/* Each voxel's index in an array with these strides, in which the corner of the box is at `first`. */
void vxm_support_cells(const vxm_support *support, const vxm_box *box, int64_t first, int64_t row, int64_t plane,
                       uint32_t *cells);

#endif
