/* The one loop that parses a command line, by the schema. */
#include "base/terminal.h"
#include "cli/cli.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { MOST_OPTIONS = 128 };

/* An entry of the schema that the command takes. */
typedef struct known_option {
    const json_t *facts;
    const char *group;
} known_option;

typedef struct known_options {
    int count;
    known_option of[MOST_OPTIONS];
} known_options;

static const char *command_name(const cli *call)
{
    return *call->command->name ? call->command->name : cli_text_of(call->operation, "name");
}

static bool lists(const char *words, const char *word)
{
    for (const char *at = strstr(words, word); at; at = strstr(at + 1, word)) {
        if ((at == words || at[-1] == ' ') && (!at[strlen(word)] || at[strlen(word)] == ' '))
            return true;
    }
    return false;
}

bool cli_takes(const cli *call, const char *group, const char *option)
{
    const bool generates = call->operation && !json_array_size(json_object_get(call->operation, "inputs"));
    if (generates && strcmp(group, "input") == 0)
        return strcmp(option, "voxel-size") == 0;
    return lists(call->command->takes, group) || lists(call->command->takes, option) || strcmp(option, "quiet") == 0;
}

/* The operation's own come first, and so hide common ones of the same name. */
static known_options list_known(const cli *call)
{
    static const char *const own[] = {"inputs", "parameters", "outputs"};
    known_options known = {0};
    const char *group;
    const json_t *list, *facts;
    size_t index;
    for (int i = 0; i < 3; i++) {
        json_array_foreach(json_object_get(call->operation, own[i]), index, facts) {
            if (!cli_is_set(facts, "positional") && (i < 2 || index > 0))
                known.of[known.count++] = (known_option){facts, CLI_ARGUMENT};
        }
    }
    json_object_foreach(json_object_get(call->schema, "options"), group, list) {
        json_array_foreach(list, index, facts) {
            if (cli_takes(call, group, cli_text_of(facts, "name")))
                known.of[known.count++] = (known_option){facts, group};
        }
    }
    return known;
}

static bool has_text(const json_t *facts, const char *key, const char *text)
{
    return cli_text_of(facts, key) && strcmp(cli_text_of(facts, key), text) == 0;
}

/* By its flag; or by its name or alias, in any case and after one dash or two. */
static const known_option *find_option(const known_options *known, const char *typed)
{
    const char *name = typed + (typed[1] == '-' ? 2 : 1);
    for (const known_option *option = known->of; option < known->of + known->count; option++) {
        const char *alias = cli_text_of(option->facts, "alias");
        if (has_text(option->facts, "flag", typed) || strcasecmp(cli_text_of(option->facts, "name"), name) == 0 ||
            (alias && strcasecmp(alias, name) == 0))
            return option;
    }
    return NULL;
}

/* Such an operation takes all its inputs after flags, and its short flags may be joined, as in -xT. */
static bool takes_list(const cli *call)
{
    return cli_is_set(json_array_get(json_object_get(call->operation, "inputs"), 0), "list");
}

bool cli_is_flag(const char *argument)
{
    return argument[0] == '-' && (argument[1] == '-' || isalpha((unsigned char)argument[1]));
}

static bool is_option(const known_options *known, const char *argument)
{
    return cli_is_flag(argument) ||
           (*argument == '-' && argument[1] && find_option(known, (char[]){'-', argument[1], '\0'}));
}

vxm_status cli_give(cli *call, cli_option option, bool repeated)
{
    const char *earlier = repeated ? NULL : cli_value(call, option.name);
    if (earlier && strcmp(earlier, option.value) == 0 && takes_list(call))
        return VXM_OK;
    if (earlier)
        return cli_fail(call, VXM_ERROR_USAGE, "--%s is given twice; keep one", option.name);
    if (call->given_count == call->given_room) {
        const cli_option *before = call->given;
        call->given_room = 2 * call->given_room + 16;
        call->given = cli_allocate(call, (size_t)call->given_room, sizeof *before);
        for (int i = 0; i < call->given_count; i++)
            call->given[i] = before[i];
    }
    call->given[call->given_count++] = option;
    return VXM_OK;
}

