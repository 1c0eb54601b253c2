/* The CPU variants of subtraction; limited by bandwidth. */
#include "device/simd.h"
#include "ops/morphology/subtract.cl"

VXM_SPECIALISED_KERNEL(subtract, difference_type(TYPE))
VXM_CPU_VARIANTS(subtract);
