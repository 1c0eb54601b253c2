/* The search for a new value on the CPU: a vector loop passes over the rows that have none; limited by bandwidth. */
#include "device/simd.h"
#include "ops/geometry/novel.cl"

INLINE bool has_novel(novel_params params, const void *row, int type, int count)
{
    uint32_t found = 0;
    for (int x = 0; x < count; x++)
        found |= novel_is(&params, vxm_load_word(row, type, x));
    return found;
}

static void novel_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const novel_params *params = untyped;
    const vxm_window *in = &call->tile.in[0];
    const vxm_window *box = &call->tile.out;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            if (vxm_peek(&call->partial[NOVEL_FOUND]))
                return;
            const void *row =
                vxm_row(call->in[0], in, in->first[0] + box->first[0], in->first[1] + y, in->first[2] + z);
            bool found;
            VXM_WITH_TYPE(in->type, TYPE, found = has_novel(*params, row, TYPE, box->end[0] - box->first[0]))
            for (int x = box->first[0]; found && x < box->end[0]; x++)
                novel_voxel(call, params, x, y, z);
        }
    }
}

VXM_CPU_VARIANTS(novel);
