/* The types of an expression's terms. Arithmetic is in float32, which also holds small integers exactly. Wider integers
 * stay words for as long as they are only compared and chosen among. */
#include "ops/voxel/terms.h"

#include <math.h>

static bool is_constant(const vxm_term *term)
{
    return term->code == CALC_CONSTANT;
}

static vxm_type form_for(double least, double most)
{
    return least >= -0x1p24 && most <= 0x1p24 ? VXM_FLOAT32 : least < 0 ? VXM_INT32 : VXM_UINT32;
}

static bool fits_a_word(double least, double most)
{
    return least >= INT32_MIN && most <= (least < 0 ? INT32_MAX : (double)UINT32_MAX);
}

/* The operand that needs most registers is computed first, and each holds one while the later ones are. */
static vxm_term *new_term(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b, const vxm_term *c)
{
    vxm_term *term = terms->next++;
    *term = (vxm_term){.code = code, .of = {a, b, c}, .steps = 1, .registers = 1, .form = VXM_FLOAT32};
    term->count = c ? 3 : b ? 2 : a != NULL;
    for (int i = 0; i < term->count; i++) {
        int held = 0;
        for (int other = 0; other < term->count; other++)
            held += other != i && term->of[other]->registers >= term->of[i]->registers;
        term->registers = VXM_MAX(term->registers, term->of[i]->registers + held);
        term->steps = VXM_MIN(term->steps + term->of[i]->steps, VXM_MOST_STEPS + 1);
    }
    return term;
}

static vxm_term *constant_in(vxm_terms *terms, double value, vxm_type form)
{
    vxm_term *term = new_term(terms, CALC_CONSTANT, NULL, NULL, NULL);
    term->least = term->most = value;
    term->form = form;
    term->word = form == VXM_FLOAT32 ? vxm_float_bits((float)value) : (uint32_t)(int64_t)value;
    return term;
}

const vxm_term *vxm_constant_term(vxm_terms *terms, double value)
{
    const bool whole = value == floor(value) && fits_a_word(value, value);
    vxm_term *term = constant_in(terms, value, whole ? form_for(value, value) : VXM_FLOAT32);
    term->whole = whole;
    return term;
}

const vxm_term *vxm_input_term(vxm_terms *terms, int input, const vxm_info *info)
{
    vxm_term *term = new_term(terms, CALC_INPUT, NULL, NULL, NULL);
    term->word = (uint32_t)input;
    term->kind = info->kind;
    term->whole = info->type != VXM_FLOAT32;
    if (term->whole) {
        term->least = (double)vxm_smallest_integer(info->type);
        term->most = (double)vxm_largest_integer(info->type);
        term->form = form_for(term->least, term->most);
    }
    return term;
}

/* As a float, where rounding does no harm. */
static const vxm_term *rounded(vxm_terms *terms, const vxm_term *term)
{
    if (!term || term->form == VXM_FLOAT32)
        return term;
    if (is_constant(term))
        return constant_in(terms, term->most, VXM_FLOAT32);
    return new_term(terms, term->form == VXM_INT32 ? CALC_FROM_SIGNED : CALC_FROM_UNSIGNED, term, NULL, NULL);
}

static const vxm_term *as_float(vxm_terms *terms, const vxm_term *term)
{
    terms->rounds_labels |= term && term->form != VXM_FLOAT32 && term->kind == VXM_LABELS;
    return rounded(terms, term);
}

/* The term must be whole. */
static const vxm_term *as_word(vxm_terms *terms, const vxm_term *term)
{
    if (term->form != VXM_FLOAT32)
        return term;
    if (is_constant(term))
        return constant_in(terms, term->most, VXM_INT32);
    vxm_term *word = new_term(terms, CALC_TO_INTEGER, term, NULL, NULL);
    word->form = VXM_INT32;
    return word;
}

static const vxm_term *truth(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    vxm_term *term = new_term(terms, code, a, b, NULL);
    term->whole = term->keeps_type = true;
    term->most = 1;
    term->kind = VXM_MASK;
    return term;
}

/* A constant that compares with any integer as this one does, and that its register holds exactly. */
static const vxm_term *bound_for_integers(vxm_terms *terms, const vxm_term *term, int code, bool on_the_right)
{
    if (!is_constant(term) || term->whole)
        return term;
    if (code == CALC_EQUAL || code == CALC_UNEQUAL)
        return vxm_constant_term(terms, NAN);
    const bool up = (code == CALC_LESS || code == CALC_AT_LEAST) == on_the_right;
    const double bound = up ? ceil(term->most) : floor(term->most);
    return vxm_constant_term(terms, fits_a_word(bound, bound) ? bound : bound * INFINITY);
}

/* No other integer is rounded to it or past it. */
static bool is_small_integer(const vxm_term *term)
{
    return term->whole && term->least > -0x1p24 && term->most < 0x1p24;
}

static const vxm_term *compare(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    /* As NumPy compares: a constant beside a float32 is rounded to one. */
    if (a->whole)
        b = bound_for_integers(terms, b, code, true);
    else if (is_constant(b) && !is_constant(a))
        b = as_float(terms, b);
    if (b->whole)
        a = bound_for_integers(terms, a, code, false);
    else if (is_constant(a) && !is_constant(b))
        a = as_float(terms, a);
    if ((a->form == VXM_FLOAT32 && b->form == VXM_FLOAT32) || is_small_integer(a) || is_small_integer(b)) {
        a = rounded(terms, a);
        return truth(terms, code, a, rounded(terms, b));
    }
    vxm_term *order = new_term(terms, CALC_ORDER, a, b, NULL);
    order->word = a->form | b->form << 8;
    return truth(terms, code, order, vxm_constant_term(terms, 0));
}

