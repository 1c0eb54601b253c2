/* What tells one job from another: its inputs' sizes, dates and contents, and its steps as the user gave them. Nothing
 * depends on the nodes that a step makes, or on where the files lie, so another release or machine comes to the same.
 */
#include "api/parts/parts.h"
#include "api/registry.h"
#include "base/checksum.h"
#include "base/fingerprint.h"
#include "base/random.h"

#include <inttypes.h>
#include <string.h>

static const char *last_name(const char *path)
{
    const char *name = path + strlen(path);
    while (name > path && vxm_is_separator(name[-1]))
        name--;
    while (name > path && !vxm_is_separator(name[-1]))
        name--;
    return name;
}

static vxm_phrase file_text(const char *path, uint64_t stamp)
{
    const char *name = last_name(path);
    return vxm_phrase_of("%.*s (version %016" PRIx64 ")", (int)VXM_MIN(strcspn(name, VXM_SEPARATORS), 255), name,
                         stamp);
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

typedef struct value_sum {
    const vxm_info *info;
    uint64_t sum;
} value_sum;

/* Each voxel counts by its index, so the tiles do not matter. */
static vxm_status add_tile(void *state, const vxm_box *tile, const void *const *values)
{
    value_sum *total = state;
    const vxm_box whole = vxm_box_of(total->info->size);
    const int64_t row_shape[] = {vxm_side(tile, VXM_X), 1, 1, 1, 1};
    const int bytes = vxm_type_size(total->info->type);
    const char *next = *values;
    for (int64_t row = 0; row < vxm_box_pieces(tile, row_shape); row++) {
        const vxm_box line = vxm_box_piece(tile, row_shape, row);
        const int64_t first = vxm_box_offset(&whole, &line);
        for (int64_t x = 0; x < *row_shape; x++, next += bytes) {
            uint64_t value = 0;
            memcpy(&value, next, (size_t)bytes);
            total->sum += vxm_scramble(vxm_scramble((uint64_t)(first + x)) + value);
        }
    }
    return VXM_OK;
}

/* For a volume that nothing else describes: one that a callback supplies, or that is kept and has no past. */
static vxm_status enter_values(vxm_journal *journal, vxm_node *node, const char *name)
{
    value_sum total = {&node->info, 0};
    VXM_TRY(vxm_job_visit(&node, 1, NULL, &(vxm_visitor){add_tile, &total}));
    return vxm_journal_add(journal, name,
                           vxm_phrase_of("a volume of %s %s (version %016" PRIx64 ")",
                                         vxm_size_text(node->info.size).text, vxm_type_names[node->info.type],
                                         total.sum)
                               .text);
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
    if (!node->graph->path)
        return enter_values(journal, node->graph->result, name);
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
    for (const char *const *pair = graph->arguments; pair && *pair; pair += 2) {
        const vxm_param *input = graph->descriptor ? vxm_find_param(graph->descriptor->inputs, pair[0]) : NULL;
        const vxm_phrase name = vxm_phrase_of("%s of %s", pair[0], step);
        if (!input || !vxm_is_image_param(input))
            VXM_TRY((input ? vxm_enter_value : vxm_journal_add)(list->journal, name.text, pair[1]));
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
    const bool by_values = graph->kept && !graph->from_files;
    for (int i = 0; i < graph->taken_count && !by_values; i++) {
        VXM_TRY(enter_graph(list, graph->taken[i]->graph));
        vxm_append(from.text, sizeof from.text, "%s%d", i ? ", " : " of step ",
                   number_of(list, graph->taken[i]->graph));
    }
    if (list->count == VXM_COUNT(list->graphs))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the workflow has more than the limit of %d steps",
                        list->count);
    list->graphs[list->count++] = graph;
    list->journal->revised |= graph->revised;
    const vxm_phrase step = vxm_phrase_of("%sstep %d", list->role, list->count);
    const vxm_phrase input = vxm_phrase_of("the input at %s", step.text);
    if (by_values)
        return enter_values(list->journal, graph->result, input.text);
    if (graph->origin)
        VXM_TRY(enter_source(list->journal, graph->origin, input.text));
    else if (!graph->operation)
        VXM_TRY(vxm_journal_add(list->journal, input.text, vxm_value_noun(graph->result->type)));
    else
        VXM_TRY(vxm_journal_add(list->journal, step.text, vxm_phrase_of("%s%s", graph->operation, from.text).text));
    return enter_recipe(list, graph, step.text);
}

vxm_status vxm_enter_volume(vxm_journal *journal, vxm_node *volume, const char *role)
{
    listing list = {journal, .role = role};
    return enter_graph(&list, volume->graph);
}
