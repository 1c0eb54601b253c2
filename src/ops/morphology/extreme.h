/* The minimum and maximum over a box or a sphere, for operations that are built from them. */
#ifndef VXM_OPS_MORPHOLOGY_EXTREME_H
#define VXM_OPS_MORPHOLOGY_EXTREME_H

#include "ops/sweep/sweep.h"

extern const char *const vxm_shape_names[];
#define VXM_PARAM_RADIUS                                                                                               \
    {                                                                                                                  \
        "radius", VXM_WHOLE_LENGTHS, "A box is 2 radius + 1 wide; 0 skips the axis", .required = true,                 \
                                                                                     .most = VXM_MAX_RADIUS            \
    }
#define VXM_PARAM_SHAPE                                                                                                \
    {                                                                                                                  \
        "shape", VXM_CHOICE, "A sphere holds the offsets d with sum (d / radius)^2 <= 1", "box",                       \
            .choices = vxm_shape_names                                                                                 \
    }

typedef struct vxm_neighbourhood {
    int radius[3];
    bool sphere;
    int border;
} vxm_neighbourhood;

/* From the parameters radius, shape and border. */
vxm_neighbourhood vxm_arg_neighbourhood(const vxm_args *args);

vxm_status vxm_minimum(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result);
vxm_status vxm_maximum(vxm_graph *graph, vxm_node *image, vxm_neighbourhood around, vxm_node **result);

#endif
