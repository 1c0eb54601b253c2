/* The command's entry, and its list of commands. */
#include "cli/compat/compat.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

const cli_command cli_commands[] = {
    {"run", "IN OUT 'CHAIN'", "Run a chain of operations, such as 'gaussian sigma=2 | threshold', or a script", 3, 3, 1,
     CLI_CONVERTS | CLI_MODE, .run = cli_run},
    {"convert", "IN OUT", "Copy an image, or a part of it, to another format or type", 2, 2, 1, CLI_CONVERTS,
     .run = cli_operate},
    {"info", "FILE", "Show size, type, voxel size and orientation", 1, 1, -1, CLI_READS | CLI_JSON | CLI_STATS,
     .run = cli_info},
    {"compare", "A B", "Exit with 1 if the values of two images differ", 2, 2, -1, CLI_READS | CLI_TOLERANCE,
     .run = cli_compare},
    {"preview", "IN OUT.png", "Draw three orthogonal views with true aspect and a scale bar", 2, 2, 1,
     CLI_READS | CLI_WRITES | CLI_LABELS, .run = cli_preview},
    {"permute", "-i IN... -o ROOT", "Test a group of subjects by permutation, with voxel, cluster or TFCE inference",
     .groups = CLI_READS | CLI_WRITES | CLI_PLANS | CLI_PARTS, cli_permute, cli_parse_permute, cli_print_permute_flags},
    {"reconstruct", "-o OUT -i STACK... [-m MASK...]",
     "Make one sharp volume from stacks of thick slices of a moving subject", .groups = CLI_CONVERTS & ~CLI_PARTS,
     cli_reconstruct, cli_parse_reconstruct, cli_print_reconstruct_flags},
    {"finish", "OUT...", "Complete an output, or a permutation test, whose parts have all run with --part", 1, INT_MAX,
     -1, CLI_SETTING | CLI_FORCE, .run = cli_finish},
    {"devices", "", "List the devices and their limits, and say which one auto picks", 0, 0, -1, CLI_JSON,
     .run = cli_devices},
    {"operations", "", "List the operations", 0, 0, -1, CLI_JSON, .run = cli_list_operations},
    {"help", "[NAME]", "Explain a command or an operation", 0, 1, -1, 0, .run = cli_help},
    {0},
};
const cli_command cli_filter_command = {"", "IN OUT", "", 2, 2, 1, CLI_CONVERTS, .run = cli_operate};
const cli_command cli_pair_command = {"", "A B OUT", "", 3, 3, 2, CLI_CONVERTS, .run = cli_operate};
const cli_command cli_generator_command = {"", "OUT", "", 1, 1, 0, CLI_CONVERTS & ~CLI_INPUT, .run = cli_operate};
static const cli_command predict_command = {
    "", "IMAGE MODEL OUT", "", 3, 3, 2, CLI_CONVERTS | CLI_CONFIDENCE, .run = cli_predict};
static const cli_command register_command = {
    "", "MOVING FIXED OUT", "", 3, 3, 2, CLI_CONVERTS | CLI_TRANSFORM, .run = cli_register};
const cli_command cli_batch_command = {"run", "", "", 0, INT_MAX, -1, CLI_CONVERTS | CLI_MODE, .run = cli_run};

/* Their names are matched exactly, so that Smoothing leaves smoothing free for an operation. */
static const cli_command *find_old_tool(const char *name)
{
    const cli_command *const *tool = cli_old_tools;
    while (*tool && strcmp((*tool)->name, name) != 0)
        tool++;
    return *tool;
}

vxm_status cli_find(cli *call, const char *name)
{
    const char *names[VXM_COUNT(cli_commands) + CLI_MOST_OLD_TOOLS] = {0};
    int count = 0;
    if (find_old_tool(name)) {
        call->command = find_old_tool(name);
        return VXM_OK;
    }
    for (; cli_commands[count].name; count++)
        names[count] = cli_commands[count].name;
    const int index = vxm_find_name(name, names);
    for (const cli_command *const *tool = cli_old_tools; *tool; tool++)
        names[count++] = (*tool)->name;
    call->operation = vxm_find_operation(name);
    if (index >= 0)
        call->command = &cli_commands[index];
    else if (call->operation && strcmp(call->operation->name, "predict") == 0)
        call->command = &predict_command;
    else if (call->operation && strcmp(call->operation->name, "register") == 0)
        call->command = &register_command;
    else if (call->operation)
        call->command = call->operation->generates    ? &cli_generator_command
                        : call->operation->two_inputs ? &cli_pair_command
                                                      : &cli_filter_command;
    if (index >= 0 || call->operation)
        return VXM_OK;
    if (name[0] == '-')
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "the command comes first, and options such as %s after it",
                        name);
    return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
                    "there is no command or operation '%s'; 'voxmill help' lists them.%s", name,
                    vxm_suggest_operation(name, names).text);
}

static bool asks_for_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static vxm_status dispatch(cli *call, int count, char *const *arguments)
{
    if (count <= 0)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE,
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
    VXM_TRY(cli_find(call, asks_for_help(arguments[0]) ? "help" : arguments[0]));
    for (int i = 1; i < count && strcmp(arguments[i], "--") != 0; i++) {
        if (asks_for_help(arguments[i])) {
            cli_print_help(call->command, call->operation);
            return VXM_OK;
        }
    }
    VXM_TRY((call->command->parse ? call->command->parse : cli_parse)(call, count - 1, arguments + 1));
    cli_attach_terminal(call->context, vxm_option(call->given, "quiet"));
    const cli_list settings = cli_given(call, CLI_SETTING);
    for (const char *const *pair = settings.pairs; *pair; pair += 2)
        VXM_TRY(vxm_configure(call->context, pair[0], pair[1]));
    return call->command->run(call);
}

int main(int argc, char **argv)
{
    cli call = {0};
    if (argc > 0 && strrchr(argv[0], '/'))
        argv[0] = strrchr(argv[0], '/') + 1;
    const bool linked = argc > 0 && find_old_tool(argv[0]); /* a link's name is the command */
    vxm_status status = vxm_context_create(&call.context);
    if (status == VXM_OK) {
        call.owner.runtime = call.runtime = &call.context->engine.runtime;
        status = dispatch(&call, argc - !linked, argv + !linked);
    }
    if (status == VXM_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = VXM_FAIL(call.runtime, VXM_ERROR_SPACE, "cannot write to the standard output");
    cli_clear_progress();
    if (status != VXM_OK)
        fprintf(stderr, "voxmill: %s\n", vxm_message(call.context));
    vxm_empty(&call.owner);
    vxm_context_destroy(call.context);
    return status == VXM_CANCELLED ? 128 + cli_signal() : status == VXM_OK ? call.verdict : (int)status;
}
