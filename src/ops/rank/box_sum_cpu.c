/* The CPU variants of the sum over a box. */
#include "device/simd.h"
#include "ops/rank/box_sum.cl"

typedef vxm_floats values;

INLINE values fold_lanes(values sums, float weight, values next)
{
    (void)weight;
    return sums + next;
}

#include "kernels/sweep/blocks_cpu.h"

static void box_sum_tuned(const vxm_call *call, const void *params, void *workspace)
{
    blocks_tuned(call, params, workspace);
}

VXM_CPU_VARIANTS(box_sum);
