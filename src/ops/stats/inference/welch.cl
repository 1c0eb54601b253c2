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
#define CANCELLING_SHARE 0.0625F   /* of a group's squares: less is not found by subtracting */
#define CANCELLING_PIVOT 0.03125F  /* of its entry of U'WU: less takes rotations */
#define FIRST_DIAGONAL 1e-15F      /* so that no rotation divides by 0 */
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

INLINE float log_of_one_plus(float x)
{
    return x < 0.01F ? x * (1 - x * (0.5F - x * (1.0F / 3 - x * 0.25F))) : vxm_finite_log(1 + x);
}

/* Hill's (1970) normalising transformation of Student's t. */
INLINE float z_of_v(float v, float freedom)
{
    const float a = freedom - 0.5F, b = 48 * a * a, y = a * log_of_one_plus(v * v / freedom);
    const float correction = (((-0.4F * y - 3.3F) * y - 24) * y - 85.5F) / (0.8F * y * y + 100 + b) + y + 3;
    return vxm_with_sign((correction / b + 1) * vxm_sqrt(y), v);
}

INLINE float place_in_span(float x, welch_span span)
{
    const float place = (x - span.middle) * span.inverse_radius;
    return place < -1 ? -1 : place > 1 ? 1 : place;
}

/* Clenshaw's recurrence along the series' rows, each of which is a sum over the polynomials of the other variable. */
INLINE void convert_to_z(const welch_case *own, const welch_lanes *freedom, welch_lanes *statistic)
{
    GLOBAL const welch_series *series = (GLOBAL const welch_series *)(own->table + own->test.series);
    const float rank = (float)own->test.rank;
    const bool is_f = own->test.is_f;
    const welch_span sizes = series->size, inverses = series->inverse_freedom;
    welch_lanes root, size, polynomials[WELCH_FREEDOM_TERMS], sum = {{0}}, before = {{0}};
    EACH_VOXEL {
        const float inverse = 1 / freedom->of[lane], value = statistic->of[lane];
        root.of[lane] = vxm_sqrt(freedom->of[lane] * log_of_one_plus((is_f ? rank : value) * value * inverse));
        size.of[lane] = place_in_span(vxm_sqrt(vxm_sqrt(root.of[lane])), sizes);
        polynomials[0].of[lane] = 1;
        polynomials[1].of[lane] = place_in_span(inverse, inverses);
        UNROLL
        for (int j = 2; j < WELCH_FREEDOM_TERMS; j++)
            polynomials[j].of[lane] =
                vxm_fma(2 * polynomials[1].of[lane], polynomials[j - 1].of[lane], -polynomials[j - 2].of[lane]);
    }
    for (int i = WELCH_SIZE_TERMS - 1; i >= 0; i--) {
        GLOBAL const float *row = series->terms[i];
        const float factor = i ? 2.0F : 1.0F;
        EACH_VOXEL {
            float term = row[0] - before.of[lane];
            UNROLL
            for (int j = 1; j < WELCH_FREEDOM_TERMS; j++)
                term = vxm_fma(row[j], polynomials[j].of[lane], term);
            before.of[lane] = sum.of[lane];
            sum.of[lane] = vxm_fma(factor * size.of[lane], sum.of[lane], term);
        }
    }
    EACH_VOXEL {
        const float z = root.of[lane] + sum.of[lane];
        statistic->of[lane] = is_f ? z : vxm_with_sign(z, statistic->of[lane]);
    }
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

/* For each group, its rows' products with each column of the basis, and their sum of squares. */
INLINE void project(const welch_params *params, const welch_case *own, int width, welch_lanes *products,
                    welch_lanes *squares)
{
    const welch_lanes effect = row_of_matrix(own, params->subjects + own->test.first_effect);
    for (int first = 0; first < width; first += WELCH_STEP) {
        GLOBAL const float *basis = own->table + own->test.basis + first;
        for (int group = 0, row = 0; group < params->groups; group++) {
            welch_lanes sums[WELCH_STEP] = {{{0}}}, sum = {{0}};
            for (; row < ((GLOBAL const int32_t *)own->table)[params->ends_at + group]; row++, basis += width) {
                const welch_lanes value = shuffled_value(params, own, &effect, row);
                UNROLL
                for (int k = 0; k < WELCH_STEP; k++) {
                    EACH_VOXEL
                        sums[k].of[lane] = vxm_fma(basis[k], value.of[lane], sums[k].of[lane]);
                }
                EACH_VOXEL
                    sum.of[lane] = vxm_fma(value.of[lane], value.of[lane], sum.of[lane]);
            }
            UNROLL
            for (int k = 0; k < WELCH_STEP; k++)
                products[group * width + first + k] = sums[k];
            squares[group] = sum;
        }
    }
}

/* Of one group's residuals, subject by subject. */
INLINE welch_lanes exact_squares(const welch_params *params, const welch_case *own, const welch_lanes *along, int group)
{
    GLOBAL const int32_t *ends = (GLOBAL const int32_t *)own->table + params->ends_at;
    const welch_lanes effect = row_of_matrix(own, params->subjects + own->test.first_effect);
    welch_lanes squares = {{0}};
    for (int row = group ? ends[group - 1] : 0; row < ends[group]; row++) {
        GLOBAL const float *basis = own->table + own->test.basis + (int64_t)row * params->width;
        welch_lanes value = shuffled_value(params, own, &effect, row);
        for (int k = 0; k < params->rank; k++) {
            EACH_VOXEL
                value.of[lane] = vxm_fma(-basis[k], along[k].of[lane], value.of[lane]);
        }
        EACH_VOXEL
            squares.of[lane] += value.of[lane] * value.of[lane];
    }
    return squares;
}

/* From the groups' products to the fit a, and from their data's squares to their residuals': y'y - 2 a'U'y + a'U'U a.
 */
INLINE void subtract_fit(const welch_params *params, const welch_case *own, const welch_lanes *products,
                         welch_lanes *along, welch_lanes *squares)
{
    GLOBAL const float *triangle = own->table + own->test.triangles;
    for (int k = 0; k < params->rank; k++) {
        EACH_VOXEL
            along[k].of[lane] = products[k].of[lane] + products[params->width + k].of[lane];
        for (int group = 2; group < params->groups; group++) {
            EACH_VOXEL
                along[k].of[lane] += products[group * params->width + k].of[lane];
        }
    }
    for (int group = 0; group < params->groups; group++, products += params->width) {
        welch_lanes left = squares[group];
        int cancels = 0;
        for (int i = 0; i < params->rank; triangle += ++i) {
            const float diagonal = triangle[i] / 2;
            welch_lanes half_of_term;
            EACH_VOXEL
                half_of_term.of[lane] = vxm_fma(diagonal, along[i].of[lane], -products[i].of[lane]);
            for (int j = 0; j < i; j++) {
                EACH_VOXEL
                    half_of_term.of[lane] = vxm_fma(triangle[j], along[j].of[lane], half_of_term.of[lane]);
            }
            EACH_VOXEL
                left.of[lane] = vxm_fma(2 * along[i].of[lane], half_of_term.of[lane], left.of[lane]);
        }
        EACH_VOXEL
            cancels |= left.of[lane] < CANCELLING_SHARE * squares[group].of[lane];
        if (cancels) {
            const welch_lanes exact = exact_squares(params, own, along, group);
            EACH_VOXEL
                left.of[lane] =
                    left.of[lane] < CANCELLING_SHARE * squares[group].of[lane] ? exact.of[lane] : left.of[lane];
        }
        squares[group] = left;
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

/* Givens rotations take a row that starts at `first` into the factor, in the lanes that are chosen. */
INLINE void rotate_row(int first, int rank, const welch_lanes *chosen, welch_lanes *row, welch_lanes *factor)
{
    for (int i = first; i < rank; i++) {
        welch_lanes *entry = factor + i * (i + 3) / 2, cosine, sine;
        EACH_VOXEL {
            const float old = entry->of[lane], length = vxm_sqrt(vxm_fma(row[i].of[lane], row[i].of[lane], old * old));
            cosine.of[lane] = old / length;
            sine.of[lane] = row[i].of[lane] / length;
            entry->of[lane] = chosen->of[lane] != 0 ? length : old;
        }
        for (int k = i + 1; k < rank; k++) {
            entry += k;
            EACH_VOXEL {
                const float old = entry->of[lane], added = row[k].of[lane];
                row[k].of[lane] = vxm_fma(cosine.of[lane], added, -sine.of[lane] * old);
                entry->of[lane] = chosen->of[lane] != 0 ? vxm_fma(cosine.of[lane], old, sine.of[lane] * added) : old;
            }
        }
    }
}

/* A group that is nearly constant has a weight beside which the others are lost in U'WU. The same factor then comes
 * from the groups' own, whose condition is only the root of that. */
INLINE void factorise_by_rotations(const welch_params *params, const welch_case *own, const welch_lanes *weights,
                                   const welch_lanes *chosen, welch_lanes *factor)
{
    GLOBAL const float *roots = own->table + own->test.roots;
    welch_lanes root, weighted[WELCH_MOST_RANK];
    for (int i = 0, at = 0; i < params->rank; i++) {
        for (int j = 0; j <= i; j++, at++) {
            const float first = j == i ? FIRST_DIAGONAL : 0;
            EACH_VOXEL
                factor[at].of[lane] = chosen->of[lane] != 0 ? first : factor[at].of[lane];
        }
    }
    for (int group = 0; group < params->groups; group++, roots += params->rank * (params->rank + 1) / 2) {
        EACH_VOXEL
            root.of[lane] = vxm_sqrt(weights[group].of[lane]);
        for (int first = 0; first < params->rank; first++) {
            for (int k = first; k < params->rank; k++) {
                const float entry = roots[k * (k + 1) / 2 + first];
                EACH_VOXEL
                    weighted[k].of[lane] = entry * root.of[lane];
            }
            rotate_row(first, params->rank, chosen, weighted, factor);
        }
    }
    for (int i = 0; i < params->rank; i++) {
        welch_lanes *diagonal = factor + i * (i + 3) / 2;
        EACH_VOXEL
            diagonal->of[lane] = chosen->of[lane] != 0 ? 1 / diagonal->of[lane] : diagonal->of[lane];
    }
}

/* Of U'WU, by rows. Its diagonal holds inverses. */
INLINE void factorise(const welch_params *params, const welch_case *own, const welch_lanes *weights,
                      welch_lanes *factor)
{
    const int entries = params->rank * (params->rank + 1) / 2;
    welch_lanes cancelled = {{0}};
    int cancels = 0;
    for (int i = 0, at = 0; i < params->rank; i++) {
        for (int j = 0, other = 0; j <= i; other += ++j, at++) {
            GLOBAL const float *entry = own->table + own->test.triangles + at;
            welch_lanes whole, sum;
            EACH_VOXEL
                whole.of[lane] = vxm_fma(entry[entries], weights[1].of[lane], *entry * weights[0].of[lane]);
            for (int group = 2; group < params->groups; group++) {
                EACH_VOXEL
                    whole.of[lane] = vxm_fma(entry[(int64_t)group * entries], weights[group].of[lane], whole.of[lane]);
            }
            EACH_VOXEL
                sum.of[lane] = whole.of[lane];
            for (int k = 0; k < j; k++) {
                EACH_VOXEL
                    sum.of[lane] = vxm_fma(-factor[at - j + k].of[lane], factor[other + k].of[lane], sum.of[lane]);
            }
            if (j < i) {
                EACH_VOXEL
                    factor[at].of[lane] = sum.of[lane] * factor[other + j].of[lane];
                continue;
            }
            EACH_VOXEL {
                const float least = CANCELLING_PIVOT * whole.of[lane];
                cancelled.of[lane] = sum.of[lane] < least ? 1 : cancelled.of[lane];
                factor[at].of[lane] = 1 / vxm_sqrt(sum.of[lane] > least ? sum.of[lane] : least);
            }
        }
    }
    EACH_VOXEL
        cancels |= cancelled.of[lane] != 0;
    if (cancels)
        factorise_by_rotations(params, own, weights, &cancelled, factor);
}

/* The sum over the groups of (1 - their share of the weight)^2 / their degrees of freedom. */
INLINE welch_lanes imbalance(const welch_params *params, const welch_case *own, const welch_lanes *weights)
{
    GLOBAL const int32_t *ends = (GLOBAL const int32_t *)own->table + params->ends_at;
    welch_lanes total, sum;
    EACH_VOXEL
        total.of[lane] = (float)ends[0] * weights[0].of[lane];
    for (int group = 1; group < params->groups; group++) {
        const float size = (float)(ends[group] - ends[group - 1]);
        EACH_VOXEL
            total.of[lane] = vxm_fma(size, weights[group].of[lane], total.of[lane]);
    }
    const float first_size = (float)ends[0], first_scale = 1 / own->table[params->freedom_at];
    EACH_VOXEL {
        total.of[lane] = 1 / total.of[lane];
        const float rest = 1 - first_size * weights[0].of[lane] * total.of[lane];
        sum.of[lane] = rest * rest * first_scale;
    }
    for (int group = 1; group < params->groups; group++) {
        const float size = (float)(ends[group] - ends[group - 1]), scale = 1 / own->table[params->freedom_at + group];
        EACH_VOXEL {
            const float rest = 1 - size * weights[group].of[lane] * total.of[lane];
            sum.of[lane] = vxm_fma(rest * rest, scale, sum.of[lane]);
        }
    }
    return sum;
}

/* `weights` come as sums of squares. `factor` has room for a triangle of the design's rank. */
INLINE welch_lanes finish_statistic(const welch_params *params, const welch_case *own, const welch_lanes *along,
                                    welch_lanes *weights, welch_lanes *factor)
{
    const int last = params->rank - 1;
    welch_lanes result, squares;
    weigh_groups(params, own, weights);
    factorise(params, own, weights, factor);
    EACH_VOXEL {
        result.of[lane] = along[last].of[lane] / factor[last * (last + 3) / 2].of[lane];
        squares.of[lane] = result.of[lane] * result.of[lane];
    }
    for (int j = params->rank - own->test.rank; j < last; j++) {
        welch_lanes effect;
        EACH_VOXEL
            effect.of[lane] = along[j].of[lane] / factor[j * (j + 3) / 2].of[lane];
        for (int i = j + 1; i < params->rank; i++) {
            EACH_VOXEL
                effect.of[lane] = vxm_fma(factor[i * (i + 1) / 2 + j].of[lane], along[i].of[lane], effect.of[lane]);
        }
        EACH_VOXEL
            squares.of[lane] = vxm_fma(effect.of[lane], effect.of[lane], squares.of[lane]);
    }
    const float rank = (float)own->test.rank, pairs = rank * (rank + 2);
    const welch_lanes q = imbalance(params, own, weights),
                      effect = row_of_matrix(own, params->subjects + own->test.first_effect);
    welch_lanes freedom;
    EACH_VOXEL
        freedom.of[lane] =
            3 * WELCH_LEAST_FREEDOM * q.of[lane] < pairs ? pairs / (3 * q.of[lane]) : WELCH_LEAST_FREEDOM;
    if (own->test.is_f) {
        EACH_VOXEL
            result.of[lane] = squares.of[lane] / (rank * (1 + 2 * (rank - 1) * q.of[lane] / pairs));
    }
    if (params->as_z && own->test.series) {
        convert_to_z(own, &freedom, &result);
    } else if (params->as_z) {
        EACH_VOXEL
            result.of[lane] = z_of_v(result.of[lane], freedom.of[lane]);
    }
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
    welch_lanes products[WELCH_MOST_GROUPS * WELCH_MOST_RANK];
    project(params, own, width, products, weights);
    subtract_fit(params, own, products, along, weights);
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
