/* The journal of a study. Finishing applies permute again and joins the parts, so it also says how to open the inputs.
 */
#include "api/sets/relocate.h"
#include "api/sets/sets.h"
#include "ops/geometry/match.h"

#include <string.h>

#define OPTION ".option "
#define SUBJECT ".subject"
#define MASK ".mask"
#define COLUMN ".column for " /* an option that may also take a file */
#define FURTHER ".image of "  /* an option */
#define OPEN ".open "         /* an option of the file before */
#define OPERATION "permute"

static const char *const of_this_run[] = {"as-given", "finishing", "randomise", NULL};

static bool names_a_table(const char *name)
{
    const vxm_param *input = vxm_find_param(vxm_find_operation(OPERATION)->inputs, name);
    return input && !vxm_is_image_param(input);
}

static bool is_image(const char *name)
{
    return strcmp(name, SUBJECT) == 0 || vxm_starts_with(name, FURTHER);
}

static vxm_status enter_path(vxm_journal *journal, const char *name, const char *path)
{
    char *absolute;
    VXM_TRY(vxm_path_absolute(journal->owner, path, &absolute));
    return vxm_journal_add(journal, name, absolute);
}

static vxm_status enter_option(vxm_journal *journal, const vxm_graph *graph, const char *name, const char *value)
{
    const vxm_param *param = vxm_param_of(graph->descriptor, name);
    const bool read = names_a_table(name), written = param && param->role == VXM_WRITTEN_PATH;
    const bool is_volume = param && vxm_is_value(param) && (!read || vxm_find_name(value, graph->files) < 0);
    if (vxm_find_name(name, graph->results->column_options) >= 0)
        return vxm_journal_add(journal, vxm_phrase_of(COLUMN "%s", name).text, value);
    if (is_volume || vxm_find_name(name, of_this_run) >= 0)
        return VXM_OK;
    if (!written)
        VXM_TRY((read ? vxm_enter_value : vxm_journal_add)(journal, name, value));
    return (read || written ? enter_path : vxm_journal_add)(journal, vxm_phrase_of(OPTION "%s", name).text, value);
}

static vxm_status enter_input(vxm_journal *journal, vxm_node *volume, const char *role, const char *entry)
{
    const vxm_graph *graph = volume->graph;
    VXM_TRY(vxm_enter_volume(journal, volume, role));
    if (graph->operation && strcmp(graph->operation, VXM_REORIENT) == 0) /* which finishing does again */
        graph = graph->taken[0]->graph;
    if (journal->share.mode != VXM_SHARED)
        return VXM_OK;
    if (!graph->path)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "this study cannot be shared: %s is no file, and finishing must open its inputs again. Write "
                        "that to a file first",
                        graph->operation ? vxm_phrase_of("the result of %s", graph->operation).text
                                         : vxm_node_origin(volume));
    VXM_TRY(enter_path(journal, entry, graph->path));
    for (const char *const *pair = graph->arguments; *pair; pair += 2)
        VXM_TRY(vxm_journal_add(journal, vxm_phrase_of(OPEN "%s", pair[0]).text, pair[1]));
    return VXM_OK;
}

/* What an entry with an input's path is called in a part's note; empty for other entries. Counts the subjects. */
static vxm_phrase role_of(const char *name, int *subjects)
{
    if (is_image(name))
        return vxm_phrase_of("image %d", ++*subjects);
    if (vxm_starts_with(name, OPTION) && names_a_table(name + strlen(OPTION)))
        return vxm_phrase_of("%s", name + strlen(OPTION));
    return vxm_phrase_of("%s", strcmp(name, MASK) == 0 ? "mask" : "");
}

static vxm_status open_journal(vxm_checkpoints *checkpoints)
{
    vxm_journal *journal = checkpoints->journal;
    vxm_journal paths = {.owner = journal->owner};
    int subjects = 0;
    VXM_TRY(vxm_journal_open(journal));
    if (journal->share.mode != VXM_SHARED)
        return VXM_OK;
    for (const char *const *entry = journal->job; *entry; entry += 2) {
        const vxm_phrase role = role_of(*entry, &subjects);
        if (*role.text)
            VXM_TRY(vxm_journal_add(&paths, role.text, entry[1]));
    }
    return vxm_note_paths(journal, &paths);
}

vxm_status vxm_enter_set(vxm_owner *owner, const vxm_output_file *output, vxm_share share, vxm_checkpoints *checkpoints)
{
    const vxm_graph *graph = output->node->graph;
    const vxm_result_set *set = graph->results;
    const char *randomise = vxm_option(graph->arguments, "randomise");
    vxm_journal *journal;
    if (share.mode == VXM_FRESH && !graph->from_files)
        return VXM_OK;
    VXM_TRY(vxm_journal_create(owner, output->path, share, &journal));
    VXM_TRY(vxm_journal_add(journal, VXM_RESULT_ENTRY, "a study"));
    if (output->options.force)
        VXM_TRY(vxm_journal_add(journal, VXM_FORCE_ENTRY, "yes"));
    for (int i = 0; i < graph->given_words; i += 2)
        VXM_TRY(enter_option(journal, graph, graph->arguments[i], graph->arguments[i + 1]));
    for (int i = 0, tables = 0; i < graph->taken_count; i++) {
        if (graph->taken[i]->type != VXM_IMAGE)
            VXM_TRY(enter_input(journal, graph->taken[i], vxm_phrase_of("table %d's ", ++tables).text, NULL));
    }
    if (set->mask)
        VXM_TRY(enter_input(journal, set->mask, "the mask's ", MASK));
    for (int i = 0; i < set->image_count; i++) {
        const char *option = set->images[i].option;
        VXM_TRY(enter_input(journal, set->images[i].volume, vxm_phrase_of("image %d's ", i + 1).text,
                            option ? vxm_phrase_of(FURTHER "%s", option).text : SUBJECT));
    }
    checkpoints->journal = journal;
    checkpoints->open = open_journal;
    return vxm_journal_add(journal, OPTION "randomise", randomise ? randomise : "no");
}

