/* A k-d tree that is no more than the order of its points: the middle one of each range splits it. */
#ifndef VXM_MATH_KD_TREE_H
#define VXM_MATH_KD_TREE_H

#include <stdint.h>

typedef struct vxm_kd_point {
    double at[3];
    uint32_t index; /* the caller's */
    int32_t axis;   /* along which it splits */
} vxm_kd_point;

typedef struct vxm_kd_found {
    double square; /* of the distance */
    uint32_t index;
} vxm_kd_found;

void vxm_kd_build(vxm_kd_point *points, int64_t count);
/* Up to `most` points that are nearest to `from`, within a squared distance and without `from`'s own index. Returns
 * their number. They are in order, with the lower index first among equals. */
int64_t vxm_kd_nearest(const vxm_kd_point *points, int64_t count, const vxm_kd_point *from, double square, int64_t most,
                       vxm_kd_found *found);

#endif
