/* Expressions with registers of 64 bits on the CPU: each step is a loop over a block of voxels in the first cache. */
#include "device/simd.h"
#include "ops/voxel/exact.cl"

#define WORD_LOOP(name, formula)                                                                                       \
    case name:                                                                                                         \
        for (int i = 0; i < count; i++) {                                                                              \
            __attribute__((unused)) const int64_t p = first[i], q = second[i], r = third[i];                           \
            __attribute__((unused)) const uint32_t a = (uint32_t)p, b = (uint32_t)q, c = (uint32_t)r;                  \
            __attribute__((unused)) const float x = vxm_bits_float(a), y = vxm_bits_float(b);                          \
            to[i] = (int64_t)(formula);                                                                                \
        }                                                                                                              \
        break;
#define FLOAT_LOOP(name, formula) WORD_LOOP(name, vxm_float_bits(formula))

static void apply_to_block(int code, uint32_t types, int64_t *restrict to, const int64_t *first, const int64_t *second,
                           const int64_t *third, int count)
{
    switch (code) {
        CALC_FORMULAS(FLOAT_LOOP, WORD_LOOP)
        CALC_LONG_FORMULAS(WORD_LOOP)
    default: /* a constant */
        for (int i = 0; i < count; i++)
            to[i] = types;
    }
}

static uint32_t findings_in(const calc_step *step, const int64_t *first, int count)
{
    uint32_t found = 0;
    for (int i = 0; i < count && step->code == CALC_LONG_TO_WORD; i++)
        found |= exact_finding(CALC_LONG_TO_WORD, step->word, first[i]);
    for (int i = 0; i < count && step->code == CALC_LONG_TO_FLOAT && step->word; i++)
        found |= exact_finding(CALC_LONG_TO_FLOAT, step->word, first[i]);
    return found;
}

INLINE void load_block(int64_t *restrict to, const void *restrict from, int type, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = calc_register(vxm_load_word(from, type, i), type);
}

INLINE void store_block(void *restrict to, const int64_t *restrict from, int type, int count)
{
    for (int i = 0; i < count; i++)
        vxm_store_word(to, type, i, calc_result((uint32_t)from[i], type));
}

/* Each step fills the last block, which then changes places with its register's. */
static void run_block(const vxm_call *call, int step_count, int64_t **blocks, const int at[3], int count)
{
    const calc_step *steps = call->table;
    for (const calc_step *step = steps; step < steps + step_count; step++) {
        int64_t *spare = blocks[CALC_REGISTERS];
        if (step->code == CALC_INPUT) {
            const vxm_window *in = &call->tile.in[step->word];
            const void *from = vxm_row(call->in[step->word], in, at[0], at[1], at[2]);
            VXM_WITH_TYPE(in->type, TYPE, load_block(spare, from, TYPE, count))
        } else if (step->code == CALC_POSITION) {
            for (int i = 0; i < count; i++)
                spare[i] = calc_position(step->word, at[0] + i, at[1], at[2]);
        } else {
            exact_report(call, findings_in(step, blocks[step->of[0]], count));
            apply_to_block(step->code, step->word, spare, blocks[step->of[0]], blocks[step->of[1]], blocks[step->of[2]],
                           count);
        }
        blocks[CALC_REGISTERS] = blocks[step->to];
        blocks[step->to] = spare;
    }
    void *to = vxm_row(call->out, &call->tile.out, at[0], at[1], at[2]);
    VXM_WITH_TYPE(call->tile.out.type, TYPE, store_block(to, blocks[0], TYPE, count))
}

static void exact_tuned(const vxm_call *call, const void *params, void *workspace)
{
    const vxm_window *box = &call->tile.out;
    int64_t *blocks[CALC_REGISTERS + 1];
    for (int64_t i = 0; i <= CALC_REGISTERS; i++)
        blocks[i] = (int64_t *)workspace + i * CALC_BLOCK;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            for (int x = box->first[0]; x < box->end[0]; x += CALC_BLOCK)
                run_block(call, ((const calc_params *)params)->steps, blocks, (const int[]){x, y, z},
                          vxm_least(box->end[0] - x, CALC_BLOCK));
        }
    }
}

VXM_CPU_VARIANTS(exact);