/* What the journal says of a file comes before its path: under the option's name, or as the input of a step. */
static vxm_status relocate_inputs(vxm_relocation *relocation)
{
    const char *identity = NULL;
    int subjects = 0;
    for (const char **entry = relocation->journal->job; *entry; entry += 2) {
        const vxm_phrase role = role_of(*entry, &subjects);
        if (vxm_starts_with(*entry, "the input at ") || names_a_table(*entry))
            identity = entry[1];
        if (*role.text)
            VXM_TRY(vxm_relocate(relocation, role.text, identity, &entry[1]));
    }
    return VXM_OK;
}

/* Where the journal does not say, the command randomise shows in the options that it always gives. */
static bool began_as_randomise(const vxm_journal *journal)
{
    const char *stated = vxm_option(journal->job, OPTION "randomise"), *summary = vxm_option(journal->job, "summary");
    if (stated)
        return strcmp(stated, "yes") == 0;
    return summary && strcmp(summary, "no") == 0 && vxm_option(journal->job, "extension") &&
           vxm_option(journal->job, VXM_FORCE_ENTRY);
}

static vxm_status reopen(vxm_file_list *files, const char *const *entry, vxm_volume **volume)
{
    const char **given;
    int count = 0;
    while (entry[2 + count] && vxm_starts_with(entry[2 + count], OPEN))
        count += 2;
    VXM_NEW(files->owner, given, count + 1);
    for (int i = 0; i < count; i++)
        given[i] = entry[2 + i] + (i % 2 ? 0 : strlen(OPEN));
    files->options = given;
    return vxm_open_listed(files, entry[1], volume);
}

/* The mask is the last of the inputs, and those that no option names are the subjects. */
static vxm_status apply_again(vxm_context *context, const vxm_journal *journal, vxm_volume **study)
{
    vxm_owner *owner = journal->owner;
    vxm_file_list files = {owner, .engine = &context->engine};
    vxm_volume **inputs;
    const char **given;
    int count = 0;
    for (const char *const *entry = journal->job; *entry; entry += 2)
        files.count += is_image(*entry) || strcmp(*entry, MASK) == 0;
    if (!vxm_option(journal->job, SUBJECT))
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s was not run in parts. Run it again with --resume",
                        journal->path);
    const vxm_phrase last = vxm_phrase_of("@%d", files.count - 1);
    const char *const ours[] = {"as-given", "yes",       "finishing",
                                "yes",      "randomise", vxm_no_yes[began_as_randomise(journal)]};
    VXM_NEW(owner, inputs, files.count); /* NOLINT(bugprone-sizeof-expression) */
    VXM_NEW(owner, given, journal->count + VXM_COUNT(ours) + 1);
    memcpy(given, ours, sizeof ours);
    const char **next = given + VXM_COUNT(ours);
    for (const char *const *entry = journal->job; *entry; entry += 2) {
        const bool is_column = vxm_starts_with(*entry, COLUMN);
        if (is_column || (vxm_starts_with(*entry, OPTION) && strcmp(*entry, OPTION "randomise") != 0)) {
            *next++ = entry[0] + strlen(is_column ? COLUMN : OPTION);
            *next++ = entry[1];
        } else if (strcmp(*entry, MASK) == 0) {
            *next++ = "mask";
            *next++ = last.text;
            VXM_TRY(reopen(&files, entry, &inputs[files.count - 1]));
        } else if (is_image(*entry)) {
            if (vxm_starts_with(*entry, FURTHER)) {
                *next++ = *entry + strlen(FURTHER);
                VXM_TRY(vxm_own_text(owner, (char **)next++, "@%d", count));
            }
            VXM_TRY(reopen(&files, entry, &inputs[count++]));
        }
    }
    VXM_TRY(vxm_apply(context, OPERATION, inputs, files.count, given, study));
    return vxm_own_volume(owner, *study);
}

vxm_status vxm_finish_set(vxm_context *context, const vxm_journal *journal, bool force)
{
    vxm_commit commit = {.owner = journal->owner};
    vxm_relocation relocation = {{.runtime = journal->owner->runtime}, .journal = journal};
    vxm_output_file output = {.path = journal->path, .options.force = force};
    const vxm_status status = relocate_inputs(&relocation);
    vxm_empty(&relocation.owner);
    VXM_TRY(status);
    VXM_TRY(apply_again(context, journal, &output.node));
    VXM_TRY(vxm_join_set(&commit, &output, journal->share.parts));
    VXM_TRY(vxm_remember_steps(&output.node, 1));
    VXM_TRY(vxm_commit_run(&commit));
    vxm_tell_of_outputs(&output.node, &output.path, 1, NULL);
    return VXM_OK;
}
