/* Parsing a model in Wilkinson's notation: a + b, a:b, a * b, and brackets. */
#include "base/text.h"
#include "ops/stats/glm/participants.h"

#include <string.h>
#include <strings.h>

enum { MOST_DEPTH = 8 };

typedef struct term_set {
    int count;
    uint64_t of[VXM_MOST_MODEL_TERMS];
} term_set;

typedef struct formula_parser {
    vxm_model_formula *formula;
    vxm_runtime *runtime;
    const char *next;
    int depth;
} formula_parser;

static bool take(formula_parser *p, const char *word)
{
    p->next += strspn(p->next, " \t");
    const bool found = vxm_starts_with(p->next, word);
    p->next += found ? strlen(word) : 0;
    return found;
}

int vxm_column_at(const vxm_participants *table, const char *text, const char *after)
{
    int best = -1;
    size_t longest = 0;
    for (int i = 0; i < table->columns; i++) {
        const size_t length = strlen(table->names[i]);
        if (length <= longest || strncasecmp(text, table->names[i], length) != 0 ||
            !strchr(after, text[length + strspn(text + length, " \t")]))
            continue;
        best = i;
        longest = length;
    }
    return best;
}

static bool has_term(const term_set *set, uint64_t term)
{
    bool found = false;
    for (int i = 0; i < set->count; i++)
        found |= set->of[i] == term;
    return found;
}

static vxm_status add_term(const formula_parser *p, term_set *set, uint64_t term)
{
    if (has_term(set, term))
        return VXM_OK;
    if (set->count == VXM_MOST_MODEL_TERMS)
        return VXM_FAIL(p->runtime, VXM_ERROR_USAGE, "--model has more than the limit of %d terms",
                        VXM_MOST_MODEL_TERMS);
    set->of[set->count++] = term;
    return VXM_OK;
}

static vxm_status refuse_rest(const formula_parser *p)
{
    return VXM_FAIL(
        p->runtime, VXM_ERROR_USAGE,
        "--model cannot be read %s. Write it as in 'group * age + factor(site)'. It always has an intercept, and "
        "any other function of a column needs a column of its own",
        *p->next ? vxm_phrase_of("from '%s' on", p->next).text : "to its end");
}

static vxm_status take_variable(formula_parser *p, vxm_variable_kind stated, term_set *set)
{
    vxm_model_formula *f = p->formula;
    take(p, "");
    int column = vxm_column_at(f->table, p->next, "+*:)-^"), index = 0;
    size_t length = column < 0 ? strcspn(p->next, "+*:()") : strlen(f->table->names[column]);
    if (column < 0 && (p->next[length] == '(' || !length || strspn(p->next, "0- ")))
        return refuse_rest(p);
    while (column < 0 && p->next[length - 1] == ' ')
        length--;
    VXM_TRY(vxm_use_column(f->table, "--model",
                           column < 0 ? vxm_phrase_of("%.*s", (int)length, p->next).text : f->table->names[column],
                           &column));
    p->next += length;
    while (index < f->variable_count && f->variables[index].column != column)
        index++;
    if (index == VXM_MOST_VARIABLES)
        return VXM_FAIL(p->runtime, VXM_ERROR_USAGE, "--model has more than the limit of %d variables",
                        VXM_MOST_VARIABLES);
    f->variable_count = VXM_MAX(f->variable_count, index + 1);
    f->variables[index].column = column;
    f->variables[index].stated = stated ? stated : f->variables[index].stated;
    return add_term(p, set, UINT64_C(1) << index);
}

/* NOLINTBEGIN(misc-no-recursion): brackets nest, up to MOST_DEPTH */
static vxm_status take_sum(formula_parser *p, term_set *set);

static vxm_status take_operand(formula_parser *p, term_set *set)
{
    *set = (term_set){0};
    take(p, "");
    if (vxm_column_at(p->formula->table, p->next, "+*:)") >= 0)
        return take_variable(p, VXM_AS_FOUND, set);
    if (*p->next == '1' && strchr(" +)", p->next[1]) && take(p, "1"))
        return add_term(p, set, 0);
    if (take(p, "factor(") || take(p, "C("))
        VXM_TRY(take_variable(p, VXM_AS_FACTOR, set));
    else if (take(p, "number("))
        VXM_TRY(take_variable(p, VXM_AS_NUMBER, set));
    else if (p->depth < MOST_DEPTH && take(p, "("))
        VXM_TRY(take_sum(p, set));
    else
        return take_variable(p, VXM_AS_FOUND, set);
    return take(p, ")") ? VXM_OK : refuse_rest(p);
}

/* A colon binds more tightly than a star, which also keeps the terms of both sides. */
static vxm_status take_product(formula_parser *p, bool crossed, term_set *set)
{
    VXM_TRY(crossed ? take_product(p, false, set) : take_operand(p, set));
    while (take(p, crossed ? "*" : ":")) {
        const term_set left = *set;
        term_set right;
        VXM_TRY(crossed ? take_product(p, false, &right) : take_operand(p, &right));
        if (left.count == 1 && right.count == 1 && *left.of & *right.of)
            return VXM_FAIL(p->runtime, VXM_ERROR_USAGE,
                            "--model multiplies a column by itself. A square needs a column of its own");
        set->count = crossed ? set->count : 0;
        for (int j = 0; j < right.count && crossed; j++)
            VXM_TRY(add_term(p, set, right.of[j]));
        for (int i = 0; i < left.count * right.count; i++)
            VXM_TRY(add_term(p, set, left.of[i / right.count] | right.of[i % right.count]));
    }
    return VXM_OK;
}

static vxm_status take_sum(formula_parser *p, term_set *set)
{
    p->depth++;
    do {
        term_set more;
        VXM_TRY(take_product(p, true, &more));
        for (int i = 0; i < more.count; i++)
            VXM_TRY(add_term(p, set, more.of[i]));
    } while (take(p, "+"));
    p->depth--;
    return VXM_OK;
}
/* NOLINTEND(misc-no-recursion) */

/* Without its lower terms, what an interaction means would hang on the coding. */
static vxm_status check_margins(const formula_parser *p, const term_set *set, uint64_t term)
{
    for (int i = 0; i < p->formula->variable_count; i++) {
        if (!has_term(set, term & ~(UINT64_C(1) << i)))
            return VXM_FAIL(p->runtime, VXM_ERROR_USAGE,
                            "--model has an interaction with %s, but not all terms below it. Write * for :",
                            p->formula->table->names[p->formula->variables[i].column]);
    }
    return VXM_OK;
}

vxm_status vxm_parse_model_formula(vxm_participants *table, const char *text, vxm_model_formula *formula)
{
    formula_parser p = {formula, table->owner->runtime, .next = text};
    term_set set = {.count = 1};
    formula->table = table;
    take(&p, "~");
    VXM_TRY(take_sum(&p, &set));
    if (*p.next)
        return refuse_rest(&p);
    for (int i = 0; i < set.count; i++) {
        VXM_TRY(check_margins(&p, &set, set.of[i]));
        formula->terms[formula->term_count++].variables = set.of[i];
    }
    return VXM_OK;
}
