/* Stacked rows on the CPU. The filter keeps four vectors of sums in registers; limited by the cache's bandwidth. */
#include "device/simd.h"
#include "kernels/stacked.cl"

enum { RUN = 512, LONGEST_RADIUS = 64 };

/* The last vectors overlap, so `count` is at least one vector's. */
INLINE void filter_run(const float *own, int64_t stride, const float *weights, const int taps[2], int count, float *to)
{
    for (int x = 0; x < count; x += 4 * VXM_LANES) {
        vxm_floats sums[4] = {0};
        int at[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            at[i] = vxm_least(x + i * VXM_LANES, count - VXM_LANES);
        for (int tap = taps[0]; tap <= taps[1]; tap++) {
            UNROLL
            for (int i = 0; i < 4; i++)
                sums[i] = vxm_fma_lanes(weights[tap], *(const vxm_floats *)(own + tap * stride + at[i]), sums[i]);
        }
        UNROLL
        for (int i = 0; i < 4; i++)
            *(vxm_floats *)(to + at[i]) = sums[i] + 0.0F;
    }
}

static void filter_row(const vxm_call *call, const stacked_params *params, int y, int z)
{
    const vxm_window *in = &call->tile.in[0], *out = &call->tile.out;
    const float *weights = (const float *)call->table + params->radius;
    const int radius = params->radius;
    float padded[RUN + 2 * LONGEST_RADIUS];
    for (int next = out->first[0]; next < out->end[0]; next += RUN) {
        const int x = vxm_least(next, out->end[0] - VXM_LANES), count = vxm_least(RUN, out->end[0] - x);
        const float *own = vxm_row(call->in[0], in, x, y, z);
        int taps[2] = {-radius, radius};
        if (params->axis == 0) {
            const int before = vxm_least(radius, x), after = vxm_least(radius, in->size[0] - x - count);
            memset(padded, 0, (size_t)radius * sizeof *padded);
            memset(padded + radius + count, 0, (size_t)radius * sizeof *padded);
            memcpy(padded + radius - before, own - before, (size_t)(before + count + after) * sizeof *padded);
            own = padded + radius;
        } else {
            stacked_taps(in, params, x, y, z, taps);
        }
        filter_run(own, stacked_stride(in, params), weights, taps, count, vxm_row(call->out, out, x, y, z));
    }
}

static void stacked_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const stacked_params *params = untyped;
    const vxm_window *out = &call->tile.out;
    (void)workspace;
    if (params->phase != STACKED_FILTER || params->radius > LONGEST_RADIUS || out->end[0] - out->first[0] < VXM_LANES) {
        VXM_EACH_PHASE(stacked, stacked_params, STACKED_GATHER + 1, call, untyped);
        return;
    }
    for (int z = out->first[2]; z < out->end[2]; z++)
        for (int y = out->first[1]; y < out->end[1]; y++)
            filter_row(call, params, y, z);
}

VXM_CPU_VARIANTS(stacked);
