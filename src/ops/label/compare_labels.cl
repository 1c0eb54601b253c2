/* Small maps of labels, one for each phase. */
#include "device/kernel.cl"

enum {
    LABELS_CHECK,     /* a signed or float voxel as a label; a bad one sets the workspace's first word to itself */
    LABELS_INTERIOR,  /* the first input where it equals the second, else 0 */
    LABELS_EDGES,     /* a label where a neighbour across a face differs, else 0 */
    LABELS_UNLABELLED /* 1 where the first input is set and the second is not */
};

typedef struct labels_params {
    int32_t phase;
    float beyond; /* the least float that is no label */
} labels_params;

INLINE uint32_t checked_label(const vxm_call *call, const labels_params *params, uint32_t word)
{
    const float value = vxm_bits_float(word);
    const bool is_float = call->tile.in[0].type == VXM_FLOAT32;
    if (is_float ? value >= 0 && value < params->beyond && value == vxm_rint(value) : (int32_t)word >= 0)
        return is_float ? (uint32_t)value : word;
    if (word > vxm_peek(call->partial))
        vxm_atomic_max(call->partial, word);
    return 0;
}

INLINE bool is_on_edge(const vxm_call *call, uint32_t label, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    return vxm_input(call, 0, vxm_most(x - 1, 0), y, z) != label ||
           vxm_input(call, 0, vxm_least(x + 1, in->size[0] - 1), y, z) != label ||
           vxm_input(call, 0, x, vxm_most(y - 1, 0), z) != label ||
           vxm_input(call, 0, x, vxm_least(y + 1, in->size[1] - 1), z) != label ||
           vxm_input(call, 0, x, y, vxm_most(z - 1, 0)) != label ||
           vxm_input(call, 0, x, y, vxm_least(z + 1, in->size[2] - 1)) != label;
}

INLINE void compare_labels_voxel(const vxm_call *call, const labels_params *params, int x, int y, int z)
{
    uint32_t word = vxm_input(call, 0, x, y, z);
    if (params->phase == LABELS_CHECK)
        word = checked_label(call, params, word);
    else if (params->phase == LABELS_INTERIOR)
        word = word == vxm_input(call, 1, x, y, z) ? word : 0;
    else if (params->phase == LABELS_EDGES)
        word = word && is_on_edge(call, word, x, y, z) ? word : 0;
    else
        word = (word != 0) & (vxm_input(call, 1, x, y, z) == 0);
    vxm_output(call, x, y, z, word);
}

VXM_PLAIN_KERNEL(compare_labels, labels_params)
