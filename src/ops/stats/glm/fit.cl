/* What the host and the kernels must agree on about a test. Until the end, F is held as its `size`: the length of its
 * effects over the residuals' deviation, which is on the scale of t. */
#ifndef VXM_OPS_STATS_GLM_FIT_CL
#define VXM_OPS_STATS_GLM_FIT_CL

#include "kernels/elementary.cl"

/* Sizes that differ by less than this share, or below 1 by less than this, are tied. */
#define FIT_TOLERANCE 1e-5F

/* z as a function of the root of F: a cubic for each of 16 equal steps in every octave, from a root of a half on.
 * Lower ones have a negative z whatever the degrees of freedom. */
enum { CURVE_SHIFT = 19, CURVE_FIRST = 126 << 4, CURVE_STEPS = 48 << 4, CURVE_WORDS = 4 * CURVE_STEPS };

/* In a family's table. Places are in words from the family's start, and each high part is followed by its low part. */
typedef struct fit_test {
    int32_t rank, is_f, two_sided;
    int32_t first_effect; /* among the matrix's */
    int32_t columns;      /* for each effect, a high part for each subject and then a low one */
    int32_t weights;      /* of the family's basis in each effect */
    int32_t curve;
    /* Within a shuffle's overlaps. For each shuffled column of the basis and then of the effects: its product with each
     * effect. */
    int32_t overlaps;
} fit_test;

INLINE float f_of_size(float size, int rank)
{
    return size * size / (float)rank;
}

INLINE float z_of_f(GLOBAL const float *curve, float f)
{
    const int lowest = CURVE_FIRST << CURVE_SHIFT;
    const int root = (int)(vxm_float_bits(vxm_sqrt(f)) & ~VXM_SIGN_BIT);
    const int place = vxm_least(vxm_most(root - lowest, 0), (CURVE_STEPS << CURVE_SHIFT) - 1);
    const float along = (float)(place & ((1 << CURVE_SHIFT) - 1)) * (1.0F / (1 << CURVE_SHIFT));
    GLOBAL const float *cubic = curve + (int64_t)(place >> CURVE_SHIFT) * 4;
    return f == f ? vxm_fma(along, vxm_fma(along, vxm_fma(along, cubic[3], cubic[2]), cubic[1]), cubic[0]) : f;
}

/* The lowest value that ties with an observed one. */
INLINE float least_tie(float observed)
{
    const float size = vxm_abs(observed);
    return observed - FIT_TOLERANCE * (size > 1 ? size : 1);
}

#endif
