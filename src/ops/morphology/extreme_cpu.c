/* The CPU variants of the minimum and maximum over a box. */
#include "device/simd.h"
#include "ops/morphology/extreme.cl"

typedef vxm_words values;

INLINE values fold_lanes(values least, float weight, values next)
{
    (void)weight;
    return vxm_min_lanes(least, next);
}

#include "kernels/sweep/blocks_cpu.h"

static void extreme_tuned(const vxm_call *call, const void *params, void *workspace)
{
    blocks_tuned(call, params, workspace);
}

VXM_CPU_VARIANTS(extreme);
