/* The one loop that parses the old tools' command lines, by their tables of flags. */
#include "base/terminal.h"
#include "cli/compat/compat.h"

#include <stdio.h>
#include <string.h>

const char *cli_flag_or(const cli_old_call *old, const char *name, const char *default_value)
{
    return vxm_option(old->given, name) ? vxm_option(old->given, name) : default_value;
}

vxm_status cli_set(cli_old_call *old, const char *group, const char *name, const char *value)
{
    return value ? cli_give(old->call, (cli_option){name, value, .group = group}, false) : VXM_OK;
}

vxm_status cli_pass(cli_old_call *old, const char *name, const char *value)
{
    return cli_set(old, CLI_ARGUMENT, name, value);
}

vxm_status cli_open(cli_old_call *old, const char *path, const char *const *options, vxm_volume **volume)
{
    VXM_TRY(vxm_open(old->context, path, options, volume));
    return vxm_own_volume(&old->owner, *volume);
}

vxm_status cli_split_image_name(cli_old_call *old, const char *path, char **stem, char **ending)
{
    const char *dot = vxm_first_dot(path);
    const bool nifti = vxm_ends_with(dot, ".nii") || vxm_ends_with(dot, ".nii.gz");
    const bool pair = vxm_ends_with(dot, ".hdr") || vxm_ends_with(dot, ".img");
    VXM_TRY(vxm_own_text(&old->owner, stem, "%.*s", (int)(dot - path), path));
    return vxm_own_text(&old->owner, ending, "%.*s%s", (int)strlen(dot) - (pair ? 4 : 0), dot, nifti ? "" : ".nii");
}

vxm_status cli_run_on_inputs(cli_old_call *old, const char *operation, const char *name, vxm_volume *volume)
{
    cli *call = old->call;
    const char *output = cli_value(call, "output");
    if (!output || !old->inputs.count)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "%s is missing. Write: voxmill %s %s", output ? "-i" : "-o",
                        call->command->name, call->command->usage);
    for (int i = 0; i < old->inputs.count; i++)
        VXM_TRY(cli_give(call, (cli_option){"input", old->inputs.of[i], .group = CLI_ARGUMENT}, true));
    VXM_TRY(cli_pass(old, name, volume ? vxm_given_volume : NULL));
    call->words = &output;
    call->word_count = 1;
    vxm_request request = cli_request(call);
    request.operation = operation;
    call->words = NULL;
    return vxm_execute_with(old->context, &request, volume);
}

void cli_print_old_flags(cli *call)
{
    const cli_old_tool *tool = (const cli_old_tool *)call->command;
    puts("\nFlags:");
    for (int i = 0; i < CLI_FLAG_LISTS; i++) {
        json_t *flags = vxm_describe_params(tool->flags[i]);
        cli_print_params(call, flags, "");
        json_decref(flags);
    }
}

/* By its name or its letter; or, with `by_meaning`, by what it stands for. */
static const vxm_param *find_flag(const vxm_param *const *lists, int count, const char *word, bool by_meaning)
{
    for (int i = 0; i < count; i++) {
        for (const vxm_param *flag = lists[i]; flag && flag->name; flag++) {
            const char *other = by_meaning ? flag->alias : flag->flag;
            if ((!by_meaning && strcmp(flag->name, word) == 0) || (other && strcmp(other, word) == 0))
                return flag;
        }
    }
    return NULL;
}

static void spell(void *user, const char *name, const char *value, int is_switch, char *text, size_t size)
{
    const cli *call = user;
    const vxm_param *flag = find_flag(((const cli_old_tool *)call->command)->flags, CLI_FLAG_LISTS, name, true);
    if (flag)
        snprintf(text, size, "%s%s%s", flag->name, value ? " " : "", value ? value : "");
    else
        cli_spell(user, name, value, is_switch, text, size);
}

static vxm_status take_values(cli_old_call *old, const vxm_param *flag, const char *const *values, int count)
{
    const char *joined = count ? *values : "yes";
    const int least = flag->kind != VXM_SWITCH;
    if (count < least || (count > least && !flag->list) || !*joined)
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "%s takes %s, but was given %d", flag->name,
                        !least       ? "no value"
                        : flag->list ? "one or more values"
                                     : "one value",
                        *joined ? count : 0);
    if (flag->kind == VXM_IMAGE_VALUE) {
        for (int i = 0; i < count; i++)
            VXM_TRY(cli_add_paths(&old->inputs, values[i], VXM_SHELL_IS_CMD && flag->list));
        if (vxm_option(old->given, flag->name))
            return VXM_OK;
    }
    for (int i = 1; i < count; i++)
        joined = cli_format(old->call, "%s%s%s", joined, vxm_ends_with(joined, ",") ? "" : ",", values[i]);
    if (vxm_option(old->given, flag->name))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "%s is given twice; keep one", flag->name);
    const char **end = old->given;
    while (*end)
        end += 2;
    end[0] = flag->name;
    end[1] = joined;
    return VXM_OK;
}

