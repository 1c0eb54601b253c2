/* Laying taps on the CPU; most of the grid is zeros. */
#include "device/simd.h"
#include "engine/exec/taps.cl"

static void taps_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const taps_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const int first_tap = vxm_most(params->size[0] - params->taps[0] + 1, box->first[0]);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int rows = box->first[1]; rows < box->end[1]; rows++) {
            for (int y = rows * TAPS_ROWS; y < vxm_least((rows + 1) * TAPS_ROWS, params->size[1]); y++)
                memset((float *)call->out + box->first[0] + y * params->row + z * params->plane, 0,
                       (size_t)(box->end[0] - box->first[0]) * sizeof(float));
            taps_voxel(call, params, box->first[0], rows, z);
            for (int x = first_tap; x < box->end[0]; x++)
                taps_voxel(call, params, x, rows, z);
        }
    }
}

VXM_CPU_VARIANTS(taps);
