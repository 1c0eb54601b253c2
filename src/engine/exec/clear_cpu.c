/* Zeroing on the CPU; limited by bandwidth. */
#include "device/simd.h"
#include "engine/exec/clear.cl"

static void clear_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const clear_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    for (int64_t y = (int64_t)box->first[1] * CLEAR_ROWS; y < (int64_t)box->end[1] * CLEAR_ROWS; y++) {
        const int64_t first = y * CLEAR_ROW + box->first[0];
        const int64_t end = y * CLEAR_ROW + box->end[0];
        if (first < params->count)
            memset(call->partial + params->first + first, 0,
                   (size_t)((end < params->count ? end : params->count) - first) * sizeof(uint32_t));
    }
}

VXM_CPU_VARIANTS(clear);
