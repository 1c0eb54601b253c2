/* Help, made from the tables of commands, options and operations. */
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
    printf("  %-*s ", MARGIN - 3, term);
    print_wrapped(meaning, MARGIN);
}

static void print_param(const vxm_param *param)
{
    static const char *const forms[] = {"NUMBER", "N",    "NAME", "LOW,HIGH", "X,Y,Z", "X,Y,Z",   "X,Y,Z",
                                        "X,Y,Z",  "TEXT", "",     "FILE",     "FILE",  "FILE.csv"};
    char text[1024] = "";
    vxm_append(text, sizeof text, "%s", param->help);
    if (param->choices)
        vxm_append(text, sizeof text, ": %s", vxm_choices_text(param->choices).text);
    if (param->kind == VXM_LENGTHS || param->kind == VXM_WHOLE_LENGTHS)
        vxm_append(text, sizeof text, ". In voxels, up to %g, or with a unit: 0.5um", param->most);
    if (param->fallback || param->required)
        vxm_append(text, sizeof text, " [%s]", param->required ? "required" : param->fallback);
    print_entry(vxm_phrase_of("--%s %s", param->name, forms[param->kind]).text, text);
}

void cli_print_help(const cli_command *command, const vxm_operation *operation)
{
    printf("voxmill %s %s\n\n%s.\n", operation ? operation->name : command->name, command->usage,
           operation ? operation->summary : command->summary);
    if (operation) {
        print_wrapped(operation->details, 0);
        if (operation->alias)
            printf("Also called %s.\n", operation->alias);
        printf("\n  voxmill %s\n\nParameters (one number serves all three axes):\n", operation->example);
        for (const vxm_param *param = operation->params; param->name; param++)
            print_param(param);
    }
    if (command->groups)
        puts("\nOptions:");
    for (const cli_option *option = cli_options; option->name && command->groups; option++) {
        if (option->group & (command->groups | CLI_ANY))
            print_entry(vxm_phrase_of("--%s %s", option->name, option->value ? option->value : "").text, option->help);
    }
}

vxm_status cli_list_operations(cli *call)
{
    (void)call;
    for (const vxm_operation *const *entry = vxm_operations; *entry; entry++) {
        const char *alias = (*entry)->alias;
        print_entry(vxm_phrase_of("%s%s%s", (*entry)->name, alias ? ", " : "", alias ? alias : "").text,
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
    print_entry("OPERATION IN OUT", "Apply one operation: voxmill gaussian in.tif out.tif --sigma 2");
    for (const cli_command *command = cli_commands; command->name; command++)
        print_entry(vxm_phrase_of("%s %s", command->name, command->usage).text, command->summary);
    print_entry("--version", "Print the version");
    puts("\nOperations:");
    cli_list_operations(call);
    puts("\n'voxmill help NAME' shows the options of each. Exit status: 0 done, 1 compare differs, 2 usage,\n"
         "3 bad input, 4 not enough memory or disk, 5 device failure, 128 plus the signal.");
    return VXM_OK;
}
