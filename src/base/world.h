/* How a volume's grid lies in the world. */
#ifndef VXM_BASE_WORLD_H
#define VXM_BASE_WORLD_H

#include "base/info.h"

/* The length of one step along a voxel axis. */
double vxm_step_along(const vxm_placement *placement, int axis);
/* Sets the voxel size along an axis, and stretches the placements to match. */
void vxm_set_step(vxm_info *info, int axis, double step);
/* In the cube of the unit; it follows the matrix, so shear counts. 0 if a side is unknown. */
double vxm_voxel_volume(const vxm_info *info);

/* For formats that state only an origin, once the voxel size is set: places the volume there. */
void vxm_place_at(vxm_info *info, const double origin[3]);
/* False, and zeros, if the volume is placed with its axes turned or flipped. Zeros too if it has no placement. */
bool vxm_origin_of(const vxm_info *info, double origin[3]);

/* For each voxel axis, the side of the subject that it runs towards: "RAS". */
vxm_phrase vxm_orientation_text(const vxm_placement *placement);
/* "91x109x91 at 2 mm, LAS, origin 90,-126,-72" */
vxm_phrase vxm_grid_text(const vxm_info *info);

#endif
