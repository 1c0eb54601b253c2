/* How tuned GPU reductions walk a tile: a group takes a patch of one plane, so that its few global atomics are shared
 * among many voxels. */
#ifndef VXM_KERNELS_GATHER_CL
#define VXM_KERNELS_GATHER_CL

#include "device/kernel.cl"

#define VXM_PATCH_WIDTH 1024
#define VXM_PATCH_HEIGHT 64

/* Runs the statement that follows for each x, y and z in this work item's share of its group's patch.
 * Groups are 32 items wide. */
#define VXM_EACH_PATCH_VOXEL(box)                                                                                      \
    for (int z = (box).first[2] + (int)get_global_id(2), top = (box).first[1] + vxm_group(1) * VXM_PATCH_HEIGHT,       \
             left = (box).first[0] + vxm_group(0) * VXM_PATCH_WIDTH, y = top + (int)get_local_id(1);                   \
         y < vxm_least(top + VXM_PATCH_HEIGHT, (box).end[1]); y += (int)get_local_size(1))                             \
    _Pragma("unroll 4") for (int x = left + (int)get_local_id(0); x < vxm_least(left + VXM_PATCH_WIDTH, (box).end[0]); \
                             x += 32)

#endif
