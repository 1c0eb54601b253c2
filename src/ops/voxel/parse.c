/* From the text of an expression to its terms, by precedence climbing. The recursion is bounded by the limit on
 * nesting. */
#include "base/os.h"
#include "ops/voxel/terms.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define BLANKS " \t\r\n"

enum { EITHER, BOTH, NEGATION, COMPARISON, SUM, PRODUCT, SIGN, POWER };

typedef struct binary {
    const char *text;
    int precedence, code;
} binary;

/* Of two that start alike, the longer is first. */
static const binary binaries[] = {{"or", EITHER, CALC_OR},
                                  {"||", EITHER, CALC_OR},
                                  {"|", EITHER, CALC_OR},
                                  {"and", BOTH, CALC_AND},
                                  {"&&", BOTH, CALC_AND},
                                  {"&", BOTH, CALC_AND},
                                  {"<=", COMPARISON, CALC_AT_MOST},
                                  {"<", COMPARISON, CALC_LESS},
                                  {">=", COMPARISON, CALC_AT_LEAST},
                                  {">", COMPARISON, CALC_GREATER},
                                  {"==", COMPARISON, CALC_EQUAL},
                                  {"!=", COMPARISON, CALC_UNEQUAL},
                                  {"+", SUM, CALC_ADD},
                                  {"-", SUM, CALC_SUBTRACT},
                                  {"**", POWER, CALC_POWER},
                                  {"*", PRODUCT, CALC_MULTIPLY},
                                  {"//", PRODUCT, CALC_QUOTIENT},
                                  {"/", PRODUCT, CALC_DIVIDE},
                                  {"%", PRODUCT, CALC_REMAINDER}};

enum { CLIP = -1, EXACT = -2, TWO_OR_MORE = -1, TWO_OR_THREE = -2 };

typedef struct named {
    const char *name;
    int code, arguments;
    double value; /* of a constant */
} named;

static const named names[] = {
    {"abs", CALC_ABS, 1, 0},
    {"sqrt", CALC_SQRT, 1, 0},
    {"hypot", CALC_LENGTH, TWO_OR_THREE, 0},
    {"exp", CALC_EXP, 1, 0},
    {"log", CALC_LOG, 1, 0},
    {"log2", CALC_LOG2, 1, 0},
    {"log10", CALC_LOG10, 1, 0},
    {"floor", CALC_FLOOR, 1, 0},
    {"ceil", CALC_CEIL, 1, 0},
    {"round", CALC_ROUND, 1, 0},
    {"isnan", CALC_IS_NAN, 1, 0},
    {"isinf", CALC_IS_INFINITE, 1, 0},
    {"isfinite", CALC_IS_FINITE, 1, 0},
    {"pow", CALC_POWER, 2, 0},
    {"power", CALC_POWER, 2, 0},
    {"min", CALC_MIN, TWO_OR_MORE, 0},
    {"minimum", CALC_MIN, TWO_OR_MORE, 0},
    {"max", CALC_MAX, TWO_OR_MORE, 0},
    {"maximum", CALC_MAX, TWO_OR_MORE, 0},
    {"clip", CLIP, 3, 0},
    {"exact", EXACT, 1, 0},
    {"where", CALC_WHERE, 3, 0},
    {"pi", CALC_CONSTANT, 0, M_PI},
    {"nan", CALC_CONSTANT, 0, NAN},
    {"inf", CALC_CONSTANT, 0, INFINITY},
    {"true", CALC_CONSTANT, 0, 1},
    {"false", CALC_CONSTANT, 0, 0},
};

typedef struct parser {
    vxm_runtime *runtime;
    vxm_terms *terms;
    const vxm_term *const *inputs;
    const char *text, *at;
    int nesting;
} parser;

/* Quotes the text from the place of the mistake, without cutting a character of several bytes. */
static void describe(const parser *p, const char *at, const char *problem)
{
    int length = (int)strnlen(at, 24);
    while (length > 0 && (at[length] & 0xc0) == 0x80)
        length--;
    const vxm_phrase place =
        vxm_phrase_of("character %d ('%.*s%s')", (int)(at - p->text) + 1, length, at, at[length] ? "..." : "");
    vxm_record_error(p->runtime, VXM_ERROR_USAGE, "expr, at %s: %s", *at ? place.text : "its end", problem);
}
#define REFUSE(p, at, ...) (describe(p, at, vxm_phrase_of(__VA_ARGS__).text), VXM_ERROR_USAGE)

