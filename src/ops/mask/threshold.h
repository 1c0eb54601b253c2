/* Thresholds, for operations that are built from them. */
#ifndef VXM_OPS_MASK_THRESHOLD_H
#define VXM_OPS_MASK_THRESHOLD_H

#include "ops/operation.h"

vxm_status vxm_otsu_mask(vxm_graph *graph, vxm_node *image, vxm_node **result);

/* A user's bound as NumPy compares it: a float32 voxel of 0.1 is not above 0.1. */
static inline double vxm_as_compared(double bound, vxm_type type)
{
    return type == VXM_FLOAT32 && bound > -0x1p127 && bound < 0x1p127 ? (float)bound : bound;
}

#endif
