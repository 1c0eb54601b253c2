/* Thinning on the CPU, compiled apart for each phase; limited by the test of each border voxel. */
#include "device/simd.h"
#include "ops/skeleton/thin.cl"

static void thin_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    VXM_EACH_PHASE(thin, thin_params, THIN_UNPACK + 1, call, params);
}

VXM_CPU_VARIANTS(thin);
