/* The plain kernel, compiled for each phase and for the usual radii so that it is vectorised; limited by bandwidth. */
#include "device/simd.h"
#include "ops/reconstruct/solver/descent.cl"

INLINE void run_phase(const vxm_call *call, descent_params params, int phase, int radius)
{
    const vxm_call own = *call;
    params.phase = phase;
    params.radius = radius;
    INDEPENDENT
    for (int x = own.tile.out.first[0]; x < own.tile.out.end[0]; x++)
        descent_voxel(&own, &params, x, 0, 0);
}

INLINE void run_blur(const vxm_call *call, const descent_params *params, int phase)
{
    switch (params->radius) {
    case 1:
        run_phase(call, *params, phase, 1);
        break;
    case 2:
        run_phase(call, *params, phase, 2);
        break;
    case 3:
        run_phase(call, *params, phase, 3);
        break;
    case 4:
        run_phase(call, *params, phase, 4);
        break;
    default:
        run_phase(call, *params, phase, params->radius);
    }
}

static void descent_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const descent_params *params = untyped;
    if (params->phase == DESCENT_FILL)
        run_phase(call, *params, DESCENT_FILL, 0);
    else if (params->phase == DESCENT_GUIDE)
        run_phase(call, *params, DESCENT_GUIDE, 0);
    else if (params->phase == DESCENT_STEP)
        run_phase(call, *params, DESCENT_STEP, 0);
    else if (params->phase == DESCENT_BLUR_SUMS)
        run_blur(call, params, DESCENT_BLUR_SUMS);
    else if (params->phase == DESCENT_BLUR_CLEAR)
        run_blur(call, params, DESCENT_BLUR_CLEAR);
    else
        run_blur(call, params, DESCENT_BLUR);
}

VXM_CPU_VARIANTS(descent);
