/* The minimum or maximum over a sphere, which the table lists as chords along x, the longest first. Of the
 * parameters, `taps` is the number of chords and `x_taps` the length of the longest. */
#include "kernels/sweep/border.cl"
#include "ops/morphology/keys.cl"
#include "ops/morphology/params.h"

#define SPHERE_PIECE 1024 /* outputs at a time on the CPU */

INLINE void sphere_voxel(const vxm_call *call, const vxm_sweep_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[0];
    value least = FOLD_START;
    for (int i = 0; i < params->taps; i++) {
        const vxm_chord chord = ((GLOBAL const vxm_chord *)call->table)[i];
        const int row = vxm_border(y + chord.dy, in->size[1], params->border);
        const int plane = vxm_border(z + chord.dz, in->size[2], params->border);
        for (int dx = -chord.radius; dx <= chord.radius; dx++) {
            const int at = vxm_border(x + dx, in->size[0], params->border);
            const uint32_t word = at < 0 || row < 0 || plane < 0 ? 0U : vxm_input(call, 0, at, row, plane);
            least = fold(least, 0, to_value(word, in->type, params));
        }
    }
    vxm_output(call, x, y, z, to_word(least, call->tile.out.type, params));
}

VXM_PLAIN_KERNEL(sphere, vxm_sweep_params)
