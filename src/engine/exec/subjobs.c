/* Finding the deferred nodes behind a job, and putting their stand-ins or their values in their place. */
#include "engine/exec/subjobs.h"

#include "engine/exec/inputs.h"
#include "engine/exec/job.h"
#include "engine/graph/cast.h"
#include "engine/graph/deferred.h"

#include <math.h>
#include <string.h>

vxm_status vxm_add_deferred(vxm_graph *graph, vxm_subjob *subjob, vxm_node_builder build, void *state, vxm_node **node)
{
    vxm_deferred *deferred;
    VXM_NEW(&graph->owner, deferred, 1);
    *deferred = (vxm_deferred){subjob, build, .state = state};
    graph->runtime->quiet++;
    const vxm_status status = build(graph, state, false, &deferred->stand_in);
    graph->runtime->quiet--;
    VXM_TRY(status);
    VXM_TRY(vxm_graph_hold(graph, deferred->stand_in));
    VXM_TRY(vxm_add_source(graph, &deferred->stand_in->info, &(vxm_store){0}, node));
    vxm_node *made = *node;
    made->kind = VXM_DEFERRED_NODE;
    made->type = deferred->stand_in->type;
    made->columns = deferred->stand_in->columns;
    made->deferred = deferred;
    made->depth = deferred->stand_in->depth + 1;
    for (int i = 0; i < subjob->input_count; i++)
        made->depth = VXM_MAX(made->depth, subjob->inputs[i]->depth + 1);
    vxm_give_serial(graph);
    return made->depth < VXM_MAX_NODES ? VXM_OK : vxm_refuse_long_workflow(graph->runtime);
}

static void take_values(vxm_node *node, vxm_node *values)
{
    if (vxm_is_source(values)) {
        node->kind = VXM_SOURCE_NODE;
        node->source = values->source;
        node->contents = values->contents;
        node->viewed = values->viewed;
        return;
    }
    if (vxm_is_reduction(values)) {
        node->kind = VXM_REDUCTION_NODE;
        node->work = values->work;
        node->columns = values->columns;
        node->input_count = values->input_count;
        memcpy(node->inputs, values->inputs, sizeof node->inputs);
        return;
    }
    node->kind = VXM_MAP_NODE;
    node->work = vxm_copy_work;
    node->work.name = values->work.name;
    node->input_count = 1;
    node->inputs[0] = values;
}

static void defer_again(vxm_node *node)
{
    node->kind = VXM_DEFERRED_NODE;
    node->source = (vxm_store){0};
    node->contents = (vxm_contents){0};
    node->work = (vxm_work){0};
    node->input_count = 0;
}

/* The deferred nodes, each after those that it needs. */
typedef struct pending_list {
    int64_t mark;
    int count;
    vxm_node *nodes[VXM_MAX_NODES];
} pending_list;

/* Recurses no deeper than VXM_MAX_NODES. NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status find_pending(vxm_node *node, pending_list *list)
{
    if (!node || node->state->visit == list->mark || node->state->kept)
        return VXM_OK;
    node->state->visit = list->mark;
    for (int i = 0; i < node->input_count; i++)
        VXM_TRY(find_pending(node->inputs[i], list));
    VXM_TRY(find_pending(node->work.after, list));
    if (node->kind != VXM_DEFERRED_NODE)
        return VXM_OK;
    const vxm_subjob *subjob = node->deferred->subjob;
    for (int i = 0; i < subjob->input_count; i++)
        VXM_TRY(find_pending(subjob->inputs[i], list));
    VXM_TRY(find_pending(node->deferred->stand_in, list));
    if (list->count == VXM_MAX_NODES)
        return vxm_refuse_long_workflow(node->graph->runtime);
    list->nodes[list->count++] = node;
    return VXM_OK;
}

/* The subjob of an entry, if it has yet to run and no earlier entry has it. */
static vxm_subjob *due_subjob(const pending_list *list, int index)
{
    vxm_subjob *subjob = list->nodes[index]->deferred->subjob;
    for (int earlier = 0; earlier < index; earlier++) {
        if (list->nodes[earlier]->deferred->subjob == subjob)
            return NULL;
    }
    return subjob->run && !subjob->done ? subjob : NULL;
}

static vxm_status run_and_record(vxm_engine *engine, vxm_status (*run)(void *, bool), void *state, bool dry_run,
                                 vxm_record *total)
{
    if (!run)
        return VXM_OK;
    engine->record = (vxm_record){0};
    const vxm_status status = vxm_first_error(&engine->runtime, run(state, dry_run));
    vxm_add_record(engine, total, &engine->record);
    return status;
}

static vxm_status watch_and_run(vxm_input_watch *inputs, const vxm_subjob *subjob, bool dry_run)
{
    for (int i = 0; i < subjob->input_count && !dry_run; i++)
        VXM_TRY(vxm_watch_inputs(inputs, &subjob->inputs[i], 1, false));
    VXM_TRY(subjob->run(subjob->state, dry_run));
    return vxm_check_inputs(inputs);
}