const char *cli_value(const cli *call, const char *name)
{
    for (int i = 0; i < call->given_count; i++) {
        if (strcmp(call->given[i].name, name) == 0)
            return call->given[i].value;
    }
    return NULL;
}

const char **cli_given(cli *call, const char *groups)
{
    const char **list = cli_allocate(call, 2 * (size_t)call->given_count + 1, sizeof *list), **next = list;
    for (int i = 0; i < call->given_count; i++) {
        if (lists(groups, call->given[i].group)) {
            *next++ = call->given[i].name;
            *next++ = call->given[i].value;
        }
    }
    return list;
}

/* As it was typed; or else by its flag, if it has one. */
void cli_spell(void *user, const char *name, const char *value, int is_switch, char *text, size_t size)
{
    const cli *call = user;
    const known_options known = call->command ? list_known(call) : (known_options){0};
    snprintf(text, size, "--%s", name);
    const known_option *option = find_option(&known, text);
    const char *spelt = option ? cli_text_of(option->facts, "flag") : NULL;
    for (int i = 0; i < call->given_count; i++)
        spelt = strcmp(call->given[i].name, name) == 0 && call->given[i].typed ? call->given[i].typed : spelt;
    snprintf(text, size, "%s%s%s%s", spelt ? "" : "--", spelt ? spelt : name,
             !value      ? ""
             : is_switch ? "="
                         : " ",
             value ? value : "");
}

/* What is left of the command line. */
typedef struct line {
    cli *call;
    known_options known;
    char *const *arguments;
    int count, at;
} line;

static const char *peek(const line *rest)
{
    return rest->at + 1 < rest->count ? rest->arguments[rest->at + 1] : NULL;
}

/* A formula may start with a dash, and so may a number. Among short flags, only a number does. */
static bool value_follows(const line *rest, const json_t *facts)
{
    const char *next = peek(rest);
    if (!next || strncmp(next, "--", 2) == 0)
        return false;
    const bool is_number = has_text(facts, "type", "number") || has_text(facts, "type", "integer");
    return !takes_list(rest->call) || (is_number ? !cli_is_flag(next) : !is_option(&rest->known, next));
}

static vxm_status refuse_option(const line *rest, const char *typed, const char *value)
{
    cli *call = rest->call;
    const char *names[3 * MOST_OPTIONS + 1] = {0}, **next = names;
    const json_t *facts;
    size_t index;
    json_array_foreach(json_object_get(call->operation, "refused_flags"), index, facts) {
        if (!has_text(facts, "name", typed))
            continue;
        if (value && has_text(facts, "default", value))
            return VXM_OK;
        return cli_fail(call, VXM_ERROR_USAGE, "%s is not implemented: %s",
                        has_text(facts, "type", "switch") || !value ? typed : cli_format(call, "%s %s", typed, value),
                        cli_text_of(facts, "help"));
    }
    for (const known_option *option = rest->known.of; option < rest->known.of + rest->known.count; option++) {
        const char *flag = cli_text_of(option->facts, "flag"), *alias = cli_text_of(option->facts, "alias");
        *next++ = cli_text_of(option->facts, "name");
        if (alias)
            *next++ = alias;
        if (flag && flag[1] == '-')
            *next++ = flag + 2;
    }
    const char *name = typed + (typed[1] == '-' ? 2 : 1);
    return cli_fail(call, VXM_ERROR_USAGE, "%s has no option '%s'; 'voxmill help %s' lists them.%s", command_name(call),
                    strlen(name) > 1 ? name : typed, command_name(call),
                    strlen(name) > 1 ? vxm_suggest(call->context, name, names, false) : "");
}

/* A flag of the replaced tool is accepted with the value that asks for nothing. */
static vxm_status take_unknown(line *rest, const char *typed, const char *value, bool may_read_on)
{
    const json_t *facts;
    size_t index;
    json_array_foreach(json_object_get(rest->call->operation, "refused_flags"), index, facts) {
        if (value || !has_text(facts, "name", typed))
            continue;
        if (has_text(facts, "type", "switch"))
            value = "yes";
        else if (may_read_on && value_follows(rest, facts))
            value = rest->arguments[++rest->at];
    }
    return refuse_option(rest, typed, value);
}

