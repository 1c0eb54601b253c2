/* What a launch of ops/stats/inference/welch.cl is told. */
#ifndef VXM_OPS_STATS_INFERENCE_WELCH_LAYOUT_CL
#define VXM_OPS_STATS_INFERENCE_WELCH_LAYOUT_CL

#include "kernels/elementary.cl"

enum { WELCH_MOST_RANK = 32, WELCH_MOST_GROUPS = 32, WELCH_STEP = 4 /* columns at a time */ };
enum { WELCH_BLOCK = 64 }; /* voxels that a thread of the CPU takes at once */

enum { WELCH_SIZE_TERMS = 24, WELCH_FREEDOM_TERMS = 8 };
#define WELCH_LEAST_FREEDOM 1.5F

typedef struct welch_span {
    float middle, inverse_radius;
} welch_span;

/* With n degrees of freedom, y = n ln(1 + rank G / n) is nearly a chi-square. For v, G is v^2. The z of equal tail is
 * the root of y plus this Chebyshev series, in the eighth root of y and in 1 / n. */
typedef struct welch_series {
    welch_span size, inverse_freedom;
    float terms[WELCH_SIZE_TERMS][WELCH_FREEDOM_TERMS];
} welch_series;

/* The table starts with these, and its places are in words. The design's rows are sorted by their group. */
typedef struct welch_test {
    int32_t rank, is_f, first_effect;
    int32_t effects;   /* its columns, in the subjects' order */
    int32_t basis;     /* by rows of `width`; the nuisance and then the effects, all orthonormal */
    int32_t triangles; /* for each group, the lower half of its rows' cross products */
    int32_t roots;     /* the Cholesky factors of those */
    int32_t series;    /* 0 for a v with so many degrees of freedom that Hill's formula does */
} welch_test;

typedef struct welch_params {
    int32_t subjects, rank, width, tests, groups;
    int32_t rows; /* of the matrix */
    int32_t as_z;
    int32_t ends_at, freedom_at; /* of each group */
    int32_t shuffles_at; /* for each row, the subject that gets it: from 1, and negative if its sign is flipped */
} welch_params;

#endif
