/* Direct sums on the CPU: each row of the input is made floats once for all its taps, which four vectors of sums take
 * in turn; limited by loads from the cache. */
#include "device/simd.h"
#include "ops/convolve/direct.cl"
#include "ops/filter/correlate.cl"

#include "kernels/sweep/rows_cpu.h"

enum { VECTORS = 4 };

/* Runs up to the next whole step past `width`, for which both rows have room. */
static void add_taps(float *restrict sums, const float *restrict row, const direct_tap *taps, int count, int first,
                     int width)
{
    for (int x = 0; x < width; x += VECTORS * VXM_LANES) {
        vxm_floats own[VECTORS];
        memcpy(own, sums + x, sizeof own);
        for (int i = 0; i < count; i++) {
            UNROLL
            for (int v = 0; v < VECTORS; v++)
                own[v] = vxm_fma_lanes(taps[i].weight, ((const vxm_floats *)(row + x + taps[i].x - first))[v], own[v]);
        }
        memcpy(sums + x, own, sizeof own);
    }
}

static void direct_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const direct_params *params = untyped;
    const direct_tap *taps = call->table;
    const vxm_window *in = &call->tile.in[0], *box = &call->tile.out;
    const vxm_sweep_params loading = {.border = params->border};
    const int width = box->end[0] - box->first[0];
    float *sums = workspace, *row = sums + DIRECT_ROOM;
    memset(row, 0, DIRECT_ROOM * sizeof *row);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            memset(sums, 0, (size_t)(width + VECTORS * VXM_LANES) * sizeof *sums);
            for (int first = 0, end = 0; first < params->count; first = end) {
                while (end < params->count && taps[end].y == taps[first].y && taps[end].z == taps[first].z)
                    end++;
                load_row(row, call, &loading, box->first[0] + params->first, width + params->width - 1,
                         vxm_border(y + taps[first].y, in->size[1], params->border),
                         vxm_border(z + taps[first].z, in->size[2], params->border));
                add_taps(sums, row, taps + first, end - first, params->first, width);
            }
            store_row(sums, call, &loading, y, z);
        }
    }
}

VXM_CPU_VARIANTS(direct);
