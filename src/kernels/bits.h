/* The host's side of kernels/bits.cl. */
#ifndef VXM_KERNELS_BITS_H
#define VXM_KERNELS_BITS_H

#include "engine/graph/tile_context.h"
#include "kernels/bits.cl"

static inline vxm_bit_grid vxm_grid_of(const vxm_box *box)
{
    vxm_bit_grid grid = {.words = (int32_t)vxm_divide_up(vxm_side(box, VXM_X), 32)};
    for (int axis = 0; axis < 3; axis++) {
        grid.first[axis] = (int32_t)box->first[axis];
        grid.side[axis] = (int32_t)vxm_side(box, axis);
    }
    return grid;
}

static inline int64_t vxm_grid_words(const vxm_bit_grid *grid)
{
    return vxm_word_at(grid, 0, 0, grid->side[VXM_Z]);
}

static inline vxm_status vxm_launch_words(const vxm_tile_context *context, const void *params, const vxm_bit_grid *grid,
                                          double cost)
{
    return vxm_launch_items(context, params, (int64_t[]){grid->words, grid->side[VXM_Y], grid->side[VXM_Z]}, cost);
}

static inline bool vxm_is_whole_frame(const vxm_node *node, const vxm_box *box)
{
    const int64_t *size = node->info.size;
    return vxm_side(box, VXM_X) == size[VXM_X] && vxm_side(box, VXM_Y) == size[VXM_Y] &&
           vxm_side(box, VXM_Z) == size[VXM_Z];
}

static inline bool vxm_unpacking_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    const vxm_window *box = &tile->out;
    const int width = VXM_MIN(group_limit, 64), height = group_limit / width;
    *grid = (vxm_grid){{vxm_divide_up(box->end[0] - box->first[0], width),
                        vxm_divide_up(box->end[1] - box->first[1], (int64_t)height * VXM_UNPACKED_ROWS),
                        box->end[2] - box->first[2]},
                       {width, height, 1}};
    return true;
}

#endif
