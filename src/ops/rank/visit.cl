/* Reading a neighbourhood voxel by voxel, as plain kernels do. */
#include "kernels/sweep/border.cl"
#include "ops/rank/params.h"

INLINE vxm_chord chord_at(const vxm_call *call, int index)
{
    return ((GLOBAL const vxm_chord *)call->table)[index];
}

/* The word of an input at any place, within the volume or beyond. */
INLINE uint32_t word_near(const vxm_call *call, const vxm_rank_params *params, int input, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    x = vxm_border(x, in->size[0], params->rows.border);
    y = vxm_border(y, in->size[1], params->rows.border);
    z = vxm_border(z, in->size[2], params->rows.border);
    return x < 0 || y < 0 || z < 0 ? 0U : vxm_input(call, input, x, y, z);
}
