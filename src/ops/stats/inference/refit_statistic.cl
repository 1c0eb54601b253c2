/* From products to statistics, for a few neighbouring voxels at once: each is a lane, and no lane affects another. */
#include "ops/stats/inference/refit_params.cl"

#ifdef __OPENCL_VERSION__
#define REFIT_LANES REFIT_GPU_LANES
#define LOADS_AT_ONCE 8
#define ROLLED _Pragma("unroll 1") /* to save registers */
#define EACH_LANE                                                                                                      \
    UNROLL                                                                                                             \
    for (int lane = 0; lane < REFIT_LANES; lane++)
#else
#define REFIT_LANES REFIT_BLOCK
#define LOADS_AT_ONCE 1
#define ROLLED
#define EACH_LANE _Pragma("GCC unroll 8") for (int lane = 0; lane < REFIT_LANES; lane++)
#endif

/* Shares of a voxel's sum of squares. Below the first, the residuals' is too small to be found by subtracting floats;
 * below the second, even by subtracting pairs of them. */
#define CANCELLING_SHARE 0.0625F
#define UNRESOLVED_SHARE 0x1p-23F

typedef struct __attribute__((aligned(16))) refit_lanes {
    float of[REFIT_LANES];
} refit_lanes;

/* The lanes' voxels under some shuffles. Past the last voxel, the effects are NaN. */
typedef struct refit_strip {
    int voxel, first_shuffle, shuffles;
    GLOBAL const float *effects, *products; /* in rows as long as a block */
} refit_strip;

/* One test of those voxels. */
typedef struct refit_case {
    fit_test test;
    GLOBAL const float *model, *effects;
    refit_lanes observed;     /* t, or F's size */
    refit_lanes squares;      /* of the data less the nuisance */
    refit_lanes lower, upper; /* bounds around the observed statistic */
} refit_case;

INLINE refit_lanes lanes_at(GLOBAL const float *rows, int row)
{
#ifdef __OPENCL_VERSION__
    const float4 four = *(GLOBAL const float4 *)(rows + (int64_t)row * REFIT_BLOCK);
    const refit_lanes lanes = {{four.x, four.y, four.z, four.w}};
    return lanes;
#else
    return *(const refit_lanes *)(rows + (int64_t)row * REFIT_BLOCK);
#endif
}

INLINE float matrix_value(const vxm_call *call, int voxel, int row)
{
    return ((GLOBAL const float *)call->in[0])[vxm_index(&call->tile.in[0], voxel, row, 0)];
}

INLINE GLOBAL const int32_t *shuffle_rows(const vxm_call *call, const refit_params *params, int shuffle)
{
    return (GLOBAL const int32_t *)call->table + params->rows_at + (int64_t)shuffle * params->subjects;
}

INLINE GLOBAL const float *basis_column(const vxm_call *call, const refit_params *params, int column)
{
    return (GLOBAL const float *)call->table + params->basis_at + (int64_t)column * 2 * params->subjects;
}

INLINE float shuffled(GLOBAL const float *column, int given)
{
    return given < 0 ? -column[-given - 1] : column[given - 1];
}

/* sum + a b, to about 46 bits. */
INLINE vxm_pair add_pair_product(vxm_pair sum, vxm_pair a, vxm_pair b)
{
    const float product = a.high * b.high, high = sum.high + product, taken = high - sum.high;
    const float small = vxm_fma(a.high, b.low, vxm_fma(a.low, b.high, vxm_fma(a.high, b.high, -product)));
    return vxm_pair_sum(high, ((sum.high - (high - taken)) + (product - taken)) + (sum.low + small));
}

