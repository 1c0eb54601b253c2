/* The adjoint of the slice model: each pixel adds to the voxels of its PSF, in fixed point, so that order does not
 * matter. A work item is a pixel; `partial` is the volume of sums. */
#include "ops/reconstruct/solver/block.cl"

/* What a pixel spreads: its weight, or its weighted residual. */
enum { SPREAD_WEIGHTS, SPREAD_RESIDUALS };

/* NOLINTNEXTLINE(readability-non-const-parameter) */
INLINE void spread_tap(GLOBAL uint32_t *sums, const block_params *params, const block_row *row, int width,
                       const float shift[3], float weight, const float amounts[HELD])
{
    int index[HELD], parts[8][HELD];
    EACH_LANE(width) {
        const block_cell cell = block_cell_at(params, row, lane, shift);
        const float whole = weight * amounts[lane];
        index[lane] = cell.index;
        UNROLL
        for (int corner = 0; corner < 8; corner++)
            parts[corner][lane] =
                (int)vxm_rint(whole * (corner & 4 ? cell.z : 1 - cell.z) * (corner & 2 ? cell.y : 1 - cell.y) *
                              (corner & 1 ? cell.x : 1 - cell.x));
    }
    EACH_LANE(width) {
        if (amounts[lane] == 0)
            continue;
        UNROLL
        for (int corner = 0; corner < 8; corner++)
            vxm_atomic_add(sums + index[lane] + (corner & 1) + (corner >> 1 & 1) * params->row +
                               (corner >> 2) * params->plane,
                           (uint32_t)parts[corner][lane]);
    }
}

INLINE void spread_row(const vxm_call *call, const block_params *params, int item, int width)
{
    GLOBAL const slice_block *block =
        (GLOBAL const slice_block *)call->in[IN_BLOCKS] + params->first_block + item / (BLOCK_SIDE * BLOCK_SIDE);
    const int column = item % BLOCK_SIDE, j = item / BLOCK_SIDE % BLOCK_SIDE;
    if (block->fold == params->left_out || block->weight == 0 || !(block->rows[j] >> column & ((1 << width) - 1)))
        return;
    block_row row;
    float amounts[HELD], seen[4][HELD];
    block_locate(call, params, block, column, j, width, &row);
    EACH_LANE(width)
        amounts[lane] = row.gain[lane];
    if (params->phase == SPREAD_RESIDUALS) {
        block_predict(call, params, block, &row, width, false, seen);
        EACH_LANE(width) {
            const float residual = vxm_fma(-row.gain[lane], seen[0][lane], row.value[lane]);
            amounts[lane] = residual * block_belief(params, residual);
        }
    }
    EACH_LANE(width) {
        const float amount = amounts[lane] * row.gain[lane] * row.share[lane] * block->weight;
        const float capped = amount < params->limit ? amount : params->limit;
        amounts[lane] = (capped > -params->limit ? capped : -params->limit) * params->unit;
    }
    GLOBAL const slice_tap *taps = (GLOBAL const slice_tap *)call->table + block->first_tap;
    for (int tap = 0; tap < block->tap_count; tap++) {
        float shift[3];
        block_tap_shift(block, taps[tap], shift);
        spread_tap(call->partial + params->guard, params, &row, width, shift, taps[tap].weight, amounts);
    }
}

INLINE void spread_voxel(const vxm_call *call, const block_params *params, int x, int y, int z)
{
    (void)y;
    (void)z;
    spread_row(call, params, x, 1);
}

VXM_PLAIN_KERNEL(spread, block_params)
