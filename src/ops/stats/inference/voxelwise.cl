/* t and F of shuffled designs that differ between voxels, by Freedman-Lane, and their non-parametric combination. The
 * input is the matrix of ops/stats/glm/voxelwise_model.h, and the result has a row for each shuffle and test. */
#include "ops/stats/glm/fit.cl"
#include "ops/stats/inference/voxelwise_layout.cl"

#ifdef __OPENCL_VERSION__
#define VOXELWISE_LANES 1
#define EACH_LANE for (int lane = 0; lane < 1; lane++)
#else
#define VOXELWISE_LANES VOXELWISE_BLOCK
#define EACH_LANE _Pragma("GCC unroll 4") for (int lane = 0; lane < VOXELWISE_LANES; lane++)
#endif
#define LEAST_RESIDUAL 0x1p-22F /* of the data's sum of squares */

typedef struct voxelwise_lanes {
    float of[VOXELWISE_LANES];
} voxelwise_lanes;

/* Neighbouring voxels under one shuffle and test. */
typedef struct voxelwise_case {
    GLOBAL const voxelwise_part *part;
    GLOBAL const float *table, *matrix;
    GLOBAL const int32_t *subjects;
    int64_t pitch; /* of the matrix's rows */
} voxelwise_case;

INLINE voxelwise_lanes matrix_lanes(const voxelwise_case *own, int row)
{
    return *(GLOBAL const voxelwise_lanes *)(own->matrix + row * own->pitch);
}

INLINE int subject_of_row(const voxelwise_case *own, int row)
{
    const int given = own->subjects[row];
    return (given < 0 ? -given : given) - 1;
}

/* In place of a missing subject comes the next one in the permutation's cycle. That permutes those who are present,
 * and uniformly so. */
INLINE voxelwise_lanes value_of_present(const voxelwise_case *own, int first_row, int row)
{
    const voxelwise_lanes stays = matrix_lanes(own, first_row + row);
    int subject = subject_of_row(own, row), lacking = 0;
    voxelwise_lanes value = matrix_lanes(own, first_row + subject);
    EACH_LANE {
        value.of[lane] = stays.of[lane] == stays.of[lane] ? value.of[lane] : 0;
        lacking |= value.of[lane] != value.of[lane];
    }
    while (lacking) {
        subject = subject_of_row(own, subject);
        const voxelwise_lanes next = matrix_lanes(own, first_row + subject);
        lacking = 0;
        EACH_LANE {
            value.of[lane] = value.of[lane] == value.of[lane] ? value.of[lane] : next.of[lane];
            lacking |= value.of[lane] != value.of[lane];
        }
    }
    return value;
}

/* A pass over the subjects takes a step of the fixed columns, and one voxelwise column. */
INLINE void project_pass(const voxelwise_params *params, const voxelwise_case *own, int pass, bool fixed, bool varying,
                         voxelwise_lanes *along)
{
    GLOBAL const float *basis = own->table + params->basis_at + (int64_t)pass * VOXELWISE_STEP;
    const int first_row = own->part->first_row;
    voxelwise_lanes sums[VOXELWISE_STEP] = {{{0}}}, sum = {{0}};
    for (int row = 0; row < params->subjects; row++, basis += params->width) {
        const float sign = own->subjects[row] < 0 ? -1.0F : 1.0F;
        voxelwise_lanes value = params->has_missing ? value_of_present(own, first_row, row)
                                                    : matrix_lanes(own, first_row + subject_of_row(own, row));
        EACH_LANE
            value.of[lane] *= sign;
        UNROLL
        for (int k = 0; k < VOXELWISE_STEP; k++) {
            EACH_LANE
                sums[k].of[lane] = fixed ? vxm_fma(basis[k], value.of[lane], sums[k].of[lane]) : 0;
        }
        if (varying) {
            const voxelwise_lanes column = matrix_lanes(own, 1 + pass * params->subjects + row);
            EACH_LANE
                sum.of[lane] = vxm_fma(column.of[lane], value.of[lane], sum.of[lane]);
        }
    }
    UNROLL
    for (int k = 0; k < VOXELWISE_STEP; k++) {
        if (fixed)
            along[pass * VOXELWISE_STEP + k] = sums[k];
    }
    if (varying)
        along[params->width + pass] = sum;
}