/* The residuals' sum of squares in pairs of floats, from the start. The pass after the basis's columns takes R'R. */
INLINE float exact_residual(const vxm_call *call, const refit_params *params, const refit_case *own, int voxel,
                            int shuffle)
{
    const int subjects = params->subjects;
    GLOBAL const int32_t *rows = shuffle_rows(call, params, shuffle);
    vxm_pair residual = {0, 0};
    for (int k = 0; k <= params->rank; k++) {
        const bool last = k == params->rank;
        GLOBAL const float *column = basis_column(call, params, last ? 0 : k);
        vxm_pair sum = {0, 0};
        ROLLED
        for (int i = 0; i < subjects; i++) {
            vxm_pair value = {matrix_value(call, voxel, i), 0};
            ROLLED
            for (int j = 0; j < own->test.rank; j++) {
                GLOBAL const float *tested = own->model + own->test.columns + (int64_t)j * 2 * subjects + i;
                const vxm_pair along = {tested[0], tested[subjects]};
                const vxm_pair effect = {matrix_value(call, voxel, subjects + own->test.first_effect + j), 0};
                value = add_pair_product(value, along, effect);
            }
            const vxm_pair weight = {shuffled(column, rows[i]), shuffled(column + subjects, rows[i])};
            sum = add_pair_product(sum, last ? value : weight, value);
        }
        const vxm_pair factor = {last ? 1 : -sum.high, last ? 0 : -sum.low};
        residual = add_pair_product(residual, sum, factor);
    }
    return residual.high;
}

INLINE float judged(const fit_test *test, float statistic)
{
    return vxm_bits_float(vxm_float_bits(statistic) & (test->is_f | test->two_sided ? ~VXM_SIGN_BIT : ~0U));
}

/* A statistic times its size orders as it does, and needs no root. This moves it ten tolerances up or down first, and
 * divides by the degrees of freedom. */
INLINE float bound_of(const refit_params *params, float statistic, float direction)
{
    const float size = vxm_abs(statistic), moved = statistic + direction * 10 * FIT_TOLERANCE * (size > 1 ? size : 1);
    return moved * vxm_abs(moved) * params->per_freedom;
}

INLINE refit_case case_of(const vxm_call *call, const refit_params *params, const refit_strip *strip, int test)
{
    refit_case own;
    own.model = (GLOBAL const float *)call->table + params->family_at;
    own.test = ((GLOBAL const fit_test *)own.model)[test];
    own.effects = strip->effects + (int64_t)own.test.first_effect * REFIT_BLOCK;
    own.observed = lanes_at(own.effects, 0);
    refit_lanes squares = {{0}};
    for (int j = 0; j < own.test.rank; j++) {
        const refit_lanes effect = lanes_at(own.effects, j);
        EACH_LANE
            squares.of[lane] = vxm_fma(effect.of[lane], effect.of[lane], squares.of[lane]);
    }
    EACH_LANE
        own.squares.of[lane] = squares.of[lane] + params->freedom;
    if (own.test.rank > 1)
        EACH_LANE
            own.observed.of[lane] = vxm_sqrt(squares.of[lane]);
    EACH_LANE
        own.lower.of[lane] = bound_of(params, judged(&own.test, own.observed.of[lane]), -1);
    EACH_LANE
        own.upper.of[lane] = bound_of(params, judged(&own.test, own.observed.of[lane]), 1);
    return own;
}

/* A shuffle's effect, or the length of its effects; and the sum of squares of its whole fit. */
typedef struct refit_fit {
    refit_lanes effect, explained;
} refit_fit;

/* A GPU waits for several products at once. Those past the rank are zeros, and add nothing. */
INLINE refit_fit fit_one_effect(const refit_params *params, const refit_case *own, GLOBAL const float *products,
                                GLOBAL const float *overlaps)
{
    const refit_lanes zeros = {{0}};
    GLOBAL const float *weights = own->model + own->test.weights;
    refit_fit fit = {zeros, zeros};
    ROLLED
    for (int left = params->rank; left > 0; left -= LOADS_AT_ONCE) {
        UNROLL
        for (int k = 0; k < LOADS_AT_ONCE; k++) {
            const bool real = k < left;
            const refit_lanes product = real ? lanes_at(products, k) : zeros;
            const float overlap = real ? overlaps[k] : 0, weight = real ? weights[k] : 0;
            EACH_LANE {
                const float along = vxm_fma(overlap, own->observed.of[lane], product.of[lane]);
                fit.explained.of[lane] = vxm_fma(along, along, fit.explained.of[lane]);
                fit.effect.of[lane] = vxm_fma(weight, along, fit.effect.of[lane]);
            }
        }
        products += (int64_t)LOADS_AT_ONCE * REFIT_BLOCK;
        overlaps += LOADS_AT_ONCE;
        weights += LOADS_AT_ONCE;
    }
    return fit;
}

