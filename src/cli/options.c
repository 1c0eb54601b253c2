/* The common options, and the parsing of a command line. */
#include "cli/cli.h"

#include <ctype.h>
#include <string.h>

const cli_option cli_options[] = {
    {"script", "FILE", CLI_MODE, "Run a script. NAME=FILE then reads an input of it, or writes a result"},
    {"each", NULL, CLI_MODE, "Run on each of many files; {name} in a path stands for the file's name"},
    {"output", "FILE", CLI_WRITES, "The output, instead of giving it by position; also -o"},
    {"force", NULL, CLI_WRITES | CLI_FORCE, "Replace an output that exists"},
    {"confidence", "FILE", CLI_CONFIDENCE, "Also write the share of the trees that voted for each class given"},
    {"save-transform", "FILE", CLI_TRANSFORM,
     "Also write the matrix, as a .txt file that affine applies to other images"},
    {"type", "TYPE", CLI_OUTPUT, "Output type, such as uint16 or float32; rounds to nearest and saturates"},
    {"compression", "NAME", CLI_OUTPUT,
     "For TIFF and HDF5: none or deflate. For Zarr also zstd, or blosc, its default"},
    {"chunk", "X,Y,Z", CLI_OUTPUT, "The chunks of Zarr and HDF5, or the tiles of TIFF"},
    {"pyramid", "LEVELS", CLI_OUTPUT, "For Zarr: this many resolutions in all, or auto"},
    {"dry-run", NULL, CLI_OUTPUT | CLI_PLANS, "Print the plan and what it needs, and stop"},
    {"report", "FILE.json", CLI_OUTPUT | CLI_PLANS,
     "Save what happened: parameters, device, tiles, memory, recoveries, times"},
    {"resume", NULL, CLI_PARTS, "Continue a run that was cut short, and keep what is done if this one is"},
    {"part", "I/N", CLI_PARTS, "Do one of N shares of the job, from 0; 'voxmill finish' then completes the output"},
    {"region", "X0:X1,Y0:Y1,Z0:Z1", CLI_INPUT, "Use a part of the input; from 0, half-open, ends may be left out"},
    {"channel", "C", CLI_INPUT, "Use one channel, from 0, or a range C0:C1"},
    {"time", "T", CLI_INPUT, "Use one time point, from 0, or a range T0:T1"},
    {"axes", "SPEC", CLI_INPUT, "The input's axes, slowest first, with sizes to split pages: t,z,c=2,y,x"},
    {"raw", "X,Y,Z,TYPE", CLI_INPUT, "For an input with no header; add ,big-endian or ,offset=BYTES as needed"},
    {"stored-type", "TYPE", CLI_INPUT, "For an input that is wrong about the sign of its integers: uint8, int8, ..."},
    {"kind", "KIND", CLI_INPUT, "What the input holds, if it is not marked: intensities, mask or labels"},
    {"voxel-size", "X,Y,Z", CLI_INPUT, "For an input that states none or a wrong one: 0.2,0.2,1um"},
    {"pair-by", "HOW", CLI_SETTING, "How several inputs are paired: by position in the world (default), or by index"},
    {"device", "NAME", CLI_SETTING, "auto, gpu, cpu, opencl, or a number or name; also VOXMILL_DEVICE"},
    {"device-memory", "SIZE", CLI_SETTING, "Budget on the device, such as 256M or 6G"},
    {"memory", "SIZE", CLI_SETTING, "Budget on the host"},
    {"tile", "X,Y,Z", CLI_SETTING, "Tile size, instead of the planner's choice"},
    {"threads", "N", CLI_SETTING, "Threads on the host"},
    {"scratch", "DIR", CLI_SETTING, "Where scratch volumes spill; by default $TMPDIR, or beside the output"},
    {"json", NULL, CLI_JSON, "Print JSON"},
    {"stats", NULL, CLI_STATS, "Read the voxels for their min, max, mean and sum"},
    {"tolerance", "REL", CLI_TOLERANCE, "Accept a relative L2 difference up to this"},
    {"labels", "FILE", CLI_LABELS, "Labels or a mask to draw over the image"},
    {"quiet", NULL, CLI_ANY, "No progress or notes; warnings and errors still show"},
    {0},
};

static const char *command_name(const cli *call)
{
    return call->operation ? call->operation->name : call->command->name;
}

bool cli_takes(const cli_command *command, const cli_option *option)
{
    return option->group & (command->groups | CLI_ANY);
}