static vxm_status run_subjob(void *object, bool dry_run)
{
    const vxm_subjob *subjob = object;
    vxm_owner owner = {.runtime = subjob->graph->runtime};
    const vxm_status status = watch_and_run(&(vxm_input_watch){.owner = &owner}, subjob, dry_run);
    vxm_empty(&owner);
    return status;
}

static vxm_status plan_all(vxm_engine *engine, const vxm_job *job, const pending_list *list, vxm_record *total)
{
    vxm_status status = VXM_OK;
    for (int i = 0; i < list->count; i++)
        take_values(list->nodes[i], list->nodes[i]->deferred->stand_in);
    for (int i = 0; i < list->count && job->dry_run && status == VXM_OK; i++) {
        vxm_subjob *subjob = due_subjob(list, i);
        status = subjob ? run_and_record(engine, run_subjob, subjob, true, total) : VXM_OK;
    }
    if (status == VXM_OK)
        status = run_and_record(engine, job->run, job->state, true, total);
    for (int i = 0; i < list->count; i++)
        defer_again(list->nodes[i]);
    return status;
}

static vxm_status check_first(vxm_engine *engine, const vxm_job *job, const pending_list *list)
{
    vxm_record unused = {0};
    engine->runtime.quiet++;
    const vxm_status status = plan_all(engine, job, list, &unused);
    engine->runtime.quiet--;
    return status;
}

static vxm_status resolve(vxm_node *node)
{
    vxm_deferred *deferred = node->deferred;
    vxm_graph *graph = node->graph;
    vxm_node *values;
    VXM_TRY(deferred->build(graph, deferred->state, true, &values));
    if (values->kind == VXM_DEFERRED_NODE)
        VXM_TRY(vxm_job_prepare(values, false));
    if (node->type == VXM_IMAGE && values->info.type != node->info.type) /* a stand-in's type may be wider */
        VXM_TRY(vxm_add_cast(graph, values, node->info.type, &deferred->losses, &values));
    VXM_TRY(vxm_graph_hold(graph, values));
    take_values(node, values);
    deferred->resolved = true;
    return VXM_OK;
}

static vxm_status run_all(vxm_engine *engine, const vxm_job *job, const pending_list *list, vxm_relay *progress,
                          vxm_record *total)
{
    double shares = 0, largest = 0;
    for (int i = 0; i < list->count; i++) {
        const double share = due_subjob(list, i) ? due_subjob(list, i)->share : 0;
        shares += share;
        largest = fmax(largest, share);
    }
    for (int i = 0; i < list->count; i++) {
        vxm_subjob *subjob = due_subjob(list, i);
        if (subjob) {
            progress->first = progress->end;
            progress->end += shares > 0 ? (job->run ? largest : 1) * subjob->share / shares : 0;
            VXM_TRY(run_and_record(engine, run_subjob, subjob, false, total));
            subjob->done = true;
        }
        if (list->nodes[i]->kind == VXM_DEFERRED_NODE)
            VXM_TRY(resolve(list->nodes[i]));
    }
    progress->first = progress->end;
    progress->end = 1;
    return run_and_record(engine, job->run, job->state, false, total);
}

static vxm_status run_pending(vxm_engine *engine, const vxm_job *job, const pending_list *list, vxm_record *total)
{
    vxm_relay progress;
    if (job->dry_run)
        return plan_all(engine, job, list, total);
    bool any_work = false;
    for (int i = 0; i < list->count; i++)
        any_work |= due_subjob(list, i) != NULL;
    if (job->checks_first && any_work)
        VXM_TRY(check_first(engine, job, list));
    vxm_begin_relay(&engine->runtime, &progress);
    const vxm_status status = run_all(engine, job, list, &progress, total);
    vxm_end_relay(&engine->runtime, &progress);
    return status;
}

static vxm_status run_with_record(vxm_engine *engine, const vxm_job *job, const pending_list *list)
{
    const double start = vxm_os_seconds();
    vxm_record total = {.dry_run = job->dry_run};
    const vxm_status status = run_pending(engine, job, list, &total);
    engine->record = total;
    engine->record.seconds = vxm_os_seconds() - start;
    return status;
}

vxm_status vxm_run_with_subjobs(const vxm_job *job)
{
    vxm_engine *engine = job->roots[0]->graph->engine;
    pending_list list;
    list.mark = ++engine->visits;
    list.count = 0;
    for (int i = 0; i < job->root_count; i++)
        VXM_TRY(find_pending(job->roots[i], &list));
    if (list.count)
        return run_with_record(engine, job, &list);
    return job->run ? job->run(job->state, job->dry_run) : VXM_OK;
}

vxm_status vxm_job_run_subjob(vxm_subjob *subjob, bool dry_run)
{
    return vxm_run_with_subjobs(&(vxm_job){subjob->inputs, subjob->input_count, dry_run, .run = run_subjob, subjob});
}
