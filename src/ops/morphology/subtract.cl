/* The difference of two volumes of one type, in that type. Integers saturate. */
#include "device/kernel.cl"

INLINE void subtract_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    const int type = call->tile.out.type;
    const uint32_t a = vxm_input(call, 0, x, y, z);
    const uint32_t b = vxm_input(call, 1, x, y, z);
    if (type == VXM_FLOAT32) {
        vxm_output(call, x, y, z, vxm_float_word(vxm_bits_float(a) - vxm_bits_float(b)));
        return;
    }
    const int64_t least = vxm_smallest_integer(type);
    const int64_t most = vxm_largest_integer(type);
    const int64_t difference = vxm_word_integer(a, type) - vxm_word_integer(b, type);
    vxm_output(call, x, y, z, (uint32_t)(difference < least ? least : difference > most ? most : difference));
}

VXM_PLAIN_KERNEL(subtract, vxm_no_params)
