/* Lists of files that the shell has left as patterns. */
#include "base/terminal.h"
#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static void add_path(void *state, const char *path)
{
    cli_paths *list = state;
    if (list->count + 1 >= list->room) {
        const char **before = list->of;
        list->room = 2 * list->room + 16;
        list->of = cli_allocate(list->call, (size_t)list->room, sizeof *before);
        for (int i = 0; i < list->count; i++)
            list->of[i] = before[i];
    }
    list->of[list->count++] = cli_format(list->call, "%s", path);
}

/* As `dir` lists them. */
static int by_name(const void *first, const void *second)
{
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    return strcasecmp(a, b) ? strcasecmp(a, b) : strcmp(a, b);
}

vxm_status cli_add_paths(cli_paths *list, const char *word, bool expands)
{
    const int before = list->count;
    if (!expands || !vxm_expand_wildcards(word, add_path, list))
        add_path(list, word);
    if (list->count == before)
        return cli_fail(list->call, VXM_ERROR_INPUT, "%s matches no file", word);
    qsort(list->of + before, (size_t)(list->count - before), sizeof *list->of, by_name);
    return VXM_OK;
}

vxm_status cli_give_paths(cli *call, cli_option option)
{
    cli_paths list = {.call = call};
    CLI_TRY(cli_add_paths(&list, option.value, VXM_SHELL_IS_CMD));
    for (int i = 0; i < list.count; i++) {
        option.value = list.of[i];
        CLI_TRY(cli_give(call, option, true));
    }
    return VXM_OK;
}
