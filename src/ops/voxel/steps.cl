/* The steps of an expression, which a kernel interprets from its table. A register holds a float, or the word of a
 * 32-bit integer; the host knows which. Truth is the float 1 or 0. */
#ifndef VXM_OPS_VOXEL_STEPS_CL
#define VXM_OPS_VOXEL_STEPS_CL

#include "kernels/elementary.cl"

#define CALC_REGISTERS 16
#define CALC_BLOCK 256        /* voxels that take each step together on the CPU */
#define CALC_KEPT_CONSTANTS 8 /* that have a block of their own there */

/* Each gives a float from the operands as floats, x and y; or a word from the operands as words, a, b and c. */
/* clang-format off */
#define CALC_FORMULAS(FLOAT, WORD) \
    FLOAT(CALC_ADD, x + y) \
    FLOAT(CALC_SUBTRACT, x - y) \
    FLOAT(CALC_MULTIPLY, x * y) \
    FLOAT(CALC_DIVIDE, x / y) \
    FLOAT(CALC_NEGATE, -x) \
    FLOAT(CALC_SQUARE, x * x) \
    FLOAT(CALC_ABS, vxm_abs(x)) \
    FLOAT(CALC_SQRT, vxm_sqrt(x)) \
    FLOAT(CALC_LENGTH, vxm_length(x, y, vxm_bits_float(c))) \
    FLOAT(CALC_FLOOR, vxm_floor(x)) \
    FLOAT(CALC_CEIL, -vxm_floor(-x)) \
    FLOAT(CALC_ROUND, vxm_rint(x)) \
    FLOAT(CALC_TRUNCATE, vxm_with_sign(vxm_floor(vxm_abs(x)), x)) \
    WORD(CALC_SATURATE, calc_saturate(x, (int)types)) \
    WORD(CALC_ADD_WORD, a + b) \
    FLOAT(CALC_RANDOM, calc_random(a, b, c)) \
    FLOAT(CALC_FROM_SIGNED, (float)(int32_t)a) \
    FLOAT(CALC_FROM_UNSIGNED, (float)a) \
    WORD(CALC_TO_INTEGER, (uint32_t)(int32_t)x) \
    WORD(CALC_WHERE, x != 0 ? b : c) \
    FLOAT(CALC_MIN, ((x < y) | (x != x)) ? x : y) \
    FLOAT(CALC_MAX, ((x > y) | (x != x)) ? x : y) \
    FLOAT(CALC_LESS, x < y ? 1.0F : 0.0F) \
    FLOAT(CALC_AT_MOST, x <= y ? 1.0F : 0.0F) \
    FLOAT(CALC_GREATER, x > y ? 1.0F : 0.0F) \
    FLOAT(CALC_AT_LEAST, x >= y ? 1.0F : 0.0F) \
    FLOAT(CALC_EQUAL, x == y ? 1.0F : 0.0F) \
    FLOAT(CALC_UNEQUAL, x != y ? 1.0F : 0.0F) \
    FLOAT(CALC_AND, ((x != 0) & (y != 0)) ? 1.0F : 0.0F) \
    FLOAT(CALC_OR, ((x != 0) | (y != 0)) ? 1.0F : 0.0F) \
    FLOAT(CALC_NOT, x == 0 ? 1.0F : 0.0F) \
    FLOAT(CALC_IS_NAN, x != x ? 1.0F : 0.0F) \
    FLOAT(CALC_IS_INFINITE, vxm_abs(x) == VXM_INFINITY ? 1.0F : 0.0F) \
    FLOAT(CALC_IS_FINITE, vxm_abs(x) < VXM_INFINITY ? 1.0F : 0.0F) \
    FLOAT(CALC_ORDER, calc_order(a, b, types)) \
    WORD(CALC_MIN_WORD, calc_order(a, b, types) < 0 ? a : b) \
    WORD(CALC_MAX_WORD, calc_order(a, b, types) > 0 ? a : b) \
    WORD(CALC_MULTIPLY_WORD, a * b) \
    FLOAT(CALC_EXP, vxm_expf(x)) \
    FLOAT(CALC_LOG, vxm_logf(x)) \
    FLOAT(CALC_LOG2, vxm_log_times(x, 1.44269502F, 1.92596299e-8F)) \
    FLOAT(CALC_LOG10, vxm_log_times(x, 0.434294492F, -1.01030501e-8F)) \
    FLOAT(CALC_POWER, vxm_powf(x, y)) \
    FLOAT(CALC_SIN, vxm_turned_sine(x, 0)) \
    FLOAT(CALC_COS, vxm_turned_sine(x, 1)) \
    FLOAT(CALC_TAN, vxm_turned_sine(x, 0) / vxm_turned_sine(x, 1)) \
    FLOAT(CALC_ASIN, vxm_atan2f(x, vxm_sqrt((1 - x) * (1 + x)))) \
    FLOAT(CALC_ACOS, vxm_atan2f(vxm_sqrt((1 - x) * (1 + x)), x)) \
    FLOAT(CALC_ATAN2, vxm_atan2f(x, y)) \
    FLOAT(CALC_REMAINDER, vxm_remainder(x, y)) \
    FLOAT(CALC_QUOTIENT, vxm_quotient(x, y))

