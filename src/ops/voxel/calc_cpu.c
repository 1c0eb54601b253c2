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

/* Asks for the block that follows in memory, which then arrives during the arithmetic. It may lie outside the buffer,
 * which a prefetch ignores. */
INLINE void prefetch_next(const void *block, int type, int count)
{
    const uintptr_t bytes = (uintptr_t)count * (uintptr_t)vxm_voxel_bytes(type);
    for (uintptr_t at = bytes; at < 2 * bytes; at += 64)
        __builtin_prefetch((const void *)((uintptr_t)block + at), 0, 2); /* NOLINT(performance-no-int-to-ptr) */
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
        break;
    }
}

/* A register's values lie in its own block, in a constant's, or in an input of 32 bits. */
typedef struct machine {
    const uint32_t *values[CALC_REGISTERS];
    uint32_t *blocks[CALC_REGISTERS];
    uint32_t *spare;
    uint32_t *constants; /* the first CALC_KEPT_CONSTANTS, filled once */
    const calc_step *steps, *end;
} machine;

static void fill_block(uint32_t *to, uint32_t word)
{
    for (int i = 0; i < CALC_BLOCK; i++)
        to[i] = word;
}

/* Returns where the step's values are, which is the spare block if they had to be computed. */
INLINE const uint32_t *run_step(const vxm_call *call, const machine *own, const calc_step *step, int *constants,
                                const int at[3], int count)
{
    if (step->code == CALC_INPUT) {
        const vxm_window *in = &call->tile.in[step->word];
        const void *from = vxm_row(call->in[step->word], in, at[0], at[1], at[2]);
        prefetch_next(from, in->type, count);
        if (in->type > VXM_INT16)
            return from;
        VXM_WITH_TYPE(in->type, TYPE, load_block(own->spare, from, TYPE, count))
    } else if (step->code == CALC_POSITION) {
        const uint32_t first = (uint32_t)at[step->word], along = step->word == 0;
        uint32_t *to = own->spare;
        for (int i = 0; i < count; i++)
            to[i] = first + along * (uint32_t)i;
    } else if (step->code != CALC_CONSTANT) {
        apply_to_block(step->code, step->word, own->spare, own->values[step->of[0]], own->values[step->of[1]],
                       own->values[step->of[2]], count);
    } else if (*constants < CALC_KEPT_CONSTANTS) {
        return own->constants + (int64_t)CALC_BLOCK * (*constants)++;
    } else {
        fill_block(own->spare, step->word);
    }
    return own->spare;
}

/* A filled spare block changes places with its register's, so that no loop's arrays overlap. */
static void run_block(const vxm_call *call, machine *own, const int at[3], int count)
{
    const vxm_window *box = &call->tile.out;
    void *to = vxm_row(call->out, box, at[0], at[1], at[2]);
    int constants = 0;
    for (const calc_step *step = own->steps; step < own->end; step++) {
        uint32_t *spare = own->spare;
        own->values[step->to] = run_step(call, own, step, &constants, at, count);
        if (own->values[step->to] == spare) {
            own->spare = own->blocks[step->to];
            own->blocks[step->to] = spare;
        }
    }
    VXM_WITH_TYPE(box->type, TYPE, store_block(to, own->values[0], TYPE, count))
    prefetch_next(to, box->type, count);
}

static void calc_tuned(const vxm_call *call, const void *params, void *workspace)
{
    const vxm_window *box = &call->tile.out;
    machine own = {.spare = workspace, .steps = call->table};
    own.end = own.steps + ((const calc_params *)params)->steps;
    own.constants = own.spare + (int64_t)(1 + CALC_REGISTERS) * CALC_BLOCK;
    for (int i = 0; i < CALC_REGISTERS; i++)
        own.values[i] = own.blocks[i] = own.spare + (int64_t)(1 + i) * CALC_BLOCK;
    int constants = 0;
    int width = box->end[0] - box->first[0];
    bool dense = box->row == width; /* rows that follow each other in every buffer are taken as one */
    for (const calc_step *step = own.steps; step < own.end; step++) {
        if (step->code == CALC_CONSTANT && constants < CALC_KEPT_CONSTANTS)
            fill_block(own.constants + (int64_t)CALC_BLOCK * constants++, step->word);
        dense = dense && step->code != CALC_POSITION &&
                (step->code != CALC_INPUT || call->tile.in[step->word].row == width);
    }
    const int rows = dense ? box->end[1] - box->first[1] : 1;
    width *= rows;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y += rows) {
            for (int x = 0; x < width; x += CALC_BLOCK)
                run_block(call, &own, (const int[]){box->first[0] + x, y, z}, vxm_least(width - x, CALC_BLOCK));
        }
    }
}

VXM_CPU_VARIANTS(calc);
