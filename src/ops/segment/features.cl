/* Computes features at each voxel and sums them by supervoxel, in fixed point. The first input has the uint32
 * labels.
 *
 * For intensity the others are the levelled image and its total-variation denoising. For a scale they are its Gaussian,
 * whose central differences give the derivatives, and its local mean and mean square. */
#include "kernels/per_label.cl"
#include "ops/segment/differences.cl"

/* A sum's terms are (feature + BOUND) * UNIT, which is never negative and so needs one atomic addition. */
#define FEATURE_BOUND 4
#define FEATURE_UNIT (1 << 24)
#define FEATURE_WORKSPACE (128 << 10) /* bytes for each thread of the CPU */

enum { SUM_VOXELS, SUM_INTENSITY, SUM_SQUARE, SUM_DENOISED, INTENSITY_SUMS };
enum {
    SUM_GAUSSIAN,
    SUM_MEAN,
    SUM_DEVIATION,
    SUM_GRADIENT,
    SUM_HESSIAN, /* its largest, middle and smallest eigenvalue */
    SUM_BRIGHT_TUBE = SUM_HESSIAN + 3,
    SUM_DARK_TUBE,
    SUM_PRODUCTS, /* of the gradient: xx, xy, yy, xz, yz, zz */
    SCALE_SUMS = SUM_PRODUCTS + 6
};

typedef struct features_params {
    per_label_layout layout;
    int32_t sums; /* INTENSITY_SUMS or SCALE_SUMS */
    int32_t dimensions;
    float sigma[3]; /* derivatives are per this many voxels */
} features_params;

INLINE uint32_t feature_term(float value)
{
    const float bounded = eigen_min(eigen_max(value, -FEATURE_BOUND), FEATURE_BOUND);
    return (uint32_t)((int32_t)vxm_rint(bounded * FEATURE_UNIT) + FEATURE_BOUND * FEATURE_UNIT);
}

/* Terms lie `pitch` apart. */
INLINE void intensity_terms(float intensity, float denoised, uint32_t *terms, int64_t pitch)
{
    terms[SUM_VOXELS * pitch] = 1;
    terms[SUM_INTENSITY * pitch] = feature_term(intensity);
    terms[SUM_SQUARE * pitch] = feature_term(intensity * intensity);
    terms[SUM_DENOISED * pitch] = feature_term(denoised);
}

/* Frangi's measure has alpha = beta = 0.5 and gamma = 0.1. Only one polarity can answer at a voxel. */
INLINE void curvature_terms(const float *hessian, int dimensions, uint32_t *terms, int64_t pitch)
{
    const eigen_values values = eigen_of(hessian, dimensions);
    const bool dark = values.largest + values.smallest > 0;
    const eigen_table table = {dark ? 1.0F : -1.0F, 2, 2, 10};
    const float tube = eigen_vesselness(values, dimensions, &table);
    terms[SUM_HESSIAN * pitch] = feature_term(values.largest);
    terms[(SUM_HESSIAN + 1) * pitch] = feature_term(values.middle);
    terms[(SUM_HESSIAN + 2) * pitch] = feature_term(values.smallest);
    terms[SUM_BRIGHT_TUBE * pitch] = feature_term(dark ? 0 : tube);
    terms[SUM_DARK_TUBE * pitch] = feature_term(dark ? tube : 0);
}

INLINE void scale_terms(const float sigma[3], int dimensions, GLOBAL const float *at, const feature_steps *steps,
                        float mean, float mean_square, uint32_t *terms, int64_t pitch)
{
    float slope[3], hessian[6];
    differentiate(sigma, at, steps, slope, hessian);
    UNROLL
    for (int a = 0; a < 3; a++) {
        UNROLL
        for (int b = 0; b <= a; b++)
            terms[(SUM_PRODUCTS + a * (a + 1) / 2 + b) * pitch] = feature_term(slope[a] * slope[b]);
    }
    terms[SUM_GAUSSIAN * pitch] = feature_term(*at);
    terms[SUM_MEAN * pitch] = feature_term(mean);
    terms[SUM_DEVIATION * pitch] = feature_term(vxm_sqrt(eigen_max(vxm_fma(-mean, mean, mean_square), 0)));
    terms[SUM_GRADIENT * pitch] = feature_term(slope_length(slope));
    curvature_terms(hessian, dimensions, terms, pitch);
}

INLINE GLOBAL const float *feature_input(const vxm_call *call, int input, int x, int y, int z)
{
    return (GLOBAL const float *)call->in[input] + vxm_index(&call->tile.in[input], x, y, z);
}

INLINE void terms_at(const vxm_call *call, const features_params *params, int x, int y, int z, uint32_t *terms,
                     int64_t pitch)
{
    GLOBAL const float *first = feature_input(call, 1, x, y, z), *second = feature_input(call, 2, x, y, z);
    if (params->sums == INTENSITY_SUMS) {
        intensity_terms(*first, *second, terms, pitch);
        return;
    }
    const feature_steps steps = feature_steps_at(&call->tile.in[1], x, y, z);
    scale_terms(params->sigma, params->dimensions == 2 ? 2 : 3, first, &steps, *second,
                *feature_input(call, 3, x, y, z), terms, pitch);
}

/* Leaves the sums at 0. */
INLINE void report_sums(const vxm_call *call, const features_params *params, uint32_t label, int64_t *sums)
{
    GLOBAL uint32_t *row = label ? per_label_row(call, &params->layout, label, 0) : 0;
    for (int sum = 0; sum < params->sums; sum++) {
        if (row)
            per_label_add(row, &params->layout, sum, 0, 0, sums[sum]);
        sums[sum] = 0;
    }
}

INLINE void features_voxel(const vxm_call *call, const features_params *params, int i, int j, int k)
{
    const per_label_strip strip = per_label_strip_of(call, &params->layout, i, j, k);
    const int along_x = params->layout.axis == 0;
    int64_t sums[SCALE_SUMS] = {0};
    uint32_t terms[SCALE_SUMS] = {0}, run = 0;
    for (int step = 0; step <= strip.length; step++) {
        const int x = strip.at[0] + step * along_x, y = strip.at[1] + step * !along_x, z = strip.at[2];
        const uint32_t label = step < strip.length ? vxm_input(call, 0, x, y, z) : 0;
        if (label != run && run)
            report_sums(call, params, run, sums);
        run = label;
        if (!label)
            continue;
        terms_at(call, params, x, y, z, terms, 1);
        UNROLL
        for (int sum = 0; sum < SCALE_SUMS; sum++)
            sums[sum] += terms[sum];
    }
}

VXM_PLAIN_KERNEL(features, features_params)
