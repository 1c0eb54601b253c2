/* Sampling an image at positions that other images hold. */
#ifndef VXM_OPS_GEOMETRY_REMAP_H
#define VXM_OPS_GEOMETRY_REMAP_H

#include "ops/geometry/remap.cl"
#include "ops/operation.h"

extern const char *const vxm_remap_interpolations[], *const vxm_remap_borders[];
/* clang-format off */
#define VXM_PARAM_REMAP_BORDER {"border", VXM_CHOICE, "What lies beyond the edge", "zero", .choices = vxm_remap_borders}
#define VXM_PARAMS_OF_REMAP \
    {"interpolation", VXM_CHOICE, "By default linear, but nearest for masks and labels, marked or not", \
     .choices = vxm_remap_interpolations}, \
    VXM_PARAM_REMAP_BORDER
/* clang-format on */

typedef struct vxm_remap {
    remap_params params;
    vxm_info grid;            /* the result's size along x, y and z, its voxel size, unit and placement */
    vxm_node *coordinates[3]; /* of that size; NULL along an axis that needs none */
    const float *shifts;      /* x, y and z for each time point, if axes are REMAP_SHIFTED */
    bool whole_lines;         /* the positions may lie anywhere along their axes, and are not looked at first */
} vxm_remap;

/* On the image's own grid, with the interpolation and the border of VXM_PARAMS_OF_REMAP. */
vxm_status vxm_remap_of(vxm_graph *graph, const vxm_args *args, const vxm_node *image, vxm_remap *remap);
vxm_status vxm_add_remap(vxm_graph *graph, const vxm_remap *remap, vxm_node *image, vxm_node **result);

#endif
