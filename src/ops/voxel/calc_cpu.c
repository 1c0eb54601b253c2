/* Expressions on the CPU: each step is a vectorised loop over a block of voxels whose registers stay in the first
 * cache. Limited by bandwidth for short expressions. */
#include "device/simd.h"
#include "ops/voxel/calc.cl"

INLINE void load_block(uint32_t *restrict to, const void *restrict from, int type, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = calc_register(vxm_load_word(from, type, i), type);
}

INLINE void store_block(void *restrict to, const uint32_t *restrict from, int type, int count)
{
    for (int i = 0; i < count; i++)
        vxm_store_word(to, type, i, calc_result(from[i], type));
}

#define FLOAT_LOOP(name, formula) WORD_LOOP(name, vxm_float_bits(formula))
#define WORD_LOOP(name, formula)                                                                                       \
    case name:                                                                                                         \
        for (int i = 0; i < count; i++) {                                                                              \
            __attribute__((unused)) const uint32_t a = first[i], b = second[i], c = third[i];                          \
            __attribute__((unused)) const float x = vxm_bits_float(a), y = vxm_bits_float(b);                          \
            to[i] = (formula);                                                                                         \
        }                                                                                                              \
        break;

static void apply_to_block(int code, uint32_t types, uint32_t *restrict to, const uint32_t *first,
                           const uint32_t *second, const uint32_t *third, int count)
{
    switch (code) {
        CALC_FORMULAS(FLOAT_LOOP, WORD_LOOP)
    default:
        for (int i = 0; i < count; i++)
            to[i] = types;
    }
}

/* A step writes to the spare block, which then changes places with its register's, so that no loop's arrays overlap. */
static void run_block(const vxm_call *call, int steps, uint32_t **blocks, int x, int y, int z)
{
    const vxm_window *box = &call->tile.out;
    const int count = vxm_least(box->end[0] - x, CALC_BLOCK);
    for (const calc_step *step = call->table; steps > 0; steps--, step++) {
        uint32_t *spare = blocks[CALC_REGISTERS];
        if (step->code == CALC_INPUT) {
            const vxm_window *in = &call->tile.in[step->word];
            const void *from = vxm_row(call->in[step->word], in, x, y, z);
            VXM_WITH_TYPE(in->type, TYPE, load_block(spare, from, TYPE, count))
        } else {
            apply_to_block(step->code, step->word, spare, blocks[step->of[0]], blocks[step->of[1]], blocks[step->of[2]],
                           count);
        }
        blocks[CALC_REGISTERS] = blocks[step->to];
        blocks[step->to] = spare;
    }
    VXM_WITH_TYPE(box->type, TYPE, store_block(vxm_row(call->out, box, x, y, z), blocks[0], TYPE, count))
}

static void calc_tuned(const vxm_call *call, const void *params, void *workspace)
{
    const vxm_window *box = &call->tile.out;
    uint32_t *blocks[CALC_REGISTERS + 1];
    for (int i = 0; i <= CALC_REGISTERS; i++)
        blocks[i] = (uint32_t *)workspace + (int64_t)i * CALC_BLOCK;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            for (int x = box->first[0]; x < box->end[0]; x += CALC_BLOCK)
                run_block(call, ((const calc_params *)params)->steps, blocks, x, y, z);
        }
    }
}

VXM_CPU_FORMS(calc);
