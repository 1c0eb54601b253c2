/* Drawing on the CPU, compiled for each type of the result; limited by bandwidth. */
#include "device/simd.h"
#include "ops/draw/canvas.cl"

INLINE void run_phase(const vxm_call *call, canvas_params params, int phase, int type)
{
    const vxm_call typed = vxm_typed_call(call, type, type);
    params.phase = phase;
    canvas_voxels(&typed, &params);
}

static void canvas_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const canvas_params *params = untyped;
    const int type = call->tile.out.type;
    if (params->phase == CANVAS_ALONE)
        VXM_WITH_TYPE(type, TYPE, run_phase(call, *params, CANVAS_ALONE, TYPE))
    else if (params->phase == CANVAS_OVER_IMAGE && call->tile.in[0].type == type)
        VXM_WITH_TYPE(type, TYPE, run_phase(call, *params, CANVAS_OVER_IMAGE, TYPE))
    else
        canvas_plain(call, params, workspace);
}

VXM_CPU_VARIANTS(canvas);
