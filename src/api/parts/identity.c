/* What tells one job from another: its inputs' sizes and dates, and its steps as the user gave them. Nothing depends on
 * the nodes that a step makes, or on where the files lie, so another release or machine comes to the same. */
#include "api/operations.h"
#include "api/parts/parts.h"
#include "api/workflow/workflow.h"
#include "base/checksum.h"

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

vxm_status vxm_enter_value(vxm_ledger *ledger, const char *name, const char *value)
{
    const vxm_path_facts facts = vxm_path_look(value);
    return vxm_ledger_add(ledger, name, facts.exists && !facts.folder ? file_text(value, facts.stamp).text : value);
}

static vxm_status enter_source(vxm_ledger *ledger, const vxm_node *node, const char *name)
{
    const vxm_store *store = &node->source;
    uint64_t stamp = 0;
    if (!store->reader) {
        stamp = vxm_crc64(0, store->buffer->data, vxm_store_bytes(store));
        return vxm_ledger_add(ledger, name,
                              vxm_phrase_of("an array of %s %s (version %016" PRIx64 ")",
                                            vxm_size_text(node->info.size).text, vxm_type_names[store->type], stamp)
                                  .text);
    }
    for (const vxm_file_link *link = store->reader->files; link; link = link->next) {
        uint64_t chunks = 0;
        if (link->chunks)
            VXM_TRY(vxm_folder_stamp(ledger->owner->host, link->chunks, &chunks));
        stamp += link->stamp + chunks;
        if (link->member)
            stamp += vxm_crc64(0, link->member, (int64_t)strlen(link->member));
    }
    return vxm_ledger_add(ledger, name, file_text(node->graph->path, stamp).text);
}

/* The graphs that users made, each after those that it takes. */
typedef struct listing {
    vxm_ledger *ledger;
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
            VXM_TRY(vxm_enter_value(list->ledger, name.text, pair[1]));
        else if (!param || param->kind < VXM_VOLUME)
            VXM_TRY(vxm_ledger_add(list->ledger, name.text, pair[1]));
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
        return VXM_FAIL(graph->host, VXM_ERROR_USAGE, "the workflow has more than the limit of %d steps", list->count);
    list->graphs[list->count++] = graph;
    const vxm_phrase step = vxm_phrase_of("%sstep %d", list->role, list->count);
    if (graph->origin)
        VXM_TRY(enter_source(list->ledger, graph->origin, vxm_phrase_of("the input at %s", step.text).text));
    else
        VXM_TRY(vxm_ledger_add(list->ledger, step.text, vxm_phrase_of("%s%s", graph->operation, from.text).text));
    return enter_recipe(list, graph, step.text);
}

vxm_status vxm_enter_volume(vxm_ledger *ledger, vxm_node *volume, const char *role)
{
    listing list = {ledger, .role = role};
    return enter_graph(&list, volume->graph);
}
