/* Quantising on the CPU: the plain kernel, vectorised for each type; limited by bandwidth. */
#include "device/simd.h"
#include "ops/segment/quantise.cl"

VXM_SPECIALISED_KERNEL(quantise, VXM_UINT16)
VXM_CPU_VARIANTS(quantise);