/* FSL parts the images that go beside the subjects by commas. */
static vxm_status give_files(cli *call, const json_t *facts, cli_option option)
{
    const char *rest = option.value;
    const bool splits = has_text(facts, "role", "paired") && !vxm_path_exists(rest);
    for (const char *comma; splits && (comma = strchr(rest, ',')); rest = comma + 1) {
        option.value = cli_format(call, "%.*s", (int)(comma - rest), rest);
        CLI_TRY(cli_give_paths(call, option));
    }
    option.value = rest;
    return cli_give_paths(call, option);
}

/* Each further word of a list is another file, or another number. */
static vxm_status take_list(line *rest, const json_t *facts, cli_option option)
{
    const bool of_files = json_object_get(facts, "positional") != NULL;
    while (peek(rest) && !is_option(&rest->known, peek(rest))) {
        const char *word = rest->arguments[++rest->at];
        if (of_files)
            CLI_TRY(give_files(rest->call, facts, option));
        const char *comma = option.value[strlen(option.value) - 1] == ',' ? "" : ",";
        option.value = of_files || !*word ? word : cli_format(rest->call, "%s%s%s", option.value, comma, word);
        if (!*word)
            return cli_fail(rest->call, VXM_ERROR_USAGE, "%s has an empty value", option.typed);
    }
    return of_files ? give_files(rest->call, facts, option) : cli_give(rest->call, option, false);
}

/* `value` is what followed an equals sign; or NULL. */
static vxm_status take_one(line *rest, const char *typed, const char *value, bool may_read_on)
{
    cli *call = rest->call;
    const known_option *known = find_option(&rest->known, typed);
    if (!known)
        return take_unknown(rest, typed, value, may_read_on);
    const bool is_switch = has_text(known->facts, "type", "switch"), own = strcmp(known->group, CLI_ARGUMENT) == 0;
    const char *next = may_read_on && !value ? peek(rest) : NULL;
    if (is_switch && value && !own)
        return cli_fail(call, VXM_ERROR_USAGE, "%s takes no value", typed);
    if (next && (is_switch ? own && (strcasecmp(next, "yes") == 0 || strcasecmp(next, "no") == 0)
                           : value_follows(rest, known->facts)))
        value = rest->arguments[++rest->at];
    if (!is_switch && (!value || !*value))
        return cli_fail(call, VXM_ERROR_USAGE, "%s needs a value%s", typed, may_read_on ? "" : ", after a blank");
    const cli_option option = {cli_text_of(known->facts, "name"), value ? value : "yes", known->group, typed};
    for (int i = 0; i < call->given_count && has_text(known->facts, "role", "clauses"); i++) {
        if (strcmp(call->given[i].name, option.name) != 0)
            continue;
        call->given[i].value = cli_format(call, "%s; %s", call->given[i].value, option.value);
        return VXM_OK;
    }
    return cli_is_set(known->facts, "list") ? take_list(rest, known->facts, option) : cli_give(call, option, false);
}

static vxm_status take_option(line *rest)
{
    cli *call = rest->call;
    const char *argument = rest->arguments[rest->at], *equals = strchr(argument, '=');
    const char *value = equals ? equals + 1 : NULL;
    const int length = (int)strcspn(argument, "=");
    const char *typed = cli_format(call, "%.*s", length, argument);
    if (typed[1] == '-' || length <= 2 || !takes_list(call) || find_option(&rest->known, typed))
        return take_one(rest, typed, value, true);
    for (int at = 1; at < length; at++) {
        const bool last = at + 1 == length;
        if (take_one(rest, cli_format(call, "-%c", typed[at]), last ? value : NULL, last) != VXM_OK)
            return cli_fail(call, VXM_ERROR_USAGE, "%s is read as flags of one letter each, and %s", argument,
                            cli_format(call, "%s", call->message));
    }
    return VXM_OK;
}

vxm_status cli_take_option(cli *call, int count, char *const *arguments, int *at)
{
    line rest = {call, list_known(call), arguments, count, *at};
    const vxm_status status = take_option(&rest);
    *at = rest.at;
    return status;
}

static int count_positional(const json_t *operation)
{
    int count = 0;
    while (cli_is_set(json_array_get(json_object_get(operation, "inputs"), (size_t)count), "positional"))
        count++;
    return count;
}

