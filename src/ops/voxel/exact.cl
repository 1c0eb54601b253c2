/* Interprets an expression with registers of 64 bits. One holds an integer, or in its low half what it would in the
 * kernel `calc`. The workspace's first word gathers what the run finds. */
#include "ops/voxel/steps.cl"

/* A division by zero gives one of these, which the next step turns into a float. */
#define EXACT_INFINITY 0x7fffffffffffffffL
#define EXACT_NAN (EXACT_INFINITY - 1)

/* Python's % and //. */
INLINE int64_t exact_remainder(int64_t p, int64_t q)
{
    if (q == 0)
        return EXACT_NAN;
    const int64_t rest = p % q;
    return rest != 0 && (rest < 0) != (q < 0) ? rest + q : rest;
}

INLINE int64_t exact_quotient(int64_t p, int64_t q)
{
    if (q == 0)
        return p > 0 ? EXACT_INFINITY : p < 0 ? -EXACT_INFINITY : EXACT_NAN;
    const int64_t toward_zero = p / q;
    return toward_zero * q != p && (p < 0) != (q < 0) ? toward_zero - 1 : toward_zero;
}

INLINE bool exact_is_finite(int64_t p)
{
    return (p < EXACT_NAN) & (p > -EXACT_NAN);
}

INLINE float exact_float(int64_t p)
{
    return exact_is_finite(p) ? (float)p : p == EXACT_NAN ? VXM_NAN : p > 0 ? VXM_INFINITY : -VXM_INFINITY;
}

INLINE float exact_sign(int64_t p, int64_t q)
{
    return p < q ? -1.0F : p > q ? 1.0F : 0.0F;
}

/* A float with the sign of p - y. Rounding keeps their order or makes them equal, and y is then whole. */
INLINE float exact_order(int64_t p, float y)
{
    return (float)p == y ? exact_sign(p, (int64_t)y) : (float)p - y;
}

/* What a step finds in its first operand. */
INLINE uint32_t exact_finding(int code, uint32_t word, int64_t p)
{
    if (code == CALC_LONG_TO_WORD)
        return p != vxm_word_integer(vxm_narrow_word((uint32_t)p, (int)word), (int)word) ? CALC_OVERFLOW : 0;
    const int64_t finite = exact_is_finite(p) ? p : 0;
    return code == CALC_LONG_TO_FLOAT && (int64_t)(float)finite != finite ? word : 0;
}

INLINE void exact_report(const vxm_call *call, uint32_t found)
{
    if (found && (found & ~vxm_peek(call->partial)))
        vxm_atomic_or(call->partial, found);
}

#define EXACT_CASE(name, formula)                                                                                      \
    case name:                                                                                                         \
        return (int64_t)(formula);

INLINE int64_t exact_apply(int code, int64_t p, int64_t q, int64_t r, uint32_t types)
{
    const float x = vxm_bits_float((uint32_t)p);
    const float y = vxm_bits_float((uint32_t)q);
    switch (code) {
        CALC_LONG_FORMULAS(EXACT_CASE)
    default:
        return calc_apply(code, (uint32_t)p, (uint32_t)q, (uint32_t)r, types);
    }
}

INLINE void exact_voxel(const vxm_call *call, const calc_params *params, int x, int y, int z)
{
    int64_t registers[CALC_REGISTERS];
    uint32_t inputs[VXM_MAX_INPUTS];
    uint32_t found = 0;
    registers[0] = 0;
    calc_load_inputs(call, x, y, z, inputs);
    for (int i = 0; i < params->steps; i++) {
        const calc_step step = ((GLOBAL const calc_step *)call->table)[i];
        int64_t value = step.word;
        if (step.code == CALC_INPUT) {
            value = calc_input(inputs, step.word);
        } else if (step.code == CALC_POSITION) {
            value = calc_position(step.word, x, y, z);
        } else if (step.code != CALC_CONSTANT) {
            const int64_t first = registers[step.of[0]];
            found |= exact_finding(step.code, step.word, first);
            value = exact_apply(step.code, first, registers[step.of[1]], registers[step.of[2]], step.word);
        }
        registers[step.to] = value;
    }
    exact_report(call, found);
    vxm_output(call, x, y, z, calc_result((uint32_t)registers[0], call->tile.out.type));
}

VXM_PLAIN_KERNEL(exact, calc_params)
