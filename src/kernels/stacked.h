/* Volumes that hold several numbers for each voxel as rows along y, so that one tile has them all. */
#ifndef VXM_KERNELS_STACKED_H
#define VXM_KERNELS_STACKED_H

#include "engine/graph/tile_context.h"

/* The box of a volume with `to` rows for each of the image's, for a box of one with `from`. */
vxm_box vxm_box_in_rows(const vxm_box *box, int from, int to);
/* Launches over the image's voxels, for a result that has that many rows for each. */
vxm_status vxm_launch_over_image(vxm_tile_context context, int rows, const void *params, double cost);
/* Of a float32 volume of one frame, with that many rows for each voxel of the grid. */
vxm_info vxm_stacked_info(const vxm_info *grid, int rows);

typedef struct vxm_stacked_choice {
    int rows, first, step, taken;
    int64_t count;
    const uint32_t *voxels; /* as in a vxm_support */
} vxm_stacked_choice;

/* These take float32. The first gives rows as the frames of a volume with this info, which says how many. */
vxm_status vxm_unstack(vxm_graph *graph, vxm_node *stacked, vxm_stacked_choice choice, const vxm_info *info,
                       vxm_node **result);
/* A Gaussian of so many voxels, cut off at `sigmas` of them; or with `sigmas` 0, the mean within that radius. Both have
 * zeros beyond the edges, and leave out axes of one voxel. */
vxm_status vxm_smooth_stacked(vxm_graph *graph, vxm_node *stacked, int rows, const double width[3], double sigmas,
                              vxm_node **result);

/* In the result, x runs over the chosen voxels, and y over the chosen rows. */
vxm_status vxm_gather_stacked(vxm_graph *graph, vxm_node *stacked, const vxm_stacked_choice *choice, vxm_node **result);

#endif
