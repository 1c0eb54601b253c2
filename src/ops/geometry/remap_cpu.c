/* Sampling by coordinates on the CPU. For a block of a row, vectorised loops find the taps and blend their values, and
 * only the loads are scalar; limited by those. */
#include "device/simd.h"
#include "ops/geometry/remap.cl"

enum { BLOCK = 128 };

typedef struct axis_taps {
    int32_t at[2][BLOCK];      /* in voxels from the window's first */
    uint32_t inside[2][BLOCK]; /* all bits or none */
    float fraction[BLOCK];
} axis_taps;

typedef struct block {
    axis_taps axes[3];
    uint32_t known[BLOCK];
    int count;
} block;

static void find_taps(const vxm_call *given, const remap_params *shared, int axis, const int at[3], block *restrict b)
{
    const vxm_call call = *given;
    const remap_params params = *shared;
    const int mode = params.modes[axis], count = b->count, along = axis == 0, own = at[axis];
    axis_taps *restrict to = &b->axes[axis];
    float values[BLOCK];
    if (mode == REMAP_DISPLACED || mode == REMAP_ABSOLUTE) {
        memcpy(values, vxm_row(call.in[1 + axis], &call.tile.in[1 + axis], at[0], at[1], at[2]),
               (size_t)count * sizeof *values);
    } else {
        const float value = remap_value(&call, &params, axis, 0, 0, 0);
        for (int i = 0; i < count; i++)
            values[i] = value;
    }
    const int first = call.tile.in[0].first[axis], last = call.tile.in[0].end[axis] - 1,
              relative = mode != REMAP_ABSOLUTE;
    const uint32_t size = params.zero_border ? (uint32_t)call.tile.in[0].size[axis] : 0,
                   everywhere = 0U - !params.zero_border;
    const int stride = (int)(axis == 0 ? 1 : axis == 1 ? call.tile.in[0].row : call.tile.in[0].plane);
    const float half = params.linear ? 2 : 0.5F;
    for (int i = 0; i < count; i++) {
        const float value = values[i];
        const float near = value < -REMAP_FURTHEST ? -REMAP_FURTHEST : value < REMAP_FURTHEST ? value : REMAP_FURTHEST;
        const float whole = vxm_floor(near);
        const int start = (int)whole + relative * (own + along * i) + (near - whole >= half);
        to->fraction[i] = near - whole;
        b->known[i] &= 0U - (value == value);
        UNROLL
        for (int tap = 0; tap < 2; tap++) {
            to->at[tap][i] = (vxm_most(vxm_least(start + tap, last), first) - first) * stride;
            to->inside[tap][i] = everywhere | (0U - ((uint32_t)(start + tap) < size));
        }
    }
}

/* Bit a of `corner` picks the tap along axis a. */
INLINE void load_corner(const vxm_call *call, const block *restrict b, int corner, int type, bool as_floats,
                        uint32_t *restrict words)
{
    const vxm_window *in = &call->tile.in[0];
    const void *voxels = vxm_row(call->in[0], in, in->first[0], in->first[1], in->first[2]);
    const int i = corner & 1, j = corner >> 1 & 1, k = corner >> 2;
    int32_t places[BLOCK];
    for (int n = 0; n < b->count; n++)
        places[n] = b->axes[0].at[i][n] + b->axes[1].at[j][n] + b->axes[2].at[k][n];
    UNROLL
    for (int n = 0; n < b->count; n++)
        words[n] = vxm_load_word(voxels, type, places[n]);
    for (int n = 0; n < b->count; n++) {
        const uint32_t word = words[n] & b->axes[0].inside[i][n] & b->axes[1].inside[j][n] & b->axes[2].inside[k][n];
        words[n] = as_floats ? vxm_float_bits(vxm_word_float(word, type)) : word;
    }
}

/* An axis that is the result's own has no fraction, and so one tap. NOLINTNEXTLINE(misc-no-recursion) */
static void blend_from(const vxm_call *call, const remap_params *params, const block *restrict b, int axis, int corner,
                       uint32_t *restrict words)
{
    uint32_t second[BLOCK];
    if (axis == 3) {
        VXM_WITH_TYPE(call->tile.in[0].type, TYPE, load_corner(call, b, corner, TYPE, params->linear, words))
        return;
    }
    blend_from(call, params, b, axis + 1, corner, words);
    if (!params->linear || params->modes[axis] == REMAP_OWN)
        return;
    blend_from(call, params, b, axis + 1, corner | 1 << axis, second);
    for (int n = 0; n < b->count; n++)
        words[n] =
            vxm_float_bits(remap_blend(b->axes[axis].fraction[n], vxm_bits_float(words[n]), vxm_bits_float(second[n])));
}

INLINE void store_block(void *restrict to, const block *restrict b, const uint32_t *words, int type, bool linear)
{
    for (int n = 0; n < b->count; n++) {
        const uint32_t word = linear ? vxm_float_word(vxm_bits_float(words[n])) : words[n];
        vxm_store_word(to, type, n, b->known[n] ? word : type == VXM_FLOAT32 ? VXM_NAN_BITS : 0);
    }
}

static void remap_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const remap_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    uint32_t words[BLOCK];
    block b;
    if (call->tile.in[0].plane * (call->tile.in[0].end[2] - call->tile.in[0].first[2]) > INT32_MAX) {
        remap_plain(call, params, workspace);
        return;
    }
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int x = box->first[0]; x < box->end[0]; x += BLOCK) {
            for (int y = box->first[1]; y < box->end[1]; y++) {
                b.count = vxm_least(BLOCK, box->end[0] - x);
                memset(b.known, 0xff, sizeof b.known);
                for (int axis = 0; axis < 3; axis++)
                    find_taps(call, params, axis, (const int[]){x, y, z}, &b);
                blend_from(call, params, &b, 0, 0, words);
                VXM_WITH_TYPE(box->type, TYPE,
                              store_block(vxm_row(call->out, box, x, y, z), &b, words, TYPE, params->linear))
            }
        }
    }
}

VXM_CPU_VARIANTS(remap);
