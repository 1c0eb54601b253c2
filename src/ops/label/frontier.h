/* Lists of voxels for the CPU, which follows a thin frontier voxel by voxel. A launch looks at every word of a tile, so
 * that the thousands of steps along a maze would take time as the square of its size. */
#ifndef VXM_OPS_LABEL_FRONTIER_H
#define VXM_OPS_LABEL_FRONTIER_H

#include "ops/label/field.h"

/* Launches before the first try, and between tries: most images are done by then. */
enum { VXM_FRONTIER_INTERVAL = 16 };

typedef struct vxm_voxel {
    int32_t x, y, z;
} vxm_voxel;

typedef struct vxm_frontier {
    vxm_voxel *voxels;
    int64_t count, room;
} vxm_frontier;

/* The most voxels for which a list is quicker than a launch. */
static inline int64_t vxm_thin_frontier(const vxm_bit_grid *grid)
{
    return vxm_grid_words(grid) / 128 + 16;
}

/* Adds the voxels that are set in `bits` and not in `but`, which may be NULL. False if they are more than `most`. */
static inline bool vxm_list_bits(const vxm_bit_grid *grid, const uint32_t *bits, const uint32_t *but, int64_t most,
                                 vxm_frontier *list)
{
    for (int64_t at = 0, words = vxm_grid_words(grid); at < words; at++) {
        for (uint32_t rest = but ? bits[at] & ~but[at] : bits[at]; rest; rest &= rest - 1) {
            if (list->count == most)
                return false;
            const int64_t row = at / grid->words;
            list->voxels[list->count++] = (vxm_voxel){32 * (int32_t)(at % grid->words) + vxm_lowest_bit(rest),
                                                      (int32_t)(row % grid->side[1]), (int32_t)(row / grid->side[1])};
        }
    }
    return true;
}

/* Neighbours are numbered 0 to 26, x fastest. False if this one lies outside the grid. */
static inline bool vxm_neighbour(const vxm_bit_grid *grid, vxm_voxel from, int near, vxm_voxel *to)
{
    *to = (vxm_voxel){from.x + near % 3 - 1, from.y + near / 3 % 3 - 1, from.z + near / 9 - 1};
    return (uint32_t)to->x < (uint32_t)grid->side[0] && (uint32_t)to->y < (uint32_t)grid->side[1] &&
           (uint32_t)to->z < (uint32_t)grid->side[2];
}

#endif
