/* The channels within labels on the CPU, with each phase compiled apart. */
#include "device/simd.h"
#include "ops/segment/channels.cl"

static void channels_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    VXM_EACH_PHASE(channels, channels_params, CHANNELS_NEAREST + 1, call, params);
}

VXM_CPU_VARIANTS(channels);
