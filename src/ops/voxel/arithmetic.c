/* Arithmetic on terms. The range of each integer is followed, so that it stays in float32 while that is exact, and
 * otherwise becomes an int64. */
#include "base/elementary.h"
#include "ops/voxel/representation.h"

/* Arithmetic among constants is done here, in doubles, so that 2**24 + 1 is what it says. */
static bool fold(int code, double a, double b, double *value)
{
    const double rest = fmod(a, b) + (fmod(a, b) != 0 && (a < 0) != (b < 0) ? b : 0);
    const struct {
        int code;
        double value;
    } results[] = {{CALC_ADD, a + b},      {CALC_SUBTRACT, a - b},
                   {CALC_MULTIPLY, a * b}, {CALC_DIVIDE, a / b},
                   {CALC_NEGATE, 0 - a},   {CALC_POWER, vxm_pow(a, b)},
                   {CALC_REMAINDER, rest}, {CALC_QUOTIENT, b == 0 || isinf(b) ? a / b : rint((a - rest) / b)}};
    for (int i = 0; i < VXM_COUNT(results); i++) {
        if (results[i].code == code) {
            *value = results[i].value;
            return true;
        }
    }
    return false;
}

typedef struct range {
    double least, most;
} range;

static range spanning(double a, double b, double c, double d)
{
    return (range){fmin(fmin(a, b), fmin(c, d)), fmax(fmax(a, b), fmax(c, d))};
}

static bool may_be_zero(const vxm_term *term)
{
    return term->least <= 0 && term->most >= 0;
}

/* Of the integers that a step can give; a division by zero aside. */
static range range_of(int code, const vxm_term *a, const vxm_term *b)
{
    const double nearest = may_be_zero(a) ? 0 : fmin(fabs(a->least), fabs(a->most));
    const double furthest = fmax(fabs(a->least), fabs(a->most));
    switch (code) {
    case CALC_ADD:
        return (range){a->least + b->least, a->most + b->most};
    case CALC_SUBTRACT:
        return (range){a->least - b->most, a->most - b->least};
    case CALC_MULTIPLY:
        return spanning(a->least * b->least, a->least * b->most, a->most * b->least, a->most * b->most);
    case CALC_REMAINDER:
        return (range){fmin(b->least + 1, 0), fmin(fmax(b->most - 1, 0), a->least >= 0 ? a->most : INFINITY)};
    case CALC_QUOTIENT:
        if (may_be_zero(b))
            return (range){-furthest, furthest};
        return spanning(floor(a->least / b->least), floor(a->least / b->most), floor(a->most / b->least),
                        floor(a->most / b->most));
    case CALC_NEGATE:
        return (range){-a->most, -a->least};
    case CALC_SQUARE:
        return (range){nearest * nearest, furthest * furthest};
    default:
        return (range){nearest, furthest};
    }
}

/* 0 if the step has no form for integers. */
static int long_code(int code)
{
    static const int codes[CALC_QUOTIENT + 1] = {[CALC_ADD] = CALC_LONG_ADD,
                                                 [CALC_SUBTRACT] = CALC_LONG_SUBTRACT,
                                                 [CALC_MULTIPLY] = CALC_LONG_MULTIPLY,
                                                 [CALC_NEGATE] = CALC_LONG_NEGATE,
                                                 [CALC_SQUARE] = CALC_LONG_SQUARE,
                                                 [CALC_ABS] = CALC_LONG_ABS,
                                                 [CALC_REMAINDER] = CALC_LONG_REMAINDER,
                                                 [CALC_QUOTIENT] = CALC_LONG_QUOTIENT};
    return codes[code];
}

static vxm_term *in_floats(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    const vxm_term *first = vxm_float_term(terms, a);
    return vxm_new_term(terms, code, first, vxm_float_term(terms, b), NULL);
}

static vxm_term *in_longs(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    const vxm_term *first = vxm_long_term(terms, a);
    vxm_term *term = vxm_new_term(terms, long_code(code), first, vxm_long_term(terms, b), NULL);
    term->representation = VXM_INT64;
    return term;
}

/* A product that fits a word, as that of labels and a mask does, needs no longer registers. */
static vxm_term *in_words_or_longs(vxm_terms *terms, int code, range values, const vxm_term *a, const vxm_term *b)
{
    if (code != CALC_MULTIPLY || !b || !vxm_fits_a_word(values.least, values.most) || !(a->wide || b->wide) ||
        !a->whole || !b->whole || a->representation == VXM_INT64 || b->representation == VXM_INT64)
        return in_longs(terms, code, a, b);
    const vxm_term *first = vxm_word_term(terms, a);
    vxm_term *term = vxm_new_term(terms, CALC_MULTIPLY_WORD, first, vxm_word_term(terms, b), NULL);
    term->representation = values.least < 0 ? VXM_INT32 : VXM_UINT32;
    return term;
}

static bool is_exact_float(const vxm_term *term)
{
    return !term || (term->whole && term->representation == VXM_FLOAT32);
}

static const vxm_term *on_integers(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    const range values = range_of(code, a, b ? b : a);
    const bool small = vxm_fits_a_float(values.least, values.most);
    const bool floats_do = small && is_exact_float(a) && is_exact_float(b);
    const bool divides = code == CALC_REMAINDER || code == CALC_QUOTIENT;
    const bool labels = a->kind == VXM_LABELS || (b && b->kind == VXM_LABELS);
    const bool wide = a->wide || (b && b->wide);
    if (values.least < -VXM_LARGEST_LONG || values.most > VXM_LARGEST_LONG)
        return in_floats(terms, code, a, b);
    vxm_term *term = floats_do ? in_floats(terms, code, a, b) : in_words_or_longs(terms, code, values, a, b);
    if (divides && b && may_be_zero(b)) /* only a float holds what that gives */
        return floats_do ? term
                         : vxm_watched_float_term(terms, term, labels ? CALC_ROUNDED_LABEL : CALC_ROUNDED_RESULT);
    if (small && !floats_do)
        term = vxm_watched_float_term(terms, term, 0);
    if (!small && !divides && !wide && !labels)
        term->in_floats = in_floats(terms, code, a, b);
    term->whole = term->computed = true;
    term->least = values.least;
    term->most = values.most;
    term->wide = wide;
    term->kind = labels ? VXM_LABELS : VXM_INTENSITIES;
    return term;
}

const vxm_term *vxm_calculate_term(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    double value;
    if (vxm_is_constant(a) && (!b || vxm_is_constant(b)) && fold(code, a->most, b ? b->most : 1, &value))
        return vxm_constant_term(terms, value);
    if (code == CALC_POWER && b && vxm_is_constant(b) && (b->most == 2 || b->most == 0.5)) {
        code = b->most == 2 ? CALC_SQUARE : CALC_SQRT;
        b = NULL;
    }
    if (a->whole && (code == CALC_FLOOR || code == CALC_CEIL || code == CALC_ROUND || code == CALC_TRUNCATE))
        return on_integers(terms, CALC_MULTIPLY, a, vxm_constant_term(terms, 1));
    if (long_code(code) && vxm_is_integer(a) && (!b || vxm_is_integer(b)))
        return on_integers(terms, code, a, b);
    return in_floats(terms, code, a, b);
}
