/* Moving rows between voxels of any type and the values that a CPU kernel folds. The including file defines `value`,
 * to_value and to_word, as kernels/sweep/sweep.cl describes. */
#include "device/simd.h"
#include "kernels/sweep/border.cl"

INLINE void load_values(value *restrict to, const void *restrict from, int type, int count, vxm_sweep_params params)
{
    int i = 0;
    /* In blocks, or the compiler turns the floats into a call of memmove, which is slower on rows this short. */
    const bool copies = type == VXM_FLOAT32 && _Generic(*to, float : true, default : false);
    for (; i + VXM_LANES <= count && copies; i += VXM_LANES) {
        __asm__("" : "+r"(i));
        for (int lane = 0; lane < VXM_LANES; lane++)
            (to + i)[lane] = to_value(vxm_load_word((const float *)from + i, type, lane), type, &params);
    }
    for (; i < count; i++)
        to[i] = to_value(vxm_load_word(from, type, i), type, &params);
}

INLINE void store_values(void *restrict to, const value *restrict from, int type, int count, vxm_sweep_params params)
{
    for (int i = 0; i < count; i++)
        vxm_store_word(to, type, i, to_word(from[i], type, &params));
}

/* `count` values from `x`, all beyond one end of a row. A negative y or z is a row of the zero border. */
static void load_border(value *to, const vxm_call *call, const vxm_sweep_params *params, int x, int count, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const bool zero = y < 0 || z < 0 || params->border == VXM_BORDER_ZERO;
    const int distinct = zero || params->border == VXM_BORDER_NEAREST ? 1 : count;
    for (int i = 0; i < distinct; i++)
        to[i] = to_value(zero ? 0U : vxm_input(call, 0, vxm_border(x + i, in->size[0], params->border), y, z), in->type,
                         params);
    for (int i = distinct; i < count; i++)
        to[i] = to[0];
}

/* `count` values from `x`, borders included. */
static void load_row(value *to, const vxm_call *call, const vxm_sweep_params *params, int x, int count, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    const int before = y < 0 || z < 0 ? count : vxm_least(vxm_most(-x, 0), count);
    const int inside = vxm_most(vxm_least(in->size[0] - x, count) - before, 0);
    if (inside) {
        const void *from = vxm_row(call->in[0], in, x + before, y, z);
        VXM_WITH_TYPE(in->type, TYPE, load_values(to + before, from, TYPE, inside, *params))
    }
    if (before)
        load_border(to, call, params, x, before, y, z);
    if (before + inside < count)
        load_border(to + before + inside, call, params, x + before + inside, count - before - inside, y, z);
}

/* One row of the piece. */
static inline void store_row(const value *from, const vxm_call *call, const vxm_sweep_params *params, int y, int z)
{
    const vxm_window *box = &call->tile.out;
    void *to = vxm_row(call->out, box, box->first[0], y, z);
    VXM_WITH_TYPE(box->type, TYPE, store_values(to, from, TYPE, box->end[0] - box->first[0], *params))
}
