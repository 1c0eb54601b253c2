/* The masked mean on the CPU: four vectors of a row share each weight; limited by their loads. */
#include "device/simd.h"
#include "ops/stats/cluster/masked_mean.cl"

enum { PAIRS = VXM_LANES / 2 };

INLINE void fold_vectors(const mean_pair *from, mean_pair *to, const float *weights, const mean_row *row,
                         int64_t stride, int count)
{
    vxm_floats sums[4] = {0};
    for (int tap = row->first; tap <= row->last; tap++) {
        UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = vxm_fma_lanes(weights[tap], ((const vxm_floats *)(from + tap * stride))[i], sums[i]);
    }
    UNROLL
    for (int i = 0; i < count; i++)
        ((vxm_floats *)to)[i] = sums[i];
}

static void fold_row(const vxm_call *call, const masked_mean_params *params, int y, int z)
{
    const mean_row row = mean_row_at(params, y, z);
    const mean_pair *from = (const mean_pair *)call->partial + params->from + row.start;
    const float *weights = (const float *)call->table + params->weights;
    mean_pair *to = (mean_pair *)call->partial + params->to + row.start;
    const int end = call->tile.out.end[0];
    int x = call->tile.out.first[0];
    if (params->phase == MEAN_EMPTY) {
        memset(to + x, 0, (size_t)(end - x) * sizeof *to);
        return;
    }
    for (; x + 4 * PAIRS <= end; x += 4 * PAIRS)
        fold_vectors(from + x, to + x, weights, &row, params->stride, 4);
    for (; x + PAIRS <= end; x += PAIRS)
        fold_vectors(from + x, to + x, weights, &row, params->stride, 1);
    for (; x < end; x++)
        masked_mean_voxel(call, params, x, y, z);
}

static void masked_mean_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    const int phase_given = ((const masked_mean_params *)params)->phase;
    if (phase_given == MEAN_SPREAD || phase_given == MEAN_DIVIDE) {
        VXM_EACH_PHASE(masked_mean, masked_mean_params, MEAN_DIVIDE + 1, call, params);
        return;
    }
    for (int z = call->tile.out.first[2]; z < call->tile.out.end[2]; z++) {
        for (int y = call->tile.out.first[1]; y < call->tile.out.end[1]; y++)
            fold_row(call, params, y, z);
    }
}

VXM_CPU_VARIANTS(masked_mean);
