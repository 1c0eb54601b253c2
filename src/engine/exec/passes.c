/* Running the passes of a batch, one after another. */
#include "base/os.h"
#include "device/cpu.h"
#include "engine/exec/pipeline.h"
#include "engine/exec/run.h"

#include <string.h>

enum { PINNING_ITERATIONS = 4 }; /* from which it pays */

/* Replaces the next pending box by what follows its first `finished` tiles, as up to one box for each axis. */
static void advance_pending(vxm_target *target, const int64_t tile[VXM_AXES], int64_t finished)
{
    vxm_box rest = target->pending[--target->pending_count];
    if (finished == vxm_box_pieces(&rest, tile))
        return;
    const vxm_box next = vxm_box_piece(&rest, tile, finished);
    for (int axis = VXM_AXES - 1; axis >= 0; axis--) {
        bool starts_here = true;
        for (int faster = 0; faster < axis; faster++)
            starts_here = starts_here && next.first[faster] == rest.first[faster];
        vxm_box later = rest;
        later.first[axis] = starts_here ? next.first[axis] : next.end[axis];
        if (vxm_box_voxels(&later) > 0)
            target->pending[target->pending_count++] = later;
        if (starts_here)
            return;
        rest.first[axis] = next.first[axis];
        rest.end[axis] = next.end[axis];
    }
}

/* Does a target's pending boxes, as far as they lie in this batch's time points. */
static vxm_status run_pending(const vxm_flow *flow, double from, double to)
{
    const vxm_pass *pass = flow->pass;
    vxm_target *target = pass->target;
    const vxm_span batch = {.end = pass->box.end[VXM_T]};
    while (vxm_target_is_due(target, &batch)) {
        vxm_box box = target->pending[target->pending_count - 1];
        if (box.end[VXM_T] > batch.end) {
            target->pending[target->pending_count - 1].first[VXM_T] = box.end[VXM_T] = batch.end;
            target->pending[target->pending_count++] = box;
        }
        int64_t finished = 0;
        const double until = from + (to - from) * (double)vxm_box_voxels(&box) / (double)vxm_box_voxels(&pass->box);
        const vxm_status status = vxm_run_pipeline(flow, &box, from, until, &finished);
        flow->engine->record.tiles += finished;
        advance_pending(target, pass->tile, finished);
        VXM_TRY(status);
        from = until;
    }
    return VXM_OK;
}

static vxm_status run_box(const vxm_flow *flow, const vxm_box *box, double from, double to)
{
    int64_t finished = 0;
    VXM_TRY(vxm_run_pipeline(flow, box, from, to, &finished));
    flow->engine->record.tiles += finished;
    return VXM_OK;
}

static vxm_status run_tiles(vxm_owner *owner, vxm_flow *flow, double from, double to)
{
    const vxm_pass *pass = flow->pass;
    if (pass->reduced && pass->reduced->work.schedule.no_tiles)
        return VXM_OK;
    if (pass->reduced && pass->reduced->work.reduce.next_box) {
        vxm_box box = pass->box;
        for (int64_t i = 0; pass->reduced->work.reduce.next_box(pass->reduced, i, &box); i++, box = pass->box) {
            if (i == 0)
                VXM_TRY(vxm_flow_prepare(owner, flow));
            VXM_TRY(run_box(flow, &box, from, from));
        }
        return VXM_OK;
    }
    VXM_TRY(vxm_flow_prepare(owner, flow));
    return pass->target ? run_pending(flow, from, to) : run_box(flow, &pass->box, from, to);
}

/* What earlier passes left for reuse is in no plan, so it goes if these bytes would not fit beside it. */
static void make_room(vxm_engine *engine, int64_t bytes)
{
    if (engine->runtime.bytes + vxm_engine_idle_bytes(engine) + vxm_cache_bytes(engine->cache) + bytes +
            engine->record.table_memory_bytes <=
        engine->record.host_budget)
        return;
    vxm_cache_shrink(engine->cache, engine->record.host_budget - engine->record.table_memory_bytes - bytes -
                                        vxm_engine_host_in_use(engine) + engine->cache_in_use);
    vxm_cpu_release_workspace(engine->cpu);
    vxm_device_release_idle(engine->cpu);
    if (engine->device)
        vxm_device_release_idle(engine->device);
}

/* Tables take a quarter, and scratch volumes up to 70% of the rest. */
enum { CLAIM_PARTS = 5 };

