/* What becomes of the statistics: maps, or maxima and counts. */
#include "ops/stats/inference/refit_statistic.cl"

/* Nearly every shuffle is well below the maximum, and well away from the observed statistic: then this counts it. */
INLINE bool count_if_clear(const refit_params *params, const refit_case *own, const refit_fit *fit, float highest,
                           uint32_t *counts)
{
    const float ceiling = bound_of(params, highest, -1);
    uint32_t above[REFIT_LANES];
    int unclear = 0;
    EACH_LANE {
        const float left = own->squares.of[lane] - fit->explained.of[lane];
        const float square = judged(&own->test, fit->effect.of[lane]) * vxm_abs(fit->effect.of[lane]);
        above[lane] = square > left * own->upper.of[lane];
        unclear |= (left < CANCELLING_SHARE * own->squares.of[lane]) | (square >= left * ceiling) |
                   (!above[lane] & (square >= left * own->lower.of[lane]));
    }
    EACH_LANE
        counts[lane] += unclear ? 0 : above[lane];
    return !unclear;
}

INLINE void count_exactly(const refit_case *own, const refit_lanes *effect, const refit_lanes *variance, float highest,
                          GLOBAL uint32_t *maximum, uint32_t *counts)
{
    const float known = highest;
    EACH_LANE {
        const float value = judged(&own->test, effect->of[lane] / vxm_sqrt(variance->of[lane]));
        counts[lane] += value >= least_tie(judged(&own->test, own->observed.of[lane]));
        highest = value > highest ? value : highest;
    }
    if (highest > known)
        vxm_atomic_max(maximum, vxm_word_key(vxm_float_bits(highest + 0.0F), VXM_FLOAT32)); /* with one zero only */
}

INLINE void store_map(const vxm_call *call, const refit_params *params, const refit_strip *strip, const refit_case *own,
                      int row, refit_lanes effect, refit_lanes variance)
{
    const int count = params->end_voxel - strip->voxel;
    const refit_lanes deviation = lanes_at(strip->effects, params->effects);
    refit_lanes values;
    if (params->result == REFIT_VARIANCES) {
        EACH_LANE
            values.of[lane] = deviation.of[lane] / params->unit;
        EACH_LANE
            values.of[lane] *= values.of[lane] * variance.of[lane];
    } else {
        if (params->result == REFIT_SMOOTHED) {
            GLOBAL const float *smoothed =
                (GLOBAL const float *)call->in[1] + vxm_index(&call->tile.in[1], strip->voxel, row, 0);
            EACH_LANE
                effect.of[lane] *= deviation.of[lane] / params->unit;
            EACH_LANE
                variance.of[lane] = lane < count && smoothed[lane] > 0x1p-126F ? smoothed[lane] : 0x1p-126F;
        }
        EACH_LANE
            values.of[lane] = effect.of[lane] / vxm_sqrt(variance.of[lane]);
    }
    if (own->test.is_f)
        EACH_LANE
            values.of[lane] = f_of_size(values.of[lane], own->test.rank);
    if (params->result == REFIT_Z)
        EACH_LANE
            values.of[lane] = z_of_f(own->model + own->test.curve, values.of[lane]);
    GLOBAL float *to = (GLOBAL float *)call->out + vxm_index(&call->tile.out, strip->voxel, row, 0);
    EACH_LANE {
        if (lane < count)
            to[lane] = vxm_bits_float(vxm_float_word(values.of[lane]));
    }
}

/* On the CPU, one thread has all of a voxel's shuffles. */
INLINE void add_counts(const vxm_call *call, const refit_params *params, int voxel, int test, const uint32_t *counts)
{
    GLOBAL uint32_t *to = (GLOBAL uint32_t *)call->out + vxm_index(&call->tile.out, voxel, params->first_row + test, 0);
    EACH_LANE {
        if (lane < params->end_voxel - voxel)
#ifdef __OPENCL_VERSION__
            vxm_atomic_add(to + lane, counts[lane]);
#else
            to[lane] += counts[lane];
#endif
    }
}

/* What one shuffle of a strip has for a test. */
typedef struct refit_item {
    int shuffle, row;
    GLOBAL const float *products, *overlaps;
    GLOBAL uint32_t *maximum;
} refit_item;

INLINE refit_item item_of(const vxm_call *call, const refit_params *params, const refit_strip *strip,
                          const refit_case *own, int test, int index)
{
    const int shuffle = strip->first_shuffle + index, row = shuffle * params->tests + test;
    const int64_t overlaps = params->overlaps_at + (int64_t)shuffle * params->overlap_words + own->test.overlaps;
    const refit_item item = {shuffle, row, strip->products + (int64_t)index * params->rank * REFIT_BLOCK,
                             (GLOBAL const float *)call->table + overlaps,
                             call->partial + params->maxima_at + (params->result >= REFIT_MAPS ? 0 : row)};
    return item;
}

INLINE float known_maximum(const refit_item *item)
{
    return vxm_bits_float(vxm_key_word(vxm_peek(item->maximum), VXM_FLOAT32));
}

/* Counts the clear shuffles of a test of one effect, and returns a bit for each that is left. */
INLINE uint32_t screen_strip(const vxm_call *call, const refit_params *params, const refit_strip *strip, int test)
{
    const refit_case own = case_of(call, params, strip, test);
    uint32_t counts[REFIT_LANES] = {0}, left = 0;
    if (own.test.rank > 1)
        return ~0U;
    ROLLED
    for (int i = 0; i < strip->shuffles; i++) {
        const refit_item item = item_of(call, params, strip, &own, test, i);
        const float highest = known_maximum(&item);
        const refit_fit fit = fit_one_effect(params, &own, item.products, item.overlaps);
        left |= (uint32_t)!count_if_clear(params, &own, &fit, highest, counts) << i;
    }
    if (params->result == REFIT_COUNTS)
        add_counts(call, params, strip->voxel, test, counts);
    return left;
}

/* Takes the shuffles whose bits are set, of at most 32. */
INLINE void judge_strip(const vxm_call *call, const refit_params *params, const refit_strip *strip, int test,
                        uint32_t left)
{
    const refit_case own = case_of(call, params, strip, test);
    const bool maps = params->result >= REFIT_MAPS;
    uint32_t counts[REFIT_LANES] = {0};
    for (left &= ~0U >> (32 - strip->shuffles); left; left &= left - 1) {
        const refit_item item = item_of(call, params, strip, &own, test, vxm_lowest_bit(left));
        if (maps && (item.row < params->first_row || item.row >= params->end_row))
            continue;
        const float highest = known_maximum(&item);
        refit_fit fit = own.test.rank == 1 ? fit_one_effect(params, &own, item.products, item.overlaps)
                                           : fit_many_effects(params, &own, item.products, item.overlaps);
        if (!maps && count_if_clear(params, &own, &fit, highest, counts))
            continue;
        refit_lanes variance = variance_of(call, params, strip, &own, &fit, item.shuffle);
        settle_ties(&own, &fit.effect, &variance);
        if (maps)
            store_map(call, params, strip, &own, item.row, fit.effect, variance);
        else
            count_exactly(&own, &fit.effect, &variance, highest, item.maximum, counts);
    }
    if (params->result == REFIT_COUNTS)
        add_counts(call, params, strip->voxel, test, counts);
}
