/* The maps around the flood of a grey reconstruction. Its costs are keys, which are flipped for a dilation. */
#include "device/voxelwise.cl"
#include "ops/label/flood_rules.cl"

enum {
    GEODESIC_HEIGHTS, /* of the mask; unreached at NaN */
    GEODESIC_START,   /* of the marker, but no lower than the heights, which are the second input */
    GEODESIC_VALUES,  /* of the costs */
};

typedef struct geodesic_params {
    int32_t phase;
    uint32_t flip;
} geodesic_params;

INLINE uint32_t geodesic_word(const vxm_call *call, const geodesic_params *params, int x, int y, int z)
{
    const int from = call->tile.in[0].type, to = call->tile.out.type;
    const uint32_t word = vxm_input(call, 0, x, y, z);
    if (params->phase == GEODESIC_VALUES)
        return to == VXM_FLOAT32 && word == FLOOD_UNREACHED ? VXM_NAN_BITS : vxm_key_word(word ^ params->flip, to);
    const uint32_t key = vxm_word_is_nan(word, from) ? FLOOD_UNREACHED : vxm_word_key(word, from) ^ params->flip;
    if (params->phase == GEODESIC_HEIGHTS)
        return key;
    const uint32_t height = ((GLOBAL const uint32_t *)call->in[1])[vxm_index(&call->tile.in[1], x, y, z)];
    return key > height ? key : height;
}

VXM_VOXELWISE_KERNEL(geodesic, geodesic_params)
