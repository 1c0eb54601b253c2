/* Growing on the CPU, with each phase compiled apart; limited by the labels read for each voxel that is reached. */
#include "device/simd.h"
#include "ops/label/grow.cl"

static void grow_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    VXM_EACH_PHASE(grow, grow_params, GROW_BY_FACES + 1, call, params);
}

VXM_CPU_VARIANTS(grow);
