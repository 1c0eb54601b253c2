/* Components on the CPU: each phase compiled apart, and painting by runs instead of voxels. */
#include "device/simd.h"
#include "ops/label/components.cl"

static void paint_row(const vxm_call *call, const components_params *params, int y, int z)
{
    const vxm_window *box = &call->tile.out;
    const int32_t *first = params->grid.first;
    const int from = box->first[0] - first[0], to = box->end[0] - first[0];
    uint32_t *row = (uint32_t *)vxm_row(call->out, box, box->first[0], y, z) - from;
    memset(row + from, 0, (size_t)(to - from) * sizeof *row);
    for (int w = from / 32; 32 * w < to; w++) {
        const run_word word = run_word_at(call, params, w, y - first[1], z - first[2]);
        for (uint32_t rest = word.bits; rest;) {
            const int bit = vxm_lowest_bit(rest);
            const uint32_t label = call->partial[params->parents + run_at(call, params, &word, bit)];
            const uint32_t later = params->joins[0] ? rest & (rest + (1U << bit)) : rest & (rest - 1);
            const int end = vxm_least(32 * w + bit + vxm_count_bits(rest ^ later), to);
            for (int x = vxm_most(32 * w + bit, from); x < end; x++)
                row[x] = label;
            rest = later;
        }
    }
}

/* Where values divide runs they are short, and a branch for each would cost more than a step for each voxel. */
static void paint_short_runs(const vxm_call *call, const components_params *params, int y, int z)
{
    const vxm_window *box = &call->tile.out;
    const int32_t *first = params->grid.first;
    const int from = box->first[0] - first[0], to = box->end[0] - first[0];
    uint32_t *row = (uint32_t *)vxm_row(call->out, box, box->first[0], y, z) - from;
    const uint32_t *before_labels = call->partial + params->parents - 1;
    for (int w = from / 32; 32 * w < to; w++) {
        const run_word word = run_word_at(call, params, w, y - first[1], z - first[2]);
        const uint32_t *labels = before_labels + call->partial[params->run_counts + word.at];
        for (int x = 32 * w; x < vxm_least(32 * w + 32, to); x++) {
            labels += word.starts >> (x & 31) & 1;
            if (x >= from)
                row[x] = word.bits >> (x & 31) & 1 ? *labels : 0;
        }
    }
}

static void components_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    const vxm_window *box = &call->tile.out;
    const components_params *asked = params;
    if (asked->phase != COMPONENTS_PAINT) {
        VXM_EACH_PHASE(components, components_params, COMPONENTS_FIRSTS + 1, call, params);
        return;
    }
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++)
            (asked->continued ? paint_short_runs : paint_row)(call, asked, y, z);
    }
}

VXM_CPU_VARIANTS(components);
