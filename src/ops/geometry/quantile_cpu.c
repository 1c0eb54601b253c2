/* Percentiles of lines on the CPU. Each lane takes a line, whose keys are gathered once and stay in the cache; limited
 * by the rate of comparisons. */
#include "device/simd.h"
#include "ops/geometry/quantile.cl"

/* Lines that start `step` apart. Spare lanes repeat the first. */
INLINE void gather_lines(const vxm_call *call, const quantile_params *params, int type, int64_t first, int64_t step,
                         int lines, uint32_t *restrict keys)
{
    const int64_t stride = quantile_stride(&call->tile.in[0], params->axis);
    for (int at = 0; at < params->length; at++, first += stride, keys += VXM_LANES) {
        if (lines == VXM_LANES && step == 1) {
            for (int lane = 0; lane < VXM_LANES; lane++)
                keys[lane] = quantile_key(call, type, first + lane);
        } else {
            for (int lane = 0; lane < VXM_LANES; lane++)
                keys[lane] = quantile_key(call, type, first + (lane < lines ? lane : 0) * step);
        }
    }
}

static void find_quantiles(const quantile_params *params, int type, vxm_words *keys, uint32_t words[VXM_LANES])
{
    const int length = params->length;
    const vxm_words none = {0};
    vxm_words least = ~none, absent = none, spread = none, found = none, within = none, next = ~none, ranks = none;
    uint32_t rests[VXM_LANES], widest = 0;
    for (int at = 0; at < length; at++) {
        least = vxm_min_lanes(least, keys[at]);
        absent -= (vxm_words)(keys[at] == ~none);
    }
    for (int at = 0; at < length; at++)
        spread |= keys[at] -= least;
    for (int lane = 0; lane < VXM_LANES; lane++) {
        ranks[lane] = quantile_rank(params, (uint32_t)length - (type == VXM_FLOAT32 ? absent[lane] : 0), &rests[lane]);
        widest |= spread[lane];
    }
    for (uint32_t bit = widest ? 1U << vxm_highest_bit(widest) : 0; bit; bit >>= 1) {
        const vxm_words last_below = found | (bit - 1);
        vxm_words below = none;
        UNROLL
        for (int at = 0; at < length; at++)
            below -= (vxm_words)(keys[at] <= last_below);
        found |= (vxm_words)(below <= ranks) & bit;
    }
    for (int at = 0; at < length; at++) {
        const vxm_words reached = (vxm_words)(keys[at] <= found);
        within -= reached;
        next = vxm_min_lanes(next, keys[at] | reached);
    }
    for (int lane = 0; lane < VXM_LANES; lane++)
        words[lane] =
            quantile_result(params, type, found[lane] + least[lane],
                            (within[lane] > ranks[lane] + 1 ? found[lane] : next[lane]) + least[lane], rests[lane]);
}

/* Lines along x lie side by side along y. */
static void quantile_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const quantile_params *params = untyped;
    const vxm_window *box = &call->tile.out, *in = &call->tile.in[0];
    const int down = params->axis == 0;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y += down ? VXM_LANES : 1) {
            for (int x = box->first[0]; x < box->end[0]; x += VXM_LANES) {
                const int lines = vxm_least(VXM_LANES, down ? box->end[1] - y : box->end[0] - x);
                uint32_t words[VXM_LANES];
                VXM_WITH_TYPE(
                    in->type, TYPE,
                    gather_lines(call, params, TYPE, vxm_index(in, x, y, z), down ? in->row : 1, lines, workspace))
                find_quantiles(params, in->type, workspace, words);
                for (int lane = 0; lane < lines; lane++)
                    vxm_output(call, x + lane * !down, y + lane * down, z, words[lane]);
            }
        }
    }
}

VXM_CPU_VARIANTS(quantile);
