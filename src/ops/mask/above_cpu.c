/* The CPU variants of the comparison with a threshold; limited by bandwidth. */
#include "device/simd.h"
#include "ops/mask/above.cl"

VXM_SPECIALISED_KERNEL(above, VXM_UINT8)
VXM_CPU_VARIANTS(above);
