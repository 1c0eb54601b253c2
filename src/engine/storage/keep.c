/* Keeping a volume between jobs. Once it is on the host it is a source, and lets go of the steps that made it.
 *
 * A volume on a GPU goes with the device, so its steps are held for computing it again. When they grow too many, as in
 * a loop that keeps each result, it is copied to the host instead. */
#include "engine/exec/run.h"
#include "engine/graph/cast.h"
#include "io/extras.h"

enum { MOST_HELD_STEPS = 32, MOST_HELD_DEPTH = VXM_MAX_NODES / 4 };

static bool is_on_host(const vxm_node *node)
{
    const vxm_store *scratch = &node->state->scratch;
    return scratch->place != VXM_ON_DEVICE || scratch->buffer->device == node->graph->engine->cpu;
}

static void free_store(void *store)
{
    vxm_empty(&((vxm_store *)store)->owner);
}

/* `from` is kept on the host, and gives its values up. */
static vxm_status become_source(vxm_node *node, vxm_node *from)
{
    vxm_graph *graph = node->graph;
    vxm_store *store;
    VXM_NEW(&graph->owner, store, 1);
    VXM_TRY(vxm_defer(&graph->owner, free_store, store));
    *store = from->state->scratch;
    store->place = store->place == VXM_ON_DISK ? VXM_ON_DISK : VXM_IN_RAM;
    from->state->scratch.owner.last = NULL;
    vxm_drop_values(from);
    *node = (vxm_node){
        graph, VXM_SOURCE_NODE, .info = node->info, .number = node->number, .source = *store, .state = node->state};
    return VXM_OK;
}

static vxm_status copy_to_host(vxm_node *node)
{
    vxm_engine *engine = node->graph->engine;
    const vxm_record record = engine->record;
    vxm_graph *graph;
    vxm_node *copy;
    VXM_TRY(vxm_graph_create(engine, &graph));
    vxm_status status = vxm_add_map(graph, &vxm_copy_work, (vxm_node *[]){node, NULL}, &node->info, &copy);
    if (status == VXM_OK)
        status = vxm_job_hold(copy, VXM_IN_RAM);
    if (status == VXM_OK)
        status = become_source(node, copy);
    vxm_graph_release(graph);
    engine->record = record;
    return status;
}

/* Further outputs use the step's inner nodes, and parts of a source use what it is a part of. */
static bool may_forget(const vxm_node *node)
{
    const vxm_graph *graph = node->graph;
    return graph->operation && !graph->output_names && (!vxm_is_source(node) || graph->references == 1);
}

static vxm_status copy_metadata(vxm_node *node)
{
    const char *text;
    VXM_TRY(vxm_metadata_text(&node->graph->owner, &node->info, VXM_CARRIES_ATTACHMENTS, &text));
    node->info.metadata = NULL;
    return text ? vxm_parse_metadata(&node->graph->owner, text, &node->info) : VXM_OK;
}

static vxm_status forget_past(vxm_node *node)
{
    vxm_graph *graph = node->graph;
    const bool heavy = graph->follows_kept && (graph->held_steps > MOST_HELD_STEPS || node->depth > MOST_HELD_DEPTH);
    if (!may_forget(node) || (!is_on_host(node) && !heavy))
        return VXM_OK;
    VXM_TRY(is_on_host(node) ? become_source(node, node) : copy_to_host(node));
    if (graph->from_files ||
        graph->references > 1) /* later steps may point to the metadata and names of earlier ones */
        return VXM_OK;
    VXM_TRY(copy_metadata(node));
    graph->taken_count = graph->held_steps = 0;
    graph->copies_values = false;
    vxm_empty(&graph->held);
    return VXM_OK;
}

vxm_status vxm_job_keep(vxm_node *node)
{
    vxm_graph *graph = node->graph;
    if (vxm_is_kept(graph) || node->state->kept) {
        graph->engine->record = (vxm_record){0};
        return VXM_OK;
    }
    VXM_TRY(vxm_job_hold(node, VXM_ON_DEVICE));
    if (!graph->operation)
        return VXM_OK;
    graph->kept = true;
    vxm_give_serial(graph);
    /* A resume journal names it by its steps, if those read only files; and else by its values. */
    graph->from_files &= !graph->follows_kept;
    return forget_past(node);
}
