/* Moments on the CPU: a vectorised loop for each type, which reports once for a piece; limited by bandwidth. */
#include "device/simd.h"
#include "ops/voxel/moments.cl"

INLINE void take_row(uint64_t *restrict sums, moments_table table, const void *restrict row, int type, int count)
{
    for (int x = 0; x < count; x++)
        moments_take(sums, &table, vxm_load_word(row, type, x), type);
}

static void moments_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)params, (void)workspace;
    const vxm_window *in = &call->tile.in[0];
    const vxm_window *box = &call->tile.out;
    const moments_table *table = call->table;
    const int width = box->end[0] - box->first[0];
    uint64_t sums[MOMENTS_SUMS] = {0};
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++)
            VXM_WITH_TYPE(in->type, TYPE,
                          take_row(sums, *table, vxm_row(call->in[0], in, box->first[0], y, z), TYPE, width))
    }
    MOMENTS_REPORT(call->partial, sums)
}

VXM_CPU_VARIANTS(moments);
