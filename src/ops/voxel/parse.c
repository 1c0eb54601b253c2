/* From the text of an expression to its symbols, by precedence climbing. The recursion is bounded by the limit on
 * nesting. */
#include "base/os.h"
#include "ops/voxel/syntax.h"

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

enum { TWO_OR_MORE = -1, TWO_OR_THREE = -2 };

typedef struct named {
    const char *name;
    int code, arguments;
    double value; /* of a constant; or the type of a cast */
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
    {"clip", SYNTAX_CLIP, 3, 0},
    {"exact", SYNTAX_EXACT, 1, 0},
    {"where", CALC_WHERE, 3, 0},
    {"trunc", CALC_TRUNCATE, 1, 0},
    {"sin", CALC_SIN, 1, 0},
    {"cos", CALC_COS, 1, 0},
    {"tan", CALC_TAN, 1, 0},
    {"asin", CALC_ASIN, 1, 0},
    {"arcsin", CALC_ASIN, 1, 0},
    {"acos", CALC_ACOS, 1, 0},
    {"arccos", CALC_ACOS, 1, 0},
    {"atan", SYNTAX_ATAN, 1, 0},
    {"arctan", SYNTAX_ATAN, 1, 0},
    {"atan2", CALC_ATAN2, 2, 0},
    {"arctan2", CALC_ATAN2, 2, 0},
    {"random", CALC_RANDOM, 0, 0},
    {"normal", SYNTAX_NORMAL, 0, 0},
    {"uint8", SYNTAX_CAST, 1, VXM_UINT8},
    {"int8", SYNTAX_CAST, 1, VXM_INT8},
    {"uint16", SYNTAX_CAST, 1, VXM_UINT16},
    {"int16", SYNTAX_CAST, 1, VXM_INT16},
    {"uint32", SYNTAX_CAST, 1, VXM_UINT32},
    {"int32", SYNTAX_CAST, 1, VXM_INT32},
    {"float32", SYNTAX_CAST, 1, VXM_FLOAT32},
    {"pi", CALC_CONSTANT, 0, M_PI},
    {"nan", CALC_CONSTANT, 0, NAN},
    {"inf", CALC_CONSTANT, 0, INFINITY},
    {"true", CALC_CONSTANT, 0, 1},
    {"false", CALC_CONSTANT, 0, 0},
};

typedef struct parser {
    vxm_owner *owner;
    vxm_syntax *syntax;
    const vxm_vocabulary *vocabulary;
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
    vxm_record_error(p->owner->runtime, VXM_ERROR_USAGE, "%s, at %s: %s", p->vocabulary->option,
                     *at ? place.text : "its end", problem);
}
#define REFUSE(p, at, ...) (describe(p, at, vxm_phrase_of(__VA_ARGS__).text), VXM_ERROR_USAGE)

static int add_symbol(parser *p, int code, int count, const int *of, double value)
{
    vxm_symbol *symbols = p->syntax->symbols, *made = &symbols[p->syntax->count];
    *made = (vxm_symbol){code, count, .value = value, code == CALC_CONSTANT};
    made->is_fixed |= (code >= CALC_ADD && code <= CALC_NEGATE) || code == CALC_POWER;
    for (int i = 0; i < count; i++) {
        made->of[i] = of[i];
        made->is_fixed &= symbols[of[i]].is_fixed;
    }
    return p->syntax->count++;
}

static int add_pair(parser *p, int code, int a, int b)
{
    return add_symbol(p, code, 2, (int[]){a, b}, 0);
}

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

static vxm_status parse_from(parser *p, int precedence, int *result);