vxm_status cli_give(cli *call, const char *name, const char *value, int group)
{
    if (vxm_option(call->given, name))
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s%s is given twice; keep one", *name == '-' ? "" : "--",
                        name);
    size_t used = 0;
    while (call->given[2 * used])
        used++;
    call->given[2 * used] = name;
    call->given[2 * used + 1] = value;
    call->groups[used] = group;
    return VXM_OK;
}

static vxm_status find_option(const cli *call, const char *typed, cli_option *option)
{
    cli_option known[VXM_COUNT(cli_options) + 2 * VXM_MAX_PARAMS];
    const char *names[VXM_COUNT(cli_options) + 2 * VXM_MAX_PARAMS] = {0};
    int count = 0;
    for (const vxm_param *param = call->operation ? call->operation->params : NULL; param && param->name; param++) {
        const char *value = param->kind == VXM_SWITCH ? NULL : "VALUE";
        known[count++] = (cli_option){param->name, value, CLI_PARAMETER, NULL};
        if (param->alias)
            known[count++] = (cli_option){param->alias, value, CLI_PARAMETER, NULL};
    }
    for (const cli_option *common = cli_options; common->name; common++) {
        const bool sizes_a_phantom = call->command == &cli_generator_command && strcmp(common->name, "voxel-size") == 0;
        if (cli_takes(call->command, common) || sizes_a_phantom)
            known[count++] = *common;
    }
    for (int i = 0; i < count; i++)
        names[i] = known[i].name;
    const int index = vxm_find_name(strcmp(typed, "o") == 0 ? "output" : typed, names);
    if (index < 0)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "%s has no option '%s'; 'voxmill help %s' lists them.%s",
                        command_name(call), typed, command_name(call), vxm_suggestion(typed, names).text);
    *option = known[index];
    return VXM_OK;
}

vxm_status cli_take_option(cli *call, int count, char *const *arguments, int *at)
{
    const char *typed = arguments[*at] + (arguments[*at][1] == '-' ? 2 : 1);
    const char *value = strchr(typed, '=') ? strchr(typed, '=') + 1 : NULL;
    cli_option option;
    VXM_TRY(find_option(call, vxm_phrase_of("%.*s", (int)strcspn(typed, "="), typed).text, &option));
    if (!option.value && value && option.group != CLI_PARAMETER)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "--%s takes no value", option.name);
    if (option.value && !value && *at + 1 < count && strncmp(arguments[*at + 1], "--", 2) != 0)
        value = arguments[++*at];
    if (!option.value && !value && option.group == CLI_PARAMETER && *at + 1 < count &&
        vxm_find_name(arguments[*at + 1], vxm_no_yes) >= 0)
        value = arguments[++*at];
    if (option.value && (!value || !*value))
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "--%s needs a value", option.name);
    return cli_give(call, option.name, value ? value : "yes", option.group);
}

vxm_status cli_parse(cli *call, int count, char *const *arguments)
{
    bool only_words = false;
    int words = 0;
    VXM_NEW(&call->owner, call->words, count + 1);
    for (int at = 0; at < count; at++) {
        const char *argument = arguments[at];
        if (!only_words && strcmp(argument, "--") == 0)
            only_words = true;
        else if (!only_words && argument[0] == '-' && (argument[1] == '-' || isalpha((unsigned char)argument[1])))
            VXM_TRY(cli_take_option(call, count, arguments, &at));
        else
            call->words[words++] = argument;
    }
    if (*cli_given(call, CLI_MODE).pairs)
        call->command = &cli_batch_command;
    const cli_command *command = call->command;
    const char *output = command->output_word < 0 ? NULL : vxm_option(call->given, "output");
    call->word_count = words + (output != NULL);
    if (call->word_count < command->least_words || call->word_count > command->most_words)
        return VXM_FAIL(call->runtime, VXM_ERROR_USAGE, "too %s arguments. Write: voxmill %s %s [--option value ...]",
                        call->word_count < command->least_words ? "few" : "many", command_name(call),
                        call->operation ? cli_usage_of(call->operation) : command->usage);
    for (int i = words; output && i >= command->output_word; i--)
        call->words[i] = i == command->output_word ? output : call->words[i - 1];
    return VXM_OK;
}

cli_list cli_given(const cli *call, int groups)
{
    cli_list list = {{0}};
    const char **next = list.pairs;
    for (size_t i = 0; call->given[2 * i]; i++) {
        const char *name = call->given[2 * i];
        /* The command itself deals with the report and the output's name. */
        if (call->groups[i] & groups && strcmp(name, "report") != 0 && strcmp(name, "output") != 0) {
            *next++ = name;
            *next++ = call->given[2 * i + 1];
        }
    }
    return list;
}