/* Those that need registers of 64 bits, and so the kernel `exact`. The operands are the integers p, q and r, or the
 * floats x and y. The host has made sure that nothing overflows. */
#define CALC_LONG_FORMULAS(LONG) \
    LONG(CALC_LONG_OF_SIGNED, (int32_t)p) \
    LONG(CALC_LONG_OF_FLOAT, (int32_t)x) \
    LONG(CALC_LONG_ADD, p + q) \
    LONG(CALC_LONG_SUBTRACT, p - q) \
    LONG(CALC_LONG_MULTIPLY, p * q) \
    LONG(CALC_LONG_NEGATE, -p) \
    LONG(CALC_LONG_SQUARE, p * p) \
    LONG(CALC_LONG_ABS, p < 0 ? -p : p) \
    LONG(CALC_LONG_REMAINDER, exact_remainder(p, q)) \
    LONG(CALC_LONG_QUOTIENT, exact_quotient(p, q)) \
    LONG(CALC_LONG_WHERE, x != 0 ? q : r) \
    LONG(CALC_LONG_MIN, p < q ? p : q) \
    LONG(CALC_LONG_MAX, p > q ? p : q) \
    LONG(CALC_LONG_ORDER, vxm_float_bits(exact_sign(p, q))) \
    LONG(CALC_LONG_ORDER_FLOAT, vxm_float_bits(exact_order(p, y))) \
    LONG(CALC_LONG_TO_FLOAT, vxm_float_bits(exact_float(p))) \
    LONG(CALC_LONG_TO_WORD, p)
/* clang-format on */

#define CALC_NAME(name, formula) name,
/* Those from CALC_EXP on are slow. CALC_POSITION gives the voxel's place along the axis that is its word. CALC_OF_FRAME
 * is the host's, and becomes a constant for each frame. */
enum {
    CALC_INPUT,
    CALC_CONSTANT,
    CALC_POSITION,
    CALC_OF_FRAME,
    CALC_FORMULAS(CALC_NAME, CALC_NAME) CALC_LONG_FORMULAS(CALC_NAME)
};

/* What a run may find. CALC_LONG_TO_FLOAT has as its word the one to report if it rounds, or 0; CALC_LONG_TO_WORD has
 * the word's type. */
enum { CALC_ROUNDED_RESULT = 1, CALC_ROUNDED_LABEL = 2, CALC_OVERFLOW = 4 };

typedef struct calc_step {
    int32_t code;
    uint32_t word; /* an input's number; a constant; or the types of a and b, a byte each */
    uint8_t to, of[3];
} calc_step;

/* The result is left in register 0. */
typedef struct calc_params {
    int32_t steps;
} calc_params;

/* Integers that a float holds become floats. */
INLINE uint32_t calc_register(uint32_t word, int type)
{
    return type <= VXM_INT16 ? vxm_float_bits((float)(int32_t)word) : word;
}

INLINE uint32_t calc_result(uint32_t word, int type)
{
    return type == VXM_FLOAT32 ? vxm_float_word(vxm_bits_float(word)) : word;
}

/* Without branches, for a type that the compiler does not know. */
INLINE float calc_rounded(uint32_t word, uint32_t type)
{
    const uint32_t is_float = 0U - (uint32_t)(type == VXM_FLOAT32);
    const uint32_t negative = 0U - (word >> 31 & (uint32_t)(type == VXM_INT32));
    const uint32_t bits = vxm_float_bits((float)((word ^ negative) - negative)) | negative << 31;
    return vxm_bits_float((word & is_float) | (bits & ~is_float));
}

