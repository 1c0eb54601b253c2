/* A study's ledger. Finishing runs the study again with no shuffles left, so the ledger also says how to open it. */
#include "api/permute/permute.h"

#include "base/checksum.h"

#include <inttypes.h>
#include <string.h>

#define OPTION ".option "
#define SUBJECT ".subject"
#define MASK ".mask"
#define OPEN ".open " /* an option of the file before */

static const char *const read_files[] = {"design",           "contrasts",    "f-tests", "blocks",
                                         "effective-design", "shuffle-file", NULL};
static const char *const written_files[] = {"shuffles-path", "maxima-path", NULL};
static const char *const of_this_run[] = {VXM_RUN_OPTIONS, NULL};

static vxm_status enter_path(vxm_ledger *ledger, const char *name, const char *path)
{
    char *absolute;
    VXM_TRY(vxm_path_absolute(ledger->owner, path, &absolute));
    return vxm_ledger_add(ledger, name, absolute);
}

static vxm_status enter_option(vxm_ledger *ledger, const char *name, const char *value)
{
    const bool read = vxm_find_name(name, read_files) >= 0, written = vxm_find_name(name, written_files) >= 0;
    if (vxm_find_name(name, of_this_run) >= 0)
        return VXM_OK;
    if (!written)
        VXM_TRY((read ? vxm_enter_value : vxm_ledger_add)(ledger, name, value));
    return (read || written ? enter_path : vxm_ledger_add)(ledger, vxm_phrase_of(OPTION "%s", name).text, value);
}

static vxm_status enter_input(vxm_ledger *ledger, vxm_node *volume, const char *role, const char *entry)
{
    const vxm_graph *graph = volume->graph;
    VXM_TRY(vxm_enter_volume(ledger, volume, role));
    if (ledger->share.tenure != VXM_SHARED)
        return VXM_OK;
    if (!graph->path)
        return VXM_FAIL(graph->host, VXM_ERROR_USAGE,
                        "this study cannot be shared: %s is no file, and finishing must open its inputs again. Write "
                        "that to a file first",
                        graph->operation ? vxm_phrase_of("the result of %s", graph->operation).text : "an array");
    VXM_TRY(enter_path(ledger, entry, graph->path));
    for (const char *const *pair = graph->recipe; *pair; pair += 2)
        VXM_TRY(vxm_ledger_add(ledger, vxm_phrase_of(OPEN "%s", pair[0]).text, pair[1]));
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

vxm_status vxm_enter_study(vxm_analysis *a)
{
    const vxm_study *study = &a->study;
    const vxm_share share = a->parts_to_join ? (vxm_share){VXM_RESUMED, 0, a->parts_to_join} : a->wishes.share;
    bool from_files = !a->mask || a->mask->graph->from_files;
    for (int i = 0; i < study->source_count; i++)
        from_files &= study->sources[i]->graph->from_files;
    if (share.tenure == VXM_FRESH && !from_files)
        return VXM_OK;
    VXM_TRY(vxm_ledger_create(&a->owner, a->root, share, &a->ledger));
    VXM_TRY(vxm_ledger_add(a->ledger, VXM_RESULT_ENTRY, "a study"));
    if (a->wishes.force)
        VXM_TRY(vxm_ledger_add(a->ledger, VXM_FORCE_ENTRY, "yes"));
    for (const char *const *pair = a->options; pair && *pair; pair += 2)
        VXM_TRY(enter_option(a->ledger, pair[0], pair[1]));
    if (a->mask)
        VXM_TRY(enter_input(a->ledger, a->mask, "the mask's ", MASK));
    for (int i = 0; i < study->source_count; i++)
        VXM_TRY(enter_input(a->ledger, study->sources[i], vxm_phrase_of("image %d's ", i + 1).text, SUBJECT));
    return vxm_ledger_add(a->ledger, "the set of shuffles", vxm_phrase_of("%016" PRIx64, sum_of_shuffles(study)).text);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static vxm_status reopen(vxm_subject_files *files, const char *const *entry, vxm_volume **volume)
{
    const char **options;
    int count = 0;
    while (entry[2 + count] && starts_with(entry[2 + count], OPEN))
        count += 2;
    VXM_NEW(files->owner, options, count + 1);
    for (int i = 0; i < count; i++)
        options[i] = entry[2 + i] + (i % 2 ? 0 : strlen(OPEN));
    files->options = options;
    return vxm_open_subject(files, entry[1], volume);
}

vxm_status vxm_finish_study(vxm_context *context, const vxm_ledger *ledger, bool force)
{
    vxm_owner *owner = ledger->owner;
    vxm_subject_files files = {owner, .context = context};
    vxm_volume **subjects, *mask = NULL;
    const char **options;
    int count = 0;
    for (const char *const *entry = ledger->job; *entry; entry += 2)
        files.count += strcmp(*entry, SUBJECT) == 0 || strcmp(*entry, MASK) == 0;
    VXM_NEW(owner, subjects, files.count); /* NOLINT(bugprone-sizeof-expression) */
    VXM_NEW(owner, options, ledger->count + 3);
    const char **next = options;
    *next++ = "force";
    *next++ = vxm_no_yes[force];
    for (const char *const *entry = ledger->job; *entry; entry += 2) {
        if (starts_with(*entry, OPTION)) {
            *next++ = entry[0] + strlen(OPTION);
            *next++ = entry[1];
        } else if (strcmp(*entry, SUBJECT) == 0 || strcmp(*entry, MASK) == 0) {
            VXM_TRY(reopen(&files, entry, strcmp(*entry, MASK) == 0 ? &mask : &subjects[count++]));
        }
    }
    if (!count)
        return VXM_FAIL(owner->host, VXM_ERROR_USAGE, "%s was not run in parts. Run it again with --resume",
                        ledger->path);
    vxm_analysis analysis = {{.host = owner->host},
                             context,
                             owner->host,
                             options,
                             ledger->path,
                             .mask = mask,
                             .parts_to_join = ledger->share.parts};
    return vxm_analyse(&analysis, subjects, count);
}
