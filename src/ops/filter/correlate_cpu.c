/* The CPU variants of the weighted sweep. */
#include "device/simd.h"
#include "ops/filter/correlate.cl"

typedef vxm_floats values;

INLINE values fold_lanes(values sums, float weight, values next)
{
    return vxm_fma_lanes(weight, next, sums);
}

#include "kernels/sweep/sweep_cpu.h"

static void correlate_tuned(const vxm_call *call, const void *params, void *workspace)
{
    sweep_tuned(call, params, workspace);
}

VXM_CPU_VARIANTS(correlate);
