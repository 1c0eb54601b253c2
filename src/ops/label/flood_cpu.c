/* Flooding on the CPU, compiled apart for each phase with six neighbours; limited by how often a voxel is lowered. */
#include "device/simd.h"
#include "ops/label/flood.cl"

static void flood_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    flood_params params = *(const flood_params *)untyped;
    if (params.connectivity != 1) {
        flood_plain(call, untyped, workspace);
        return;
    }
    params.connectivity = 1;
    params.walk = FLOOD_BY_WORDS;
    VXM_EACH_PHASE(flood, flood_params, FLOOD_START + 1, call, &params);
}

VXM_CPU_VARIANTS(flood);
