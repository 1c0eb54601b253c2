/* Per-label reductions on the CPU: the plain kernel compiled for uint32 labels along x; limited by its scan of the
 * labels.
 */
#include "device/simd.h"
#include "ops/measure/regions.cl"

static void regions_tuned(const vxm_call *call, const void *params, void *workspace)
{
    if (call->tile.in[0].type != VXM_UINT32) {
        regions_plain(call, params, workspace);
        return;
    }
    vxm_call typed = *call;
    regions_params along_x = *(const regions_params *)params;
    typed.tile.in[0].type = VXM_UINT32;
    along_x.layout.axis = 0;
    regions_voxels(&typed, &along_x);
}

VXM_CPU_VARIANTS(regions);
