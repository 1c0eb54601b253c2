/* Spheres on the CPU, by Horner's rule: chords of one length are merged voxel by voxel, and the merged row is widened
 * by one before the next shorter chords join it. The work grows with the radius squared, not cubed. */
#include "device/simd.h"
#include "ops/morphology/sphere.cl"

#include "kernels/sweep/rows_cpu.h"

/* In place: each value becomes the least of itself and the two after it. */
static void widen(value *row, int count)
{
    for (int i = 0; i < count; i += VXM_LANES) {
        const vxm_words near = vxm_min_lanes(*(vxm_words *)(row + i), *(vxm_words *)(row + i + 1));
        *(vxm_words *)(row + i) = vxm_min_lanes(near, *(vxm_words *)(row + i + 2));
    }
}

static void sphere_row(const vxm_call *call, const vxm_sweep_params *params, int y, int z, value *workspace)
{
    const vxm_window *box = &call->tile.out;
    const vxm_chord *chords = call->table;
    const int width = box->end[0] - box->first[0];
    value *merged = workspace;
    value *next = workspace + SPHERE_PIECE + params->x_taps + 32;
    int radius = chords[0].radius;
    for (const vxm_chord *chord = chords; chord < chords + params->taps; chord++) {
        for (; radius > chord->radius; radius--)
            widen(merged, width + 2 * radius - 2);
        load_row(chord == chords ? merged : next, call, params, box->first[0] - radius, width + 2 * radius,
                 vxm_border(y + chord->dy, box->size[1], params->border),
                 vxm_border(z + chord->dz, box->size[2], params->border));
        for (int i = 0; i < width + 2 * radius && chord > chords; i += VXM_LANES)
            *(vxm_words *)(merged + i) = vxm_min_lanes(*(vxm_words *)(merged + i), *(vxm_words *)(next + i));
    }
    for (; radius > 0; radius--)
        widen(merged, width + 2 * radius - 2);
    store_row(merged, call, params, y, z);
}

static void sphere_tuned(const vxm_call *call, const void *params, void *workspace)
{
    const vxm_window *box = &call->tile.out;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++)
            sphere_row(call, params, y, z, workspace);
    }
}

VXM_CPU_VARIANTS(sphere);
