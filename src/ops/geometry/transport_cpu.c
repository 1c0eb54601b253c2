/* Transport on the CPU, with each phase compiled apart, and the common cases again; limited by its scattered loads. */
#include "device/simd.h"
#include "ops/geometry/transport.cl"

static void transport_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    transport_params params = *(const transport_params *)untyped;
    vxm_call floats = *call;
    (void)workspace;
    floats.tile.in[0].type = floats.tile.out.type = VXM_FLOAT32;
    if (params.phase == TRANSPORT_CUBIC && params.fields == 0) {
        params.phase = TRANSPORT_CUBIC;
        params.fields = 0;
        transport_voxels(&floats, &params);
    } else {
        VXM_EACH_PHASE(transport, transport_params, TRANSPORT_JACOBIAN + 1, call, untyped);
    }
}

VXM_CPU_VARIANTS(transport);
