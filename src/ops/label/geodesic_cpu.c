/* The maps of a grey reconstruction on the CPU, compiled for each type; limited by bandwidth. */
#include "device/simd.h"
#include "ops/label/geodesic.cl"

INLINE void run_phase(const vxm_call *call, geodesic_params params, int phase, int from, int to)
{
    const vxm_call typed = vxm_typed_call(call, from, to);
    params.phase = phase;
    geodesic_voxels(&typed, &params);
}

static void geodesic_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const geodesic_params *params = untyped;
    (void)workspace;
    if (params->phase == GEODESIC_VALUES)
        VXM_WITH_TYPE(call->tile.out.type, TYPE, run_phase(call, *params, GEODESIC_VALUES, VXM_UINT32, TYPE))
    else if (params->phase == GEODESIC_START)
        VXM_WITH_TYPE(call->tile.in[0].type, TYPE, run_phase(call, *params, GEODESIC_START, TYPE, VXM_UINT32))
    else
        VXM_WITH_TYPE(call->tile.in[0].type, TYPE, run_phase(call, *params, GEODESIC_HEIGHTS, TYPE, VXM_UINT32))
}

VXM_CPU_VARIANTS(geodesic);