/* The voxelwise columns come after the whole steps of the fixed ones. */
INLINE void project_all(const voxelwise_params *params, const voxelwise_case *own, voxelwise_lanes *along)
{
    const int steps = params->width / VOXELWISE_STEP;
    for (int pass = 0; pass < vxm_most(steps, params->columns); pass++) {
        if (pass >= params->columns)
            project_pass(params, own, pass, true, false, along);
        else if (pass >= steps)
            project_pass(params, own, pass, false, true, along);
        else
            project_pass(params, own, pass, true, true, along);
    }
}

/* Without the missing subjects, the fixed basis is no longer orthonormal. */
INLINE void apply_triangle(const voxelwise_params *params, const voxelwise_case *own, voxelwise_lanes *along)
{
    for (int k = params->fixed_rank - 1; k >= 0; k--) {
        voxelwise_lanes sum = {{0}};
        for (int j = 0; j <= k; j++) {
            const voxelwise_lanes weight = matrix_lanes(own, params->triangle_row + k * (k + 1) / 2 + j);
            EACH_LANE
                sum.of[lane] = vxm_fma(weight.of[lane], along[j].of[lane], sum.of[lane]);
        }
        along[k] = sum;
    }
}

/* With w = ln(1 + rank F / freedom) and a = freedom + rank / 2 - 1, the chi-square of equal tail is a w less this. It
 * is Box's expansion, with a closed form for ln(sinh(w / 2) / (w / 2)). */
INLINE float box_correction(float w, float a, float rank)
{
    return (rank - 2) * w * (w + (rank + 2) / a) / (24 * vxm_sqrt(1 + w * w / 60));
}

/* From effects' squares over the residuals' at one number of degrees of freedom, to those of equal tail at another. */
INLINE float ratio_of_equal_tail(float ratio, float rank, float from, float to)
{
    const float a = from + rank / 2 - 1, b = to + rank / 2 - 1;
    const float w = ratio < 0.01F ? ratio * (1 - ratio * (0.5F - ratio * (1.0F / 3))) : vxm_finite_log(1 + ratio);
    const float chi_square = a * w - box_correction(w, a, rank);
    float v = chi_square / b;
    UNROLL
    for (int i = 0; i < 3; i++)
        v = (chi_square + box_correction(v, b, rank)) / b;
    v = v > 0 ? v : 0;
    return v < 0.01F ? v * (1 + v * (0.5F + v * (1.0F / 6))) : vxm_expf(v < 40 ? v : 40) - 1;
}

/* t, or the root of F, as it would be with the same tail at the full degrees of freedom. */
INLINE voxelwise_lanes partial_statistic(const voxelwise_params *params, const voxelwise_case *own,
                                         voxelwise_lanes *along)
{
    const int columns = params->fixed_rank + params->columns, gap = params->width - params->fixed_rank;
    const float rank = (float)own->part->rank;
    const voxelwise_lanes freedom = matrix_lanes(own, 0);
    voxelwise_lanes explained = {{0}}, ratio = {{0}}, effect = {{0}}, result;
    int differs = 0;
    if (params->has_missing)
        apply_triangle(params, own, along);
    for (int j = 0, row = own->part->first_row + params->subjects; j < own->part->rank; j++) {
        EACH_LANE
            effect.of[lane] = explained.of[lane] = 0;
        for (int k = 0; k < columns; k++, row++) {
            const voxelwise_lanes weight = matrix_lanes(own, row), sum = along[k < params->fixed_rank ? k : k + gap];
            EACH_LANE {
                effect.of[lane] = vxm_fma(weight.of[lane], sum.of[lane], effect.of[lane]);
                explained.of[lane] = vxm_fma(sum.of[lane], sum.of[lane], explained.of[lane]);
            }
        }
        EACH_LANE
            ratio.of[lane] = vxm_fma(effect.of[lane], effect.of[lane], ratio.of[lane]);
    }
    EACH_LANE {
        const float left = 1 - explained.of[lane];
        ratio.of[lane] /= left > LEAST_RESIDUAL ? left : LEAST_RESIDUAL;
        differs |= vxm_abs(freedom.of[lane] - params->freedom) > 0;
    }
    if (differs) {
        EACH_LANE {
            const float from = freedom.of[lane] > 0 ? freedom.of[lane] : params->freedom;
            const float moved = ratio_of_equal_tail(ratio.of[lane], rank, from, params->freedom);
            ratio.of[lane] = from == params->freedom ? ratio.of[lane] : moved;
        }
    }
    const float scale = params->freedom / rank;
    const uint32_t sign = own->part->is_f ? 0 : VXM_SIGN_BIT;
    EACH_LANE
        result.of[lane] =
            vxm_bits_float(vxm_float_bits(vxm_sqrt(ratio.of[lane] * scale)) | (vxm_float_bits(effect.of[lane]) & sign));
    return result;
}