/* Where words are missing, a pattern stands for several inputs, and not for the slices of one. */
static vxm_status expand_words(cli *call)
{
    cli_paths all = {.call = call};
    for (int i = 0; i < call->word_count; i++)
        CLI_TRY(cli_add_paths(&all, call->words[i], true));
    call->words = cli_allocate(call, (size_t)all.count + 2, sizeof *call->words);
    for (call->word_count = 0; call->word_count < all.count; call->word_count++)
        call->words[call->word_count] = all.of[call->word_count];
    return VXM_OK;
}

/* Checks the number of words, and puts the output of -o among them. */
static vxm_status place_output(cli *call)
{
    cli_command form = *call->command;
    if (call->operation) {
        form.output_word = count_positional(call->operation);
        form.least_words = form.most_words = form.output_word + 1;
        form.usage = cli_text_of(call->operation, "usage");
    }
    const char *output = form.output_word < 0 ? NULL : cli_value(call, "output");
    if (VXM_SHELL_IS_CMD && call->word_count + (output != NULL) < form.least_words)
        CLI_TRY(expand_words(call));
    const json_t *first = json_array_get(json_object_get(call->operation, "inputs"), 0);
    if (takes_list(call) && cli_is_set(first, "usual")) { /* a list that needs no flag */
        for (int i = 0; i < call->word_count; i++)
            CLI_TRY(
                cli_give_paths(call, (cli_option){cli_text_of(first, "name"), call->words[i], .group = CLI_ARGUMENT}));
        call->word_count = 0;
    }
    const int words = call->word_count;
    if (takes_list(call) && words)
        return cli_fail(call, VXM_ERROR_USAGE, "'%s' belongs to no flag. Write: voxmill %s %s", *call->words,
                        command_name(call), form.usage);
    if (takes_list(call) && !output)
        return cli_fail(call, VXM_ERROR_USAGE, "-o is missing. Write: voxmill %s %s", command_name(call), form.usage);
    call->word_count += output != NULL;
    if (call->word_count < form.least_words || call->word_count > form.most_words)
        return cli_fail(call, VXM_ERROR_USAGE, "too %s arguments. Write: voxmill %s %s [--option value ...]",
                        call->word_count < form.least_words ? "few" : "many", command_name(call), form.usage);
    for (int i = words; output && i >= form.output_word; i--)
        call->words[i] = i == form.output_word ? output : call->words[i - 1];
    return VXM_OK;
}

static bool says_where(const cli_option *option)
{
    return strcmp(option->group, "cluster") == 0 ||
           (strcmp(option->group, "job") == 0 && lists("workers pass", option->name));
}

vxm_status cli_parse(cli *call, int count, char *const *arguments)
{
    line rest = {call, list_known(call), arguments, count, 0};
    bool only_words = false;
    for (int i = 0; i < count && VXM_SHELL_IS_CMD; i++) {
        const char *past_name = arguments[i] + strcspn(arguments[i], "= ");
        const char *value = *past_name == '=' && *arguments[i] != '\'' ? past_name + 1 : arguments[i];
        if (*value == '\'' && !vxm_path_exists(value))
            return cli_fail(call, VXM_ERROR_USAGE,
                            "%s has a single quote, which cmd takes for a letter. Use double quotes", arguments[i]);
    }
    call->words = cli_allocate(call, (size_t)count + 2, sizeof *call->words);
    const char **job_word = call->job_words = cli_allocate(call, (size_t)count + 1, sizeof *job_word);
    for (; rest.at < count; rest.at++) {
        const char *argument = arguments[rest.at];
        const int first = rest.at, given = call->given_count;
        if (!only_words && strcmp(argument, "--") == 0)
            only_words = true;
        else if (!only_words && is_option(&rest.known, argument))
            CLI_TRY(take_option(&rest));
        else
            call->words[call->word_count++] = argument;
        for (int i = first; i <= rest.at && (given == call->given_count || !says_where(&call->given[given])); i++)
            *job_word++ = arguments[i];
    }
    return cli_value(call, "script") || cli_value(call, "each") ? VXM_OK : place_output(call);
}
