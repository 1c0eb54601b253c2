/* Reads the hints in the table of commands. */
#include "api/clij_hints.h"

#include "api/clij_table.h"

#include <ctype.h>
#include <string.h>

/* CLIJ2's binary commands give 0 or 1. */
#define BINARY "calc expr='a != 0' | "
#define NOTE_START "\n    note "

/* Up to one of `ends`, with the lines that continue it. */
static vxm_phrase take_text(const char **at, const char *ends)
{
    vxm_phrase text = {{0}};
    for (*at += strspn(*at, ":\n ");; *at += strspn(*at, "\n ") - 1) {
        const size_t length = strcspn(*at, ends);
        vxm_append(text.text, sizeof text.text, "%.*s", (int)length, *at);
        *at += length;
        if (!vxm_starts_with(*at, "\n     "))
            return text;
    }
}

bool vxm_next_counterpart(vxm_counterpart *one)
{
    const char *at = strstr(one->end ? one->end : vxm_commands_program, VXM_HINT_START);
    if (!at)
        return false;
    at += strlen(VXM_HINT_START);
    *one = (vxm_counterpart){.theirs = take_text(&at, ":\n")};
    one->chain = take_text(&at, "\n");
    if (vxm_starts_with(at, NOTE_START)) {
        at += strlen(NOTE_START);
        one->note = take_text(&at, "\n");
    }
    one->end = at;
    return true;
}

/* In lower case, without underscores, dashes, 2D or 3D, up to a blank or bracket. */
static vxm_phrase plain_form(const char *name)
{
    vxm_phrase plain = {{0}};
    for (size_t length = 0; !strchr(" (", *name) && length + 1 < sizeof plain.text; name++) {
        if ((*name == '2' || *name == '3') && tolower((unsigned char)name[1]) == 'd')
            name++;
        else if (*name != '_' && *name != '-')
            plain.text[length++] = (char)tolower((unsigned char)*name);
    }
    return plain;
}

bool vxm_find_counterpart(const char *typed, vxm_counterpart *entry)
{
    static const char *const prefixes[] = {"ext.", "clij2", "clijx", "clij", "pyclesperanto.", "cle.", "."};
    const vxm_phrase plain = plain_form(typed);
    const char *wanted = plain.text;
    for (int i = 0; i < VXM_COUNT(prefixes); i++)
        wanted += strncmp(wanted, prefixes[i], strlen(prefixes[i])) == 0 ? strlen(prefixes[i]) : 0;
    for (*entry = (vxm_counterpart){0}; vxm_next_counterpart(entry);) {
        for (const char *name = entry->theirs.text; name; name = strchr(name, ' ')) {
            name += *name == ' ';
            if (strcmp(wanted, plain_form(name).text) == 0)
                return true;
        }
    }
    return false;
}

vxm_phrase vxm_counterpart_hint(const vxm_counterpart *counterpart)
{
    const char *note = counterpart->note.text, *step = counterpart->chain.text;
    step += strncmp(step, BINARY, strlen(BINARY)) == 0 ? strlen(BINARY) : 0;
    return vxm_phrase_of(" Did you mean %.*s? %s%sIn a chain, that command of CLIJ2 or clEsperanto is: %s",
                         (int)strcspn(step, " "), step, note, *note ? " " : "", counterpart->chain.text);
}
