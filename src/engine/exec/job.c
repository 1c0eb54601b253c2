/* Jobs whose results stay in the process: arrays, rows, bytes, visits and scratch volumes. */
#include "engine/exec/job.h"

#include "engine/exec/reuse.h"
#include "engine/exec/subjobs.h"
#include "engine/graph/cast.h"

#include <math.h>
#include <string.h>

vxm_target vxm_new_target(vxm_node *node)
{
    return (vxm_target){.root_count = 1, .roots = {node}, .box = vxm_box_of(node->info.size)};
}

vxm_run vxm_begin_run(vxm_engine *engine, vxm_target *targets, int count, bool dry_run)
{
    engine->record = (vxm_record){.dry_run = dry_run, .seconds = vxm_os_seconds()};
    return (vxm_run){.owner.runtime = &engine->runtime,
                     .engine = engine,
                     .runtime = &engine->runtime,
                     .target_count = count,
                     .targets = targets,
                     .dry_run = dry_run};
}

vxm_status vxm_end_run(vxm_run *run, vxm_status status)
{
    vxm_record *record = &run->engine->record;
    const double seconds = vxm_os_seconds() - record->seconds;
    vxm_empty(&run->owner);
    vxm_engine_unclaim(run->engine);
    run->engine->has_run |= !run->dry_run;
    if (!run->engine->holds_choice)
        vxm_engine_trim_idle(run->engine, VXM_MAX(VXM_IDLE_BETWEEN_JOBS, record->peak_host_bytes / 2));
    if (run->earlier.pass_count || run->earlier.sharing.parts) {
        vxm_add_record(run->engine, &run->earlier, record);
        *record = run->earlier;
    }
    record->seconds = seconds;
    return vxm_first_error(run->runtime, status);
}

/* A computed result is converted where it is made. Anything else is converted on the host as it is stored: an input
 * then needs no device, and labels are checked there. Only whole items can be stored, so a copy cuts a box from them.
 */
vxm_status vxm_convert_result(vxm_run *run, vxm_target *target, vxm_type type)
{
    vxm_node *node = target->roots[0];
    vxm_graph *graph;
    const bool casts = type != node->info.type && !vxm_is_source(node) && type == vxm_kernel_type(type) &&
                       node->info.kind != VXM_LABELS;
    if (!casts && !(run->narrowed && node->work.schedule.indivisible))
        return VXM_OK;
    VXM_TRY(vxm_graph_create(run->engine, &graph));
    VXM_TRY(vxm_defer(&run->owner, vxm_graph_release, graph));
    return casts ? vxm_add_cast(graph, node, type, &target->losses, &target->roots[0])
                 : vxm_add_copy(graph, node, &node->info, &target->roots[0]);
}

vxm_target vxm_visited_target(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor)
{
    vxm_target target = vxm_new_target(nodes[0]);
    target.root_count = count;
    target.visitor = visitor;
    target.box = box ? *box : target.box;
    for (int i = 0; i < count; i++) {
        target.roots[i] = nodes[i];
        target.stores[i] = vxm_store_of_memory(NULL, nodes[i]->info.type, &target.box);
        target.stores[i].place = VXM_TO_VISITOR;
    }
    return target;
}

static bool is_part(const vxm_node *node, const vxm_box *box)
{
    return box && vxm_box_voxels(box) < vxm_info_voxels(&node->info);
}

/* `type` is that of the one target's store, or NULL for a visit. */
static vxm_status run_box(vxm_run *run, const vxm_type *type, vxm_cache_use use, vxm_relay *progress)
{
    vxm_target *target = run->targets;
    const vxm_node *node = target->roots[0];
    VXM_TRY(vxm_reuse_results(run, type ? &target->box : NULL, use, progress));
    progress->first = progress->end;
    progress->end = 1;
    if (!type)
        return vxm_run_to_end(run);
    if (is_part(node, &target->box))
        VXM_TRY(vxm_narrow_run(run));
    VXM_TRY(vxm_convert_result(run, target, *type));
    VXM_TRY(vxm_run_to_end(run));
    return vxm_judge_losses(run->runtime, &target->losses, &node->info, *type);
}

static vxm_status run_target(vxm_target *target, const vxm_type *type, vxm_cache_use use)
{
    vxm_run run = vxm_begin_run(target->roots[0]->graph->engine, target, 1, false);
    vxm_relay progress;
    vxm_begin_relay(run.runtime, &progress);
    const vxm_status status = run_box(&run, type, use, &progress);
    vxm_end_relay(run.runtime, &progress);
    return vxm_end_run(&run, status);
}

vxm_status vxm_fill_array(vxm_node *node, const vxm_box *box, void *data, vxm_type type, vxm_cache_use use)
{
    vxm_target target = vxm_new_target(node);
    vxm_buffer buffer = {.data = data};
    target.box = box ? *box : target.box;
    target.stores[0] = vxm_store_of_memory(&buffer, type, &target.box);
    return run_target(&target, &type, use);
}

static vxm_status after_subjobs(vxm_node *const *roots, int count, vxm_status (*run)(void *, bool), void *state)
{
    vxm_engine *engine = roots[0]->graph->engine;
    vxm_record *joined = engine->joined;
    engine->joined = NULL;
    const vxm_status status = vxm_run_with_subjobs(&(vxm_job){roots, count, .run = run, .state = state});
    engine->joined = joined;
    if (joined)
        vxm_add_record(engine, joined, &engine->record);
    return status;
}

vxm_status vxm_run_as_one(vxm_engine *engine, vxm_status (*run)(void *state), void *state)
{
    vxm_record total = {0}, *outer = engine->joined;
    engine->joined = &total;
    const vxm_status status = run(state);
    engine->joined = outer;
    engine->record = total;
    return status;
}

