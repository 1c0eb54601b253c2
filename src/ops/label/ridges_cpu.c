/* The heights of ridges on the CPU, compiled for floats; limited by the loads around each voxel of an object. */
#include "device/simd.h"
#include "ops/label/ridges.cl"

static void ridges_tuned(const vxm_call *call, const void *params, void *workspace)
{
    const vxm_call typed = vxm_typed_call(call, VXM_FLOAT32, VXM_FLOAT32);
    const ridges_params own = *(const ridges_params *)params;
    (void)workspace;
    ridges_voxels(&typed, &own);
}

VXM_CPU_VARIANTS(ridges);
