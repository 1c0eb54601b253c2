/* How the host lists a neighbourhood for kernels. Compiled as C11 and as OpenCL C. */
#ifndef VXM_OPS_MORPHOLOGY_PARAMS_H
#define VXM_OPS_MORPHOLOGY_PARAMS_H

#include "device/tile.h"

/* A run of voxels along one axis: the offset of its middle, and how many lie on each side of that. */
typedef struct vxm_chord {
    int32_t dx, dy, dz, radius;
} vxm_chord;

#endif
