/* A row of a block at a time; limited by the atomic additions. */
#include "device/simd.h"
#include "ops/reconstruct/solver/spread.cl"

/* A row goes with the piece that has its first pixel. */
static void spread_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const block_params params = *(const block_params *)untyped;
    const vxm_window *items = &call->tile.out;
    for (int row = (items->first[0] + BLOCK_SIDE - 1) / BLOCK_SIDE; row * BLOCK_SIDE < items->end[0]; row++)
        spread_row(call, &params, row * BLOCK_SIDE, BLOCK_SIDE);
}

VXM_CPU_VARIANTS(spread);