static bool is_common_option(const cli *call, const char *typed)
{
    for (const vxm_option_group *group = vxm_option_groups; group->name && vxm_starts_with(typed, "--"); group++) {
        const vxm_param *option = vxm_find_param(group->options, typed + 2);
        if (option && cli_takes(call, group->name, option->name))
            return true;
    }
    return false;
}

static vxm_status refuse_flag(const cli_old_call *old, const char *typed)
{
    const char *names[CLI_MOST_FLAGS + 1] = {0}, **next = names, *tool = old->tool->command.name;
    for (int i = 0; i < CLI_FLAG_LISTS; i++) {
        for (const vxm_param *flag = old->tool->flags[i]; flag && flag->name; flag++)
            *next++ = flag->name;
    }
    return cli_fail(old->call, VXM_ERROR_USAGE, "%s has no flag '%s'; 'voxmill help %s' lists them.%s", tool, typed,
                    tool, vxm_suggestion(typed, names).text);
}

/* A flag's values are what follows its equals sign, and the words up to the next flag. */
static vxm_status take_flag(cli_old_call *old, int count, char *const *arguments, int *at, const char **values)
{
    const char *equals = strchr(arguments[*at], '=');
    const char *typed = cli_format(old->call, "%.*s", (int)strcspn(arguments[*at], "="), arguments[*at]);
    const vxm_param *flag = find_flag(old->tool->flags, CLI_FLAG_LISTS, typed, false);
    const vxm_param *refused = find_flag(&old->tool->refused_flags, 1, typed, false);
    int value_count = 0;
    if (!flag && !refused)
        return is_common_option(old->call, typed) ? cli_take_option(old->call, count, arguments, at)
                                                  : refuse_flag(old, typed);
    if (equals)
        values[value_count++] = equals + 1;
    while (*at + 1 < count && !cli_is_flag(arguments[*at + 1]))
        values[value_count++] = arguments[++*at];
    if (flag)
        return take_values(old, flag, values, value_count);
    if (value_count == 1 && refused->default_value && strcmp(*values, refused->default_value) == 0)
        return VXM_OK;
    return cli_fail(old->call, VXM_ERROR_USAGE, "%s's %s is not implemented: %s", old->tool->command.name, typed,
                    refused->help);
}

static vxm_status parse_and_run(cli_old_call *old, int count, char *const *arguments)
{
    const cli_command *command = &old->tool->command;
    const char **values = cli_allocate(old->call, (size_t)count + 1, sizeof *values);
    old->inputs.call = old->call;
    int at = 0;
    if (count > 1 && strcmp(*arguments, "-runs") == 0 && find_flag(old->tool->flags, CLI_FLAG_LISTS, "-runs", false)) {
        VXM_TRY(take_values(old, find_flag(old->tool->flags, CLI_FLAG_LISTS, "-runs", false),
                            (const char *const *)arguments + 1, 1));
        at = 2;
    }
    for (; old->tool->input_first && at < count && *arguments[at] != '-' &&
           old->inputs.count < VXM_MAX(command->most_words, 1);
         at++)
        VXM_TRY(cli_add_paths(&old->inputs, arguments[at], false));
    if (old->tool->input_first && old->inputs.count < VXM_MAX(command->least_words, 1))
        return VXM_FAIL(old->runtime, VXM_ERROR_USAGE, "the %s first. Write: %s %s",
                        command->least_words > 1 ? "files come" : "image comes", command->name, command->usage);
    for (; at < count; at++)
        VXM_TRY(take_flag(old, count, arguments, &at, values));
    cli_attach_terminal(old->context, cli_value(old->call, "quiet") || vxm_option(old->given, "-quiet"));
    VXM_TRY(old->tool->translate ? old->tool->translate(old) : VXM_OK);
    VXM_TRY(cli_start(old->call));
    return old->tool->run(old);
}

vxm_status cli_run_old_tool(cli *call, int count, char *const *arguments)
{
    vxm_runtime *runtime = vxm_begin_call(call->context);
    cli_old_call old = {call, (const cli_old_tool *)call->command, call->context, runtime, .owner.runtime = runtime};
    vxm_on_spelling(call->context, spell, call);
    const vxm_status status = parse_and_run(&old, count, arguments);
    vxm_empty(&old.owner);
    return status;
}
