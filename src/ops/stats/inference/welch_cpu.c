/* A thread takes 16 voxels through many shuffles, with their residuals in its cache; limited by the rate of fma. */
#include "device/simd.h"
#include "ops/stats/inference/welch.cl"

static void run_box(const vxm_call *call, const welch_params *shared, float *rows, bool plain)
{
    const welch_params params = *shared;
    const vxm_window *box = &call->tile.out;
    for (int x = box->first[0]; x < box->end[0]; x += WELCH_LANES) {
        const size_t bytes = (size_t)vxm_least(box->end[0] - x, WELCH_LANES) * sizeof(float);
        for (int row = 0; row < params.rows; row++)
            memcpy(memset(rows + (int64_t)row * WELCH_LANES, 0, sizeof(welch_lanes)),
                   vxm_row(call->in[0], &call->tile.in[0], x, row, 0), bytes);
        for (int y = box->first[1]; y < box->end[1]; y++) {
            welch_case own = welch_case_of(call, &params, x, y);
            own.matrix = rows;
            own.pitch = WELCH_LANES;
            const welch_lanes result = !plain && params.width == WELCH_STEP
                                           ? welch_statistic(&params, &own, WELCH_STEP)
                                           : welch_statistic(&params, &own, params.width);
            memcpy((float *)call->out + vxm_index(box, x, y, 0), result.of, bytes);
        }
    }
}

static void welch_plain(const vxm_call *call, const void *params, void *workspace)
{
    run_box(call, params, workspace, true);
}

static void welch_tuned(const vxm_call *call, const void *params, void *workspace)
{
    run_box(call, params, workspace, false);
}

VXM_CPU_VARIANTS(welch);
