/* Maps between the indices of grids, and from a grid to the world. */
#ifndef VXM_BASE_AFFINE_H
#define VXM_BASE_AFFINE_H

#include "base/info.h"

/* Takes (x, y, z, 1) to (x, y, z). */
typedef struct vxm_affine {
    double m[3][4];
} vxm_affine;

#define VXM_IDENTITY ((vxm_affine){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}})

/* `inner` applies first. */
vxm_affine vxm_compose(const vxm_affine *outer, const vxm_affine *inner);
/* False if it is singular. */
bool vxm_invert(const vxm_affine *map, vxm_affine *inverse);

/* An image with no placement has its first voxel at the origin; an unknown voxel size is 1. */
vxm_affine vxm_world_of(const vxm_info *info);

/* Gives `info` the voxel size and placement of a grid whose indices `to_old` takes to the present ones, so that the
 * contents stay where they are in the world. */
void vxm_regrid(vxm_info *info, const vxm_affine *to_old);

/* Along the old axis a, a new voxel comes from offset[a] + sign[a] * (its position along axis[a]). Channels and time
 * points only shift. */
typedef struct vxm_index_map {
    int axis[3], sign[3];
    int64_t offset[VXM_AXES];
} vxm_index_map;

#define VXM_UNMOVED ((vxm_index_map){{0, 1, 2}, {1, 1, 1}, {0}})

/* The same for whole voxels, which make a grid of this size. The metadata is left as it is. */
vxm_info vxm_regridded(const vxm_info *info, const vxm_index_map *map, const int64_t size[VXM_AXES]);

#endif