INLINE refit_lanes add_weighted_rows(refit_lanes sum, GLOBAL const float *rows, GLOBAL const float *weights, int count)
{
    ROLLED
    for (int i = 0; i < count; i++) {
        const refit_lanes row = lanes_at(rows, i);
        EACH_LANE
            sum.of[lane] = vxm_fma(weights[i], row.of[lane], sum.of[lane]);
    }
    return sum;
}

INLINE refit_fit fit_many_effects(const refit_params *params, const refit_case *own, GLOBAL const float *products,
                                  GLOBAL const float *overlaps)
{
    const int effects = own->test.rank;
    GLOBAL const float *weights = own->model + own->test.weights;
    refit_fit fit = {{{0}}, {{0}}};
    for (int k = 0; k < params->rank; k++, overlaps += effects) {
        const refit_lanes along = add_weighted_rows(lanes_at(products, k), own->effects, overlaps, effects);
        EACH_LANE
            fit.explained.of[lane] = vxm_fma(along.of[lane], along.of[lane], fit.explained.of[lane]);
    }
    for (int j = 0; j < effects; j++, overlaps += effects, weights += params->rank) {
        refit_lanes along = {{0}};
        along = add_weighted_rows(along, products, weights, params->rank);
        along = add_weighted_rows(along, own->effects, overlaps, effects);
        EACH_LANE
            fit.effect.of[lane] = vxm_fma(along.of[lane], along.of[lane], fit.effect.of[lane]);
    }
    EACH_LANE
        fit.effect.of[lane] = vxm_sqrt(fit.effect.of[lane]);
    return fit;
}

/* The residuals' variance, where the observed one is 1. A fit that is perfect as far as can be told gets the least
 * variance that can be, and never more than the observed. */
INLINE refit_lanes variance_of(const vxm_call *call, const refit_params *params, const refit_strip *strip,
                               const refit_case *own, const refit_fit *fit, int shuffle)
{
    refit_lanes left;
    int cancels = 0;
    EACH_LANE {
        left.of[lane] = own->squares.of[lane] - fit->explained.of[lane];
        cancels |= left.of[lane] < CANCELLING_SHARE * own->squares.of[lane];
    }
    if (cancels) {
        EACH_LANE {
            if (left.of[lane] < CANCELLING_SHARE * own->squares.of[lane]) {
                const float exact = exact_residual(call, params, own, strip->voxel + lane, shuffle);
                const float least = UNRESOLVED_SHARE * own->squares.of[lane];
                left.of[lane] = exact > least ? exact : least < params->freedom ? least : params->freedom;
            }
        }
    }
    EACH_LANE
        left.of[lane] *= params->per_freedom;
    return left;
}

/* A shuffle that ties with the identity, or with its negative, gets its very bits: thresholds then treat both alike. */
INLINE void settle_ties(const refit_case *own, refit_lanes *effect, refit_lanes *variance)
{
    EACH_LANE {
        const float size = vxm_abs(own->observed.of[lane]);
        const float off = vxm_abs(vxm_abs(effect->of[lane]) - size), margin = size - least_tie(size);
        const float variance_off = vxm_abs(variance->of[lane] - 1);
        const bool tied = (off <= margin) & (variance_off <= FIT_TOLERANCE);
        effect->of[lane] = tied ? vxm_with_sign(size, effect->of[lane]) : effect->of[lane];
        variance->of[lane] = tied ? 1 : variance->of[lane];
    }
}
