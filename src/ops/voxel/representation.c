/* The forms of an expression's terms. A float32 holds small integers exactly, a word those of 32 bits, and an int64
 * what arithmetic makes of those. */
#include "ops/voxel/representation.h"

static vxm_type representation_for(double least, double most)
{
    return vxm_fits_a_float(least, most) ? VXM_FLOAT32 : least < 0 ? VXM_INT32 : VXM_UINT32;
}

/* The operand that needs most registers is computed first, and each holds one while the later ones are. */
vxm_term *vxm_new_term(vxm_terms *terms, int code, const vxm_term *a, const vxm_term *b, const vxm_term *c)
{
    vxm_term *term = terms->next++;
    *term = (vxm_term){.code = code, .of = {a, b, c}, .steps = 1, .registers = 1, .representation = VXM_FLOAT32};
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

static vxm_term *constant_in(vxm_terms *terms, double value, vxm_type representation)
{
    vxm_term *term = vxm_new_term(terms, CALC_CONSTANT, NULL, NULL, NULL);
    term->least = term->most = value;
    term->representation = representation;
    term->word = representation == VXM_FLOAT32 ? vxm_float_bits((float)value) : (uint32_t)(int64_t)value;
    return term;
}

const vxm_term *vxm_constant_term(vxm_terms *terms, double value)
{
    const bool whole = value == floor(value) && vxm_fits_a_word(value, value);
    vxm_term *term = constant_in(terms, value, whole ? representation_for(value, value) : VXM_FLOAT32);
    term->whole = whole;
    return term;
}

const vxm_term *vxm_input_term(vxm_terms *terms, int input, const vxm_info *info)
{
    vxm_term *term = vxm_new_term(terms, CALC_INPUT, NULL, NULL, NULL);
    term->word = (uint32_t)input;
    term->kind = info->kind;
    term->whole = info->type != VXM_FLOAT32;
    if (term->whole) {
        term->least = (double)vxm_smallest_integer(info->type);
        term->most = (double)vxm_largest_integer(info->type);
        term->representation = representation_for(term->least, term->most);
        term->wide = term->representation != VXM_FLOAT32;
    }
    return term;
}

/* A step holds 32 bits of a constant, so a longer one is put together. */
static const vxm_term *long_constant(vxm_terms *terms, double value)
{
    if (value >= 0 && value <= UINT32_MAX)
        return constant_in(terms, value, VXM_UINT32);
    const double high = floor(value / 0x1p31);
    const vxm_term *scaled =
        vxm_new_term(terms, CALC_LONG_MULTIPLY,
                     vxm_new_term(terms, CALC_LONG_OF_SIGNED, constant_in(terms, high, VXM_INT32), NULL, NULL),
                     constant_in(terms, 0x1p31, VXM_UINT32), NULL);
    return vxm_new_term(terms, CALC_LONG_ADD, scaled, constant_in(terms, value - high * 0x1p31, VXM_UINT32), NULL);
}

/* The high half of a register with an unsigned word is 0 already. */
const vxm_term *vxm_long_term(vxm_terms *terms, const vxm_term *term)
{
    if (!term || term->representation == VXM_INT64 || term->representation == VXM_UINT32)
        return term;
    if (!vxm_is_constant(term))
        return vxm_new_term(terms, term->representation == VXM_INT32 ? CALC_LONG_OF_SIGNED : CALC_LONG_OF_FLOAT, term,
                            NULL, NULL);
    if (term->most < 0 && term->most >= INT32_MIN)
        return vxm_new_term(terms, CALC_LONG_OF_SIGNED, constant_in(terms, term->most, VXM_INT32), NULL, NULL);
    return long_constant(terms, term->most);
}

vxm_term *vxm_watched_float_term(vxm_terms *terms, const vxm_term *term, uint32_t finding)
{
    vxm_term *made = vxm_new_term(terms, CALC_LONG_TO_FLOAT, vxm_long_term(terms, term), NULL, NULL);
    made->word = finding;
    return made;
}

const vxm_term *vxm_rounded_term(vxm_terms *terms, const vxm_term *term)
{
    if (!term || term->representation == VXM_FLOAT32)
        return term;
    if (vxm_is_constant(term))
        return constant_in(terms, term->most, VXM_FLOAT32);
    if (term->representation == VXM_INT64)
        return vxm_watched_float_term(terms, term, 0);
    return vxm_new_term(terms, term->representation == VXM_INT32 ? CALC_FROM_SIGNED : CALC_FROM_UNSIGNED, term, NULL,
                        NULL);
}

const vxm_term *vxm_float_term(vxm_terms *terms, const vxm_term *term)
{
    if (term && term->in_floats)
        return term->in_floats;
    if (term && term->representation != VXM_FLOAT32 && term->kind == VXM_LABELS)
        return vxm_watched_float_term(terms, term, CALC_ROUNDED_LABEL);
    return vxm_rounded_term(terms, term);
}

const vxm_term *vxm_word_term(vxm_terms *terms, const vxm_term *term)
{
    if (term->representation != VXM_FLOAT32)
        return term;
    if (vxm_is_constant(term))
        return constant_in(terms, term->most, VXM_INT32);
    vxm_term *word = vxm_new_term(terms, CALC_TO_INTEGER, term, NULL, NULL);
    word->representation = VXM_INT32;
    return word;
}

const vxm_term *vxm_exact_term(vxm_terms *terms, const vxm_term *term)
{
    vxm_term *marked = terms->next++;
    *marked = *term;
    marked->exact = true;
    return marked;
}

static bool is_stored_as_integer(const vxm_term *term)
{
    if (!term->whole || term->kind == VXM_LABELS || term->exact)
        return term->whole;
    if (!vxm_fits_a_word(term->least, term->most))
        return false;
    if (term->computed)
        return term->wide && !vxm_fits_a_float(term->least, term->most);
    return term->keeps_type || term->representation != VXM_FLOAT32;
}

const vxm_term *vxm_result_term(vxm_terms *terms, const vxm_term *term, vxm_info *info)
{
    if (term->is_cast) {
        info->type = term->cast;
        info->kind = term->kind;
        return term->cast == VXM_FLOAT32 ? term : vxm_word_term(terms, term);
    }
    term = vxm_is_constant(term) ? constant_in(terms, term->most, VXM_FLOAT32) : term;
    if (!is_stored_as_integer(term)) {
        info->kind = term->keeps_type ? term->kind : VXM_INTENSITIES;
        info->type = VXM_FLOAT32;
        const bool may_round = term->wide && !vxm_fits_a_float(term->least, term->most);
        return may_round ? vxm_watched_float_term(terms, term, CALC_ROUNDED_RESULT) : vxm_float_term(terms, term);
    }
    info->kind = term->kind;
    if (!vxm_fits_a_word(term->least, term->most)) {
        vxm_term *checked = vxm_new_term(terms, CALC_LONG_TO_WORD, term, NULL, NULL);
        info->type = term->least < 0 ? VXM_INT32 : VXM_UINT32;
        checked->word = info->type;
        return checked;
    }
    info->type = VXM_UINT8;
    while (term->least < (double)vxm_smallest_integer(info->type) ||
           term->most > (double)vxm_largest_integer(info->type))
        info->type++;
    return vxm_word_term(terms, term);
}
