/* The command's entry, and its list of commands. */
#include "base/terminal.h"
#include "cli/cli.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { MOST_COMMANDS = 40 };

const cli_command cli_commands[] = {
    {"run", "IN OUT \"CHAIN\"", "Run a chain of operations, such as \"gaussian sigma=2 | threshold\", or a script", 3,
     3, 1, "script each " CLI_CONVERTS, .run = cli_run},
    {"convert", "IN OUT", "Copy an image, or a part of it, to another format or type", 2, 2, 1, CLI_CONVERTS,
     .run = cli_operate},
    {"info", "FILE", "Show size, type, voxel size and orientation", 1, 1, -1, "input setting json stats",
     .run = cli_info},
    {"compare", "A B", "Exit with 1 if the values of two images differ", 2, 2, -1, "input setting tolerance",
     .run = cli_compare},
    {"finish", "OUT...", "Complete an output, or a permutation test, whose parts have all run with --part", 1, INT_MAX,
     -1, "setting force", .run = cli_finish},
    {"devices", "", "List the devices and their limits, and say which one auto picks", 0, 0, -1, "json",
     .run = cli_devices},
    {"operations", "", "List the operations", 0, 0, -1, "json", .run = cli_list_operations},
    {"help", "[NAME]", "Explain a command or an operation", 0, 1, -1, "", .run = cli_help},
    {0},
};
/* The schema has the rest. */
const cli_command cli_operation_command = {"", .takes = CLI_CONVERTS, cli_operate};

/* After "voxmill" their names are matched exactly, since GLM and glm are different commands. */
static const cli_command *find_old_tool(const char *name, bool ignore_case)
{
    const cli_command *const *tool = cli_old_tools;
    while (*tool && (ignore_case ? strcasecmp : strcmp)((*tool)->name, name) != 0)
        tool++;
    return *tool;
}

static vxm_status refuse_command(cli *call, const char *name)
{
    const char *names[MOST_COMMANDS] = {cli_bids->name}, **next = names + 1;
    for (const cli_command *command = cli_commands; command->name; command++)
        *next++ = command->name;
    for (const cli_command *const *tool = cli_old_tools; *tool; tool++)
        *next++ = (*tool)->name;
    if (name[0] == '-')
        return cli_fail(call, VXM_ERROR_USAGE, "the command comes first, and options such as %s after it", name);
    return cli_fail(call, VXM_ERROR_USAGE, "there is no command or operation '%s'; 'voxmill help' lists them.%s", name,
                    vxm_suggest(call->context, name, names, true));
}

vxm_status cli_find(cli *call, const char *name)
{
    call->command = strcasecmp(name, cli_bids->name) == 0 ? cli_bids : find_old_tool(name, false);
    for (const cli_command *command = cli_commands; command->name && !call->command; command++)
        call->command = strcasecmp(command->name, name) == 0 ? command : NULL;
    if (call->command)
        return cli_load_schema(call, "");
    const vxm_status status = *name ? cli_load_schema(call, name) : VXM_ERROR_USAGE;
    call->command = &cli_operation_command;
    return status == VXM_ERROR_USAGE ? refuse_command(call, name) : status;
}

/* The schema of an output's name is that of its operation, which serves for help alone. */
static vxm_status check_is_operation(cli *call, const char *name)
{
    const char *own = cli_text_of(call->operation, "name"), *alias = cli_text_of(call->operation, "alias");
    if (!own || strcasecmp(own, name) == 0 || (alias && strcasecmp(alias, name) == 0))
        return VXM_OK;
    return cli_fail(call, VXM_ERROR_USAGE,
                    "%s must follow %s in one run. Give %s the option --%s FILE, or write '%s ... | %s'", name, own,
                    own, name, own, name);
}

static bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0 ||
           (VXM_SHELL_IS_CMD && strcmp(argument, "/?") == 0);
}

static vxm_status dispatch(cli *call, int count, char *const *arguments)
{
    if (count <= 0)
        return cli_fail(call, VXM_ERROR_USAGE,
                        "say what to do, as in: voxmill gaussian in.tif out.tif --sigma 2. 'voxmill help' tells more");
    if (strcmp(arguments[0], "--version") == 0) {
        printf("voxmill %s\n", vxm_version());
        return VXM_OK;
    }
    if (strcmp(arguments[0], "--old-tools") == 0) {
        for (const cli_command *const *tool = cli_old_tools; *tool; tool++)
            puts((*tool)->name);
        return VXM_OK;
    }
    CLI_TRY(cli_find(call, asks_for_help(arguments[0]) ? "help" : arguments[0]));
    for (int i = 1; i < count && strcmp(arguments[i], "--") != 0; i++) {
        if (asks_for_help(arguments[i])) {
            cli_print_help(call);
            return VXM_OK;
        }
    }
    if (call->command->main)
        return call->command->main(call, count - 1, arguments + 1);
    CLI_TRY(check_is_operation(call, arguments[0]));
    call->name = arguments[0];
    CLI_TRY(cli_parse(call, count - 1, arguments + 1));
    CLI_TRY(cli_start(call));
    return call->command->run(call);
}

static void print_error(const cli *call)
{
    fprintf(stderr, "voxmill: %s%s\n", *call->message ? call->message : vxm_message(call->context),
            call->failure_count ? ":" : "");
    for (int i = 0; i < call->failure_count; i++)
        fprintf(stderr, "  %s\n", call->failures[i]);
}

int main(int argc, char **argv)
{
    cli call = {.program = argv[0]};
    vxm_terminal_start(&argc, &argv);
    /* A link's name is the command. Windows finds a link however its name is typed. */
    const cli_command *link = argc > 0 ? find_old_tool(argv[0], VXM_SHELL_IS_CMD) : NULL;
    if (link)
        argv[0] = (char *)link->name;
    vxm_status status = vxm_context_create(&call.context);
    if (status == VXM_OK) {
        vxm_on_spelling(call.context, cli_spell, &call);
        status = dispatch(&call, argc - !link, argv + !link);
    }
    if (status == VXM_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = cli_fail(&call, VXM_ERROR_SPACE, "cannot write to the standard output");
    cli_clear_progress();
    if (status != VXM_OK)
        print_error(&call);
    cli_free(&call);
    vxm_context_destroy(call.context);
    return status == VXM_CANCELLED ? 128 + cli_signal() : status == VXM_OK ? call.exit_status : (int)status;
}
