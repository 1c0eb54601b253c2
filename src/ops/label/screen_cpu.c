/* Screening for peaks on the CPU: the greatest of the eight neighbouring rows, and then of three columns of that. */
#include "device/simd.h"
#include "ops/label/screen.cl"

enum { BLOCK = 512 };

/* For voxels that have both neighbours along x. */
INLINE void screen_block(const vxm_call *call, const peaks_params *params, int x, int y, int z, int count)
{
    const vxm_window *in = &call->tile.in[0];
    const int type = in->type;
    uint32_t columns[BLOCK + 2];
    for (int i = 0; i < count + 2; i++)
        columns[i] = lowest_word(type);
    for (int near = 0; near < 9; near++) {
        const int dy = near % 3 - 1, dz = near / 3 - 1;
        if (near == 4 || (dy && !params->halo[1]) || (dz && !params->halo[2]))
            continue;
        const void *row = vxm_row(call->in[0], in, x - 1, clamped(call, 1, y + dy), clamped(call, 2, z + dz));
        for (int i = 0; i < count + 2; i++)
            columns[i] = raised(columns[i], vxm_load_word(row, type, i), type);
    }
    const void *own = vxm_row(call->in[0], in, x - 1, y, z);
    uint8_t *restrict out = vxm_row(call->out, &call->tile.out, x, y, z);
    for (int i = 0; i < count; i++) {
        const uint32_t before = raised(columns[i], vxm_load_word(own, type, i), type);
        const uint32_t after = raised(columns[i + 2], vxm_load_word(own, type, i + 2), type);
        out[i] = (uint8_t)screened(params, vxm_load_word(own, type, i + 1),
                                   raised(raised(columns[i + 1], before, type), after, type), type);
    }
}

INLINE void screen_piece(const vxm_call *call, peaks_params params, int type)
{
    const vxm_call typed = vxm_typed_call(call, type, VXM_UINT8);
    const vxm_window *box = &typed.tile.out;
    const int end = params.halo[0] ? vxm_least(box->end[0], box->size[0] - 1) : 0;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            for (int x = box->first[0], count; x < box->end[0]; x += count) {
                count = x > 0 && x < end ? vxm_least(end - x, BLOCK) : 1;
                if (count > 1)
                    screen_block(&typed, &params, x, y, z, count);
                else
                    screen_voxel(&typed, &params, x, y, z);
            }
        }
    }
}

static void screen_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    VXM_WITH_TYPE(call->tile.in[0].type, TYPE, screen_piece(call, *(const peaks_params *)params, TYPE))
}

VXM_CPU_VARIANTS(screen);
