/* A watershed's maps on the CPU, compiled apart for each phase with six neighbours; limited by bandwidth. */
#include "device/simd.h"
#include "ops/label/basins.cl"

static void basins_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    basins_params params = *(const basins_params *)untyped;
    if (params.connectivity != 1) {
        basins_plain(call, untyped, workspace);
        return;
    }
    params.connectivity = 1;
    VXM_EACH_PHASE(basins, basins_params, BASINS_LABELS + 1, call, &params);
}

VXM_CPU_VARIANTS(basins);
