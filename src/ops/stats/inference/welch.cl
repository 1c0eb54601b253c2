/* Aspin and Welch's v, and G, of shuffled designs by Freedman-Lane (Winkler and others, 2014). The input is the matrix
 * of ops/stats/glm/residuals.h, and the result has a row for each shuffle and test.
 *
 * The effects come last in the basis. So the last block of the Cholesky factor of U'WU is the root of their precision.
 */
#include "ops/stats/inference/welch_layout.cl"

#ifdef __OPENCL_VERSION__
#define WELCH_LANES 1
#define EACH_VOXEL for (int lane = 0; lane < 1; lane++)
#else
#define WELCH_LANES WELCH_BLOCK
#define EACH_VOXEL _Pragma("GCC unroll 8") for (int lane = 0; lane < WELCH_LANES; lane++)
#endif
#define LEAST_GROUP_VARIANCE 1e-6F /* where that of all residuals is 1 */

typedef struct welch_lanes {
    float of[WELCH_LANES];
} welch_lanes;

/* Neighbouring voxels under one shuffle and test. */
typedef struct welch_case {
    welch_test test;
    GLOBAL const float *table, *matrix;
    GLOBAL const int32_t *subjects;
    int64_t pitch; /* of the matrix's rows */
} welch_case;

/* Hill's (1970) normalising transformation of Student's t. */
INLINE float z_of_v(float v, float freedom)
{
    const float a = freedom - 0.5F, b = 48 * a * a, x = v * v / freedom;
    const float y = a * (x < 0.01F ? x * (1 - x * (0.5F - x * (1.0F / 3 - x * 0.25F))) : vxm_finite_log(1 + x));
    const float correction = (((-0.4F * y - 3.3F) * y - 24) * y - 85.5F) / (0.8F * y * y + 100 + b) + y + 3;
    return vxm_with_sign((correction / b + 1) * vxm_sqrt(y), v);
}

/* The z whose tail is both tails of another: a rational function that was fitted from 0.6 to 9, and rises from 0 on. */
INLINE float one_sided(float z)
{
    return z - (0.74705F + 0.11843F * z) / (0.47152F + z * (1 + 0.17657F * z));
}

/* (1 - x^2 + 2 x ln x) / (1 - x)^2 */
INLINE float peizer_g(float x)
{
    const float u = 1 - x;
    const float near =
        u * (1.0F / 3 +
             u * (1.0F / 6 + u * (0.1F + u * (1.0F / 15 + u * (1.0F / 21 + u * (1.0F / 28 + u * (1.0F / 36)))))));
    const float far = (1 - x * x + 2 * x * vxm_finite_log(x > 1e-30F ? x : 1e-30F)) / (u * u);
    return vxm_abs(u) < 0.25F ? near : far;
}

/* Peizer and Pratt's (1968) of F. */
INLINE float z_of_g(float g, float rank, float freedom)
{
    const float s = (freedom - 1) / 2, t = (rank - 1) / 2, n = s + t, f = g > 1e-4F ? g : 1e-4F;
    const float p = freedom / (rank * f + freedom), q = rank * f / (rank * f + freedom);
    const float d =
        (s + 1.0F / 6) * q - (t + 1.0F / 6) * p + 0.02F * (q / (s + 0.5F) - p / (t + 0.5F) + (q - 0.5F) / (n + 1));
    const float bent = 1 + q * peizer_g(s / (n * p)) + p * peizer_g(t / (n * q));
    return d * vxm_sqrt((bent > 0 ? bent : 0) / ((n + 1.0F / 6) * p * q));
}

INLINE welch_lanes row_of_matrix(const welch_case *own, int row)
{
    return *(GLOBAL const welch_lanes *)(own->matrix + row * own->pitch);
}

/* The data less the nuisance, of the subject that gets a row. */
INLINE welch_lanes shuffled_value(const welch_params *params, const welch_case *own, const welch_lanes *effect, int row)
{
    const int given = own->subjects[row], subject = (given < 0 ? -given : given) - 1;
    GLOBAL const float *tested = own->table + own->test.effects + subject;
    const float sign = given < 0 ? -1.0F : 1.0F;
    welch_lanes value = row_of_matrix(own, subject);
    EACH_VOXEL
        value.of[lane] = vxm_fma(*tested, effect->of[lane], value.of[lane]);
    for (int j = 1; j < own->test.rank; j++) {
        const welch_lanes further = row_of_matrix(own, params->subjects + own->test.first_effect + j);
        EACH_VOXEL
            value.of[lane] = vxm_fma(tested[(int64_t)j * params->subjects], further.of[lane], value.of[lane]);
    }
    EACH_VOXEL
        value.of[lane] *= sign;
    return value;
}

