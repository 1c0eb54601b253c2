/* The details of uint32 labels on the CPU, compiled apart for each phase; limited by the hash table. */
#include "device/simd.h"
#include "ops/measure/details.cl"

static void details_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    details_params params = *(const details_params *)untyped;
    vxm_call typed = *call;
    if (call->tile.in[0].type != VXM_UINT32) {
        details_plain(call, untyped, workspace);
        return;
    }
    typed.tile.in[0].type = typed.tile.in[2].type = VXM_UINT32;
    params.layout.axis = 0;
    VXM_EACH_PHASE(details, details_params, DETAILS_LOW_HALF + 1, &typed, &params);
}

VXM_CPU_VARIANTS(details);
