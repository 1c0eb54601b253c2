/* Sampling an image on another grid. */
#ifndef VXM_OPS_GEOMETRY_WARP_H
#define VXM_OPS_GEOMETRY_WARP_H

#include "kernels/sweep/sweep.h"
#include "ops/geometry/grid.h"
#include "ops/operation.h"

extern const char *const vxm_interpolation_names[];
/* clang-format off */
#define VXM_PARAM_INTERPOLATION {"interpolation", VXM_CHOICE, \
                                 "By default linear, but nearest for masks and labels, marked or not", \
                                 .choices = vxm_interpolation_names}
#define VXM_PARAM_ANTIALIAS {"antialias", VXM_CHOICE, "Blur before shrinking, unless nearest", "yes", \
                             .choices = vxm_no_yes}
#define VXM_PARAM_ZERO_BORDER {"border", VXM_CHOICE, "What lies beyond the edge, as in scipy.ndimage", "zero", \
                               .choices = vxm_border_names}
/* clang-format on */

typedef struct vxm_warp {
    vxm_info grid;       /* the result's size along x, y and z, its voxel size, unit and placement */
    vxm_affine to_input; /* from the result's indices to the image's; between single planes, z is left out */
    int interpolation;   /* an index of vxm_interpolation_names */
    int border;
    bool antialias;  /* unless it is nearest */
    bool by_default; /* the interpolation is not the user's choice, and yields to labels that are not marked */
} vxm_warp;

/* The image on its own grid, with the interpolation that the user or the kind of image asks for, and zeros around. */
vxm_warp vxm_warp_of(const vxm_args *args, const vxm_node *image);
/* Sets the grid to that of `like`, and the map. `transform` takes the world of `like` to that of the image. */
vxm_status vxm_warp_through_world(vxm_graph *graph, const vxm_node *image, const vxm_node *like,
                                  const vxm_affine *transform, vxm_warp *warp);
/* Makes an interpolation that is there by default nearest, if the image looks like labels. */
vxm_status vxm_keep_unmarked_labels(vxm_graph *graph, const vxm_node *image, vxm_warp *warp);
vxm_status vxm_add_warp(vxm_graph *graph, vxm_warp warp, vxm_node *image, vxm_node **result);
/* Of the cubic B-spline through the image with mirrored borders. What is not finite counts as 0. */
vxm_status vxm_add_mirrored_spline(vxm_graph *graph, vxm_node *image, vxm_node **coefficients);

#endif
