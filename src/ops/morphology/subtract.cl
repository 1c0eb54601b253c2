/* The difference of two volumes of one type. Integers give an unsigned type, and 0 for a negative difference, which
 * only a border of zeros can cause. */
#include "device/kernel.cl"

INLINE int difference_type(int type)
{
    if (type == VXM_INT8)
        return VXM_UINT8;
    if (type == VXM_INT16)
        return VXM_UINT16;
    return type == VXM_INT32 ? VXM_UINT32 : type;
}

INLINE void subtract_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    const int type = call->tile.in[0].type;
    const uint32_t a = vxm_input(call, 0, x, y, z);
    const uint32_t b = vxm_input(call, 1, x, y, z);
    if (type == VXM_FLOAT32) {
        vxm_output(call, x, y, z, vxm_float_word(vxm_bits_float(a) - vxm_bits_float(b)));
        return;
    }
    const int64_t difference = vxm_word_integer(a, type) - vxm_word_integer(b, type);
    vxm_output(call, x, y, z, (uint32_t)(difference < 0 ? 0 : difference));
}

VXM_PLAIN_KERNEL(subtract, vxm_no_params)