/* A float with the sign of a - b, exactly; at least one is an integer. Rounding keeps their order, or makes them equal.
 * They are then whole numbers so near each other that the difference modulo 2^32 is the true one. */
INLINE float calc_order(uint32_t a, uint32_t b, uint32_t types)
{
    const float x = calc_rounded(a, types & 255);
    const float y = calc_rounded(b, types >> 8);
    const float tie = x == y ? x : 0;
    const uint32_t tie_word = (uint32_t)(int32_t)(tie - (tie < 0x1p31F ? 0 : 0x1p32F));
    const uint32_t a_whole = 0U - (uint32_t)((types & 255) != VXM_FLOAT32);
    const uint32_t b_whole = 0U - (uint32_t)(types >> 8 != VXM_FLOAT32);
    return (x - y) + (x == y ? (float)(int32_t)(((a - tie_word) & a_whole) - ((b - tie_word) & b_whole)) : 0);
}

/* As a conversion of a file's type does it: ties go to even, NaN to 0, and the rest to the nearest value of the type.
 * It has no branch, not even on the type, so that its loop is vectorised. */
INLINE uint32_t calc_saturate(float x, int type)
{
    const uint32_t is_signed = (uint32_t)(type - VXM_UINT8) & 1, bits = (8U << ((type - VXM_UINT8) >> 1)) - is_signed;
    const uint32_t largest = 0xffffffffU >> (32 - bits), smallest = ~largest & (0U - is_signed);
    const float least = (float)(int32_t)smallest, beyond = vxm_bits_float((127 + bits) << 23);
    const float rounded = vxm_rint(x);
    const uint32_t inside = 0U - ((rounded >= least) & (rounded < beyond));
    const float safe = vxm_bits_float(vxm_float_bits(rounded) & inside);
    const float wrap = vxm_bits_float(vxm_float_bits(0x1p32F) & (0U - (safe >= 0x1p31F)));
    return (uint32_t)(int32_t)(safe - wrap) | (smallest & (0U - (rounded < least))) |
           (largest & (0U - (rounded >= beyond)));
}

/* The finaliser of MurmurHash3. */
INLINE uint32_t calc_mix(uint32_t word)
{
    word = (word ^ word >> 16) * 0x85ebca6bU;
    word = (word ^ word >> 13) * 0xc2b2ae35U;
    return word ^ word >> 16;
}

/* From 0 to below 1. Each row has a pair of words of its own, so that no two rows are alike. */
INLINE float calc_random(uint32_t x, uint32_t y, uint32_t z)
{
    const uint32_t row = calc_mix(y + calc_mix(z));
    return (float)(int32_t)(calc_mix(calc_mix(x ^ row) + calc_mix(z ^ row)) >> 8) * 0x1p-24F;
}

INLINE uint32_t calc_position(uint32_t axis, int x, int y, int z)
{
    return (uint32_t)(axis == 0 ? x : axis == 1 ? y : z);
}

#define CALC_FLOAT_CASE(name, formula)                                                                                 \
    case name:                                                                                                         \
        return vxm_float_bits(formula);
#define CALC_WORD_CASE(name, formula)                                                                                  \
    case name:                                                                                                         \
        return formula;

INLINE uint32_t calc_apply(int code, uint32_t a, uint32_t b, uint32_t c, uint32_t types)
{
    const float x = vxm_bits_float(a);
    const float y = vxm_bits_float(b);
    switch (code) {
        CALC_FORMULAS(CALC_FLOAT_CASE, CALC_WORD_CASE)
    default:
        return 0;
    }
}

/* All are loaded beforehand, or a GPU picks among the call's windows by address, and so copies them for every voxel. */
INLINE void calc_load_inputs(const vxm_call *call, int x, int y, int z, uint32_t inputs[VXM_MAX_INPUTS])
{
    UNROLL
    for (int input = 0; input < VXM_MAX_INPUTS; input++)
        inputs[input] = call->in[input] ? calc_register(vxm_input(call, input, x, y, z), call->tile.in[input].type) : 0;
}

INLINE uint32_t calc_input(const uint32_t inputs[VXM_MAX_INPUTS], uint32_t number)
{
    uint32_t word = inputs[0];
    UNROLL
    for (int input = 1; input < VXM_MAX_INPUTS; input++)
        word = number == (uint32_t)input ? inputs[input] : word;
    return word;
}

#endif
