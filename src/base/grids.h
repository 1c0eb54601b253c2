/* Whether two volumes lie on one grid, or would once one is flipped and transposed. */
#ifndef VXM_BASE_GRIDS_H
#define VXM_BASE_GRIDS_H

#include "base/affine.h"

/* Whether it states which way its axes point. */
bool vxm_is_oriented(const vxm_info *info);
bool vxm_same_size(const vxm_info *a, const vxm_info *b);
/* Whether voxel size and placement agree, as far as both state them. With `side_by_side`, they are to be joined along
 * x, y or z, so that their origins and sizes may differ. */
bool vxm_same_grid(const vxm_info *a, const vxm_info *b, bool side_by_side);

/* The flips and exchanges that bring the axes of `info` nearest to those of `like`. False if it needs none. */
bool vxm_find_reorientation(const vxm_info *like, const vxm_info *info, vxm_index_map *moves);
/* The same, but true only if that brings it to the very grid. */
bool vxm_is_reoriented(const vxm_info *like, const vxm_info *info, bool side_by_side, vxm_index_map *moves);
vxm_info vxm_reoriented(const vxm_info *info, const vxm_index_map *moves);

#endif