INLINE void project(const welch_params *params, const welch_case *own, int width, welch_lanes *along)
{
    const welch_lanes effect = row_of_matrix(own, params->subjects + own->test.first_effect);
    for (int first = 0; first < width; first += WELCH_STEP) {
        GLOBAL const float *basis = own->table + own->test.basis + first;
        welch_lanes sums[WELCH_STEP] = {{{0}}};
        for (int row = 0; row < params->subjects; row++, basis += width) {
            const welch_lanes value = shuffled_value(params, own, &effect, row);
            UNROLL
            for (int k = 0; k < WELCH_STEP; k++)
                EACH_VOXEL
                    sums[k].of[lane] = vxm_fma(basis[k], value.of[lane], sums[k].of[lane]);
        }
        UNROLL
        for (int k = 0; k < WELCH_STEP; k++)
            along[first + k] = sums[k];
    }
}

/* Of each group's residuals. */
INLINE void sum_squares(const welch_params *params, const welch_case *own, int width, const welch_lanes *along,
                        welch_lanes *sums)
{
    const welch_lanes effect = row_of_matrix(own, params->subjects + own->test.first_effect);
    GLOBAL const float *basis = own->table + own->test.basis;
    for (int group = 0, row = 0; group < params->groups; group++) {
        welch_lanes squares = {{0}};
        for (; row < ((GLOBAL const int32_t *)own->table)[params->ends_at + group]; row++, basis += width) {
            welch_lanes value = shuffled_value(params, own, &effect, row);
            for (int k = 0; k < width; k++)
                EACH_VOXEL
                    value.of[lane] = vxm_fma(-basis[k], along[k].of[lane], value.of[lane]);
            EACH_VOXEL
                squares.of[lane] += value.of[lane] * value.of[lane];
        }
        sums[group] = squares;
    }
}

/* From sums of squares to inverse variances. */
INLINE void weigh_groups(const welch_params *params, const welch_case *own, welch_lanes *weights)
{
    for (int group = 0; group < params->groups; group++) {
        const float freedom = own->table[params->freedom_at + group], least = LEAST_GROUP_VARIANCE * freedom;
        EACH_VOXEL
            weights[group].of[lane] = freedom / (weights[group].of[lane] > least ? weights[group].of[lane] : least);
    }
}

/* Of U'WU, by rows. Its diagonal holds inverses. */
INLINE void factorise(const welch_params *params, const welch_case *own, const welch_lanes *weights,
                      welch_lanes *factor)
{
    const int entries = params->rank * (params->rank + 1) / 2;
    for (int i = 0, at = 0; i < params->rank; i++) {
        for (int j = 0, other = 0; j <= i; other += ++j, at++) {
            welch_lanes sum = {{0}};
            for (int group = 0; group < params->groups; group++)
                EACH_VOXEL
                    sum.of[lane] = vxm_fma(own->table[own->test.triangles + group * entries + at],
                                           weights[group].of[lane], sum.of[lane]);
            const welch_lanes whole = sum;
            for (int k = 0; k < j; k++)
                EACH_VOXEL
                    sum.of[lane] = vxm_fma(-factor[at - j + k].of[lane], factor[other + k].of[lane], sum.of[lane]);
            if (j < i)
                EACH_VOXEL
                    sum.of[lane] *= factor[other + j].of[lane];
            else
                EACH_VOXEL
                    sum.of[lane] = 1 / vxm_sqrt(sum.of[lane] > 0x1p-22F * whole.of[lane] ? sum.of[lane]
                                                                                         : 0x1p-22F * whole.of[lane]);
            factor[at] = sum;
        }
    }
}

/* The sum over the groups of (1 - their share of the weight)^2 / their degrees of freedom. */
INLINE welch_lanes imbalance(const welch_params *params, const welch_case *own, const welch_lanes *weights)
{
    GLOBAL const int32_t *ends = (GLOBAL const int32_t *)own->table + params->ends_at;
    welch_lanes total = {{0}}, sum = {{0}};
    for (int pass = 0; pass < 2; pass++) {
        for (int group = 0; group < params->groups; group++) {
            const float size = (float)(ends[group] - (group ? ends[group - 1] : 0)),
                        per_freedom = 1 / own->table[params->freedom_at + group];
            if (!pass)
                EACH_VOXEL
                    total.of[lane] = vxm_fma(size, weights[group].of[lane], total.of[lane]);
            else
                EACH_VOXEL {
                    const float rest = 1 - size * weights[group].of[lane] / total.of[lane];
                    sum.of[lane] = vxm_fma(rest * rest, per_freedom, sum.of[lane]);
                }
        }
    }
    return sum;
}

