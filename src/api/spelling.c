/* Finding the options in a message, each with its value if one follows. */
#include "api/spelling.h"

#include "api/registry.h"

#include <ctype.h>
#include <string.h>

typedef struct mention {
    vxm_phrase name, next; /* the word that follows it */
    bool in_example, known, is_switch, has_value;
} mention;

/* A number, a list, a placeholder in capitals, or one of the choices. */
static bool is_value_of(const vxm_param *param, const char *word)
{
    if (param->choices && vxm_find_name(word, param->choices) >= 0)
        return true;
    if (param->kind == VXM_SWITCH || !*word)
        return false;
    return isdigit((unsigned char)*word) || strpbrk(word, ",/") || (isupper((unsigned char)*word) && word[1]);
}

static void consider(mention *m, const vxm_param *param)
{
    if (!param)
        return;
    m->is_switch = param->kind == VXM_SWITCH && (m->is_switch || !m->known);
    m->has_value |= is_value_of(param, m->next.text) || (m->in_example && param->kind != VXM_SWITCH && *m->next.text);
    m->known = true;
}

/* `text` follows the two dashes. */
static mention read_mention(const vxm_speller *speller, const char *text, bool in_example)
{
    const int length = (int)strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    const char *next = text + length + 1;
    int next_length = text[length] == ' ' ? (int)strcspn(next, " ;)") : 0;
    while (next_length && strchr(".,:", next[next_length - 1]))
        next_length--;
    mention m = {vxm_phrase_of("%.*s", length, text),
                 .next = vxm_phrase_of("%.*s", next_length, next_length ? next : ""), in_example};
    if (speller->only) {
        consider(&m, vxm_param_of(speller->only, m.name.text));
        return m;
    }
    for (const vxm_option_group *group = vxm_option_groups; group->name; group++)
        consider(&m, vxm_find_param(group->options, m.name.text));
    for (const vxm_operation *const *entry = vxm_operations; *entry; entry++) {
        consider(&m, vxm_param_of(*entry, m.name.text));
        consider(&m, vxm_output_of(*entry, m.name.text));
    }
    return m;
}

/* To the end of its sentence, or of its quotes. */
static size_t length_of_command(const char *message, const char *at)
{
    const char *end = at > message && at[-1] == '\'' ? strchr(at, '\'') : strstr(at, ". ");
    return end ? (size_t)(end - at) : strlen(at);
}

static bool starts_command(const char *message, const char *at)
{
    return vxm_starts_with(at, "voxmill ") && at > message + 1 && (at[-1] == '\'' || at[-2] == ':');
}

static size_t append_mention(const vxm_speller *speller, const mention *m, char *respelt)
{
    const char *name = m->name.text, *value = m->has_value ? m->next.text : NULL;
    vxm_phrase spelt = vxm_phrase_of("%s%s%s", name, value ? "=" : "", value ? value : "");
    if (speller->spell)
        speller->spell(speller->user, name, value, m->is_switch, spelt.text, sizeof spelt.text);
    vxm_append(respelt, VXM_MESSAGE_SIZE, "%s", spelt.text);
    return 2 + strlen(name) + (value ? 1 + strlen(value) : 0);
}

void vxm_respell(const vxm_speller *speller, const char *message, char respelt[VXM_MESSAGE_SIZE])
{
    const char *example = strstr(message, ", as in --");
    *respelt = '\0';
    for (const char *at = message; *at;) {
        const bool dashes = vxm_starts_with(at, "--") && (at == message || strchr(" (", at[-1]));
        const mention m = dashes ? read_mention(speller, at + 2, example && at > example) : (mention){0};
        if (m.known) {
            at += append_mention(speller, &m, respelt);
            continue;
        }
        const size_t length = starts_command(message, at) ? length_of_command(message, at) : 1 + strcspn(at + 1, "-v");
        vxm_append(respelt, VXM_MESSAGE_SIZE, "%.*s", (int)length, at);
        at += length;
    }
}
