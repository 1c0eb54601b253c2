/* A sweep that takes the minimum or the maximum: the rank filters over a box. */
#include "ops/morphology/keys.cl"

#ifdef VARIANT
typedef uint2 value2;
typedef uint4 value4;
#endif

#include "kernels/sweep/blocks.cl"

#ifndef VARIANT
#define extreme_voxel blocks_voxel
VXM_PLAIN_KERNEL(extreme, vxm_sweep_params)
#endif
