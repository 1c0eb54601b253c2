/* Help, made from the tables of commands, options and operations. */
#include "cli/compat/compat.h"

#include <stdio.h>
#include <string.h>

enum { WIDTH = 100, MARGIN = 30 };

/* Continues a line that has reached `column`, breaking it at blanks and indenting to that column. */
static void print_wrapped(const char *text, int column)
{
    while ((int)strlen(text) > WIDTH - column) {
        int length = WIDTH - column;
        while (length > 1 && text[length] != ' ')
            length--;
        printf("%.*s\n%*s", length, text, column, "");
        text += length + 1;
    }
    puts(text);
}

void cli_print_entry(const char *term, const char *meaning)
{
    if (printf("  %-*s ", MARGIN - 3, term) > MARGIN)
        printf("\n%*s", MARGIN, "");
    print_wrapped(meaning, MARGIN);
}

const char *cli_usage_of(const vxm_operation *operation)
{
    if (operation->usage)
        return operation->usage;
    return operation->generates    ? cli_generator_command.usage
           : operation->two_inputs ? cli_pair_command.usage
                                   : cli_filter_command.usage;
}

const char *cli_form_of(const vxm_param *param)
{
    static const char *const forms[] = {
        [VXM_NUMBER] = "NUMBER",     [VXM_INTEGER] = "N",           [VXM_CHOICE] = "NAME",
        [VXM_INTERVAL] = "LOW,HIGH", [VXM_LENGTHS] = "X,Y,Z",       [VXM_WHOLE_LENGTHS] = "X,Y,Z",
        [VXM_INTEGERS] = "X,Y,Z",    [VXM_NUMBERS] = "X,Y,Z",       [VXM_TEXT] = "TEXT",
        [VXM_SWITCH] = "",           [VXM_VOLUME] = "FILE",         [VXM_PATTERN] = "FILE",
        [VXM_GRID] = "FILE",         [VXM_TABLE_INPUT] = "FILE.csv"};
    return forms[param->kind];
}

void cli_explain(const vxm_param *param, char *text, size_t size)
{
    *text = '\0';
    vxm_append(text, size, "%s", param->help);
    if (param->choices)
        vxm_append(text, size, ": %s", vxm_choices_text(param->choices).text);
    if (param->kind == VXM_LENGTHS || param->kind == VXM_WHOLE_LENGTHS)
        vxm_append(text, size, ". In voxels, up to %.15g, or with a unit: 0.5um", param->most);
    if (param->alias)
        vxm_append(text, size, ". Also called %s", param->alias);
}

void cli_print_params(const vxm_param *params)
{
    bool triples = false;
    for (const vxm_param *param = params; param->name; param++)
        triples |= param->kind >= VXM_LENGTHS && param->kind <= VXM_NUMBERS;
    if (params->name)
        printf("\nParameters%s:\n", triples ? " (one number serves all three axes)" : "");
    for (const vxm_param *param = params; param->name; param++) {
        char text[1024];
        cli_explain(param, text, sizeof text);
        if (param->required ||
            (param->default_value && (param->kind != VXM_SWITCH || strcmp(param->default_value, "no") != 0)))
            vxm_append(text, sizeof text, " [%s]", param->required ? "required" : param->default_value);
        cli_print_entry(vxm_phrase_of("--%s %s", param->name, cli_form_of(param)).text, text);
    }
}

/* A parameter of the same name hides an option, and a table or a model has no type or chunks. */
static bool suits(const cli_option *option, const vxm_operation *operation)
{
    const bool packs_voxels = vxm_find_name(option->name, vxm_write_line_options) >= 0;
    if (!operation)
        return true;
    const char *usage = cli_usage_of(operation);
    return !vxm_param_of(operation, option->name) &&
           !(packs_voxels && (vxm_ends_with(usage, ".csv") || vxm_ends_with(usage, " MODEL")));
}

static void print_workflow_help(void)
{
    puts("\n"
         "  voxmill run raw.tif nuclei.csv 'voronoi-otsu | measure image=input'\n"
         "  voxmill run --each *.tif -o 'out/{name}.tif' 'gaussian sigma=2 | threshold | label'\n"
         "  voxmill run --script nuclei.vxm raw=movie.tif nuclei=labels.tif table=nuclei.csv\n"
         "  voxmill run --script nuclei.vxm --each *.tif table='out/{name}.csv'\n\n"
         "In a chain, a further input is a file, the word input, or a chain in brackets. A script names its\n"
         "results, and a name that it never assigns is an input:\n\n"
         "  nuclei = raw | select channel=0 | voronoi-otsu\n"
         "  table = nuclei | measure image=(raw | select channel=1)\n"
         "  write nuclei type=uint16");
}

void cli_print_help(const cli_command *command, const vxm_operation *operation)
{
    printf("voxmill %s %s\n\n%s.\n", operation ? operation->name : command->name,
           operation ? cli_usage_of(operation) : command->usage, operation ? operation->summary : command->summary);
    if (operation) {
        print_wrapped(operation->details, 0);
        if (operation->alias)
            printf("Also called %s.\n", operation->alias);
        printf("\n  voxmill %s\n", operation->example);
        cli_print_params(operation->params);
    }
    if (command->groups & CLI_MODE)
        print_workflow_help();
    if (command->print_flags)
        command->print_flags();
    if (command->groups)
        puts("\nOptions:");
    for (const cli_option *option = cli_options; option->name && command->groups; option++) {
        const bool listed = command->print_flags && strcmp(option->name, "output") == 0;
        if (cli_takes(command, option) && suits(option, operation) && !listed)
            cli_print_entry(vxm_phrase_of("--%s %s", option->name, option->value ? option->value : "").text,
                            option->help);
    }
}

vxm_status cli_list_operations(cli *call)
{
    if (vxm_option(call->given, "json"))
        return cli_describe_operations(call);
    for (const vxm_operation *const *entry = vxm_operations; *entry; entry++) {
        const char *alias = (*entry)->alias;
        cli_print_entry(vxm_phrase_of("%s%s%s", (*entry)->name, alias ? ", " : "", alias ? alias : "").text,
                        (*entry)->summary);
    }
    return VXM_OK;
}

vxm_status cli_help(cli *call)
{
    if (call->word_count) {
        VXM_TRY(cli_find(call, call->words[0]));
        cli_print_help(call->command, call->operation);
        return VXM_OK;
    }
    puts("voxmill processes 3D images of any size on any GPU, or on none.\n\nCommands:");
    cli_print_entry("OPERATION IN OUT", "Apply one operation: voxmill gaussian in.tif out.tif --sigma 2");
    for (const cli_command *command = cli_commands; command->name; command++)
        cli_print_entry(vxm_phrase_of("%s %s", command->name, command->usage).text, command->summary);
    cli_print_entry("--version", "Print the version");
    cli_print_entry("--old-tools", "Print the names of the tools below");
    puts("\nCommand lines of other tools:");
    for (const cli_command *const *tool = cli_old_tools; *tool; tool++)
        cli_print_entry((*tool)->name, (*tool)->summary);
    puts("\nOperations:");
    cli_list_operations(call);
    puts("\n'voxmill help NAME' shows the options of each. Exit status: 0 done, 1 compare differs, 2 usage,\n"
         "3 bad input, 4 not enough memory or disk, 5 device failure, 128 plus the signal.");
    return VXM_OK;
}
