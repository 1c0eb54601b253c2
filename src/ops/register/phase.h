/* The shifts within a series of planes, by phase correlation (Kuglin and Hines 1975) on the host. */
#ifndef VXM_OPS_REGISTER_PHASE_H
#define VXM_OPS_REGISTER_PHASE_H

#include "ops/operation.h"

typedef struct vxm_phase_series {
    vxm_graph *graph;
    int64_t size[2];
    float *plane;     /* the caller fills it, x fastest */
    float *reference; /* an earlier one */
    vxm_fft_shape shape;
    float *grid, *spectrum;
} vxm_phase_series;

typedef struct vxm_phase_peak {
    double shift[2]; /* what is at p in the reference is at p + shift in the plane */
    double height;   /* 1 for equal planes, and 0 if either is flat */
} vxm_phase_peak;

vxm_status vxm_start_phase_series(vxm_owner *owner, vxm_graph *graph, const int64_t size[2], vxm_phase_series *series);
vxm_status vxm_find_phase_peak(vxm_phase_series *series, vxm_phase_peak *peak);

#endif
