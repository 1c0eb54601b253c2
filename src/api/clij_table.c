/* Finding a command in the table's text, and reading its header. */
#include "api/clij_table.h"

#include "base/text.h"
#include "base/thread.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const role_names[] = {"image",    "fitted",   "changed", "out",     "float", "binary",
                                         "index",    "own",      "number",  "integer", "text",  "transform",
                                         "returned", "reported", "table",   NULL};

enum { MOST_COMMANDS = 2048 };
static vxm_command_cursor by_name[MOST_COMMANDS];
static size_t command_count;

static const char *next_line(const char *at)
{
    at += strcspn(at, "\n");
    return at + (*at != '\0');
}

bool vxm_next_command(vxm_command_cursor *cursor)
{
    const char *at = vxm_commands_program;
    if (cursor->name) {
        at = cursor->name + strcspn(cursor->name, " \n");
        at += strspn(at, " \n");
    }
    if (!cursor->name || *at == '(') {
        for (at = next_line(*at == '(' ? strchr(at, ')') : at); *at && strchr(" #\n", *at);)
            at = next_line(at);
    }
    *cursor = (vxm_command_cursor){at, strcspn(at, "= \n")};
    return *at;
}

static int compare_names(const void *one, const void *other)
{
    const vxm_command_cursor *a = one, *b = other;
    return a->length == b->length ? strncasecmp(a->name, b->name, a->length) : a->length < b->length ? -1 : 1;
}

static void sort_names(void)
{
    for (vxm_command_cursor cursor = {0}; command_count < MOST_COMMANDS && vxm_next_command(&cursor);)
        by_name[command_count++] = cursor;
    qsort(by_name, command_count, sizeof *by_name, compare_names);
}

bool vxm_find_command(const char *name, vxm_command_cursor *cursor)
{
    static vxm_once sorted = VXM_ONCE_INIT;
    vxm_call_once(&sorted, sort_names);
    const vxm_command_cursor wanted = {name, strlen(name)};
    const vxm_command_cursor *found = bsearch(&wanted, by_name, command_count, sizeof *by_name, compare_names);
    if (found)
        *cursor = *found;
    return found;
}

static vxm_status take_word(vxm_owner *owner, const char **at, const char *ends, char **word)
{
    *at += **at == '=' || **at == ':' ? 1 : strspn(*at, ", \n");
    const size_t length = strcspn(*at, ends);
    *at += length;
    return vxm_own_text(owner, word, "%.*s", (int)length, *at - length);
}

vxm_status vxm_read_command(vxm_owner *owner, const vxm_command_cursor *cursor, vxm_command *command)
{
    const char *at = cursor->name;
    *command = (vxm_command){0};
    VXM_TRY(take_word(owner, &at, "= \n", &command->name));
    VXM_TRY(*at == '=' ? take_word(owner, &at, " \n", &command->words) : VXM_OK);
    for (at = strstr(at, " (") + 2; *at != ')' && command->count < VXM_MOST_COMMAND_PARAMS; command->count++) {
        char *role;
        int index;
        VXM_TRY(take_word(owner, &at, " ", &role));
        VXM_TRY(vxm_parse_choice(owner->runtime, "a role", role, role_names, &index));
        command->params[command->count].role = index;
        VXM_TRY(take_word(owner, &at, ":=,)", &command->params[command->count].name));
        VXM_TRY(*at == ':' ? take_word(owner, &at, "=,)", &command->params[command->count].keyword) : VXM_OK);
        VXM_TRY(*at == '=' ? take_word(owner, &at, ",)", &command->params[command->count].default_value) : VXM_OK);
    }
    command->body = at + strcspn(at, "\n");
    return VXM_OK;
}
