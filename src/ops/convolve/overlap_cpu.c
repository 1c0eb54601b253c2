/* Overlap-save on the CPU, a row at a time; limited by bandwidth. */
#include "device/simd.h"
#include "ops/convolve/overlap.cl"
#include "ops/filter/correlate.cl"

#include "kernels/sweep/rows_cpu.h"

static void load(const vxm_call *call, const overlap_params *params, float *row, int y, int z)
{
    const int first = call->tile.out.first[0], end = call->tile.out.end[0];
    const int filled = vxm_least(vxm_most(params->extent[0], first), end);
    const int phase = params->phase;
    int unusable = 0;
    load_row(row + first, call, &(vxm_sweep_params){.border = params->border}, params->corner[0] + first,
             filled - first, overlap_source(call, params, 1, y), overlap_source(call, params, 2, z));
    memset(row + filled, 0, (size_t)(end - filled) * sizeof *row);
    for (int x = first; x < filled; x++)
        unusable |= !vxm_is_usable(row[x]);
    for (int x = first; x < filled && (unusable || phase == OVERLAP_MARK); x++)
        row[x] = overlap_loaded(phase, row[x]);
    if (unusable)
        vxm_poke(call->partial + params->floats, 1U);
}

static void move(const vxm_call *call, const overlap_params *params, float *row, int y, int z)
{
    const vxm_window *box = &call->tile.out;
    float *result = vxm_row(call->out, box, params->corner[0], params->corner[1] + y, params->corner[2] + z);
    const int first = box->first[0], end = box->end[0];
    const int phase = params->phase;
    if (phase == OVERLAP_STORE) {
        memcpy(result + first, row + first, (size_t)(end - first) * sizeof *row);
        return;
    }
    float *to = phase == OVERLAP_GATHER ? row : result;
    for (int x = first; x < end; x++)
        to[x] = overlap_moved(phase, row[x], result[x]);
}

static void overlap_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const overlap_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const bool loads = params->phase <= OVERLAP_MARK;
    if (params->phase == OVERLAP_SPREAD) {
        overlap_plain(call, params, workspace);
        return;
    }
    const int end = vxm_least(box->end[1] * OVERLAP_ROWS, loads ? params->rows : params->extent[1]);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1] * OVERLAP_ROWS; y < end; y++)
            (loads ? load : move)(call, params, (float *)call->partial + y * params->row + z * params->plane, y, z);
    }
}

VXM_CPU_VARIANTS(overlap);
