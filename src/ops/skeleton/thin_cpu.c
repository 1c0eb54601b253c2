/* Thinning on the CPU, compiled apart for each phase; limited by the test of each border voxel. */
#include "device/simd.h"
#include "ops/skeleton/thin.cl"

/* Most words have no candidates. */
static void delete_candidates(const vxm_call *given, const thin_params *shared)
{
    const vxm_call call = *given;
    const vxm_window *items = &call.tile.out;
    thin_params params = *shared;
    const vxm_bit_grid *grid = &params.grid;
    const uint32_t turn = 0x55555555U << params.first[0];
    params.phase = THIN_DELETE;
    for (int z = items->first[2]; z < items->end[2]; z++) {
        for (int y = items->first[1]; y < items->end[1]; y++) {
            const uint32_t *candidates =
                thin_word(&call, grid, 0, 2 * y + params.first[1], grid->side[2] + 2 * z + params.first[2]);
            uint32_t any = 0;
            for (int w = items->first[0]; w < items->end[0]; w++)
                any |= candidates[w];
            for (int w = items->first[0]; w < items->end[0] && any & turn; w++)
                thin_voxel(&call, &params, w, y, z);
        }
    }
}

static void thin_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    if (((const thin_params *)params)->phase == THIN_DELETE)
        delete_candidates(call, params);
    else
        VXM_EACH_PHASE(thin, thin_params, THIN_UNPACK + 1, call, params);
}

VXM_CPU_VARIANTS(thin);
