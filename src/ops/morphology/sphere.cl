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

#ifndef VARIANT_sphere_march

VXM_PLAIN_KERNEL(sphere, vxm_sweep_params)

#else

#include "kernels/window_gpu.cl"

#define RADIUS_Z (SIDE_Z / 2)

/* A work item marches along z. The sphere's sections are nested discs, so one look at a plane gives the least of each,
 * for all the outputs that see it: the time grows with the radius squared, not cubed. EACH_COLUMN lists the largest
 * disc, with the half height of the sphere there. Limited by the rate of instructions. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(vxm_sweep_params))
{
    VXM_GATHER_CALL;
    const int3 at = window_start(&tile.out, WINDOW_MARCH);
    if (window_is_outside(&tile.out, at))
        return;
    const window_offsets offsets = window_offsets_at(&call.tile.in[0], at);
    const int steps = min(WINDOW_MARCH, tile.out.end[2] - at.z) + SIDE_Z - 1;
    value least[SIDE_Z][WINDOW_RUN] = {0};
    _Pragma("unroll 1") for (int step = 0; step < steps; step++)
    {
        GLOBAL const uchar *plane = window_plane(&call, 0, IN_TYPE, at.z + LOW_Z + step);
        value discs[RADIUS_Z + 1][WINDOW_RUN];
        uint32_t words[WINDOW_RUN];
        UNROLL
        for (int n = 0; n < (RADIUS_Z + 1) * WINDOW_RUN; n++)
            discs[n / WINDOW_RUN][n % WINDOW_RUN] = FOLD_START;
#define COLUMN(i, j, height)                                                                                           \
    UNROLL                                                                                                             \
    for (int row = 0; row < WINDOW_RUN; row++)                                                                         \
        discs[height][row] =                                                                                           \
            min(discs[height][row], to_value(window_word(plane, IN_TYPE, &offsets, i, j + row), IN_TYPE, &params));
        EACH_COLUMN
        UNROLL
        for (int row = 0; row < WINDOW_RUN; row++) {
            UNROLL
            for (int height = RADIUS_Z - 1; height >= 0; height--)
                discs[height][row] = min(discs[height][row], discs[height + 1][row]);
            UNROLL
            for (int k = SIDE_Z - 1; k > 0; k--)
                least[k][row] = min(least[k - 1][row], discs[k < RADIUS_Z ? RADIUS_Z - k : k - RADIUS_Z][row]);
            least[0][row] = discs[RADIUS_Z][row];
            words[row] = to_word(least[SIDE_Z - 1][row], OUT_TYPE, &params);
        }
        if (step >= SIDE_Z - 1)
            vxm_output_rows(&call, at.x, at.y, at.z + step - (SIDE_Z - 1), words, WINDOW_RUN, 1);
    }
}

#endif