static bool suits_a_mask(const vxm_term *term)
{
    return is_constant(term) ? term->most == 0 || term->most == 1 : term->kind == VXM_MASK;
}

static vxm_kind kind_of_choice(const vxm_term *a, const vxm_term *b)
{
    if (a->kind == VXM_LABELS || b->kind == VXM_LABELS)
        return VXM_LABELS;
    return suits_a_mask(a) && suits_a_mask(b) && !(is_constant(a) && is_constant(b)) ? VXM_MASK : VXM_INTENSITIES;
}

/* One of two values: by a condition, or as their minimum or maximum. */
static const vxm_term *choose(vxm_terms *terms, int code, const vxm_term *condition, const vxm_term *a,
                              const vxm_term *b)
{
    double least = fmin(a->least, b->least);
    double most = fmax(a->most, b->most);
    if (!fits_a_word(least, most)) {
        least = code == CALC_MAX ? fmax(a->least, b->least) : least;
        most = code == CALC_MIN ? fmin(a->most, b->most) : most;
    }
    const bool whole = a->whole && b->whole && fits_a_word(least, most);
    const bool words = whole && (a->form != VXM_FLOAT32 || b->form != VXM_FLOAT32);
    const vxm_term *first = words ? as_word(terms, a) : as_float(terms, a);
    const vxm_term *second = words ? as_word(terms, b) : as_float(terms, b);
    const int on_words = code == CALC_MIN ? CALC_MIN_WORD : CALC_MAX_WORD;
    vxm_term *term = condition ? new_term(terms, code, condition, first, second)
                               : new_term(terms, words ? on_words : code, first, second, NULL);
    term->word = first->form | second->form << 8;
    term->form = !words ? VXM_FLOAT32 : least < 0 ? VXM_INT32 : VXM_UINT32;
    term->whole = whole;
    term->least = least;
    term->most = most;
    term->keeps_type = condition;
    /* Labels that are stored as floats stay labels too, beside a whole number. */
    const bool float_labels = (a->kind == VXM_LABELS && !a->whole && is_constant(b) && b->whole) ||
                              (b->kind == VXM_LABELS && !b->whole && is_constant(a) && a->whole);
    term->kind = whole || float_labels ? kind_of_choice(a, b) : VXM_INTENSITIES;
    return term;
}

const vxm_term *vxm_where_term(vxm_terms *terms, const vxm_term *condition, const vxm_term *a, const vxm_term *b)
{
    return choose(terms, CALC_WHERE, rounded(terms, condition), a, b);
}

/* Arithmetic among constants is done here, in doubles, so that 2**24 + 1 is what it says. */
static bool fold(int code, double a, double b, double *value)
{
    const double rest = fmod(a, b) + (fmod(a, b) != 0 && (a < 0) != (b < 0) ? b : 0);
    const struct {
        int code;
        double value;
    } results[] = {{CALC_ADD, a + b},      {CALC_SUBTRACT, a - b},
                   {CALC_MULTIPLY, a * b}, {CALC_DIVIDE, a / b},
                   {CALC_NEGATE, 0 - a},   {CALC_POWER, pow(a, b)},
                   {CALC_REMAINDER, rest}, {CALC_QUOTIENT, b == 0 || isinf(b) ? a / b : rint((a - rest) / b)}};
    for (int i = 0; i < VXM_COUNT(results); i++) {
        if (results[i].code == code) {
            *value = results[i].value;
            return true;
        }
    }
    return false;
}

static const vxm_term *calculate(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    double value;
    if (is_constant(a) && (!b || is_constant(b)) && fold(code, a->most, b ? b->most : 1, &value))
        return vxm_constant_term(terms, value);
    if (code == CALC_POWER && b && is_constant(b) && (b->most == 2 || b->most == 0.5))
        return new_term(terms, b->most == 2 ? CALC_SQUARE : CALC_SQRT, as_float(terms, a), NULL, NULL);
    const vxm_term *first = as_float(terms, a);
    return new_term(terms, code, first, as_float(terms, b), NULL);
}

const vxm_term *vxm_combine_terms(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    if (b && (code == CALC_MIN || code == CALC_MAX))
        return choose(terms, code, NULL, a, b);
    if (b && code >= CALC_LESS && code <= CALC_UNEQUAL)
        return compare(terms, code, a, b);
    if (code < CALC_AND || code > CALC_IS_FINITE)
        return calculate(terms, code, a, b);
    const vxm_term *first = rounded(terms, a);
    return truth(terms, code, first, rounded(terms, b));
}

const vxm_term *vxm_result_term(vxm_terms *terms, const vxm_term *term, vxm_info *info)
{
    term = is_constant(term) ? constant_in(terms, term->most, VXM_FLOAT32) : term;
    const bool integer = term->whole && (term->keeps_type || term->form != VXM_FLOAT32 || term->kind == VXM_LABELS);
    info->kind = integer || term->keeps_type ? term->kind : VXM_INTENSITIES;
    info->type = integer ? VXM_UINT8 : VXM_FLOAT32;
    while (integer && (term->least < (double)vxm_smallest_integer(info->type) ||
                       term->most > (double)vxm_largest_integer(info->type)))
        info->type++;
    return integer ? as_word(terms, term) : term;
}
