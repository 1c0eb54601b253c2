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

INLINE uint32_t subtract_words(uint32_t a, uint32_t b, int type)
{
    if (type == VXM_FLOAT32)
        return vxm_float_word(vxm_bits_float(a) - vxm_bits_float(b));
    return vxm_word_key(a, type) > vxm_word_key(b, type) ? a - b : 0;
}

INLINE void subtract_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    vxm_output(call, x, y, z,
               subtract_words(vxm_input(call, 0, x, y, z), vxm_input(call, 1, x, y, z), call->tile.in[0].type));
}

VXM_PLAIN_KERNEL(subtract, vxm_no_params)
