/* The plain variant alone: it costs little beside making the maps that it reads. */
#include "device/simd.h"
#include "ops/stats/inference/exceedance.cl"

#define exceedance_tuned exceedance_plain
VXM_CPU_VARIANTS(exceedance);
