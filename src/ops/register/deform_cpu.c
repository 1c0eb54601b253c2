/* Non-linear registration on the CPU. Away from the ends of a row no voxel is special, so the compiler uses vectors. */
#include "device/simd.h"
#include "ops/register/deform.cl"

INLINE void run_rows(const vxm_call *shared, deform_params params, int phase)
{
    const vxm_call call = *shared;
    const vxm_window *box = &call.tile.out;
    const int edge = phase >= DEFORM_FORCE;
    const int first = vxm_most(box->first[0], edge), end = vxm_least(box->end[0], params.size[0] - edge);
    params.phase = phase;
    for (int z = box->first[2]; z < box->end[2]; z++)
        for (int y = box->first[1]; y < box->end[1]; y++) {
            if (box->first[0] < first)
                deform_voxel(&call, &params, 0, y, z);
            INDEPENDENT
            for (int x = first; x < end; x++)
                deform_at(&call, &params, x, y, z, 1, 1);
            if (end < box->end[0])
                deform_voxel(&call, &params, end, y, z);
        }
}

static void deform_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const deform_params *params = untyped;
    if (params->phase == DEFORM_SAMPLE)
        run_rows(call, *params, DEFORM_SAMPLE);
    else if (params->phase == DEFORM_PRODUCTS)
        run_rows(call, *params, DEFORM_PRODUCTS);
    else if (params->phase == DEFORM_FORCE)
        run_rows(call, *params, DEFORM_FORCE);
    else if (params->phase == DEFORM_COMPOSE)
        run_rows(call, *params, DEFORM_COMPOSE);
    else
        deform_plain(call, params, workspace);
}

VXM_CPU_VARIANTS(deform);
