/* The kernel of fused formulas that have no other step's kernel to follow. All the work is in its epilogue. */
#include "device/voxelwise.cl"

INLINE uint32_t formulas_word(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)call, (void)params, (void)x, (void)y, (void)z;
    return 0;
}

VXM_VOXELWISE_KERNEL(formulas, vxm_no_params)
