/* All columns of a block at once; limited by the loads of its taps. */
#include "device/simd.h"
#include "ops/reconstruct/solver/similarity.cl"

/* A block goes with the piece that has its first column. */
static void similarity_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const block_params params = *(const block_params *)untyped;
    const vxm_window *items = &call->tile.out;
    if (params.phase == SUM_BLOCKS) {
        for (int item = items->first[0]; item < items->end[0]; item++)
            sum_block(call, item);
        return;
    }
    for (int block = (items->first[0] + BLOCK_SIDE - 1) / BLOCK_SIDE; block * BLOCK_SIDE < items->end[0]; block++)
        sum_columns(call, &params, block * BLOCK_SIDE, BLOCK_SIDE);
}

VXM_CPU_VARIANTS(similarity);