static vxm_status plan_target(void *state, bool dry_run)
{
    (void)dry_run;
    vxm_target *target = state;
    vxm_run run = vxm_begin_run(target->roots[0]->graph->engine, target, 1, true);
    const vxm_status status = is_part(target->roots[0], &target->box) ? vxm_narrow_run(&run) : VXM_OK;
    return vxm_end_run(&run, status == VXM_OK ? vxm_run_to_end(&run) : status);
}

vxm_status vxm_job_plan(vxm_node *node, const vxm_box *box)
{
    if (!node->columns)
        return vxm_job_plan_visit(&node, 1, box);
    vxm_csv_writer rows = {0};
    vxm_target target = vxm_new_target(node);
    target.csv = &rows;
    return after_subjobs(&node, 1, plan_target, &target);
}

vxm_status vxm_job_plan_visit(vxm_node *const *nodes, int count, const vxm_box *box)
{
    vxm_target target = vxm_visited_target(nodes, count, box, &(vxm_visitor){0});
    return after_subjobs(nodes, count, plan_target, &target);
}

vxm_status vxm_job_prepare(vxm_node *node, bool dry_run)
{
    return vxm_run_with_subjobs(&(vxm_job){&node, 1, .dry_run = dry_run});
}

typedef struct array_job {
    vxm_node *node;
    const vxm_box *box;
    void *data;
    vxm_type type;
} array_job;

static vxm_status read_array(void *state, bool dry_run)
{
    (void)dry_run;
    const array_job *job = state;
    return vxm_fill_array(job->node, job->box, job->data, job->type,
                          is_part(job->node, job->box) ? VXM_FILLS_CACHE : VXM_ONLY_USES);
}

vxm_status vxm_job_read(vxm_node *node, const vxm_box *box, void *data, vxm_type type)
{
    return after_subjobs(&node, 1, read_array, &(array_job){node, box, data, type});
}

static vxm_status fill_target(void *target, bool dry_run)
{
    (void)dry_run;
    return run_target(target, NULL, VXM_ONLY_USES);
}

static vxm_status visit_box(void *target, bool dry_run)
{
    (void)dry_run;
    return run_target(target, NULL, VXM_FILLS_CACHE);
}

vxm_status vxm_job_visit(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor)
{
    vxm_target target = vxm_visited_target(nodes, count, box, visitor);
    return after_subjobs(nodes, count, is_part(nodes[0], box) ? visit_box : fill_target, &target);
}

vxm_status vxm_job_hold(vxm_node *node, vxm_place nearest)
{
    vxm_target target = vxm_new_target(node);
    target.keep = true;
    target.nearest = nearest;
    return after_subjobs(&node, 1, fill_target, &target);
}

typedef struct value_job {
    vxm_node *node;
    vxm_csv_writer rows;
    const vxm_sink *sink;
} value_job;

static vxm_status read_value(void *state, bool dry_run)
{
    value_job *job = state;
    const vxm_node *node = job->node;
    vxm_target target = vxm_new_target(job->node);
    target.csv = &job->rows;
    if (!vxm_is_source(node))
        return fill_target(&target, dry_run);
    if (job->sink)
        return vxm_write_contents(node->graph->runtime, &node->contents, job->sink);
    return vxm_csv_append(&job->rows, node->contents.rows, VXM_MIB, 1, node->contents.row, node->contents.state);
}

vxm_status vxm_job_read_rows(vxm_node *table, vxm_rows_callback taker, void *user)
{
    vxm_owner owner = {.runtime = table->graph->runtime};
    value_job job = {table, .rows = vxm_csv_to_callback(&owner, table->columns->names, taker, user)};
    const vxm_status status = after_subjobs(&table, 1, read_value, &job);
    vxm_empty(&owner);
    return status;
}

typedef struct text_table {
    const vxm_sink *sink;
    const vxm_user_cells *user;
    int columns;
} text_table;

/* `word` is at most as long as a word may be, or NULL for a number. */
static vxm_status put_cell(const vxm_sink *sink, const char *word, double value, bool is_last)
{
    char cell[2 * VXM_LONGEST_WORD + 3];
    char *end = vxm_quote_cell(cell, word ? word : vxm_phrase_of(isnan(value) ? "NaN" : "%.17g", value).text, true);
    *end++ = is_last ? '\n' : ',';
    return sink->write(sink->state, cell, end - cell);
}

static int put_rows(void *state, const double *values, int64_t rows)
{
    const text_table *table = state;
    for (int64_t i = 0; i < rows * table->columns; i++) {
        const bool is_word = table->user && table->user->is_text[i % table->columns] && !isnan(values[i]);
        if (put_cell(table->sink, is_word ? table->user->words.of[(int64_t)values[i]] : NULL, values[i],
                     (i + 1) % table->columns == 0) != VXM_OK)
            return 1;
    }
    return 0;
}

vxm_status vxm_job_read_bytes(vxm_node *node, const vxm_sink *sink)
{
    text_table table = {.sink = sink};
    if (!node->columns)
        return after_subjobs(&node, 1, read_value, &(value_job){node, .sink = sink});
    table.user = node->columns->user_cells;
    for (const char *const *name = node->columns->names; *name; name++, table.columns++)
        VXM_TRY(put_cell(sink, vxm_phrase_of("%s", *name).text, 0, !name[1]));
    return vxm_job_read_rows(node, put_rows, &table);
}

vxm_status vxm_job_read_matrix(vxm_node *transform, vxm_affine *matrix)
{
    VXM_TRY(vxm_job_prepare(transform, false));
    *matrix = *transform->contents.matrix;
    return VXM_OK;
}
