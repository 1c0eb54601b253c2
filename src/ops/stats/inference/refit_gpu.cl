/* The tuned variants of ops/stats/inference/refit.cl. Products go in blocks of 64 rows by 64 voxels, from operands that
 * put_four has packed; their items along y count blocks of rows, and along z blocks of voxels or their halves. */

#ifdef VARIANT_refit_screen
/* Without the judge's rare paths, it needs half the registers and keeps twice the loads in flight; limited by reading
 * the products. */
__kernel void refit_screen(VXM_KERNEL_ARGUMENTS(refit_params))
{
    VXM_GATHER_CALL;
    const int x = (int)get_global_id(0), y = (int)get_global_id(1);
    if (x >= tile.out.end[0] || y >= tile.out.end[1])
        return;
    const refit_strip strip = stored_strip(&call, &params, x, y);
    *unclear_shuffles(&call, &params, x, y) = screen_strip(&call, &params, &strip, y % params.tests);
}
#endif

#ifdef VARIANT_refit_blocks
/* A group of 64 takes a block through local memory, and each item 8 by 8 sums; limited by the rate of fma. */
__kernel void refit_blocks(VXM_KERNEL_ARGUMENTS(refit_params))
{
    enum { FOURS = REFIT_BLOCK / 4, STEP_FOURS = REFIT_STEP * FOURS };
    __local float4 rows[STEP_FOURS], voxels[STEP_FOURS];
    const int item = (int)get_local_id(0), down = item / 8, across = item % 8;
    const int row_block = (int)get_global_id(1), voxel_block = (int)get_global_id(2);
    GLOBAL const float4 *next_rows = (GLOBAL const float4 *)(partial + params.bases_at) + item;
    GLOBAL const float4 *next_voxels = (GLOBAL const float4 *)(partial + params.packed_at) + item;
    next_rows += (long)row_block * params.depth * FOURS;
    next_voxels += (long)voxel_block * params.depth * FOURS;
    float4 sums[8][2] = {{0}};
    for (int first = 0; first < params.depth; first += REFIT_STEP, next_rows += STEP_FOURS, next_voxels += STEP_FOURS) {
        UNROLL
        for (int i = 0; i < STEP_FOURS; i += REFIT_BLOCK) {
            rows[item + i] = next_rows[i];
            voxels[item + i] = next_voxels[i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        _Pragma("unroll 4") for (int i = 0; i < STEP_FOURS; i += FOURS)
        {
            const float4 top = rows[i + 2 * down], bottom = rows[i + 2 * down + 1];
            const float weights[8] = {top.x, top.y, top.z, top.w, bottom.x, bottom.y, bottom.z, bottom.w};
            const float4 left = voxels[i + across], right = voxels[i + across + 8];
            UNROLL
            for (int row = 0; row < 8; row++) {
                sums[row][0] = fma((float4)weights[row], left, sums[row][0]);
                sums[row][1] = fma((float4)weights[row], right, sums[row][1]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const long at = product_at(&params, voxel_block * REFIT_BLOCK + 4 * across, row_block * REFIT_BLOCK + 8 * down);
    GLOBAL float4 *to = (GLOBAL float4 *)(partial + at);
    UNROLL
    for (int row = 0; row < 8; row++) {
        to[row * FOURS] = sums[row][0];
        to[row * FOURS + 8] = sums[row][1];
    }
}
#endif

#ifdef VARIANT_refit_halves
/* On NVIDIA's matrix units, a warp to half a block. Each operand is the sum of two halves, and three of the four
 * products give 22 bits. The units truncate as they add, so each step starts from zero and joins the sum by a rounded
 * addition. Limited by the rate of mma.sync. */
INLINE float4 multiply_halves(uint4 rows, uint2 voxels, float4 sum)
{
    float a, b, c, d;
    __asm__("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
            "{%10, %11, %12, %13};"
            : "=f"(a), "=f"(b), "=f"(c), "=f"(d)
            : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(voxels.x), "r"(voxels.y), "f"(sum.x), "f"(sum.y),
              "f"(sum.z), "f"(sum.w));
    return (float4)(a, b, c, d);
}

__kernel void refit_halves(VXM_KERNEL_ARGUMENTS(refit_params))
{
    enum { FRAGMENT = 32, STEP = 8 * FRAGMENT };
    const int lane = (int)get_local_id(0), steps = params.depth / REFIT_STEP;
    const int row_block = (int)get_global_id(1), voxel = (int)get_global_id(2) * REFIT_BLOCK / 2;
    if (row_block * REFIT_BLOCK >= tile.out.end[1] || voxel >= params.width)
        return;
    GLOBAL const uint4 *next_rows = (GLOBAL const uint4 *)(partial + params.bases_at) + lane;
    GLOBAL const uint4 *next_voxels = (GLOBAL const uint4 *)(partial + params.packed_at) + lane;
    next_rows += (long)row_block * steps * STEP;
    next_voxels += (long)(voxel / REFIT_BLOCK) * steps * STEP + voxel % REFIT_BLOCK / 8 * FRAGMENT;
    float4 sums[4][4] = {{0}};
    ROLLED
    for (int step = 0; step < steps; step++, next_rows += STEP, next_voxels += STEP) {
        UNROLL
        for (int down = 0; down < 4; down++) {
            const uint4 high = next_rows[2 * down * FRAGMENT], low = next_rows[(2 * down + 1) * FRAGMENT];
            UNROLL
            for (int across = 0; across < 4; across++) {
                const uint4 voxels = next_voxels[across * FRAGMENT];
                const float4 small = multiply_halves(high, voxels.zw, multiply_halves(low, voxels.xy, 0));
                sums[down][across] += multiply_halves(high, voxels.xy, small);
            }
        }
    }
    GLOBAL uint32_t *to = partial + product_at(&params, voxel + lane % 4 * 4, row_block * REFIT_BLOCK + lane / 4);
    const float scale = 1 / (REFIT_ROW_SCALE * REFIT_VOXEL_SCALE);
    UNROLL
    for (int down = 0; down < 4; down++) {
        UNROLL
        for (int pair = 0; pair < 2; pair++) {
            const float4 left = sums[down][2 * pair], right = sums[down][2 * pair + 1];
            *(GLOBAL float4 *)(to + 16 * down * REFIT_BLOCK + 16 * pair) = (float4)(left.xy, right.xy) * scale;
            *(GLOBAL float4 *)(to + (16 * down + 8) * REFIT_BLOCK + 16 * pair) = (float4)(left.zw, right.zw) * scale;
        }
    }
}
#endif
