/* Comparisons, logic and choices among terms, all of which are exact for integers. */
#include "ops/voxel/representation.h"

static const vxm_term *truth(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    vxm_term *term = vxm_new_term(terms, code, a, b, NULL);
    term->whole = term->keeps_type = true;
    term->most = 1;
    term->kind = VXM_MASK;
    return term;
}

/* A whole number, or NaN, that compares with any integer as a constant with a fraction does. */
static double whole_bound(const vxm_term *constant, int code, bool on_the_right)
{
    if (code == CALC_EQUAL || code == CALC_UNEQUAL)
        return NAN;
    const bool up = (code == CALC_LESS || code == CALC_AT_LEAST) == on_the_right;
    return up ? ceil(constant->most) : floor(constant->most);
}

/* A constant that compares with any word as this one does, and that its register holds exactly. */
static const vxm_term *bound_for_integers(vxm_terms *terms, const vxm_term *term, int code, bool on_the_right)
{
    if (!vxm_is_constant(term) || term->whole)
        return term;
    const double bound = whole_bound(term, code, on_the_right);
    return vxm_constant_term(terms, vxm_fits_a_word(bound, bound) ? bound : bound * INFINITY);
}

/* At least one of them is an int64. */
static const vxm_term *compare_longs(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    const bool swapped = a->representation != VXM_INT64;
    const vxm_term *other = swapped ? a : b;
    if (vxm_is_constant(other) && other->most != floor(other->most))
        other = vxm_constant_term(terms, whole_bound(other, code, !swapped));
    const bool integer = vxm_is_integer(other);
    const vxm_term *order = vxm_new_term(terms, integer ? CALC_LONG_ORDER : CALC_LONG_ORDER_FLOAT, swapped ? b : a,
                                         integer ? vxm_long_term(terms, other) : other, NULL);
    const vxm_term *zero = vxm_constant_term(terms, 0);
    return swapped ? truth(terms, code, zero, order) : truth(terms, code, order, zero);
}

/* No other integer is rounded to it or past it. */
static bool is_small_integer(const vxm_term *term)
{
    return term->whole && term->least > -0x1p24 && term->most < 0x1p24;
}

static const vxm_term *compare(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    if (a->representation == VXM_INT64 || b->representation == VXM_INT64)
        return compare_longs(terms, code, a, b);
    /* As NumPy compares: a constant beside a float32 is rounded to one. */
    if (a->whole)
        b = bound_for_integers(terms, b, code, true);
    else if (vxm_is_constant(b) && !vxm_is_constant(a))
        b = vxm_float_term(terms, b);
    if (b->whole)
        a = bound_for_integers(terms, a, code, false);
    else if (vxm_is_constant(a) && !vxm_is_constant(b))
        a = vxm_float_term(terms, a);
    if ((a->representation == VXM_FLOAT32 && b->representation == VXM_FLOAT32) || is_small_integer(a) ||
        is_small_integer(b)) {
        a = vxm_rounded_term(terms, a);
        return truth(terms, code, a, vxm_rounded_term(terms, b));
    }
    vxm_term *order = vxm_new_term(terms, CALC_ORDER, a, b, NULL);
    order->word = a->representation | b->representation << 8;
    return truth(terms, code, order, vxm_constant_term(terms, 0));
}

static bool suits_a_mask(const vxm_term *term)
{
    return vxm_is_constant(term) ? term->most == 0 || term->most == 1 : term->kind == VXM_MASK;
}

static vxm_kind kind_of_choice(const vxm_term *a, const vxm_term *b)
{
    if (a->kind == VXM_LABELS || b->kind == VXM_LABELS)
        return VXM_LABELS;
    return suits_a_mask(a) && suits_a_mask(b) && !(vxm_is_constant(a) && vxm_is_constant(b)) ? VXM_MASK
                                                                                             : VXM_INTENSITIES;
}

