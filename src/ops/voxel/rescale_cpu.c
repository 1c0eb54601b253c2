/* The CPU variants of rescaling; limited by bandwidth. */
#include "device/simd.h"
#include "ops/voxel/rescale.cl"

VXM_SPECIALISED_KERNEL(rescale, VXM_FLOAT32)
VXM_CPU_VARIANTS(rescale);
