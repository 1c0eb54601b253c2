/* The kernel that tallies pairs of labels. */
#ifndef VXM_OPS_MEASURE_PAIRS_H
#define VXM_OPS_MEASURE_PAIRS_H

#include "ops/measure/pairs.cl"
#include "ops/measure/tally.h"

extern const vxm_kernel vxm_pairs_kernel;

#endif
