/* Reductions by label and by a second key: the ends of each label in each row, and the counts of its values. */
#include "kernels/per_label.cl"

enum {
    DETAILS_ENDS,      /* by the row's number plus 1: the maxima are the first x, flipped, and the last */
    DETAILS_HIGH_HALF, /* by the high half of the second input's key, plus 1: a count */
    DETAILS_LOW_HALF,  /* likewise by the low half, where the high one is either half of the third input; 2^16 is added
                          for a second that differs */
};

typedef struct details_params {
    per_label_layout layout;
    int32_t phase;
    int32_t low_bits;
    uint32_t lowest; /* the key that counts as 0 */
    int32_t unused;
} details_params;

INLINE void detail_ends(const vxm_call *call, const per_label_layout *layout, uint32_t label, int x, int y, int z)
{
    const int32_t *size = call->tile.in[0].size;
    if (x > 0 && x + 1 < size[0] && vxm_input(call, 0, x - 1, y, z) == label &&
        vxm_input(call, 0, x + 1, y, z) == label)
        return;
    GLOBAL uint32_t *row = per_label_row(call, layout, label, (uint32_t)z * (uint32_t)size[1] + (uint32_t)y + 1);
    if (row) {
        per_label_raise(&row[PER_LABEL_MAXIMA], ~(uint32_t)x);
        per_label_raise(&row[PER_LABEL_MAXIMA + 1], (uint32_t)x);
    }
}

/* 0 for a voxel that does not count. */
INLINE uint32_t detail_digit(const vxm_call *call, const details_params *params, int x, int y, int z)
{
    const int type = call->tile.in[1].type;
    const uint32_t word = vxm_input(call, 1, x, y, z), key = vxm_word_key(word, type) - params->lowest,
                   high = key >> params->low_bits;
    if (type == VXM_FLOAT32 && (word & ~VXM_SIGN_BIT) >= 0x7f800000U)
        return 0;
    if (params->phase == DETAILS_HIGH_HALF)
        return high + 1;
    const uint32_t wanted = vxm_input(call, 2, x, y, z), low = key - (high << params->low_bits);
    return high == wanted >> 16 ? low + 1 : high == (wanted & 0xffff) ? low + 0x10001 : 0;
}

INLINE void detail_count(const vxm_call *call, const per_label_layout *layout, uint32_t label, uint32_t digit,
                         int count)
{
    GLOBAL uint32_t *row = digit ? per_label_row(call, layout, label, digit) : 0;
    if (row)
        per_label_add(row, layout, 0, 0, 0, count);
}

INLINE void details_voxel(const vxm_call *call, const details_params *params, int x, int y, int z)
{
    const per_label_strip strip = per_label_strip_of(call, &params->layout, x, y, z);
    const int along_x = params->layout.axis == 0;
    uint32_t run_label = 0, run_digit = 0;
    int count = 0;
    for (int i = 0; i < strip.length; i++) {
        x = strip.at[0] + i * along_x;
        y = strip.at[1] + i * !along_x;
        const uint32_t label = vxm_input(call, 0, x, y, strip.at[2]);
        if (label && params->phase == DETAILS_ENDS)
            detail_ends(call, &params->layout, label, x, y, strip.at[2]);
        const uint32_t digit =
            label && params->phase != DETAILS_ENDS ? detail_digit(call, params, x, y, strip.at[2]) : 0;
        if (digit && (label != run_label || digit != run_digit)) {
            detail_count(call, &params->layout, run_label, run_digit, count);
            run_label = label;
            run_digit = digit;
            count = 0;
        }
        count += digit != 0;
    }
    detail_count(call, &params->layout, run_label, run_digit, count);
}

VXM_PLAIN_KERNEL(details, details_params)
