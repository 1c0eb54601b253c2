/* Help, made from the table of commands and the schema. */
#include "cli/cli.h"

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

static void print_entry(const char *term, const char *meaning)
{
    if (printf("  %-*s ", MARGIN - 3, term) > MARGIN)
        printf("\n%*s", MARGIN, "");
    print_wrapped(meaning, MARGIN);
}

static void print_param(cli *call, const json_t *facts, const char *dashes)
{
    const char *flag = cli_text_of(facts, "flag"), *alias = cli_text_of(facts, "alias");
    const char *value = cli_is_set(facts, "required") ? "required" : cli_text_of(facts, "default");
    const char *text = cli_text_of(facts, "help");
    if (alias && *dashes)
        text = cli_format(call, "%s. Also called %s", text, alias);
    if (value && (*cli_text_of(facts, "form") || strcmp(value, "no") != 0))
        text = cli_format(call, "%s [%s]", text, value);
    print_entry(cli_format(call, "%s%s%s%s %s", flag ? flag : "", flag ? ", " : "", dashes, cli_text_of(facts, "name"),
                           cli_text_of(facts, "form")),
                text);
}

void cli_print_params(cli *call, const json_t *params, const char *dashes)
{
    const json_t *facts;
    size_t index;
    json_array_foreach(params, index, facts) {
        if (!cli_is_set(facts, "positional"))
            print_param(call, facts, dashes);
    }
}

static bool has_entry(const json_t *list, const char *key, const char *text)
{
    const json_t *facts;
    size_t index;
    json_array_foreach(list, index, facts) {
        if (strcmp(cli_text_of(facts, key), text) == 0)
            return true;
    }
    return false;
}

static void print_operation(cli *call)
{
    const json_t *operation = call->operation, *inputs = json_object_get(operation, "inputs");
    const json_t *params = json_object_get(operation, "parameters"), *outputs = json_object_get(operation, "outputs");
    const json_t *last_input = json_array_get(inputs, json_array_size(inputs) - 1);
    print_wrapped(cli_text_of(operation, "details"), 0);
    if (cli_text_of(operation, "alias"))
        printf("Also called %s.\n", cli_text_of(operation, "alias"));
    printf("\n  voxmill %s\n", cli_text_of(operation, "example"));
    if (json_array_size(params) || (last_input && !cli_is_set(last_input, "positional")))
        printf("\nParameters%s:\n", has_entry(params, "form", "X,Y,Z") ? " (one number serves all three axes)" : "");
    cli_print_params(call, inputs, "--");
    cli_print_params(call, params, "--");
    if (json_array_size(outputs) > 1)
        puts("\nFurther outputs (in a chain, a step of that name selects one):");
    for (size_t i = 1; i < json_array_size(outputs); i++)
        print_param(call, json_array_get(outputs, i), "--");
}

/* A parameter of the same name hides an option, and only an image has a type or chunks. */
static bool suits(const cli *call, const char *group, const char *option)
{
    const char *result = cli_text_of(json_array_get(json_object_get(call->operation, "outputs"), 0), "type");
    if (!result)
        return true;
    const bool is_image = strcmp(result, "image") == 0 || strcmp(result, "labels") == 0;
    return !has_entry(json_object_get(call->operation, "parameters"), "name", option) &&
           (is_image || strcmp(group, "packing") != 0);
}

static void print_options(cli *call)
{
    const char *group;
    const json_t *list, *facts;
    size_t index;
    puts("\nOptions:");
    json_object_foreach(json_object_get(call->schema, "options"), group, list) {
        json_array_foreach(list, index, facts) {
            const char *name = cli_text_of(facts, "name");
            if (cli_takes(call, group, name) && suits(call, group, name))
                print_param(call, facts, "--");
        }
    }
}

static void print_workflow_help(void)
{
    puts("\n"
         "  voxmill run raw.tif nuclei.csv \"voronoi-otsu | measure image=input\"\n"
         "  voxmill run --each *.tif -o \"out/{name}.tif\" \"gaussian sigma=2 | threshold | label\"\n"
         "  voxmill run --script nuclei.vxm raw=movie.tif nuclei=labels.tif table=nuclei.csv\n"
         "  voxmill run --script nuclei.vxm --each *.tif table=\"out/{name}.csv\"\n\n"
         "In a chain, a further input is a file, the word input, or a chain in brackets. A script names its\n"
         "results, and a name that it never assigns is an input:\n\n"
         "  nuclei = raw | select channel=0 | voronoi-otsu\n"
         "  table = nuclei | measure image=(raw | select channel=1)\n"
         "  write nuclei type=uint16");
}

void cli_print_help(cli *call)
{
    const cli_command *command = call->command;
    if (*command->name)
        printf("voxmill %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    else
        printf("voxmill %s %s\n\n%s.\n", cli_text_of(call->operation, "name"), cli_text_of(call->operation, "usage"),
               cli_text_of(call->operation, "summary"));
    if (command->print_flags)
        command->print_flags(call);
    if (call->operation)
        print_operation(call);
    if (cli_takes(call, "command", "script"))
        print_workflow_help();
    if (*command->takes)
        print_options(call);
}

vxm_status cli_list_operations(cli *call)
{
    const char *category = "", *text;
    const json_t *one;
    size_t index;
    CLI_TRY(vxm_schema(call->context, NULL, &text));
    if (cli_value(call, "json")) {
        puts(text);
        return VXM_OK;
    }
    const json_t *operations = json_object_get(cli_parse_json(call, text), "operations");
    json_array_foreach(operations, index, one) {
        const char *alias = cli_text_of(one, "alias");
        if (strcmp(category, cli_text_of(one, "category")) != 0)
            printf("%s%s:\n", index ? "\n" : "", category = cli_text_of(one, "category"));
        print_entry(cli_format(call, "%s%s%s", cli_text_of(one, "name"), alias ? ", " : "", alias ? alias : ""),
                    cli_text_of(one, "summary"));
    }
    return VXM_OK;
}

vxm_status cli_help(cli *call)
{
    if (call->word_count) {
        CLI_TRY(cli_find(call, call->words[0]));
        cli_print_help(call);
        return VXM_OK;
    }
    puts("voxmill processes 3D images of any size on any GPU, or on none.\n\nCommands:");
    print_entry("OPERATION IN OUT", "Apply one operation: voxmill gaussian in.tif out.tif --sigma 2");
    for (const cli_command *command = cli_commands; command->name; command++)
        print_entry(cli_format(call, "%s %s", command->name, command->usage), command->summary);
    print_entry(cli_format(call, "%s %s", cli_bids->name, cli_bids->usage), cli_bids->summary);
    print_entry("--version", "Print the version");
    print_entry("--old-tools", "Print the names of the tools below");
    puts("\nCommand lines of other tools:");
    for (const cli_command *const *tool = cli_old_tools; *tool; tool++)
        print_entry((*tool)->name, (*tool)->summary);
    puts("");
    CLI_TRY(cli_list_operations(call));
    puts("\n'voxmill help NAME' shows the options of each. Exit status: 0 done, 1 compare differs, 2 usage,\n"
         "3 bad input, 4 not enough memory or disk, 5 device failure, 128 plus the signal.");
    return VXM_OK;
}