/* The step that takes one of two values of one representation: by a condition, or as their minimum or maximum. */
static vxm_term *choice_in(vxm_terms *terms, vxm_type form, int code, const vxm_term *condition, const vxm_term *a,
                           const vxm_term *b)
{
    const vxm_term *(*convert)(vxm_terms *, const vxm_term *) = vxm_float_term;
    if (form == VXM_INT64) {
        convert = vxm_long_term;
        code = condition ? CALC_LONG_WHERE : code == CALC_MIN ? CALC_LONG_MIN : CALC_LONG_MAX;
    } else if (form != VXM_FLOAT32) {
        convert = vxm_word_term;
        code = condition ? CALC_WHERE : code == CALC_MIN ? CALC_MIN_WORD : CALC_MAX_WORD;
    }
    const vxm_term *first = convert(terms, a);
    const vxm_term *second = convert(terms, b);
    vxm_term *term = condition ? vxm_new_term(terms, code, condition, first, second)
                               : vxm_new_term(terms, code, first, second, NULL);
    term->word = first->representation | second->representation << 8;
    term->representation = form;
    term->keeps_type = condition;
    return term;
}

static const vxm_term *choose_integer(vxm_terms *terms, int code, const vxm_term *condition, const vxm_term *a,
                                      const vxm_term *b)
{
    double least = fmin(a->least, b->least);
    double most = fmax(a->most, b->most);
    if (!vxm_fits_a_word(least, most)) {
        least = code == CALC_MAX ? fmax(a->least, b->least) : least;
        most = code == CALC_MIN ? fmin(a->most, b->most) : most;
    }
    vxm_type form = least < 0 ? VXM_INT32 : VXM_UINT32;
    if (!vxm_fits_a_word(least, most) || !a->whole || !b->whole || a->representation == VXM_INT64 ||
        b->representation == VXM_INT64)
        form = VXM_INT64;
    else if (a->representation == VXM_FLOAT32 && b->representation == VXM_FLOAT32)
        form = VXM_FLOAT32;
    vxm_term *term = choice_in(terms, form, code, condition, a, b);
    term->whole = true;
    term->least = least;
    term->most = most;
    term->kind = kind_of_choice(a, b);
    term->wide = a->wide || b->wide;
    term->computed = a->computed || b->computed || !a->whole || !b->whole;
    if (form == VXM_INT64 && !term->wide && term->kind != VXM_LABELS)
        term->in_floats = choice_in(terms, VXM_FLOAT32, code, condition, a, b);
    return term;
}

static const vxm_term *choose(vxm_terms *terms, int code, const vxm_term *condition, const vxm_term *a,
                              const vxm_term *b)
{
    if (vxm_is_integer(a) && vxm_is_integer(b))
        return choose_integer(terms, code, condition, a, b);
    vxm_term *term = choice_in(terms, VXM_FLOAT32, code, condition, a, b);
    /* Labels that are stored as floats stay labels too, beside a whole number. */
    const bool float_labels = (a->kind == VXM_LABELS && vxm_is_constant(b) && b->whole) ||
                              (b->kind == VXM_LABELS && vxm_is_constant(a) && a->whole);
    term->kind = float_labels ? VXM_LABELS : VXM_INTENSITIES;
    return term;
}

const vxm_term *vxm_where_term(vxm_terms *terms, const vxm_term *condition, const vxm_term *a, const vxm_term *b)
{
    return choose(terms, CALC_WHERE, vxm_rounded_term(terms, condition), a, b);
}

const vxm_term *vxm_length_term(vxm_terms *terms, const vxm_term *a, const vxm_term *b, const vxm_term *c)
{
    const vxm_term *first = vxm_float_term(terms, a);
    const vxm_term *second = vxm_float_term(terms, b);
    return vxm_new_term(terms, CALC_LENGTH, first, second, c ? vxm_float_term(terms, c) : vxm_constant_term(terms, 0));
}

const vxm_term *vxm_combine_terms(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b)
{
    if (b && (code == CALC_MIN || code == CALC_MAX))
        return choose(terms, code, NULL, a, b);
    if (b && code >= CALC_LESS && code <= CALC_UNEQUAL)
        return compare(terms, code, a, b);
    if (code < CALC_AND || code > CALC_IS_FINITE)
        return vxm_calculate_term(terms, code, a, b);
    const vxm_term *first = vxm_rounded_term(terms, a);
    return truth(terms, code, first, vxm_rounded_term(terms, b));
}
