/* A skeleton's links on the CPU, compiled for the types of each phase; limited by the scan of the background. */
#include "device/simd.h"
#include "ops/skeleton/links.cl"

INLINE void run_phase(const vxm_call *call, links_params params, int phase, int type)
{
    const vxm_call typed = vxm_typed_call(call, type, type);
    params.phase = phase;
    links_voxels(&typed, &params);
}

static void links_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const links_params *params = untyped;
    (void)workspace;
    if (params->phase == LINKS_KINDS)
        run_phase(call, *params, LINKS_KINDS, VXM_UINT8);
    else
        run_phase(call, *params, LINKS_SUMS, VXM_UINT32);
}

VXM_CPU_VARIANTS(links);
