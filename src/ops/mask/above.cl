/* 1 where a voxel's key lies in the range that the table gives, else 0. */
#include "device/kernel.cl"

INLINE void above_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    GLOBAL const uint32_t *range = (GLOBAL const uint32_t *)call->table;
    const uint32_t key = vxm_word_key(vxm_input(call, 0, x, y, z), call->tile.in[0].type);
    vxm_output(call, x, y, z, (uint32_t)((key >= range[0]) & (key <= range[1])));
}

VXM_PLAIN_KERNEL(above, vxm_no_params)
