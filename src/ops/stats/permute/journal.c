/* A study's ledger. Finishing runs the study again with no shuffles left, so the ledger also says how to open it. */
#include "ops/stats/permute/permute.h"

#include "base/checksum.h"
#include "ops/geometry/match.h"
#include "ops/stats/permute/relocate.h"

#include <inttypes.h>
#include <string.h>

#define OPTION ".option "
#define SUBJECT ".subject"
#define MASK ".mask"
#define OPEN ".open " /* an option of the file before */
#define SHUFFLES "the set of shuffles"

static const char *const read_files[] = {"design",           "contrasts",    "f-tests", "blocks",
                                         "effective-design", "shuffle-file", NULL};
static const char *const written_files[] = {"shuffles-path", "maxima-path", NULL};
static const char *const of_this_run[] = {VXM_RUN_OPTIONS, "as-given", "randomise", NULL};

static vxm_status enter_path(vxm_journal *journal, const char *name, const char *path)
{
    char *absolute;
    VXM_TRY(vxm_path_absolute(journal->owner, path, &absolute));
    return vxm_journal_add(journal, name, absolute);
}

static vxm_status enter_option(vxm_journal *journal, const char *name, const char *value)
{
    const bool read = vxm_find_name(name, read_files) >= 0, written = vxm_find_name(name, written_files) >= 0;
    if (vxm_find_name(name, of_this_run) >= 0)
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
                        graph->operation ? vxm_phrase_of("the result of %s", graph->operation).text : "an array");
    VXM_TRY(enter_path(journal, entry, graph->path));
    for (const char *const *pair = graph->recipe; *pair; pair += 2)
        VXM_TRY(vxm_journal_add(journal, vxm_phrase_of(OPEN "%s", pair[0]).text, pair[1]));
    return VXM_OK;
}

static uint64_t sum_of_shuffles(const vxm_study *study)
{
    uint64_t sum = 0;
    for (const vxm_test *test = study->tests; test < study->tests + study->test_count; test++) {
        if (test == study->tests || test->shuffles != test[-1].shuffles)
            sum = vxm_crc64(sum, test->shuffles->rows,
                            test->shuffles->count * study->subjects * (int64_t)sizeof(int32_t));
    }
    return sum;
}

/* Under a revised rule, 0.1.0 drew other shuffles. Each tally says which it has. */
static vxm_status enter_shuffles(vxm_analysis *a)
{
    a->shuffle_sum = sum_of_shuffles(&a->study);
    a->journal->corrected = a->revised ? SHUFFLES : NULL;
    return vxm_journal_add(a->journal, SHUFFLES, vxm_phrase_of("%016" PRIx64, a->shuffle_sum).text);
}