static void advance(parser *p, size_t length)
{
    p->at += length;
    p->at += strspn(p->at, BLANKS);
}

/* A word must end there too. */
static bool looks_at(const parser *p, const char *token)
{
    const size_t length = strlen(token);
    return strncmp(p->at, token, length) == 0 && !(strspn(token, LETTERS) && strspn(p->at + length, LETTERS DIGITS));
}

static bool takes(parser *p, const char *token)
{
    const bool found = looks_at(p, token);
    if (found)
        advance(p, strlen(token));
    return found;
}

/* For what follows a whole value and is no operator. */
static vxm_status refuse_next(const parser *p, const char *expected)
{
    switch (*p->at) {
    case '^':
        return REFUSE(p, p->at,
                      "^ is a power to some and exclusive or to others. Write a**2 for a power, and "
                      "(a > 0) != (b > 0) for exclusive or");
    case '=':
        return REFUSE(p, p->at, "write == to compare; the expression is the result, and needs no assignment");
    case '?':
        return REFUSE(p, p->at, "write where(condition, then, otherwise) to choose");
    default:
        return REFUSE(p, p->at, "expected %s", expected);
    }
}

static vxm_status parse_from(parser *p, int precedence, const vxm_term **result);

static vxm_status parse_nested(parser *p, int precedence, const vxm_term **result) /* NOLINT(misc-no-recursion) */
{
    if (++p->nesting > VXM_DEEPEST_NESTING)
        return REFUSE(p, p->at, "brackets, signs and powers nest deeper than the limit of %d. Split it into two steps",
                      VXM_DEEPEST_NESTING);
    VXM_TRY(parse_from(p, precedence, result));
    p->nesting--;
    return VXM_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status parse_call(parser *p, const named *function, const char *start, const vxm_term **result)
{
    static const char *const counts[] = {"two or three values", "two or more values", "",
                                         "one value",           "two values",         "three values"};
    const vxm_term *of[3] = {0};
    const bool many = function->arguments == TWO_OR_MORE;
    int count = 0;
    if (!takes(p, "("))
        return REFUSE(p, start, "%s is a function; put its values in brackets", function->name);
    do {
        if (many && count == 2)
            of[0] = vxm_combine_terms(p->terms, function->code, of[0], of[--count]);
        VXM_TRY(parse_nested(p, EITHER, &of[VXM_MIN(count, 2)]));
        count++;
    } while (takes(p, ","));
    if (!takes(p, ")"))
        return refuse_next(p, "an operator, a comma or )");
    const int fewest = function->arguments < 0 ? 2 : function->arguments;
    if (count < fewest || count > fewest + (function->arguments == TWO_OR_THREE))
        return REFUSE(p, start, "%s takes %s, but has %d", function->name, counts[function->arguments - TWO_OR_THREE],
                      count);
    if (function->code == CLIP)
        *result = vxm_combine_terms(p->terms, CALC_MIN, vxm_combine_terms(p->terms, CALC_MAX, of[0], of[1]), of[2]);
    else if (function->code == EXACT)
        *result = vxm_exact_term(p->terms, of[0]);
    else if (function->code == CALC_LENGTH)
        *result = vxm_length_term(p->terms, of[0], of[1], of[2]);
    else if (function->code == CALC_WHERE)
        *result = vxm_where_term(p->terms, of[0], of[1], of[2]);
    else
        *result = vxm_combine_terms(p->terms, function->code, of[0], of[1]);
    return VXM_OK;
}

static vxm_status parse_name(parser *p, const vxm_term **result) /* NOLINT(misc-no-recursion) */
{
    static const char *const letters[] = {"a", "b", "c", "d", "e", "f", NULL};
    const char *known[VXM_COUNT(names) + 1] = {0};
    for (int i = 0; i < VXM_COUNT(names); i++)
        known[i] = names[i].name;
    const char *start = p->at;
    p->at += strncmp(start, "np.", 3) == 0 ? 3 : strncmp(start, "Math.", 5) == 0 ? 5 : 0;
    const size_t length = strspn(p->at, LETTERS DIGITS);
    const vxm_phrase name = vxm_phrase_of("%.*s", (int)VXM_MIN(length, 40), p->at);
    advance(p, length);
    const int input = name.text[0] == *start ? vxm_find_name(name.text, letters) : -1;
    const int index = vxm_find_name(name.text, known);
    if (input >= 0 && !p->inputs[input])
        return REFUSE(p, start, "there is no input %s. Give it, as in --%s FILE", letters[input], letters[input]);
    if (input < 0 && index < 0)
        return REFUSE(p, start, "'%s' is not known. The inputs are a to f; 'voxmill help calc' lists the functions.%s",
                      name.text, length > 1 ? vxm_suggestion(name.text, known).text : "");
    if (input < 0 && names[index].code != CALC_CONSTANT)
        return parse_call(p, &names[index], start, result);
    *result = input >= 0 ? p->inputs[input] : vxm_constant_term(p->terms, names[index].value);
    return VXM_OK;
}

static vxm_status parse_operand(parser *p, const vxm_term **result) /* NOLINT(misc-no-recursion) */
{
    const bool word = takes(p, "not");
    const bool negation = word || takes(p, "!") || takes(p, "~");
    if (negation || takes(p, "-")) {
        VXM_TRY(parse_nested(p, word ? NEGATION : SIGN, result));
        *result = vxm_combine_terms(p->terms, negation ? CALC_NOT : CALC_NEGATE, *result, NULL);
        return VXM_OK;
    }
    if (takes(p, "+"))
        return parse_nested(p, SIGN, result);
    if (takes(p, "(")) {
        VXM_TRY(parse_nested(p, EITHER, result));
        return takes(p, ")") ? VXM_OK : refuse_next(p, "an operator or )");
    }
    if (strspn(p->at, LETTERS))
        return parse_name(p, result);
    if (!strspn(p->at + (*p->at == '.'), DIGITS))
        return REFUSE(p, p->at, "expected a number, an input, a function or (");
    const char *end;
    *result = vxm_constant_term(p->terms, vxm_os_parse_number(p->at, &end));
    advance(p, (size_t)(end - p->at));
    return VXM_OK;
}

static const binary *next_binary(const parser *p)
{
    for (const binary *found = binaries; found < binaries + VXM_COUNT(binaries); found++) {
        if (looks_at(p, found->text))
            return found;
    }
    return NULL;
}

static bool is_bit_pattern(const vxm_term *term)
{
    return term->code == CALC_CONSTANT && term->most != 0 && term->most != 1;
}

/* Takes operators of this precedence or higher. As in Python, 1 < a < 5 is 1 < a and a < 5. */
static vxm_status parse_from(parser *p, int precedence, const vxm_term **result) /* NOLINT(misc-no-recursion) */
{
    const vxm_term *compared = NULL;
    VXM_TRY(parse_operand(p, result));
    for (const binary *next = next_binary(p); next && next->precedence >= precedence; next = next_binary(p)) {
        const char *start = p->at;
        const vxm_term *right;
        advance(p, strlen(next->text));
        VXM_TRY(next->precedence == POWER ? parse_nested(p, SIGN, &right)
                                          : parse_from(p, next->precedence + 1, &right));
        if (next->precedence <= BOTH && !next->text[1] && (is_bit_pattern(*result) || is_bit_pattern(right)))
            return REFUSE(p, start,
                          "%s joins conditions, and does not work on bits. To test the bit of value 4, write "
                          "a // 4 %% 2 == 1",
                          next->text);
        const bool chained = compared && next->precedence == COMPARISON;
        const vxm_term *made = vxm_combine_terms(p->terms, next->code, chained ? compared : *result, right);
        *result = chained ? vxm_combine_terms(p->terms, CALC_AND, *result, made) : made;
        compared = next->precedence == COMPARISON ? right : NULL;
    }
    return VXM_OK;
}

vxm_status vxm_parse_expression(vxm_runtime *runtime, vxm_terms *terms, const char *text,
                                const vxm_term *const inputs[VXM_MAX_INPUTS], const vxm_term **result)
{
    parser p = {.runtime = runtime, .terms = terms, .inputs = inputs, .text = text, .at = text};
    advance(&p, 0);
    VXM_TRY(parse_from(&p, EITHER, result));
    if (*p.at == ')')
        return REFUSE(&p, p.at, "this ) closes nothing");
    return *p.at ? refuse_next(&p, "an operator, such as * or +") : VXM_OK;
}
