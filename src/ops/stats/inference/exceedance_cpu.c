/* The tuned variant takes a run of items at once, and so reads the maps along their rows; limited by bandwidth. */
#include "device/simd.h"
#include "ops/stats/inference/exceedance.cl"

enum { RUN = 512 }; /* voxels */

static void count_run(const vxm_call *call, const exceedance_params *params, int first, int count, int test)
{
    const uint32_t kept_bits = params->two_sided ? ~VXM_SIGN_BIT : ~0U;
    const int32_t lowest = (int32_t)(vxm_word_key(vxm_float_bits(-VXM_INFINITY), VXM_FLOAT32) ^ VXM_SIGN_BIT);
    float least[RUN];
    uint32_t counts[RUN] = {0};
    for (int i = 0; i < count; i++) {
        const float observed = exceedance_value(call, params, 1, first + i, test);
        least[i] = params->scores ? observed * (1 - FIT_TOLERANCE) : least_tie(observed);
    }
    for (int row = test; row < params->shuffles * params->tests; row += params->tests) {
        const uint32_t *words = vxm_row(call->in[0], &call->tile.in[0], first, row, 0);
        int32_t highest = lowest;
        for (int i = 0; i < count; i++) {
            const float value = vxm_bits_float(words[i] & kept_bits) + 0.0F;
            const int32_t bits = (int32_t)vxm_float_bits(value), key = bits < 0 ? bits ^ INT32_MAX : bits;
            counts[i] += value >= least[i];
            highest = vxm_most(highest, value == value ? key : lowest);
        }
        if (((uint32_t)highest ^ VXM_SIGN_BIT) > vxm_peek(&call->partial[row]))
            vxm_atomic_max(&call->partial[row], (uint32_t)highest ^ VXM_SIGN_BIT);
    }
    for (int i = 0; i < count; i++)
        vxm_output(call, first + i, test, 0, counts[i]);
}

static void exceedance_tuned(const vxm_call *call, const void *given, void *workspace)
{
    const exceedance_params *params = given;
    const vxm_window *items = &call->tile.out;
    (void)workspace;
    const int end = vxm_least(params->first_voxel + items->end[0] * EXCEEDANCE_VOXELS, params->end_voxel);
    for (int test = items->first[1]; test < items->end[1]; test++) {
        for (int first = params->first_voxel + items->first[0] * EXCEEDANCE_VOXELS; first < end; first += RUN)
            count_run(call, params, first, vxm_least(end - first, RUN), test);
    }
}

VXM_CPU_VARIANTS(exceedance);
