/* The CPU variants of levelling; limited by bandwidth. */
#include "device/simd.h"
#include "ops/segment/levelled.cl"

VXM_SPECIALISED_KERNEL(levelled, VXM_FLOAT32)
VXM_CPU_VARIANTS(levelled);
