/* The rules on the CPU: a vector loop for each, over one row at a time; limited by bandwidth. */
#include "device/simd.h"
#include "ops/deconvolve/rules.cl"

typedef struct row_set {
    const float *data, *estimate, *other, *sums;
    float *values, *terms;
    int count;
} row_set;

INLINE void apply_as(const rules_params *given, int rule, const float *restrict data, const float *restrict estimate,
                     const float *restrict other, const float *restrict sums, float *restrict values,
                     float *restrict terms, int count)
{
    const rules_params params = *given;
    for (int x = 0; x < count; x++) {
        const rules_outcome made = rules_apply(&params, rule, data[x], estimate[x], other[x], sums[x]);
        values[x] = made.value;
        terms[x] += made.term;
    }
}

#define APPLY(rule)                                                                                                    \
    case rule:                                                                                                         \
        apply_as(params, rule, r->data, r->estimate, r->other, r->sums, r->values, r->terms, r->count);                \
        break;

static void apply(const rules_params *params, const row_set *r)
{
    switch (params->rule) {
        APPLY(RULE_DATA)
        APPLY(RULE_COUNT)
        APPLY(RULE_MIX)
        APPLY(RULE_INVERSE)
        APPLY(RULE_RATIO)
        APPLY(RULE_UPDATE)
        APPLY(RULE_MISFIT)
        APPLY(RULE_GOLD)
    default:
        APPLY(RULE_CITTERT)
    }
}

/* Rows that stand in for what a launch does not read or write. */
typedef struct spare_rows {
    float data[RULES_PIECE], ones[RULES_PIECE], values[RULES_PIECE], terms[RULES_PIECE];
} spare_rows;

static void run_row(const vxm_call *call, const rules_params *params, spare_rows *spare, int y, int z)
{
    const vxm_window *in = call->tile.in, *box = &call->tile.out;
    const int x = box->first[0], does = params->does;
    const int at[3] = {params->first[0] + x, params->first[1] + y, params->first[2] + z};
    const bool counts = does & WRITES_TERMS && rules_counts(params, 1, at[1]) && rules_counts(params, 2, at[2]);
    const row_set rows = {spare->data,
                          does & READS_ESTIMATE ? vxm_row(call->in[1], &in[1], at[0], at[1], at[2]) : spare->ones,
                          does & READS_OTHER ? vxm_row(call->in[2], &in[2], at[0], at[1], at[2]) : spare->ones,
                          does & READS_GRID ? (const float *)call->partial + x + y * params->row + z * params->plane
                                            : spare->ones,
                          does & WRITES_VALUES ? vxm_row(call->out, box, at[0], at[1], at[2]) : spare->values,
                          counts ? rules_terms(call, params, y / RULES_ROWS, z) + x : spare->terms,
                          box->end[0] - x};
    if (does & READS_DATA) {
        const void *restrict from = vxm_row(call->in[0], in, at[0], at[1], at[2]);
        float *restrict to = spare->data;
        VXM_WITH_TYPE(in->type, TYPE,
                      for (int i = 0; i < rows.count; i++) to[i] = vxm_word_float(vxm_load_word(from, TYPE, i), TYPE))
    }
    apply(params, &rows);
}

static void run_items(const vxm_call *call, const rules_params *params, spare_rows *spare, int y, int z)
{
    const int first = call->tile.out.first[0], end = call->tile.out.end[0];
    float *terms = params->does & WRITES_TERMS ? rules_terms(call, params, y, z) : NULL;
    if (terms)
        memset(terms + first, 0, (size_t)(end - first) * sizeof *terms);
    for (int row = y * RULES_ROWS; row < vxm_least((y + 1) * RULES_ROWS, params->extent[1]); row++)
        run_row(call, params, spare, row, z);
    for (int x = first; x < end && terms; x++)
        terms[x] = rules_counts(params, 0, params->first[0] + x) ? terms[x] : 0;
}

static void fold(const vxm_call *call, const rules_params *params)
{
    float *terms = (float *)call->partial + params->terms;
    const int64_t stride = (params->term_count + RULES_FOLD - 1) / RULES_FOLD;
    for (int64_t from = stride; from < params->term_count; from += stride) {
        const int64_t end =
            call->tile.out.end[0] < params->term_count - from ? call->tile.out.end[0] : params->term_count - from;
        for (int64_t x = call->tile.out.first[0]; x < end; x++)
            terms[x] += terms[from + x];
    }
}

static void rules_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    const rules_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    spare_rows *spare = workspace;
    if (params->rule == RULE_FOLD) {
        fold(call, params);
        return;
    }
    for (int x = 0; x < box->end[0] - box->first[0]; x++) {
        spare->data[x] = spare->terms[x] = 0;
        spare->ones[x] = 1;
    }
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++)
            run_items(call, params, spare, y, z);
    }
}

VXM_CPU_VARIANTS(rules);