vxm_status vxm_enter_study(vxm_analysis *a)
{
    const vxm_study *study = &a->study;
    const vxm_share share = a->parts_to_join ? (vxm_share){VXM_RESUMED, 0, a->parts_to_join} : a->options.share;
    bool from_files = !a->mask || a->mask->graph->from_files;
    for (int i = 0; i < study->source_count; i++)
        from_files &= study->sources[i]->graph->from_files;
    if (share.mode == VXM_FRESH && !from_files)
        return VXM_OK;
    VXM_TRY(vxm_journal_create(&a->owner, a->root, share, &a->journal));
    VXM_TRY(vxm_journal_add(a->journal, VXM_RESULT_ENTRY, "a study"));
    if (a->options.force)
        VXM_TRY(vxm_journal_add(a->journal, VXM_FORCE_ENTRY, "yes"));
    for (const char *const *pair = a->given; pair && *pair; pair += 2)
        VXM_TRY(enter_option(a->journal, pair[0], pair[1]));
    if (a->mask)
        VXM_TRY(enter_input(a->journal, a->mask, "the mask's ", MASK));
    for (int i = 0; i < study->source_count; i++)
        VXM_TRY(enter_input(a->journal, study->sources[i], vxm_phrase_of("image %d's ", i + 1).text, SUBJECT));
    VXM_TRY(vxm_journal_add(a->journal, OPTION "randomise", vxm_no_yes[a->options.randomise]));
    return enter_shuffles(a);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* What an entry with an input's path is called in a part's note; empty for other entries. Counts the subjects. */
static vxm_phrase role_of(const char *name, int *subjects)
{
    if (strcmp(name, SUBJECT) == 0)
        return vxm_phrase_of("image %d", ++*subjects);
    if (starts_with(name, OPTION) && vxm_find_name(name + strlen(OPTION), read_files) >= 0)
        return vxm_phrase_of("%s", name + strlen(OPTION));
    return vxm_phrase_of("%s", strcmp(name, MASK) == 0 ? "mask" : "");
}

vxm_status vxm_open_study_journal(vxm_analysis *a)
{
    vxm_journal paths = {.owner = &a->owner};
    int subjects = 0;
    VXM_TRY(vxm_journal_open(a->journal));
    if (a->journal->share.mode != VXM_SHARED)
        return VXM_OK;
    for (const char *const *entry = a->journal->job; *entry; entry += 2) {
        const vxm_phrase role = role_of(*entry, &subjects);
        if (*role.text)
            VXM_TRY(vxm_journal_add(&paths, role.text, entry[1]));
    }
    return vxm_note_paths(a->journal, &paths);
}

/* What the ledger says of a file comes before its path: under the option's name, or as the input of a step. */
static vxm_status relocate_inputs(vxm_relocation *relocation)
{
    const char *identity = NULL;
    int subjects = 0;
    for (const char **entry = relocation->journal->job; *entry; entry += 2) {
        const vxm_phrase role = role_of(*entry, &subjects);
        if (starts_with(*entry, "the input at ") || vxm_find_name(*entry, read_files) >= 0)
            identity = entry[1];
        if (*role.text)
            VXM_TRY(vxm_relocate(relocation, role.text, identity, &entry[1]));
    }
    return VXM_OK;
}

/* Where the ledger does not say, the command randomise shows in the options that it always gives. */
static bool began_as_randomise(const vxm_journal *journal)
{
    const char *stated = vxm_option(journal->job, OPTION "randomise"), *summary = vxm_option(journal->job, "summary");
    if (stated)
        return strcmp(stated, "yes") == 0;
    return summary && strcmp(summary, "no") == 0 && vxm_option(journal->job, "extension") &&
           vxm_option(journal->job, VXM_FORCE_ENTRY);
}

static vxm_status reopen(vxm_subject_files *files, const char *const *entry, vxm_volume **volume)
{
    const char **given;
    int count = 0;
    while (entry[2 + count] && starts_with(entry[2 + count], OPEN))
        count += 2;
    VXM_NEW(files->owner, given, count + 1);
    for (int i = 0; i < count; i++)
        given[i] = entry[2 + i] + (i % 2 ? 0 : strlen(OPEN));
    files->given = given;
    return vxm_open_subject(files, entry[1], volume);
}

vxm_status vxm_finish_study(vxm_context *context, const vxm_journal *journal, bool force)
{
    vxm_owner *owner = journal->owner;
    vxm_subject_files files = {owner, .context = context};
    vxm_volume **subjects, *mask = NULL;
    const char *const ours[] = {"force", vxm_no_yes[force], "as-given",
                                "yes",   "randomise",       vxm_no_yes[began_as_randomise(journal)]};
    const char **given;
    int count = 0;
    vxm_relocation relocation = {{.runtime = owner->runtime}, .journal = journal};
    const vxm_status status = relocate_inputs(&relocation);
    vxm_empty(&relocation.owner);
    VXM_TRY(status);
    for (const char *const *entry = journal->job; *entry; entry += 2)
        files.count += strcmp(*entry, SUBJECT) == 0 || strcmp(*entry, MASK) == 0;
    VXM_NEW(owner, subjects, files.count); /* NOLINT(bugprone-sizeof-expression) */
    VXM_NEW(owner, given, journal->count + VXM_COUNT(ours) + 1);
    memcpy(given, ours, sizeof ours);
    const char **next = given + VXM_COUNT(ours);
    for (const char *const *entry = journal->job; *entry; entry += 2) {
        if (starts_with(*entry, OPTION) && strcmp(*entry, OPTION "randomise") != 0) {
            *next++ = entry[0] + strlen(OPTION);
            *next++ = entry[1];
        } else if (strcmp(*entry, SUBJECT) == 0 || strcmp(*entry, MASK) == 0) {
            VXM_TRY(reopen(&files, entry, strcmp(*entry, MASK) == 0 ? &mask : &subjects[count++]));
        }
    }
    if (!count)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s was not run in parts. Run it again with --resume",
                        journal->path);
    vxm_analysis analysis = {
        {.runtime = owner->runtime},          context, owner->runtime, given, journal->path, .mask = mask,
        .parts_to_join = journal->share.parts};
    return vxm_analyse(&analysis, subjects, count);
}
