/* Reductions by pairs on the CPU: the plain kernel compiled for uint32 labels along x; limited by its scans of the
 * labels.
 */
#include "device/simd.h"
#include "ops/measure/pairs.cl"

static void pairs_tuned(const vxm_call *call, const void *params, void *workspace)
{
    if (call->tile.in[0].type != VXM_UINT32) {
        pairs_plain(call, params, workspace);
        return;
    }
    vxm_call typed = *call;
    pairs_params along_x = *(const pairs_params *)params;
    typed.tile.in[0].type = VXM_UINT32;
    along_x.layout.axis = 0;
    pairs_voxels(&typed, &along_x);
}

VXM_CPU_VARIANTS(pairs);
