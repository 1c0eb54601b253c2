/* Each symbol means what it does for voxels. */
#include "ops/table/formula.h"

#include "base/elementary.h"

/* Python's. */
static double remainder_of(double a, double b)
{
    const double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double lesser(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}

static double greater(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

static double cast(double a, int type)
{
    if (type == VXM_FLOAT32)
        return (float)a;
    return isnan(a) ? 0 : fmin(fmax(rint(a), (double)vxm_smallest_integer(type)), (double)vxm_largest_integer(type));
}

/* Infinities give the angles that their signs do. */
static double angle_of(double y, double x)
{
    if (isnan(x) || isnan(y))
        return NAN;
    return isinf(x) || isinf(y) ? vxm_atan2(copysign(isinf(y) != 0, y), copysign(isinf(x) != 0, x)) : vxm_atan2(y, x);
}

/* clang-format off */
#define MEANINGS(X) \
    X(CALC_CONSTANT, symbol->value) \
    X(CALC_ADD, a + b) \
    X(CALC_SUBTRACT, a - b) \
    X(CALC_MULTIPLY, a * b) \
    X(CALC_DIVIDE, a / b) \
    X(CALC_NEGATE, -a) \
    X(CALC_ABS, fabs(a)) \
    X(CALC_SQRT, sqrt(a)) \
    X(CALC_LENGTH, vxm_hypot(vxm_hypot(a, b), c)) \
    X(CALC_FLOOR, floor(a)) \
    X(CALC_CEIL, ceil(a)) \
    X(CALC_ROUND, rint(a)) \
    X(CALC_TRUNCATE, trunc(a)) \
    X(CALC_WHERE, a != 0 ? b : c) \
    X(CALC_MIN, lesser(a, b)) \
    X(CALC_MAX, greater(a, b)) \
    X(SYNTAX_CLIP, lesser(greater(a, b), c)) \
    X(CALC_LESS, a < b) \
    X(CALC_AT_MOST, a <= b) \
    X(CALC_GREATER, a > b) \
    X(CALC_AT_LEAST, a >= b) \
    X(CALC_EQUAL, a == b) \
    X(CALC_UNEQUAL, a != b) \
    X(CALC_AND, a != 0 && b != 0) \
    X(CALC_OR, a != 0 || b != 0) \
    X(CALC_NOT, a == 0) \
    X(CALC_IS_NAN, isnan(a) != 0) \
    X(CALC_IS_INFINITE, isinf(a) != 0) \
    X(CALC_IS_FINITE, isfinite(a) != 0) \
    X(CALC_EXP, vxm_exp(a)) \
    X(CALC_LOG, vxm_log(a)) \
    X(CALC_LOG2, vxm_log2(a)) \
    X(CALC_LOG10, vxm_log10(a)) \
    X(CALC_POWER, b == 2 ? a * a : vxm_pow(a, b)) \
    X(CALC_SIN, fabs(a) <= 1e9 ? vxm_sin(a) : NAN) \
    X(CALC_COS, fabs(a) <= 1e9 ? vxm_cos(a) : NAN) \
    X(CALC_TAN, fabs(a) <= 1e9 ? vxm_sin(a) / vxm_cos(a) : NAN) \
    X(CALC_ASIN, angle_of(a, sqrt((1 - a) * (1 + a)))) \
    X(CALC_ACOS, angle_of(sqrt((1 - a) * (1 + a)), a)) \
    X(SYNTAX_ATAN, angle_of(a, 1)) \
    X(CALC_ATAN2, angle_of(a, b)) \
    X(CALC_REMAINDER, remainder_of(a, b)) \
    X(CALC_QUOTIENT, b == 0 || isinf(b) ? floor(a / b) : rint((a - remainder_of(a, b)) / b)) \
    X(SYNTAX_CAST, cast(a, (int)symbol->value))
/* clang-format on */
#define CASE(code, meaning)                                                                                            \
    case code:                                                                                                         \
        return meaning;

static double apply(const vxm_symbol *symbol, double a, double b, double c)
{
    switch (symbol->code) {
        MEANINGS(CASE)
    default: /* exact */
        return a;
    }
}

double vxm_evaluate(const vxm_syntax *syntax, const double *variables, double *values)
{
    for (int i = 0; i < syntax->count; i++) {
        const vxm_symbol *symbol = &syntax->symbols[i];
        double of[3] = {0};
        for (int operand = 0; operand < symbol->count; operand++)
            of[operand] = values[symbol->of[operand]];
        values[i] = symbol->code == CALC_INPUT ? variables[(int)symbol->value] : apply(symbol, of[0], of[1], of[2]);
    }
    return values[syntax->count - 1];
}
