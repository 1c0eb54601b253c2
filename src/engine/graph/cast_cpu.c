/* The cast kernel on the CPU: one vectorised loop for each pair of types, which accumulates in registers; limited by
 * bandwidth. */
#include "device/simd.h"
#include "engine/graph/cast.cl"

INLINE void cast_row(const void *restrict in, int from, void *restrict out, int to, int count, cast_accumulator *total)
{
    cast_accumulator accumulator = *total;
    for (int x = 0; x < count; x++) {
        const uint32_t word = vxm_load_word(in, from, x);
        vxm_store_word(out, to, x, from == to ? word : cast_word(word, from, to, &accumulator));
    }
    *total = accumulator;
}

static void cast_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)params, (void)workspace;
    const vxm_window *source = &call->tile.in[0];
    const vxm_window *box = &call->tile.out;
    const int count = box->end[0] - box->first[0];
    cast_accumulator accumulator = {0};
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            const void *in = vxm_row(call->in[0], source, box->first[0], y, z);
            void *out = vxm_row(call->out, box, box->first[0], y, z);
            VXM_WITH_TYPE(source->type, FROM,
                          VXM_WITH_TYPE(box->type, TO, cast_row(in, FROM, out, TO, count, &accumulator)))
        }
    }
    cast_report(call->partial, &accumulator);
}

VXM_CPU_VARIANTS(cast);
