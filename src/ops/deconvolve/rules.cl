/* What deconvolution does to each voxel between its convolutions. A rule makes a value, and a term of a sum, from up to
 * four numbers. A work item takes a few rows, and leaves the sum of their terms in the workspace; limited by bandwidth.
 */
#ifndef VXM_OPS_DECONVOLVE_RULES_CL
#define VXM_OPS_DECONVOLVE_RULES_CL

#include "kernels/elementary.cl"

#define RULES_ROWS 8
#define RULES_PIECE 1024 /* voxels along x at a time on the CPU */
#define RULES_FOLD 64    /* terms that one item of RULE_FOLD adds */

/* y is the measured value, x the estimate, o the other input, and s the sum in the grid. */
enum {
    RULE_DATA,    /* y, or `fill` where nothing was measured */
    RULE_COUNT,   /* 1 where something was measured */
    RULE_MIX,     /* a x + b o */
    RULE_INVERSE, /* 1 / s, or 0 */
    RULE_RATIO,   /* y / s - a, with the I-divergence as its term */
    RULE_UPDATE,  /* x o (s + a) */
    RULE_MISFIT,  /* y - s, with its size as the term */
    RULE_GOLD,    /* x y / s */
    RULE_CITTERT, /* x + y - s */
    RULE_FOLD     /* shortens the list of terms */
};

/* The first three are the inputs, in this order. */
enum { READS_DATA = 1, READS_ESTIMATE = 2, READS_OTHER = 4, READS_GRID = 8, WRITES_VALUES = 16, WRITES_TERMS = 32 };

/* What the rules of Richardson-Lucy's iterations do. A GPU has a variant for each, which knows this. */
enum {
    MIX_DOES = READS_ESTIMATE | READS_OTHER | WRITES_VALUES,
    RATIO_DOES = READS_DATA | READS_GRID | WRITES_VALUES | WRITES_TERMS,
    UPDATE_DOES = MIX_DOES | READS_GRID
};

typedef struct rules_params {
    int32_t rule, does;
    int32_t first[3], extent[3];              /* of the voxels */
    int32_t counted_first[3], counted_end[3]; /* of those whose terms count */
    int64_t row, plane;                       /* of the grid */
    int64_t terms, term_count;                /* their place in the workspace */
    float low, high;                          /* a measured value is from `low` and under `high`, as it is stored */
    float background, least_datum;
    float least; /* of a value */
    float guard; /* the least divisor */
    float fill, a, b;
    int32_t unused; /* some drivers leave padding at the end out of the size */
} rules_params;

typedef struct rules_outcome {
    float value, term;
} rules_outcome;

INLINE float rules_at_least(float value, float least)
{
    return value > least ? value : least;
}

INLINE rules_outcome rules_apply(const rules_params *params, int rule, float stored, float x, float o, float s)
{
    const bool measured = (stored >= params->low) & (stored < params->high);
    const float y = measured ? rules_at_least(stored - params->background, params->least_datum) : 0;
    const float divisor = rules_at_least(s, params->guard);
    rules_outcome made = {0, 0};
    if (rule == RULE_DATA) {
        made.value = measured ? y : params->fill;
        made.term = y;
    } else if (rule == RULE_COUNT) {
        made.value = made.term = measured ? 1.0F : 0.0F;
    } else if (rule == RULE_INVERSE) {
        made.value = s > params->guard ? 1 / divisor : 0;
    } else if (rule == RULE_RATIO) {
        const float ratio = y / divisor;
        made.value = measured ? ratio - params->a : 0;
        const float logarithm = vxm_finite_log(ratio + 0x1p-100F); /* no branch, so that the CPU's loop is vectorised */
        made.term = measured ? vxm_fma(y, logarithm, divisor - y) : 0;
    } else if (rule == RULE_MISFIT) {
        made.value = measured ? y - s : 0;
        made.term = vxm_abs(made.value);
    } else {
        const float next = rule == RULE_MIX      ? vxm_fma(params->a, x, params->b * o)
                           : rule == RULE_UPDATE ? x * o * (s + params->a)
                           : !measured           ? x
                           : rule == RULE_GOLD   ? x * (y / divisor)
                                                 : x + (y - s);
        made.value = rules_at_least(next, params->least);
        made.term = measured ? made.value : 0;
    }
    return made;
}

