/* Matrices and displacement fields, composed so that an image is sampled once.
 *
 * A field is an image with a channel for each axis of the world. As ITK has it, the vectors point left, back and up,
 * and lead from the field's own voxel to the place that is shown there. */
#ifndef VXM_OPS_GEOMETRY_TRANSPORT_H
#define VXM_OPS_GEOMETRY_TRANSPORT_H

#include "ops/geometry/transport.cl"
#include "ops/geometry/warp.h"

typedef struct vxm_displacement {
    vxm_node *node;    /* float32 */
    vxm_affine world;  /* of its voxels, in the path's unit */
    vxm_affine mixing; /* from its values to its voxels; it has no shift */
    /* In its voxels, the displaced position lies within `reach` of where `fit` takes it. */
    bool bounded;
    vxm_affine fit;
    double reach[3];
} vxm_displacement;

/* A point goes through the first matrix, the first field, the second matrix, and so on. Start one with vxm_new_path. */
typedef struct vxm_transport {
    vxm_unit unit;
    int count;
    bool backwards; /* through its one field */
    vxm_affine matrices[TRANSPORT_FIELDS + 1];
    vxm_displacement fields[TRANSPORT_FIELDS];
    const vxm_affine *motion; /* a last matrix for each time point; or NULL */
} vxm_transport;

vxm_transport vxm_new_path(vxm_unit unit);
/* Of a path that has one field. */
vxm_transport vxm_inverse_path(const vxm_transport *path);
void vxm_append_matrix(vxm_transport *path, const vxm_affine *matrix);
/* Refuses an image that is no field. */
vxm_status vxm_append_field(vxm_graph *graph, vxm_transport *path, vxm_node *field);

/* Of `warp`, the grid and the interpolation count, and whether the border is zero or else the nearest voxel. */
vxm_status vxm_add_transported(vxm_graph *graph, const vxm_transport *path, vxm_warp warp, vxm_node *image,
                               vxm_node **result);
/* The whole path as one field. */
vxm_status vxm_add_field_of_path(vxm_graph *graph, const vxm_transport *path, const vxm_info *grid, vxm_node **field);
vxm_status vxm_add_jacobian(vxm_graph *graph, const vxm_displacement *field, vxm_node **result);

/* bounds.c: fills in the fit and the reach, from one look at the whole field. */
vxm_status vxm_bound_field(vxm_displacement *field);
/* The voxels of a grid in the world, in some unit. */
vxm_affine vxm_world_in(const vxm_info *info, vxm_unit unit);

/* transforms.c: the operation warp with --transform or --motion. */
vxm_status vxm_build_transported(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result);
/* Whether its header shows displacements in the world, and so not in voxels. */
bool vxm_is_world_field(const vxm_info *info);

#endif
