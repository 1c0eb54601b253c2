/* The details of uint32 labels on the CPU. A thread passes over the background by vectors, and counts in a small table
 * of its own, without atomics; limited by that table. */
#include "device/simd.h"
#include "ops/measure/details.cl"

enum { OWN_BITS = 11, BLOCK = 16 };

typedef struct own_count {
    uint32_t label, digit;
    int count;
} own_count;

INLINE void count_voxel(const vxm_call *call, const per_label_layout *layout, own_count *counts, uint32_t label,
                        uint32_t digit)
{
    own_count *own = &counts[((label * 0x9e3779b1U >> (32 - OWN_BITS)) + digit) % (1 << OWN_BITS)];
    if (own->label != label || own->digit != digit) {
        detail_count(call, layout, own->label, own->digit, own->count);
        *own = (own_count){label, digit, 0};
    }
    own->count++;
}

INLINE bool is_background(const uint32_t *labels)
{
    uint32_t any = 0;
    for (int i = 0; i < BLOCK; i++)
        any |= labels[i];
    return !any;
}

/* `call` and `params` are copies that nothing else sees, so that the compiler keeps their constants. */
INLINE void take_strip(const vxm_call *call, const details_params *params, const vxm_call *given,
                       const per_label_layout *shared, per_label_strip strip, own_count *counts)
{
    const int y = strip.at[1], z = strip.at[2];
    const uint32_t *labels = vxm_row(call->in[0], &call->tile.in[0], strip.at[0], y, z);
    for (int first = 0; first < strip.length; first += BLOCK) {
        const int end = vxm_least(first + BLOCK, strip.length);
        if (end == first + BLOCK && is_background(labels + first))
            continue;
        for (int i = first; i < end; i++) {
            if (labels[i] && params->phase == DETAILS_ENDS)
                detail_ends(call, &params->layout, labels[i], strip.at[0] + i, y, z);
            else if (labels[i])
                count_voxel(given, shared, counts, labels[i], detail_digit(call, params, strip.at[0] + i, y, z));
        }
    }
}

INLINE void take_strips(const vxm_call *call, const details_params *given, int type, own_count *counts)
{
    const vxm_window *items = &call->tile.out;
    details_params params = *given;
    vxm_call typed = vxm_typed_call(call, VXM_UINT32, VXM_UINT32);
    typed.tile.in[1].type = type;
    for (int z = items->first[2]; z < items->end[2] && !vxm_peek(call->partial); z++) { /* until the table is full */
        for (int y = items->first[1]; y < items->end[1]; y++) {
            for (int x = items->first[0]; x < items->end[0]; x++)
                take_strip(&typed, &params, call, &given->layout, per_label_strip_of(&typed, &params.layout, x, y, z),
                           counts);
        }
    }
}

static void details_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const details_params *params = untyped;
    own_count counts[1 << OWN_BITS] = {0};
    if (call->tile.in[0].type != VXM_UINT32) {
        details_plain(call, params, workspace);
        return;
    }
    VXM_WITH_TYPE(call->tile.in[1].type, TYPE, take_strips(call, params, TYPE, counts))
    for (const own_count *own = counts; own < counts + (1 << OWN_BITS); own++)
        detail_count(call, &params->layout, own->label, own->digit, own->count);
}

VXM_CPU_VARIANTS(details);
