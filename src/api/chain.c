/* Chains: steps with | between them, each an operation's name and then name=value pairs. */
#include "api/context.h"
#include "api/operations.h"

#include <string.h>

enum { LONGEST_CHAIN = 1 << 16 };
#define BLANKS " \t\r\n"

typedef struct parser {
    vxm_host *host;
    const char *at;
    char *words; /* where the next word is copied to */
} parser;

/* Ends at a blank, | or =, unless that is in quotes or a blank follows a comma. */
static vxm_status take_word(parser *p, const char **word)
{
    *word = p->words;
    while (*p->at && !strchr(BLANKS "|=", *p->at)) {
        const char letter = *p->at++;
        if (letter != '"' && letter != '\'') {
            *p->words++ = letter;
            p->at += letter == ',' ? strspn(p->at, BLANKS) : 0;
            continue;
        }
        const char *close = strchr(p->at, letter);
        if (!close)
            return VXM_FAIL(p->host, VXM_ERROR_USAGE, "a quote (%c) is not closed", letter);
        while (p->at < close)
            *p->words++ = *p->at++;
        p->at++;
    }
    *p->words++ = '\0';
    p->at += strspn(p->at, BLANKS);
    return VXM_OK;
}

static vxm_status parse_step(parser *p, const char **name, const char *parameters[2 * VXM_MAX_PARAMS + 1])
{
    p->at += strspn(p->at, BLANKS);
    VXM_TRY(take_word(p, name));
    if (!**name || *p->at == '=')
        return VXM_FAIL(p->host, VXM_ERROR_USAGE,
                        "it must start with an operation, as in 'gaussian sigma=2 | threshold'");
    for (int count = 0; *p->at && *p->at != '|'; count += 2) {
        if (count == 2 * VXM_MAX_PARAMS)
            return VXM_FAIL(p->host, VXM_ERROR_USAGE, "it has more than %d parameters", VXM_MAX_PARAMS);
        VXM_TRY(take_word(p, &parameters[count]));
        if (*p->at != '=')
            return VXM_FAIL(p->host, VXM_ERROR_USAGE,
                            "'%s' is not name=value; write as in 'gaussian sigma=2 | threshold'", parameters[count]);
        p->at += 1 + strspn(p->at + 1, BLANKS);
        VXM_TRY(take_word(p, &parameters[count + 1]));
    }
    return VXM_OK;
}

/* `last` is the newest volume, which the caller releases if this fails. */
static vxm_status apply_steps(vxm_context *context, vxm_owner *owner, const char *chain, vxm_volume *input,
                              vxm_volume **last)
{
    parser p = {.host = owner->host, .at = chain};
    if (strlen(chain) > LONGEST_CHAIN)
        return VXM_FAIL(p.host, VXM_ERROR_USAGE, "the chain is longer than the limit of %d bytes", LONGEST_CHAIN);
    VXM_NEW(owner, p.words, 2 * (int64_t)strlen(chain) + 2);
    for (int step = 1;; step++, p.at++) {
        const char *name = NULL;
        const char *parameters[2 * VXM_MAX_PARAMS + 1] = {0};
        vxm_volume *next;
        if (parse_step(&p, &name, parameters) != VXM_OK ||
            vxm_apply(context, name, &input, input != NULL, parameters, &next) != VXM_OK)
            return vxm_prefix_error(p.host, "step %d of the chain: ", step);
        vxm_release(*last);
        *last = input = next;
        if (!*p.at)
            return VXM_OK;
    }
}

vxm_status vxm_apply_chain(vxm_context *context, const char *chain, vxm_volume *input, vxm_volume **result)
{
    vxm_owner owner = {.host = vxm_begin_call(context)};
    vxm_volume *last = NULL;
    const vxm_status status = apply_steps(context, &owner, chain, input, &last);
    vxm_empty(&owner);
    if (status != VXM_OK)
        vxm_release(last);
    *result = status == VXM_OK ? last : NULL;
    return status;
}
