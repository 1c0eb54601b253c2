/* (voxel - origin) / span, within limits. The origin comes in two parts, so that a large one costs no precision. */
#include "device/kernel.cl"

typedef struct rescale_table {
    uint32_t origin; /* the nearest key of an integer; or the bits of the nearest float */
    float rest, span;
    float scale; /* a power of two for floats, which keeps them from overflowing; the three above are in its terms */
    float least, most;
} rescale_table;

INLINE uint32_t rescale_word(const rescale_table *table, uint32_t word, int type)
{
    const uint32_t key = vxm_word_key(word, type);
    const uint32_t below = 0U - (uint32_t)(key < table->origin);
    const float distance = (float)(((key - table->origin) ^ below) - below);
    const float difference = type == VXM_FLOAT32
                                 ? vxm_fma(vxm_bits_float(word), table->scale, -vxm_bits_float(table->origin))
                                 : vxm_bits_float(vxm_float_bits(distance) | below << 31);
    const float value = (difference - table->rest) / table->span;
    const float raised = value < table->least ? table->least : value;
    return vxm_float_word(raised > table->most ? table->most : raised);
}

/* With the table as words. */
INLINE uint32_t rescale_by(const uint32_t *words, uint32_t word, int type)
{
    const rescale_table table = {words[0],
                                 vxm_bits_float(words[1]),
                                 vxm_bits_float(words[2]),
                                 vxm_bits_float(words[3]),
                                 vxm_bits_float(words[4]),
                                 vxm_bits_float(words[5])};
    return rescale_word(&table, word, type);
}

INLINE void rescale_voxel(const vxm_call *call, const vxm_no_params *params, int x, int y, int z)
{
    (void)params;
    const rescale_table table = *(GLOBAL const rescale_table *)call->table;
    vxm_output(call, x, y, z, rescale_word(&table, vxm_input(call, 0, x, y, z), call->tile.in[0].type));
}

VXM_PLAIN_KERNEL(rescale, vxm_no_params)
