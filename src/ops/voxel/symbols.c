/* From the symbols of an expression to terms: coordinates, noise and casts, and the choice among the other kinds. */
#include "ops/voxel/representation.h"

const char *const vxm_voxel_variables[] = {"a", "b",       "c", "d",     "e",      "f",     "x", "y",
                                           "z", "channel", "t", "width", "height", "depth", NULL};

static vxm_term *leaf(vxm_terms *terms, int code, int word)
{
    vxm_term *term = vxm_new_term(terms, code, NULL, NULL, NULL);
    term->word = (uint32_t)word;
    return term;
}

/* Of a term that gives the word of an integer within that range. */
static vxm_term *as_integer(vxm_terms *terms, vxm_term *word, double least, double most)
{
    const bool small = vxm_fits_a_float(least, most);
    vxm_term *term = small ? vxm_new_term(terms, CALC_FROM_SIGNED, word, NULL, NULL) : word;
    term->representation = small ? VXM_FLOAT32 : least < 0 ? VXM_INT32 : VXM_UINT32;
    term->whole = true;
    term->wide = !small;
    term->least = least;
    term->most = most;
    return term;
}

/* `index` counts from x. */
static const vxm_term *coordinate(vxm_terms *terms, int index, const int64_t size[VXM_AXES])
{
    if (index >= VXM_AXES)
        return vxm_constant_term(terms, (double)size[index - VXM_AXES]);
    vxm_term *word = index < VXM_C ? leaf(terms, CALC_POSITION, index) : leaf(terms, CALC_OF_FRAME, index - VXM_C);
    return as_integer(terms, word, 0, (double)size[index] - 1);
}

/* Each draw of a formula has a number of its own. */
static const vxm_term *uniform(vxm_terms *terms, int draw)
{
    const vxm_term *keyed[2];
    for (int i = 0; i < 2; i++) {
        const vxm_term *key = leaf(terms, CALC_OF_FRAME, VXM_FRAME_KEYS + 2 * draw + i);
        keyed[i] = vxm_new_term(terms, CALC_ADD_WORD, leaf(terms, CALC_POSITION, VXM_Y + i), key, NULL);
    }
    return vxm_new_term(terms, CALC_RANDOM, leaf(terms, CALC_POSITION, VXM_X), keyed[0], keyed[1]);
}

static const vxm_term *with_constant(vxm_terms *terms, int code, double constant, const vxm_term *term)
{
    return vxm_combine_terms(terms, code, vxm_constant_term(terms, constant), term);
}

/* Box and Muller: sqrt(-2 log(1 - u)) cos(2 pi v). */
static const vxm_term *normal(vxm_terms *terms, int draw)
{
    const vxm_term *logarithm =
        vxm_combine_terms(terms, CALC_LOG, with_constant(terms, CALC_SUBTRACT, 1, uniform(terms, draw)), NULL);
    const vxm_term *radius =
        vxm_combine_terms(terms, CALC_SQRT, with_constant(terms, CALC_MULTIPLY, -2, logarithm), NULL);
    const vxm_term *angle = with_constant(terms, CALC_MULTIPLY, 2 * M_PI, uniform(terms, draw + 1));
    return vxm_combine_terms(terms, CALC_MULTIPLY, radius, vxm_combine_terms(terms, CALC_COS, angle, NULL));
}

static const vxm_term *clipped(vxm_terms *terms, const vxm_term *term, const vxm_term *low, const vxm_term *high)
{
    return vxm_combine_terms(terms, CALC_MIN, vxm_combine_terms(terms, CALC_MAX, term, low), high);
}

static vxm_term *cast_integer(vxm_terms *terms, const vxm_term *term, vxm_type type)
{
    const double least = (double)vxm_smallest_integer(type), most = (double)vxm_largest_integer(type);
    vxm_term *made = terms->next++;
    if (term->whole && term->least >= least && term->most <= most) {
        *made = *term;
    } else if (term->whole && term->kind == VXM_LABELS) { /* which must not merge */
        made = vxm_new_term(terms, CALC_LONG_TO_WORD, vxm_long_term(terms, term), NULL, NULL);
        made->word = type;
        made = as_integer(terms, made, least, most);
        made->kind = VXM_LABELS;
    } else if (term->whole) {
        *made = *clipped(terms, term, vxm_constant_term(terms, least), vxm_constant_term(terms, most));
        made->least = fmin(fmax(term->least, least), most);
        made->most = fmax(fmin(term->most, most), least);
    } else {
        made = vxm_new_term(terms, CALC_SATURATE, vxm_float_term(terms, term), NULL, NULL);
        made->word = type;
        made = as_integer(terms, made, least, most);
    }
    return made;
}

static const vxm_term *cast(vxm_terms *terms, const vxm_term *term, vxm_type type)
{
    vxm_term *made;
    if (type == VXM_FLOAT32)
        made = vxm_new_term(terms, CALC_MULTIPLY, vxm_float_term(terms, term), vxm_constant_term(terms, 1), NULL);
    else
        made = cast_integer(terms, term, type);
    made->is_cast = true;
    made->cast = type;
    return made;
}

static const vxm_term *function_term(vxm_terms *terms, const vxm_symbol *symbol, const vxm_term *const of[3],
                                     int *draws)
{
    switch (symbol->code) {
    case CALC_CONSTANT:
        return vxm_constant_term(terms, symbol->value);
    case CALC_RANDOM:
        return uniform(terms, (*draws)++);
    case SYNTAX_NORMAL:
        *draws += 2;
        return normal(terms, *draws - 2);
    case SYNTAX_CLIP:
        return clipped(terms, of[0], of[1], of[2]);
    case SYNTAX_EXACT:
        return vxm_exact_term(terms, of[0]);
    case SYNTAX_CAST:
        return of[0] ? cast(terms, of[0], (vxm_type)symbol->value) : NULL;
    case SYNTAX_ATAN:
        return vxm_combine_terms(terms, CALC_ATAN2, of[0], vxm_constant_term(terms, 1));
    case CALC_LENGTH:
        return vxm_length_term(terms, of[0], of[1], of[2]);
    case CALC_WHERE:
        return vxm_where_term(terms, of[0], of[1], of[2]);
    default:
        return vxm_combine_terms(terms, symbol->code, of[0], of[1]);
    }
}

vxm_status vxm_term_of_syntax(vxm_owner *owner, vxm_terms *terms, const vxm_syntax *syntax,
                              const vxm_term *const inputs[VXM_MAX_INPUTS], const int64_t size[VXM_AXES],
                              const vxm_term **result)
{
    const vxm_term **made;
    int draws = 0;
    VXM_NEW(owner, made, syntax->count); /* NOLINT(bugprone-sizeof-expression) */
    for (int i = 0; i < syntax->count; i++) {
        const vxm_symbol *symbol = &syntax->symbols[i];
        const vxm_term *of[3] = {0};
        for (int operand = 0; operand < symbol->count; operand++)
            of[operand] = made[symbol->of[operand]];
        if (symbol->code != CALC_INPUT)
            made[i] = function_term(terms, symbol, of, &draws);
        else if (symbol->value < VXM_MAX_INPUTS)
            made[i] = inputs[(int)symbol->value];
        else
            made[i] = coordinate(terms, (int)symbol->value - VXM_MAX_INPUTS, size);
    }
    *result = made[syntax->count - 1];
    return VXM_OK;
}