/* `weights` come as sums of squares. `factor` has room for a triangle of the design's rank. */
INLINE welch_lanes finish_statistic(const welch_params *params, const welch_case *own, const welch_lanes *along,
                                    welch_lanes *weights, welch_lanes *factor)
{
    welch_lanes result = {{0}}, squares = {{0}};
    weigh_groups(params, own, weights);
    factorise(params, own, weights, factor);
    for (int j = params->rank - own->test.rank; j < params->rank; j++) {
        EACH_VOXEL
            result.of[lane] = along[j].of[lane] / factor[j * (j + 3) / 2].of[lane];
        for (int i = j + 1; i < params->rank; i++)
            EACH_VOXEL
                result.of[lane] = vxm_fma(factor[i * (i + 1) / 2 + j].of[lane], along[i].of[lane], result.of[lane]);
        EACH_VOXEL
            squares.of[lane] = vxm_fma(result.of[lane], result.of[lane], squares.of[lane]);
    }
    const float rank = (float)own->test.rank, pairs = rank * (rank + 2);
    const welch_lanes q = imbalance(params, own, weights),
                      effect = row_of_matrix(own, params->subjects + own->test.first_effect);
    welch_lanes freedom;
    EACH_VOXEL
        freedom.of[lane] = 4.5F * q.of[lane] < pairs ? pairs / (3 * q.of[lane]) : 1.5F;
    if (own->test.is_f)
        EACH_VOXEL
            result.of[lane] = squares.of[lane] / (rank * (1 + 2 * (rank - 1) * q.of[lane] / pairs));
    if (params->as_z && own->test.is_f && own->test.rank == 1)
        EACH_VOXEL
            result.of[lane] = one_sided(z_of_v(vxm_sqrt(result.of[lane]), freedom.of[lane]));
    else if (params->as_z && own->test.is_f)
        EACH_VOXEL
            result.of[lane] = z_of_g(result.of[lane], rank, freedom.of[lane]);
    else if (params->as_z)
        EACH_VOXEL
            result.of[lane] = z_of_v(result.of[lane], freedom.of[lane]);
    EACH_VOXEL
        result.of[lane] = effect.of[lane] == effect.of[lane] ? result.of[lane] : vxm_bits_float(VXM_NAN_BITS);
    return result;
}

INLINE welch_case welch_case_of(const vxm_call *call, const welch_params *params, int x, int y)
{
    const int64_t first = vxm_index(&call->tile.in[0], x, 0, 0);
    const welch_case own = {((GLOBAL const welch_test *)call->table)[y % params->tests],
                            (GLOBAL const float *)call->table, (GLOBAL const float *)call->in[0] + first,
                            (GLOBAL const int32_t *)call->table + params->shuffles_at +
                                (int64_t)(y / params->tests) * params->subjects,
                            vxm_index(&call->tile.in[0], x, 1, 0) - first};
    return own;
}

#ifdef __OPENCL_VERSION__
/* `width` is that of the parameters, so that a caller can make it a constant. */
INLINE welch_lanes welch_statistic(const welch_params *params, const welch_case *own, int width)
{
    welch_lanes along[WELCH_MOST_RANK], weights[WELCH_MOST_GROUPS], factor[WELCH_MOST_RANK * (WELCH_MOST_RANK + 1) / 2];
    project(params, own, width, along);
    sum_squares(params, own, width, along, weights);
    return finish_statistic(params, own, along, weights, factor);
}

INLINE void welch_voxel(const vxm_call *call, const welch_params *params, int x, int y, int z)
{
    const welch_case own = welch_case_of(call, params, x, y);
    const welch_lanes result = params->width == WELCH_STEP       ? welch_statistic(params, &own, WELCH_STEP)
                               : params->width == 2 * WELCH_STEP ? welch_statistic(params, &own, 2 * WELCH_STEP)
                                                                 : welch_statistic(params, &own, params->width);
    vxm_output(call, x, y, z, vxm_float_bits(result.of[0]));
}

VXM_PLAIN_KERNEL(welch, welch_params)
#endif
