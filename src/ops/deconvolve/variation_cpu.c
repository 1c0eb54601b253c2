/* Total variation on the CPU: a vector loop between the ends of a row; limited by division. */
#include "device/simd.h"
#include "ops/deconvolve/variation.cl"

static void run_inside(const variation_params params, const float *restrict from, const float *restrict gains,
                       float *restrict to, int count, const int64_t behind[3], const int64_t before[3])
{
    const int64_t back[3] = {1, behind[1], behind[2]}, ahead[3] = {1, before[1], before[2]};
    for (int x = 0; x < count; x++)
        to[x] = gains[x] / variation_divisor(&params, from + x, back, ahead);
}

static void variation_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    const vxm_window *in = call->tile.in, *box = &call->tile.out;
    const int x = box->first[0] + 1, last = box->end[0] - 1;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            int64_t back[3], ahead[3];
            variation_steps(in, x, y, z, back, ahead);
            variation_voxel(call, params, x - 1, y, z);
            variation_voxel(call, params, last, y, z);
            run_inside(*(const variation_params *)params, vxm_row(call->in[0], in, x, y, z),
                       vxm_row(call->in[1], &in[1], x, y, z), vxm_row(call->out, box, x, y, z), last - x, back, ahead);
        }
    }
}

VXM_CPU_VARIANTS(variation);
