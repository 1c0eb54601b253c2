/* Steps that move whole voxels and change no value. */
#ifndef VXM_OPS_GEOMETRY_REARRANGE_H
#define VXM_OPS_GEOMETRY_REARRANGE_H

#include "ops/geometry/grid.h"
#include "ops/geometry/rearrange.cl"

extern const char *const vxm_axis_names[]; /* x, y and z */
extern const vxm_kernel vxm_rearrange_kernel;
/* Leaves every voxel where it is. */
#define VXM_IN_PLACE                                                                                                   \
    {                                                                                                                  \
        .axis = {0, 1, 2}, .sign = { 1, 1, 1 }                                                                         \
    }

/* The box of an input of this size that a box of the result comes from, before it is clipped. */
vxm_box vxm_rearranged_from(const rearrange_params *moves, const int64_t size[VXM_AXES], const vxm_box *box);
/* The image may have any type. With `on_host` it must be a source, and so is the result. */
vxm_status vxm_rearrange(vxm_graph *graph, const char *name, vxm_node *image, const rearrange_params *moves,
                         const int64_t size[VXM_AXES], bool on_host, vxm_node **result);
/* A box of the image, which must lie within it. A source may have any type, and then needs no kernel. */
vxm_status vxm_crop(vxm_graph *graph, vxm_node *image, const vxm_box *part, vxm_node **result);
/* Up to VXM_MAX_INPUTS volumes, along any axis. */
vxm_status vxm_stack_volumes(vxm_graph *graph, vxm_node *const *volumes, int count, int axis, vxm_node **result);
/* To the size of `like` along x, y and z, and on its grid. Where the sizes differ, the image's must be 1. */
vxm_status vxm_repeat(vxm_graph *graph, vxm_node *image, const vxm_info *like, vxm_node **result);
/* A uint8 volume of zeros with the size and the grid of `like`, which takes no memory. */
vxm_status vxm_blank(vxm_graph *graph, const vxm_info *like, vxm_node **result);
vxm_status vxm_pad(vxm_graph *graph, vxm_node *image, const int before[3], const int after[3], int border,
                   vxm_node **result);

#endif
