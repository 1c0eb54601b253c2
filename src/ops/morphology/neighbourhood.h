/* The box or sphere around a voxel: its parameters, and the chords that kernels walk it by. */
#ifndef VXM_OPS_MORPHOLOGY_NEIGHBOURHOOD_H
#define VXM_OPS_MORPHOLOGY_NEIGHBOURHOOD_H

#include "kernels/sweep/sweep.h"
#include "ops/morphology/params.h"
#include "ops/operation.h"

extern const char *const vxm_shape_names[];
#define VXM_PARAM_RADIUS                                                                                               \
    {                                                                                                                  \
        "radius", VXM_WHOLE_LENGTHS, "A box is 2 radius + 1 wide; 0 skips the axis",                                   \
            .required = true, .most = VXM_MAX_RADIUS, .whole_unless = "shape"                                          \
    }
#define VXM_PARAM_SHAPE                                                                                                \
    {                                                                                                                  \
        "shape", VXM_CHOICE,                                                                                           \
            "A sphere holds the offsets d with sum (d / radius)^2 <= 1, and a disc is ImageJ's, in each plane; their " \
            "radii may be fractions",                                                                                  \
            "box", .choices = vxm_shape_names                                                                          \
    }

typedef struct vxm_neighbourhood {
    int radius[3];
    bool sphere;
    int border;
    double extent[3]; /* the radii of a sphere, if they are not all whole; else 0 */
} vxm_neighbourhood;

/* From the parameters radius, shape and border. */
vxm_neighbourhood vxm_arg_neighbourhood(const vxm_args *args);
/* Just those three. */
extern const vxm_param vxm_neighbourhood_params[];

/* As it applies to this image: flat if that has one plane, and a box if it is only a line. */
vxm_neighbourhood vxm_neighbourhood_in(const vxm_node *image, vxm_neighbourhood around);

typedef struct vxm_chord_list {
    vxm_chord *chords; /* the graph's; the longest first, then by z, y and x */
    int count;
    int voxels;
} vxm_chord_list;

/* Chords along x or y. Refuses a neighbourhood with more than 2^23 voxels in its box. */
vxm_status vxm_list_chords(vxm_graph *graph, vxm_neighbourhood around, int axis, vxm_chord_list *list);
#define VXM_SPHERE_LIMIT "A sphere's box may hold up to 2^23 voxels: radius 101 in 3D, 1447 in 2D."

#endif
