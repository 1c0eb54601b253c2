/* What tells one job from another: its inputs' sizes, dates and contents, and its steps as the user gave them. Nothing
 * depends on the nodes that a step makes, or on where the files lie, so another release or machine comes to the same.
 */
#include "api/operations.h"
#include "api/parts/parts.h"
#include "base/checksum.h"
#include "base/fingerprint.h"
#include "workflow/workflow.h"

#include <inttypes.h>
#include <string.h>

static const char *last_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && name[-1] == '/')
        name--;
    while (name > path && name[-1] != '/')
        name--;
    return name;
}

static vxm_phrase file_text(const char *path, uint64_t stamp)
{
    const char *name = last_name(path);
    return vxm_phrase_of("%.*s (version %016" PRIx64 ")", (int)VXM_MIN(strcspn(name, "/"), 255), name, stamp);
}

/* The first few inputs are read further than the hundreds of subjects that may follow. */
static vxm_status add_content(vxm_journal *journal, vxm_owner *owner, const vxm_file_link *links, const char *name)
{
    vxm_fingerprint files = {.owner = owner};
    uint64_t sum;
    for (const vxm_file_link *link = links; link; link = link->next) {
        if (link->path)
            VXM_TRY(vxm_fingerprint_add(&files, link->path));
    }
    VXM_TRY(vxm_fingerprint_take(&files, journal->count < 100 ? 32 * VXM_MIB : VXM_MIB, &sum));
    return vxm_journal_add(journal, vxm_phrase_of(VXM_CONTENT_ENTRY "%s", name).text,
                           vxm_phrase_of("%016" PRIx64, sum).text);
}

static vxm_status enter_content(vxm_journal *journal, const vxm_file_link *links, const char *name)
{
    vxm_owner owner = {.runtime = journal->owner->runtime};
    const vxm_status status = add_content(journal, &owner, links, name);
    vxm_empty(&owner);
    return status;
}

vxm_status vxm_enter_value(vxm_journal *journal, const char *name, const char *value)
{
    const vxm_path_facts facts = vxm_path_look(value);
    if (!facts.exists || facts.folder)
        return vxm_journal_add(journal, name, value);
    VXM_TRY(enter_content(journal, &(vxm_file_link){.path = value}, value));
    return vxm_journal_add(journal, name, file_text(value, facts.stamp).text);
}

static vxm_status enter_source(vxm_journal *journal, const vxm_node *node, const char *name)
{
    const vxm_store *store = &node->source;
    uint64_t stamp = 0;
    if (!store->reader) {
        stamp = vxm_crc64(0, store->buffer->data, vxm_store_bytes(store));
        return vxm_journal_add(journal, name,
                               vxm_phrase_of("an array of %s %s (version %016" PRIx64 ")",
                                             vxm_size_text(node->info.size).text, vxm_type_names[store->type], stamp)
                                   .text);
    }
    for (const vxm_file_link *link = store->reader->files; link; link = link->next) {
        uint64_t chunks = 0;
        if (link->chunks)
            VXM_TRY(vxm_folder_stamp(journal->owner->runtime, link->chunks, &chunks));
        stamp += link->stamp + chunks;
        if (link->member)
            stamp += vxm_crc64(0, link->member, (int64_t)strlen(link->member));
    }
    VXM_TRY(enter_content(journal, store->reader->files, node->graph->path));
    return vxm_journal_add(journal, name, file_text(node->graph->path, stamp).text);
}

/* The graphs that users made, each after those that it takes. */
typedef struct listing {
    vxm_journal *journal;
    const char *role;
    int count;
    const vxm_graph *graphs[VXM_MAX_NODES];
} listing;

static vxm_status enter_recipe(const listing *list, const vxm_graph *graph, const char *step)
{
    const vxm_operation *operation = graph->operation ? vxm_find_operation(graph->operation) : NULL;
    for (const char *const *pair = graph->recipe; pair && *pair; pair += 2) {
        const vxm_param *param = operation ? vxm_param_of(operation, pair[0]) : NULL;
        const vxm_phrase name = vxm_phrase_of("%s of %s", pair[0], step);
        if (param && (param->kind == VXM_TEXT || param->kind == VXM_TABLE_INPUT))
            VXM_TRY(vxm_enter_value(list->journal, name.text, pair[1]));
        else if (!param || param->kind < VXM_VOLUME)
            VXM_TRY(vxm_journal_add(list->journal, name.text, pair[1]));
    }
    return VXM_OK;
}

static int number_of(const listing *list, const vxm_graph *graph)
{
    for (int i = 0; i < list->count; i++) {
        if (list->graphs[i] == graph)
            return i + 1;
    }
    return 0;
}

/* Whether release 0.1.0 may have given another result for this step. */
static bool is_revised(const vxm_graph *graph)
{
    static const char *const corrected[] = {"calc",          "confidence",
                                            "deconvolve",    "distance",
                                            "expand-labels", "fill-holes",
                                            "frangi",        "gradient-magnitude",
                                            "hessian",       "label",
                                            "local-maxima",  "measure",
                                            "normalize",     "paint",
                                            "predict",       "project",
                                            "sobel",         "structure-tensor",
                                            "variance",      "voronoi-otsu",
                                            "watershed",     "tfce",
                                            "filter-labels", "laplacian-of-gaussian",
                                            "touching",      NULL};
    if (graph->revised || !graph->operation)
        return graph->revised;
    if (strcmp(graph->operation, "threshold") == 0)
        return !vxm_option(graph->recipe, "value");
    return vxm_find_name(graph->operation, corrected) >= 0;
}

static vxm_status enter_graph(listing *list, const vxm_graph *graph) /* NOLINT(misc-no-recursion) */
{
    vxm_phrase from = {{0}};
    if (number_of(list, graph))
        return VXM_OK;
    for (int i = 0; i < graph->taken_count; i++) {
        VXM_TRY(enter_graph(list, graph->taken[i]->graph));
        vxm_append(from.text, sizeof from.text, "%s%d", i ? ", " : " of step ",
                   number_of(list, graph->taken[i]->graph));
    }
    if (list->count == VXM_COUNT(list->graphs))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the workflow has more than the limit of %d steps",
                        list->count);
    list->graphs[list->count++] = graph;
    list->journal->revised |= is_revised(graph);
    const vxm_phrase step = vxm_phrase_of("%sstep %d", list->role, list->count);
    if (graph->origin)
        VXM_TRY(enter_source(list->journal, graph->origin, vxm_phrase_of("the input at %s", step.text).text));
    else
        VXM_TRY(vxm_journal_add(list->journal, step.text, vxm_phrase_of("%s%s", graph->operation, from.text).text));
    return enter_recipe(list, graph, step.text);
}

vxm_status vxm_enter_volume(vxm_journal *journal, vxm_node *volume, const char *role)
{
    listing list = {journal, .role = role};
    return enter_graph(&list, volume->graph);
}
