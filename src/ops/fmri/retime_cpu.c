/* Slice timing on the CPU. Where a row has one set of weights, the compiler uses vectors. */
#include "device/simd.h"
#include "ops/fmri/retime.cl"

INLINE void run_rows(const vxm_call *call, retime_params params)
{
    const vxm_window *box = &call->tile.out;
    params.axis = params.axis == 1 ? 1 : 2;
    for (int z = box->first[2]; z < box->end[2]; z++)
        for (int y = box->first[1]; y < box->end[1]; y++) {
            INDEPENDENT
            for (int x = box->first[0]; x < box->end[0]; x++)
                retime_voxel(call, &params, x, y, z);
        }
}

static void retime_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const retime_params *params = untyped;
    if (params->axis == 0) {
        retime_plain(call, params, workspace);
        return;
    }
    VXM_WITH_TYPE(call->tile.in[0].type, TYPE, const vxm_call typed = vxm_typed_call(call, TYPE, VXM_FLOAT32);
                  run_rows(&typed, *params))
}

VXM_CPU_VARIANTS(retime);
