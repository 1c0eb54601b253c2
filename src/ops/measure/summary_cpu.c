/* The summary on the CPU: a vectorised loop for each type, which reports once for a piece; limited by bandwidth. */
#include "device/simd.h"
#include "ops/measure/summary.cl"

INLINE void summary_row(summary_accumulator *total, summary_table table, const void *row, int type, int count)
{
    summary_accumulator accumulator = *total;
    for (int x = 0; x < count; x++)
        summary_take(&accumulator, &table, vxm_load_word(row, type, x), type);
    *total = accumulator;
}

static void summary_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)params, (void)workspace;
    const vxm_window *box = &call->tile.out;
    const summary_table *table = call->table;
    summary_accumulator accumulator = {0};
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            const void *row = vxm_row(call->in[0], &call->tile.in[0], box->first[0], y, z);
            VXM_WITH_TYPE(call->tile.in[0].type, TYPE,
                          summary_row(&accumulator, *table, row, TYPE, box->end[0] - box->first[0]))
        }
    }
    SUMMARY_REPORT(call->partial, accumulator);
}

VXM_CPU_VARIANTS(summary);
