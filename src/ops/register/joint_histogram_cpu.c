/* Points are interpolated in vectors, and a thread counts them in a histogram of its own; limited by the gathers. */
#include "device/simd.h"
#include "ops/register/joint_histogram.cl"

enum { RUN = 256 };

static void count_points(const vxm_call *shared, joint_histogram_params params)
{
    const vxm_call call = *shared;
    uint32_t own[HISTOGRAM_CELLS] = {0};
    for (int first = call.tile.out.first[0]; first < call.tile.out.end[0]; first += RUN) {
        const int count = vxm_least(call.tile.out.end[0] - first, RUN);
        int32_t cells[RUN], weights[RUN][4];
        INDEPENDENT
        for (int i = 0; i < count; i++)
            cells[i] = weigh_point(&call, &params, first + i, weights[i]);
        for (int i = 0; i < count; i++) {
            uint32_t __attribute__((vector_size(16))) sums, added;
            memcpy(&sums, own + cells[i], sizeof sums);
            memcpy(&added, weights[i], sizeof added);
            sums += added;
            memcpy(own + cells[i], &sums, sizeof sums);
        }
    }
    for (int cell = 0; cell < params.bins * HISTOGRAM_COLUMNS; cell++) {
        if (own[cell])
            vxm_atomic_add(call.partial + cell, own[cell]);
    }
}

static void pull_items(const vxm_call *shared, joint_histogram_params params)
{
    const vxm_call call = *shared;
    for (int first = call.tile.out.first[0], count; first < call.tile.out.end[0]; first += count) {
        const int start = first / PULL_LANES * PULL_BLOCK + first % PULL_LANES;
        float sums[PULL_TERMS][PULL_LANES] = {{0}};
        count = vxm_least(call.tile.out.end[0] - first, PULL_LANES - first % PULL_LANES);
        for (int k = 0; k < PULL_DEPTH; k++) {
            INDEPENDENT
            for (int lane = 0; lane < count; lane++) {
                float terms[PULL_TERMS];
                pull_point(&call, &params, start + k * PULL_LANES + lane, terms);
                UNROLL_ALL
                for (int i = 0; i < PULL_TERMS; i++)
                    sums[i][lane] += terms[i];
            }
        }
        for (int64_t i = 0; i < PULL_TERMS; i++)
            memcpy((float *)call.out + i * (params.room / PULL_DEPTH) + first, sums[i], (size_t)count * sizeof(float));
    }
}

static void joint_histogram_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const joint_histogram_params *params = untyped;
    if (params->phase == HISTOGRAM_COUNT)
        count_points(call, *params);
    else if (params->phase == HISTOGRAM_PULL)
        pull_items(call, *params);
    else
        joint_histogram_plain(call, params, workspace);
}

VXM_CPU_VARIANTS(joint_histogram);
