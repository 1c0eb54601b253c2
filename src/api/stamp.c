/* Telling whether a volume that is made again reads the same files. */
#include "api/context.h"
#include "api/operations.h"
#include "base/checksum.h"
#include "base/fingerprint.h"
#include "workflow/workflow.h"

enum { BLOCK_BYTES = 1 << 16, SAMPLE_BYTES = 1 << 18 /* of an image, which opening it must not wait for */ };

static vxm_status add_contents(vxm_owner *owner, const char *path, uint64_t *stamp)
{
    vxm_file *file;
    char *block;
    VXM_NEW(owner, block, BLOCK_BYTES);
    VXM_TRY(vxm_file_open(owner, path, &file));
    for (int64_t at = 0; at < file->size; at += BLOCK_BYTES) {
        const int64_t bytes = VXM_MIN(BLOCK_BYTES, file->size - at);
        VXM_TRY(vxm_file_read(file, at, bytes, block));
        *stamp = vxm_crc64(*stamp, block, bytes);
    }
    return VXM_OK;
}

/* Files that an operation reads by itself, such as a model, a table or a matrix. */
static vxm_status add_parameters(const vxm_graph *graph, uint64_t *stamp)
{
    const vxm_operation *operation = graph->operation ? vxm_find_operation(graph->operation) : NULL;
    for (const char *const *pair = graph->recipe; operation && pair && *pair; pair += 2) {
        const vxm_param *param = vxm_param_of(operation, pair[0]);
        if (!param || (param->kind != VXM_TEXT && param->kind != VXM_TABLE_INPUT))
            continue;
        const vxm_path_facts facts = vxm_path_look(pair[1]);
        if (!facts.exists || facts.folder)
            continue;
        vxm_owner owner = {.runtime = graph->runtime};
        const vxm_status status = add_contents(&owner, pair[1], stamp);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

static vxm_status add_images(vxm_owner *owner, const vxm_file_link *links, uint64_t *stamp)
{
    vxm_fingerprint files = {.owner = owner};
    uint64_t sum;
    for (const vxm_file_link *link = links; link; link = link->next) {
        *stamp = vxm_crc64(*stamp, &link->stamp, sizeof link->stamp);
        if (link->path && !link->chunks)
            VXM_TRY(vxm_fingerprint_add(&files, link->path));
    }
    VXM_TRY(vxm_fingerprint_take(&files, SAMPLE_BYTES, &sum));
    *stamp = vxm_crc64(*stamp, &sum, sizeof sum);
    return VXM_OK;
}

static vxm_status add_source(const vxm_node *source, uint64_t *stamp)
{
    vxm_owner owner = {.runtime = source->graph->runtime};
    const vxm_status status = source->source.reader ? add_images(&owner, source->source.reader->files, stamp) : VXM_OK;
    vxm_empty(&owner);
    return status;
}

/* The steps that users made, each listed once. They are followed even where a step has been computed and kept. */
typedef struct listing {
    int count;
    const vxm_graph *graphs[VXM_MAX_NODES];
} listing;

static void list_graph(listing *list, const vxm_graph *graph)
{
    for (int i = 0; i < list->count; i++) {
        if (list->graphs[i] == graph)
            return;
    }
    if (list->count < VXM_COUNT(list->graphs))
        list->graphs[list->count++] = graph;
}

vxm_status vxm_stamp_files(vxm_volume *volume, uint64_t *stamp)
{
    listing list = {1, {volume->graph}};
    vxm_begin_call(vxm_context_of(volume));
    *stamp = 0;
    for (int i = 0; i < list.count; i++) {
        const vxm_graph *graph = list.graphs[i];
        if (graph->origin)
            VXM_TRY(add_source(graph->origin, stamp));
        VXM_TRY(add_parameters(graph, stamp));
        for (int input = 0; input < graph->taken_count; input++)
            list_graph(&list, graph->taken[input]->graph);
    }
    return VXM_OK;
}