INLINE bool rules_counts(const rules_params *params, int axis, int at)
{
    return at >= params->counted_first[axis] && at < params->counted_end[axis];
}

/* For a row of work items. */
INLINE GLOBAL float *rules_terms(const vxm_call *call, const rules_params *params, int y, int z)
{
    const int64_t rows = (params->extent[1] + RULES_ROWS - 1) / RULES_ROWS;
    return (GLOBAL float *)call->partial + (params->terms + (y + z * rows) * params->extent[0]);
}

INLINE void rules_fold(const vxm_call *call, const rules_params *params, int x)
{
    GLOBAL float *terms = (GLOBAL float *)call->partial + params->terms;
    const int64_t stride = (params->term_count + RULES_FOLD - 1) / RULES_FOLD;
    float sum = 0;
    for (int64_t i = x; i < params->term_count; i += stride)
        sum += terms[i];
    terms[x] = sum;
}

INLINE void rules_rows(const vxm_call *call, const rules_params *params, int rule, int does, int rows, int x, int y,
                       int z)
{
    const int at[3] = {params->first[0] + x, params->first[1] + y * RULES_ROWS, params->first[2] + z};
    const vxm_window *in = call->tile.in;
    const int64_t of_data = vxm_index(&in[0], at[0], at[1], at[2]),
                  of_estimate = vxm_index(&in[1], at[0], at[1], at[2]);
    const int64_t of_other = vxm_index(&in[2], at[0], at[1], at[2]),
                  of_grid = x + y * params->row * RULES_ROWS + z * params->plane;
    uint32_t data[RULES_ROWS];
    float estimate[RULES_ROWS], other[RULES_ROWS], sums[RULES_ROWS];
    UNROLL
    for (int i = 0; i < RULES_ROWS; i++) {
        const int reads = i < rows ? does : 0;
        data[i] = reads & READS_DATA ? vxm_load_word(call->in[0], in[0].type, of_data + i * in[0].row) : 0;
        estimate[i] = reads & READS_ESTIMATE ? ((GLOBAL const float *)call->in[1])[of_estimate + i * in[1].row] : 1;
        other[i] = reads & READS_OTHER ? ((GLOBAL const float *)call->in[2])[of_other + i * in[2].row] : 1;
        sums[i] = reads & READS_GRID ? ((GLOBAL const float *)call->partial)[of_grid + i * params->row] : 1;
    }
    float total = 0;
    UNROLL
    for (int i = 0; i < RULES_ROWS; i++) {
        const rules_outcome made =
            rules_apply(params, rule, vxm_word_float(data[i], in[0].type), estimate[i], other[i], sums[i]);
        if (i < rows && does & WRITES_VALUES)
            ((GLOBAL float *)call->out)[vxm_index(&call->tile.out, at[0], at[1] + i, at[2])] = made.value;
        if (i < rows && rules_counts(params, 1, at[1] + i))
            total += made.term;
    }
    if (does & WRITES_TERMS)
        rules_terms(call, params, y, z)[x] =
            rules_counts(params, 0, at[0]) && rules_counts(params, 2, at[2]) ? total : 0;
}

INLINE void rules_known(const vxm_call *call, const rules_params *params, int rule, int does, int x, int y, int z)
{
    const int rows = params->extent[1] - y * RULES_ROWS;
    if (rows >= RULES_ROWS)
        rules_rows(call, params, rule, does, RULES_ROWS, x, y, z);
    else
        rules_rows(call, params, rule, does, rows, x, y, z);
}

INLINE void rules_voxel(const vxm_call *call, const rules_params *params, int x, int y, int z)
{
#if defined(VARIANT_rules_mix)
    rules_known(call, params, RULE_MIX, MIX_DOES, x, y, z);
#elif defined(VARIANT_rules_ratio)
    rules_known(call, params, RULE_RATIO, RATIO_DOES, x, y, z);
#elif defined(VARIANT_rules_update)
    rules_known(call, params, RULE_UPDATE, UPDATE_DOES, x, y, z);
#else
    if (params->rule == RULE_FOLD)
        rules_fold(call, params, x);
    else
        rules_rows(call, params, params->rule, params->does, params->extent[1] - y * RULES_ROWS, x, y, z);
#endif
}

VXM_PLAIN_KERNEL(rules, rules_params)

#endif
