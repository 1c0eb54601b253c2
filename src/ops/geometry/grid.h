/* Grids of voxels, and how one lies in another and in the world. */
#ifndef VXM_OPS_GEOMETRY_GRID_H
#define VXM_OPS_GEOMETRY_GRID_H

#include "ops/operation.h"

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
/* The info of `like`, in the image's unit. Warns if only one of them states a unit. */
vxm_info vxm_in_unit_of(vxm_graph *graph, const vxm_node *like, const vxm_node *image);

/* Gives `info` the voxel size and placement of a grid whose indices `to_old` takes to the present ones, so that the
 * contents stay where they are in the world. */
void vxm_regrid(vxm_info *info, const vxm_affine *to_old);

/* Narrows `box`, which starts as the whole volume, to the ranges that the user typed. Any of them may be NULL. */
vxm_status vxm_parse_part(vxm_host *host, const char *region, const char *channel, const char *time, vxm_box *box);
/* Makes `info` that of a volume of this size, whose voxels come from the present ones by `map` and keep their place in
 * the world. A calibrated image that states no place is taken to start at the origin. */
vxm_status vxm_move_grid(vxm_owner *owner, const vxm_index_map *map, const int64_t size[VXM_AXES], vxm_info *info);
/* The same for a part of it. */
vxm_status vxm_info_of_part(vxm_owner *owner, const vxm_box *part, vxm_info *info);

#endif
