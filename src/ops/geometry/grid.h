/* Grids of voxels, and how one lies in another and in the world. */
#ifndef VXM_OPS_GEOMETRY_GRID_H
#define VXM_OPS_GEOMETRY_GRID_H

#include "ops/operation.h"

/* The info of `like`, in the image's unit. Warns if only one of them states a unit. */
vxm_info vxm_in_unit_of(vxm_graph *graph, const vxm_node *like, const vxm_node *image);

/* Narrows `box`, which starts as the whole volume, to the ranges that the user typed. Any of them may be NULL. */
vxm_status vxm_parse_part(vxm_runtime *runtime, const char *region, const char *channel, const char *time,
                          vxm_box *box);
/* Makes `info` that of a volume of this size, whose voxels come from the present ones by `map` and keep their place in
 * the world. A calibrated image that states no place is taken to start at the origin. */
vxm_status vxm_move_grid(vxm_owner *owner, const vxm_index_map *map, const int64_t size[VXM_AXES], vxm_info *info);
/* The same for a part of it. */
vxm_status vxm_info_of_part(vxm_owner *owner, const vxm_box *part, vxm_info *info);

#endif