int64_t vxm_room_to_claim(const vxm_node *node)
{
    return node->graph->engine->record.host_budget / CLAIM_PARTS;
}

vxm_status vxm_claim_room(vxm_node *node, const char *what, int64_t bytes, const char *or_else)
{
    vxm_engine *engine = node->graph->engine;
    if (bytes > vxm_room_to_claim(node))
        return VXM_FAIL(&engine->runtime, VXM_ERROR_SPACE,
                        "%s takes %s and cannot spill, but may have only a fifth of the %s of memory. The least that "
                        "would do is --memory %s; or %s",
                        what, vxm_bytes_text((double)bytes).text,
                        vxm_bytes_text((double)engine->record.host_budget).text,
                        vxm_budget_text(CLAIM_PARTS * bytes).text, or_else);
    make_room(engine, bytes);
    return VXM_OK;
}

static vxm_status prepare_results(const vxm_run *run, const vxm_pass *pass)
{
    vxm_engine *engine = run->engine;
    const bool in_ram = pass->stored && pass->stored->state->scratch.place == VXM_IN_RAM;
    make_room(engine, pass->footprint.host_bytes + (in_ram ? vxm_store_bytes(&pass->stored->state->scratch) : 0) +
                          (run->arena ? vxm_arena_may_take_of_host(run->arena) : 0));
    /* Each device reuses its own idle buffers, but knows nothing of the other's. */
    if (engine->device && engine->device != engine->cpu) {
        if (!vxm_pass_transfers(pass) || in_ram)
            vxm_device_trim_idle(engine->device, engine->device->host_idle_limit);
        vxm_device_trim_idle(engine->cpu, engine->cpu->host_idle_limit);
    }
    if (pass->stored && pass->stored->loop && !pass->stored->in_body)
        pass->stored->loop->iteration = 0;
    if (pass->stored) {
        vxm_store *scratch = &pass->stored->state->scratch;
        VXM_TRY(vxm_store_create(scratch, scratch->place == VXM_ON_DEVICE ? engine->device : engine->cpu,
                                 run->scratch_folder, run->arena));
        VXM_TRY(vxm_store_prepare(run->runtime, scratch));
    }
    if (pass->target && pass->box.first[VXM_T] == pass->target->box.first[VXM_T])
        VXM_TRY(vxm_store_prepare(run->runtime, &pass->target->stores[0]));
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->work && step->work->schedule.once)
            memcpy(step->node->state->tile, pass->tile, sizeof step->node->state->tile);
        if (step->work && step->work->rows.bytes) {
            vxm_drop_tables(step->node);
            VXM_TRY(vxm_new_table(step->node, step->work->rows.bytes, &step->node->state->rows));
        }
        if (step->work && step->work->rows.begin)
            VXM_TRY(step->work->rows.begin(step->node));
    }
    return VXM_OK;
}

static vxm_status begin_flow(const vxm_run *run, const vxm_pass *pass, double done, vxm_flow *flow)
{
    vxm_engine *engine = run->engine;
    *flow = (vxm_flow){engine, pass, .device = vxm_pass_transfers(pass) ? engine->device : engine->cpu};
    engine->cpu->variants = engine->settings.variants;
    vxm_page_pool_attend(engine->tables, done);
    VXM_TRY(prepare_results(run, pass));
    vxm_page_pool_attend(engine->tables, -1);
    return VXM_OK;
}

static vxm_status run_flows(const vxm_run *run, vxm_owner *owner, const vxm_pass *passes, int count, double from,
                            double to)
{
    const bool loops = passes->stored && passes->stored->in_body;
    vxm_flow *flows;
    VXM_NEW(owner, flows, count);
    for (int i = 0; i < count; i++) {
        VXM_TRY(begin_flow(run, &passes[i], from, &flows[i]));
        if (loops)
            VXM_TRY(vxm_flow_prepare(owner, &flows[i]));
        if (vxm_pass_iterations(&passes[i]) >= PINNING_ITERATIONS)
            VXM_TRY(vxm_flow_pin(owner, &flows[i]));
    }
    return loops ? vxm_run_loop(owner, flows, count, from, to) : run_tiles(owner, flows, from, to);
}

/* Those of earlier passes are in no plan, so a few stay only where the budget would never notice. */
static void forget_fft_plans(vxm_engine *engine)
{
    const int kept = engine->record.device_budget >= VXM_GIB ? 8 : 0;
    vxm_forget_fft_plans(engine->cpu, kept);
    if (engine->device)
        vxm_forget_fft_plans(engine->device, kept);
}

