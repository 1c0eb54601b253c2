/* Parsing tests. */
#include "ops/stats/glm/contrast.h"

#include "base/os.h"
#include "base/text.h"
#include "io/text/number.h"

#include <math.h>
#include <string.h>

typedef struct test_parser {
    vxm_owner *owner;
    const char *const *names;
    int name_count;
    const char *next;
} test_parser;

static char peek(test_parser *p)
{
    p->next += strspn(p->next, " \t");
    return *p->next;
}

/* The longest name that stands here, and that an operator or the end follows; or -1. */
static int find_name(const test_parser *p)
{
    int best = -1;
    for (int i = 0; i < p->name_count; i++) {
        if (!vxm_starts_with(p->next, p->names[i]) || (best >= 0 && strlen(p->names[i]) <= strlen(p->names[best])))
            continue;
        const char *after = p->next + strlen(p->names[i]);
        after += strspn(after, " \t");
        best = strchr("+,;/", *after) || vxm_minus_length(after) ? i : best;
    }
    return best;
}

static bool take_number(test_parser *p, double *number)
{
    const char *end = p->next;
    if (peek(p) && strchr("0123456789.", *p->next))
        *number = vxm_os_parse_number(p->next, &end);
    const bool found = end > p->next;
    p->next = found ? end : p->next;
    return found;
}

static void take_divisor(test_parser *p, double *weight)
{
    double divisor = NAN;
    if (peek(p) != '/')
        return;
    p->next++;
    take_number(p, &divisor);
    *weight /= divisor;
}

static vxm_status take_term(test_parser *p, double *row)
{
    double weight = 1, number = 1;
    while (peek(p) == '+' || (vxm_minus_length(p->next) && find_name(p) < 0)) {
        weight = *p->next == '+' ? weight : -weight;
        p->next += *p->next == '+' ? 1 : vxm_minus_length(p->next);
    }
    const char *start = p->next;
    if (find_name(p) < 0 && take_number(p, &number)) {
        weight *= number;
        take_divisor(p, &weight);
        p->next += peek(p) == '*';
        peek(p);
    }
    const int name = find_name(p);
    if (name < 0) {
        const char *word = strchr("+-,;", *p->next) ? start : p->next;
        const vxm_phrase typed = vxm_phrase_of("%.*s", (int)strcspn(word, " +-,;/"), word);
        return VXM_FAIL(p->owner->runtime, VXM_ERROR_USAGE,
                        "--test has '%.*s' where a regressor must be: %s.%s Write it as in 'a - 0.5*b - 0.5*c'",
                        (int)strcspn(word, ";"), word, vxm_choices_text(p->names).text,
                        vxm_suggestion(typed.text, p->names).text);
    }
    p->next += strlen(p->names[name]);
    take_divisor(p, &weight);
    row[name] += weight;
    return isfinite(row[name])
               ? VXM_OK
               : VXM_FAIL(p->owner->runtime, VXM_ERROR_USAGE, "--test gives %s no finite weight", p->names[name]);
}

static vxm_status take_test(test_parser *p, vxm_typed_test *test)
{
    const char *start = p->next;
    int64_t room = 1;
    for (const char *comma = start; (comma = strchr(comma, ',')); comma++)
        room++;
    VXM_NEW(p->owner, test->weights, room * p->name_count);
    for (bool more = true; more && peek(p) && *p->next != ';'; p->next += more) {
        double *row = test->weights + (int64_t)test->rows++ * p->name_count;
        do
            VXM_TRY(take_term(p, row));
        while (!strchr(",;", peek(p)));
        more = *p->next == ',';
        test->is_f |= more;
    }
    return vxm_own_text(p->owner, (char **)&test->text, "%.*s", (int)(p->next - start), start);
}

vxm_status vxm_parse_tests(vxm_owner *owner, const char *text, const char *const *names, vxm_typed_test **tests,
                           int *count)
{
    test_parser p = {owner, names, .next = text};
    while (names[p.name_count])
        p.name_count++;
    VXM_NEW(owner, *tests, VXM_MOST_TYPED_TESTS);
    for (*count = 0; *(p.next += strspn(p.next, " \t;")); ++*count) {
        if (*count == VXM_MOST_TYPED_TESTS)
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "there are more than the limit of %d tests",
                            VXM_MOST_TYPED_TESTS);
        VXM_TRY(take_test(&p, &(*tests)[*count]));
    }
    return *count ? VXM_OK : VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "--test is empty");
}