INLINE float spline_at(GLOBAL const float *spline, float x)
{
    const int bits = (int)vxm_float_bits(vxm_abs(x) + SPLINE_OFFSET);
    const int place = vxm_least(bits - (SPLINE_FIRST << SPLINE_SHIFT), (SPLINE_STEPS << SPLINE_SHIFT) - 1);
    const float along = (float)(place & ((1 << SPLINE_SHIFT) - 1)) * (1.0F / (1 << SPLINE_SHIFT));
    const int at = 4 * ((place >> SPLINE_SHIFT) + (x < 0 ? SPLINE_STEPS : 0));
    return vxm_fma(along, vxm_fma(along, vxm_fma(along, spline[at + 3], spline[at + 2]), spline[at + 1]), spline[at]);
}

/* Adds the partial test of `own` to those before it, whose terms start at 0. */
INLINE void add_part(const voxelwise_params *params, const voxelwise_case *own, voxelwise_lanes *along,
                     voxelwise_lanes *total)
{
    const voxelwise_lanes statistic = partial_statistic(params, own, along);
    GLOBAL const float *curve = own->table + own->part->curve;
    const bool takes_largest = params->combining == VOXELWISE_TIPPETT;
    if (params->combining != VOXELWISE_ALONE) {
        EACH_LANE {
            const float term = spline_at(curve, statistic.of[lane]), before = total->of[lane];
            total->of[lane] = takes_largest ? (term > before ? term : before) : before + term;
        }
    } else if (params->as_z) {
        EACH_LANE
            total->of[lane] = z_of_f(curve, statistic.of[lane] * statistic.of[lane]);
    } else {
        const bool is_f = own->part->is_f;
        EACH_LANE
            total->of[lane] = is_f ? statistic.of[lane] * statistic.of[lane] : statistic.of[lane];
    }
}

INLINE voxelwise_lanes finish_test(const voxelwise_params *params, const voxelwise_case *own, voxelwise_lanes total)
{
    const voxelwise_lanes freedom = matrix_lanes(own, 0);
    if (params->combining != VOXELWISE_ALONE) {
        EACH_LANE
            total.of[lane] = spline_at(own->table + params->curve_at, total.of[lane]);
    }
    EACH_LANE
        total.of[lane] = freedom.of[lane] > 0 ? total.of[lane] : vxm_bits_float(VXM_NAN_BITS);
    return total;
}

INLINE voxelwise_case voxelwise_case_of(const vxm_call *call, const voxelwise_params *params, int x, int y)
{
    const int64_t first = vxm_index(&call->tile.in[0], x, 0, 0);
    const voxelwise_case own = {
        (GLOBAL const voxelwise_part *)call->table + (int64_t)(y % params->tests) * params->parts_each,
        (GLOBAL const float *)call->table, (GLOBAL const float *)call->in[0] + first,
        (GLOBAL const int32_t *)call->table + params->shuffles_at + (int64_t)(y / params->tests) * params->subjects,
        vxm_index(&call->tile.in[0], x, 1, 0) - first};
    return own;
}

#ifdef __OPENCL_VERSION__
INLINE void voxelwise_voxel(const vxm_call *call, const voxelwise_params *params, int x, int y, int z)
{
    voxelwise_case own = voxelwise_case_of(call, params, x, y);
    voxelwise_lanes along[VOXELWISE_MOST_COLUMNS + VOXELWISE_STEP], total = {{0}};
    for (int part = 0; part < params->parts_each; part++, own.part++) {
        project_all(params, &own, along);
        add_part(params, &own, along, &total);
    }
    vxm_output(call, x, y, z, vxm_float_bits(finish_test(params, &own, total).of[0]));
}

VXM_PLAIN_KERNEL(voxelwise, voxelwise_params)
#endif
