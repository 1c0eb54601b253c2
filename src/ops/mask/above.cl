/* 1 where a voxel's key lies in the range that the table gives, else 0. */
#include "device/kernel.cl"

INLINE uint32_t key_is_within(uint32_t word, int type, uint32_t first, uint32_t last)
{
    const uint32_t key = vxm_word_key(word, type);
    return (uint32_t)((key >= first) & (key <= last));
}

INLINE void above_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    GLOBAL const uint32_t *range = (GLOBAL const uint32_t *)call->table;
    vxm_output(call, x, y, z, key_is_within(vxm_input(call, 0, x, y, z), call->tile.in[0].type, range[0], range[1]));
}

VXM_PLAIN_KERNEL(above, vxm_no_params)