static vxm_status parse_nested(parser *p, int precedence, int *result) /* NOLINT(misc-no-recursion) */
{
    if (++p->nesting > VXM_DEEPEST_NESTING)
        return REFUSE(p, p->at, "brackets, signs and powers nest deeper than the limit of %d. Split it into two steps",
                      VXM_DEEPEST_NESTING);
    VXM_TRY(parse_from(p, precedence, result));
    p->nesting--;
    return VXM_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status parse_call(parser *p, const named *function, const char *start, int *result)
{
    static const char *const counts[] = {"two or three values", "two or more values", "no value",
                                         "one value",           "two values",         "three values"};
    int of[3] = {0};
    const bool many = function->arguments == TWO_OR_MORE;
    int count = 0;
    if (!takes(p, "("))
        return REFUSE(p, start, "%s is a function; put its values in brackets", function->name);
    if (!function->arguments && !p->vocabulary->has_noise)
        return REFUSE(p, start, "%s is for voxels only", function->name);
    for (bool more = function->arguments || !looks_at(p, ")"); more; more = takes(p, ",")) {
        if (many && count == 2)
            of[0] = add_pair(p, function->code, of[0], of[--count]);
        VXM_TRY(parse_nested(p, EITHER, &of[VXM_MIN(count, 2)]));
        count++;
    }
    if (!takes(p, ")"))
        return refuse_next(p, "an operator, a comma or )");
    const int fewest = function->arguments < 0 ? 2 : function->arguments;
    if (count < fewest || count > fewest + (function->arguments == TWO_OR_THREE))
        return REFUSE(p, start, "%s takes %s, but has %d", function->name, counts[function->arguments - TWO_OR_THREE],
                      count);
    *result = add_symbol(p, function->code, count, of, function->value);
    return VXM_OK;
}

int vxm_find_variable(const char *name, const char *const *list)
{
    for (int i = 0; list[i]; i++) {
        if (strcmp(list[i], name) == 0)
            return i;
    }
    return vxm_find_name(name, list);
}

static vxm_status refuse_name(const parser *p, const char *start, const char *name, const char *const *functions)
{
    const vxm_phrase variable = vxm_suggestion(name, p->vocabulary->variables);
    const vxm_phrase guess = *variable.text && strlen(name) > 3 ? variable : vxm_suggestion(name, functions);
    return REFUSE(p, start, "'%s' is not known.%s %s", name, strlen(name) > 1 ? guess.text : "", p->vocabulary->hint);
}

static vxm_status parse_name(parser *p, int *result) /* NOLINT(misc-no-recursion) */
{
    const char *const *variables = p->vocabulary->variables;
    const char *known[VXM_COUNT(names) + 1] = {0};
    for (int i = 0; i < VXM_COUNT(names); i++)
        known[i] = names[i].name;
    const char *start = p->at;
    const bool bracketed = *start == '[';
    p->at += strncmp(start, "np.", 3) == 0 ? 3 : strncmp(start, "Math.", 5) == 0 ? 5 : bracketed;
    const bool is_prefixed = p->at > start + 1;
    const size_t length = bracketed ? strcspn(p->at, "]") : strspn(p->at, LETTERS DIGITS);
    const vxm_phrase name = vxm_phrase_of("%.*s", (int)VXM_MIN(length, 100), p->at);
    if (bracketed && !p->at[length])
        return REFUSE(p, start, "this [ is not closed");
    advance(p, length + bracketed);
    const int index = bracketed ? -1 : vxm_find_name(name.text, known);
    const int variable = is_prefixed || (index >= 0 && *p->at == '(') ? -1 : vxm_find_variable(name.text, variables);
    if (variable >= 0 && variable < VXM_MAX_INPUTS && p->vocabulary->absent >> variable & 1)
        return REFUSE(p, start, "there is no input %s. Give it, as in --%s FILE", variables[variable],
                      variables[variable]);
    if (variable < 0 && index < 0)
        return refuse_name(p, start, name.text, known);
    if (variable < 0 && names[index].code != CALC_CONSTANT)
        return parse_call(p, &names[index], start, result);
    *result =
        add_symbol(p, variable < 0 ? CALC_CONSTANT : CALC_INPUT, 0, NULL, variable < 0 ? names[index].value : variable);
    return VXM_OK;
}

static vxm_status parse_text(parser *p, int *result)
{
    const char *start = p->at + 1, *end = strchr(start, *p->at);
    if (!end)
        return REFUSE(p, p->at, "this quote is not closed");
    *result = add_symbol(p, SYNTAX_TEXT, 0, NULL, 0);
    advance(p, (size_t)(end + 1 - p->at));
    return vxm_own_text(p->owner, &p->syntax->symbols[*result].text, "%.*s", (int)(end - start), start);
}

static vxm_status parse_operand(parser *p, int *result) /* NOLINT(misc-no-recursion) */
{
    const bool word = takes(p, "not");
    const bool negation = word || takes(p, "!") || takes(p, "~");
    if (negation || takes(p, "-")) {
        VXM_TRY(parse_nested(p, word ? NEGATION : SIGN, result));
        *result = add_symbol(p, negation ? CALC_NOT : CALC_NEGATE, 1, result, 0);
        return VXM_OK;
    }
    if (takes(p, "+"))
        return parse_nested(p, SIGN, result);
    if (takes(p, "(")) {
        VXM_TRY(parse_nested(p, EITHER, result));
        return takes(p, ")") ? VXM_OK : refuse_next(p, "an operator or )");
    }
    if (p->vocabulary->has_text && strspn(p->at, "'\""))
        return parse_text(p, result);
    if (strspn(p->at, LETTERS "["))
        return parse_name(p, result);
    if (!strspn(p->at + (*p->at == '.'), DIGITS))
        return REFUSE(p, p->at, "expected a number, an input, a function or (");
    const char *end;
    *result = add_symbol(p, CALC_CONSTANT, 0, NULL, vxm_os_parse_number(p->at, &end));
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

static bool is_bit_pattern(const parser *p, int index)
{
    const vxm_symbol *symbol = &p->syntax->symbols[index];
    return symbol->is_fixed && (symbol->count || (symbol->value != 0 && symbol->value != 1));
}

/* Takes operators of this precedence or higher. As in Python, 1 < a < 5 is 1 < a and a < 5. */
static vxm_status parse_from(parser *p, int precedence, int *result) /* NOLINT(misc-no-recursion) */
{
    int compared = -1;
    VXM_TRY(parse_operand(p, result));
    for (const binary *next = next_binary(p); next && next->precedence >= precedence; next = next_binary(p)) {
        const char *start = p->at;
        int right;
        advance(p, strlen(next->text));
        VXM_TRY(next->precedence == POWER ? parse_nested(p, SIGN, &right)
                                          : parse_from(p, next->precedence + 1, &right));
        if (next->precedence <= BOTH && !next->text[1] && (is_bit_pattern(p, *result) || is_bit_pattern(p, right)))
            return REFUSE(p, start,
                          "%s joins conditions, and does not work on bits. To test the bit of value 4, write "
                          "a // 4 %% 2 == 1",
                          next->text);
        const bool chained = compared >= 0 && next->precedence == COMPARISON;
        const int made = add_pair(p, next->code, chained ? compared : *result, right);
        *result = chained ? add_pair(p, CALC_AND, *result, made) : made;
        compared = next->precedence == COMPARISON ? right : -1;
    }
    return VXM_OK;
}

vxm_status vxm_parse_expression(vxm_owner *owner, const char *text, const vxm_vocabulary *vocabulary,
                                vxm_syntax *syntax)
{
    const int64_t length = (int64_t)strlen(text);
    parser p = {owner, syntax, vocabulary, .text = text, .at = text};
    int result;
    if (length > VXM_LONGEST_EXPRESSION)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE,
                        "%s has %lld characters, but the limit is %d. Split it into two steps", vocabulary->option,
                        (long long)length, VXM_LONGEST_EXPRESSION);
    syntax->count = 0;
    VXM_NEW(owner, syntax->symbols, 2 * length + 1);
    advance(&p, 0);
    VXM_TRY(parse_from(&p, EITHER, &result));
    if (*p.at == ')')
        return REFUSE(&p, p.at, "this ) closes nothing");
    return *p.at ? refuse_next(&p, "an operator, such as * or +") : VXM_OK;
}