/* One pass, or all those of a loop. */
static vxm_status run_together(const vxm_run *run, const vxm_pass *passes, int count, double from, double to)
{
    vxm_engine *engine = run->engine;
    vxm_owner owner = {.runtime = run->runtime};
    const vxm_pass *pass = &passes[count - 1];
    forget_fft_plans(engine);
    const vxm_status status = run_flows(run, &owner, passes, count, from, to);
    vxm_empty(&owner);
    run->runtime->activity[0] = '\0';
    VXM_TRY(status);
    if (pass->stored)
        pass->stored->state->ready = true;
    vxm_page_pool_attend(engine->tables, to);
    if (pass->reduced && pass->reduced->work.rows.end && !engine->share)
        VXM_TRY(pass->reduced->work.rows.end(pass->reduced));
    vxm_page_pool_attend(engine->tables, -1);
    if (pass->reduced)
        pass->reduced->state->ready = true;
    return VXM_OK;
}

static vxm_status row_values(void *state, int64_t index, double *values)
{
    const vxm_node *node = state;
    _Alignas(max_align_t) char row[VXM_LONGEST_ROW];
    VXM_TRY(vxm_table_get_shared(node->state->rows, index, row));
    node->columns->values(node, row, values);
    return VXM_OK;
}

static vxm_status write_rows(vxm_engine *engine, vxm_target *target, const vxm_span *batch, double done)
{
    vxm_box *pending = &target->pending[0];
    const int64_t room = engine->record.table_memory_bytes;
    make_room(engine, room); /* the text takes the place of the tiles */
    vxm_node *node = target->roots[0];
    VXM_TRY(vxm_csv_append(target->csv, vxm_table_rows(node->state->rows), room, done, row_values, node));
    pending->first[VXM_T] = batch->end;
    target->pending_count = pending->first[VXM_T] < pending->end[VXM_T];
    return VXM_OK;
}

static vxm_status run_plan(vxm_run *run, const vxm_plan *plan, const vxm_span *batch)
{
    const double times = (double)(run->times.end - run->times.first);
    const vxm_node *to_keep = run->targets[0].keep ? run->targets[0].roots[0] : NULL;
    double from = (double)(batch->first - run->times.first) / times;
    for (int first = 0, count; first < plan->pass_count; first += count) {
        double to = from;
        count = vxm_passes_together(plan, first);
        for (int i = first; i < first + count; i++)
            to += plan->passes[i].seconds / plan->seconds * (double)(batch->end - batch->first) / times;
        const double start = vxm_os_seconds();
        VXM_TRY(run_together(run, &plan->passes[first], count, from, to));
        if (first < VXM_RECORDED)
            run->engine->record.passes[first].seconds = vxm_os_seconds() - start;
        for (int n = 0; n < plan->list.count; n++) {
            vxm_node *node = plan->list.nodes[n];
            if (plan->last_pass[n] == first + count - 1 && !node->state->kept && node != to_keep)
                vxm_drop_values(node);
        }
        if (run->arena)
            vxm_arena_trim(run->arena);
        from = to;
    }
    for (vxm_target *target = run->targets; target < run->targets + run->target_count; target++) {
        if (target->csv && vxm_target_is_due(target, batch))
            VXM_TRY(write_rows(run->engine, target, batch, from));
    }
    return VXM_OK;
}

/* No packed volume outlives its arena, even after an error. */
vxm_status vxm_run_passes(vxm_run *run, const vxm_plan *plan, const vxm_span *batch)
{
    vxm_engine *engine = run->engine;
    vxm_owner owner = {.runtime = run->runtime};
    if (!plan->arena.device_slabs)
        return run_plan(run, plan, batch);
    vxm_status status = vxm_arena_create(&owner, &plan->arena, engine->device, engine->cpu,
                                         run->scratch_disk.in_memory ? NULL : run->scratch_folder, &run->arena);
    if (status == VXM_OK) {
        status = run_plan(run, plan, batch);
        vxm_record_arena(run, plan);
        run->overflowed = run->arena->overflowed;
    }
    for (int i = 0; i < plan->list.count; i++) {
        if (plan->list.nodes[i]->state->scratch.is_packed)
            vxm_drop_values(plan->list.nodes[i]);
    }
    vxm_empty(&owner);
    run->arena = NULL;
    return status;
}
