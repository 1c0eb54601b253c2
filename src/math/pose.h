/* Rigid motions, and their six numbers. */
#ifndef VXM_MATH_POSE_H
#define VXM_MATH_POSE_H

#include "base/affine.h"
#include "base/box.h"

/* A twist is a shift and then a rotation vector about the centre, times the radius, so that all six are lengths. */
typedef struct vxm_pivot {
    double centre[3], radius;
} vxm_pivot;

vxm_affine vxm_pose_of(const vxm_pivot *pivot, const double twist[6]);
void vxm_twist_of(const vxm_pivot *pivot, const vxm_affine *pose, double twist[6]);
/* The map, and then a scaling about the pivot's centre. */
vxm_affine vxm_scale_about(const vxm_pivot *pivot, double factor, const vxm_affine *map);
/* The twist of the motion that leads from one pose to the other. */
void vxm_twist_between(const vxm_pivot *pivot, const vxm_affine *from, const vxm_affine *to, double twist[6]);
/* Rotation 0 is none, and the first 13 are of 30 or 60 degrees about an axis. All together come within about 35 degrees
 * of any rotation. */
enum { VXM_NEAR_ROTATIONS = 13, VXM_ALL_ROTATIONS = 160 };
vxm_affine vxm_trial_rotation(const vxm_pivot *pivot, int rotation);

static inline void vxm_move_point(const vxm_affine *map, double x, double y, double z, double moved[3])
{
    for (int axis = 0; axis < 3; axis++)
        moved[axis] = map->m[axis][0] * x + map->m[axis][1] * y + map->m[axis][2] * z + map->m[axis][3];
}

/* The length of a step along an axis; and the unit normal of the planes of constant z. */
double vxm_step_length(const vxm_affine *map, int axis);
void vxm_plane_normal(const vxm_affine *map, double normal[3]);
/* The distance between those planes. */
double vxm_plane_spacing(const vxm_affine *map);
/* The rigid map that has the x axis and the planes of this one, and its handedness. */
vxm_affine vxm_rigid_frame(const vxm_affine *map);

#endif
