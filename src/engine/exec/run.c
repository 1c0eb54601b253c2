/* Running a job in batches of time points. Each is planned and then runs its passes; after a recovery the next batch
 * plans whatever is not yet held on the host. */
#include "engine/exec/run.h"

#include "base/os.h"
#include "base/pool.h"
#include "engine/exec/inputs.h"
#include "engine/exec/reuse.h"
#include "engine/share/contributions.h"

static vxm_status list_pending(vxm_owner *owner, vxm_target *target)
{
    const bool by_channel = vxm_writer_of(target) && vxm_writer_of(target)->channels_slowest;
    const vxm_box *given = target->pending;
    const int count = given ? target->pending_count : by_channel ? (int)vxm_side(&target->box, VXM_C) : 1;
    target->pending_count = count;
    VXM_NEW(owner, target->pending, count + 1 + VXM_AXES * (VXM_MOST_RECOVERIES + 1));
    for (int i = 0; i < count; i++) {
        target->pending[i] = given ? given[i] : target->box;
        if (by_channel) {
            target->pending[i].first[VXM_C] = count - 1 - i;
            target->pending[i].end[VXM_C] = count - i;
        }
    }
    return VXM_OK;
}

static vxm_status set_up(vxm_run *run)
{
    vxm_engine *engine = run->engine;
    VXM_NEW(&run->owner, run->all, 1);
    for (vxm_target *target = run->targets; target < run->targets + run->target_count; target++) {
        VXM_TRY(vxm_list_more_nodes(target->roots, target->root_count, false, run->all));
        VXM_TRY(list_pending(&run->owner, target));
        run->needs_device |= target->keep && target->nearest == VXM_ON_DEVICE;
    }
    for (int i = 0; i < run->all->count; i++) {
        run->needs_device |= !vxm_is_source(run->all->nodes[i]) || run->all->nodes[i]->state->kept;
        run->all->nodes[i]->state->ran = false;
        run->inexact |= run->all->nodes[i]->work.taps != NULL;
        run->inexact |= run->all->nodes[i]->work.schedule.matrix_units && engine->chosen.matrix_units;
    }
    engine->record.host_budget = vxm_engine_host_budget(engine);
    VXM_TRY(vxm_engine_open_cpu(engine));
    VXM_TRY(vxm_choose_scratch_folder(run));
    engine->record.too_short_for_gpu = vxm_take_cpu_if_short(run);
    const double start = vxm_os_seconds();
    /* A device that is named must exist, even if the job only copies. */
    if (!*engine->chosen.name && (run->needs_device || !vxm_device_word_is_open(vxm_engine_device_word(engine))))
        VXM_TRY(vxm_engine_choose(engine, 0));
    engine->record.open_seconds = vxm_os_seconds() - start;
    if (run->needs_device) {
        const int64_t *size = run->all->nodes[0]->info.size, voxels = size[VXM_X] * size[VXM_Y] * size[VXM_Z];
        engine->chosen.repeats_job = voxels == engine->last_voxels;
        engine->last_voxels = run->dry_run ? engine->last_voxels : voxels;
    }
    run->device_budget = run->needs_device ? vxm_engine_device_budget(engine) : INT64_MAX / 4;
    vxm_engine_trim(engine, engine->record.host_budget, run->device_budget);
    vxm_choose_batch(run);
    engine->times = run->times;
    engine->channels = run->channels;
    run->host_bytes_before = vxm_engine_host_in_use(engine);
    return VXM_OK;
}

static void warn_of_smaller_tiles(const vxm_run *run, const vxm_plan *plan)
{
    const int64_t *asked = run->engine->settings.tile;
    for (const vxm_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++) {
        for (int axis = 0; axis < 3 && pass->device; axis++) {
            if (pass->tile[axis] >= VXM_MIN(asked[axis], vxm_side(&pass->box, axis)))
                continue;
            VXM_WARN(run->runtime, "tiles of %s do not suit the budget or the format; using %s, %s",
                     vxm_size_text((int64_t[]){asked[0], asked[1], asked[2], 1, 1}).text,
                     vxm_size_text(pass->tile).text, vxm_sameness(run));
            return;
        }
    }
}

/* The least budget that fits a job may leave tiles that are nearly all halo. */
static void warn_of_tiny_tiles(const vxm_run *run, const vxm_plan *plan)
{
    enum { MUCH_WASTE = 30, LONG_SECONDS = 120 };
    for (const vxm_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++) {
        if (pass->waste < MUCH_WASTE || pass->seconds < LONG_SECONDS || run->engine->settings.tile[VXM_X])
            continue;
        VXM_WARN(run->runtime,
                 "the budget leaves %s tiles of only %s, whose halos repeat the work %.0f times; that may take %.0f "
                 "minutes. More memory would be far quicker",
                 vxm_pass_steps(pass).text, vxm_size_text(pass->tile).text, pass->waste, pass->seconds / 60);
        return;
    }
}

static void warn_of_batches_on_host(vxm_run *run, const vxm_plan *plan)
{
    const vxm_device_info *device = &run->engine->chosen;
    for (const vxm_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++) {
        if (!pass->device || pass->device == device || run->warned_of_host)
            continue;
        VXM_WARN(run->runtime,
                 "%s needs more at once than %s has within its budget of %s; that runs on the CPU, same result",
                 vxm_pass_steps(pass).text, device->name, vxm_bytes_text((double)run->device_budget).text);
        run->warned_of_host = true;
    }
}

static void warn_of_repeated_work(const vxm_run *run, const vxm_plan *plan)
{
    const vxm_target *target = run->targets;
    const vxm_writer *writer = vxm_writer_of(target);
    if (!run->by_boxes || !writer || writer->options.journal->share.parts == 1 ||
        4 * vxm_box_voxels(&target->box) > vxm_info_voxels(&writer->info) / vxm_info_frames(&writer->info))
        return;
    for (const vxm_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++) {
        if (pass->stored && pass->seconds > plan->seconds / 4 &&
            vxm_box_voxels(&pass->box) >= pass->size[VXM_X] * pass->size[VXM_Y] * pass->size[VXM_Z]) {
            VXM_WARN(run->runtime,
                     "every part needs whole frames of %s, so parts save little. Write that as a job of its own",
                     vxm_pass_steps(pass).text);
            return;
        }
    }
}

static vxm_status start(vxm_run *run, const vxm_plan *plan)
{
    const double before = vxm_os_seconds();
    const bool first = !run->started;
    run->started = true;
    if (first) {
        warn_of_smaller_tiles(run, plan);
        warn_of_tiny_tiles(run, plan);
        warn_of_repeated_work(run, plan);
    }
    warn_of_batches_on_host(run, plan);
    if (first && !run->dry_run)
        VXM_TRY(vxm_start_outputs(run));
    if (plan->table_bytes && !run->engine->tables && !run->dry_run)
        VXM_TRY(vxm_page_pool_create(&run->owner, plan->table_bytes - plan->table_records,
                                     run->scratch_disk.in_memory ? NULL : run->scratch_folder, &run->engine->tables));
    if (run->needs_device && !run->dry_run)
        VXM_TRY(vxm_engine_open(run->engine));
    if (!run->dry_run)
        vxm_engine_limit_idle(run->engine, run->planned_host_bytes, run->planned_device_bytes, run->device_budget);
    run->engine->record.open_seconds += vxm_os_seconds() - before;
    return VXM_OK;
}

/* With `all` false, what the host holds whole stays for the next try. Tables go, since they may speak of the tiles of a
 * volume that is lost. */
static void drop_scratch(const vxm_run *run, bool all)
{
    for (int i = 0; run->all && i < run->all->count; i++) {
        vxm_node *node = run->all->nodes[i];
        const bool lost =
            node->work.rows.bytes || (!vxm_is_reduction(node) && node->state->scratch.place == VXM_ON_DEVICE);
        if (!node->state->kept && (all || !node->state->ready || lost))
            vxm_drop_values(node);
        vxm_drop_tables(node);
    }
}

static void note_peaks(vxm_engine *engine)
{
    vxm_record *record = &engine->record;
    if (record->dry_run)
        return;
    record->peak_host_bytes = engine->runtime.peak_bytes + vxm_cache_bytes(engine->cache);
    if (engine->device)
        record->peak_device_bytes = VXM_MAX(record->peak_device_bytes, engine->device->peak_bytes);
}

/* What its tiles gave so far cannot be told apart, and a map that runs once must have one size of tile. */
static void start_share_over(const vxm_run *run)
{
    drop_scratch(run, true);
    vxm_restart_contributions(run->engine->share->contributions);
    run->targets->pending[0] = run->targets->box;
    run->targets->pending_count = 1;
}

static vxm_status run_batch(vxm_run *run, const vxm_span *batch)
{
    for (;;) {
        vxm_owner owner = {.runtime = run->runtime};
        vxm_plan *plan = NULL;
        vxm_status status = vxm_plan_batch(run, &owner, batch, &plan);
        const bool while_planning = status != VXM_OK;
        if (status == VXM_OK)
            status = start(run, plan);
        if (status == VXM_OK && !run->dry_run)
            status = vxm_run_passes(run, plan, batch);
        vxm_empty(&owner);
        note_peaks(run->engine);
        if (status == VXM_OK)
            return VXM_OK;
        const int device = run->engine->chosen_number;
        drop_scratch(run, false);
        VXM_TRY(vxm_recover(run, vxm_check_cancelled(run->runtime), while_planning));
        if (run->inexact && run->engine->chosen_number != device)
            drop_scratch(run, true);
        if (run->engine->share && !run->dry_run)
            start_share_over(run);
    }
}

static bool is_any_due(const vxm_run *run, const vxm_span *batch)
{
    bool due = false;
    for (int i = 0; i < run->target_count; i++)
        due |= vxm_target_is_due(&run->targets[i], batch);
    return due;
}

static bool was_refused(const vxm_run *run, vxm_status status)
{
    return status == VXM_ERROR_SPACE && !run->started;
}

static bool fits(vxm_run *run, const vxm_span *batch)
{
    vxm_owner owner = {.runtime = run->runtime};
    vxm_plan *plan;
    const bool fit = vxm_plan_batch(run, &owner, batch, &plan) == VXM_OK;
    vxm_empty(&owner);
    if (run->runtime->status == VXM_ERROR_SPACE)
        vxm_clear_error(run->runtime);
    return fit;
}

static void use_threads(vxm_engine *engine, int threads)
{
    vxm_pool_stop(&engine->runtime);
    engine->runtime.threads = engine->cpu->info.compute_units = threads;
    if (engine->chosen.class == VXM_NATIVE_CPU)
        engine->chosen.compute_units = threads;
}

/* Each thread has a workspace. Leaves one thread if even that is too many. */
static void shed_threads(vxm_run *run, const vxm_span *batch)
{
    const int asked = run->runtime->threads;
    use_threads(run->engine, 1);
    if (!fits(run, batch))
        return;
    int threads = asked;
    do
        use_threads(run->engine, threads /= 2);
    while (threads > 1 && !fits(run, batch));
    vxm_notify(run->runtime, VXM_NOTE, "the memory has room for %d of %d threads; running on those", threads, asked);
}

/* The batch grew with the budget. The least budget that a refusal names is for one time point, on one thread. */
static vxm_status run_or_shrink(vxm_run *run, vxm_span *batch)
{
    vxm_status status = run_batch(run, batch);
    if (was_refused(run, status) && batch->all && batch->end > batch->first + 1) {
        vxm_clear_error(run->runtime);
        run->batch_size = 1;
        batch->end = batch->first + 1;
        status = run_batch(run, batch);
    }
    if (was_refused(run, status) && run->runtime->threads > 1) {
        vxm_clear_error(run->runtime);
        shed_threads(run, batch);
        status = run_batch(run, batch);
    }
    return status;
}

static vxm_status run_batches(vxm_run *run)
{
    bool has_gaps = false; /* which an earlier run filled, so that there is nothing to tell of them */
    vxm_input_watch inputs = {.owner = &run->owner};
    for (vxm_target *target = run->targets; target < run->targets + run->target_count && !run->dry_run; target++)
        VXM_TRY(vxm_watch_inputs(&inputs, target->roots, target->root_count, run->narrowed));
    VXM_TRY(set_up(run));
    for (vxm_span batch = run->times; batch.first < run->times.end; batch.first = batch.end) {
        batch.end = VXM_MIN(batch.first + run->batch_size, run->times.end);
        drop_scratch(run, true);
        has_gaps |= !is_any_due(run, &batch);
        if (is_any_due(run, &batch)) {
            VXM_TRY(vxm_reuse_totals(run, &batch));
            VXM_TRY(run_or_shrink(run, &batch));
        }
        if (run->dry_run)
            return VXM_OK;
    }
    for (int i = 0; i < run->all->count; i++) {
        const vxm_node *node = run->all->nodes[i];
        if (node->source.reader && node->source.reader->verify)
            VXM_TRY(node->source.reader->verify(node->source.reader));
    }
    VXM_TRY(vxm_check_inputs(&inputs));
    VXM_TRY(vxm_show_progress(run->runtime, 1));
    for (int i = 0; i < run->all->count && !has_gaps; i++) {
        const vxm_node *node = run->all->nodes[i];
        run->runtime->quiet += node->graph->unnamed;
        if (node->work.conclude && node->state->ran && !node->state->pinned &&
            !(run->is_shared && vxm_is_reduction(node)))
            node->work.conclude(node);
        run->runtime->quiet -= node->graph->unnamed;
    }
    return VXM_OK;
}

static void stop_awaiting(const vxm_run *run, const vxm_node *kept)
{
    for (int i = 0; i < run->all->count; i++) {
        vxm_node *node = run->all->nodes[i];
        node->state->awaited &= node == kept;
        if (node->state->released)
            vxm_drop_values(node);
    }
}

vxm_status vxm_run_to_end(vxm_run *run)
{
    vxm_engine *engine = run->engine;
    const int threads = run->runtime->threads;
    engine->tables = run->tables ? run->tables : engine->tables;
    const vxm_status status = run_batches(run);
    if (run->runtime->threads != threads)
        use_threads(engine, threads);
    vxm_restore_device(run);
    if (status == VXM_OK && run->targets[0].keep) {
        vxm_node *root = run->targets[0].roots[0];
        root->state->kept = root->state->ready = true;
        root->state->next_kept = engine->kept;
        engine->kept = root;
        stop_awaiting(run, root);
    }
    drop_scratch(run, true);
    for (int i = 0; run->all && i < run->all->count; i++)
        run->all->nodes[i]->state->remembers_totals = false;
    engine->record.scratch_disk_bytes += engine->tables ? vxm_page_pool_spilled(engine->tables) : 0;
    engine->tables = NULL;
    return status;
}
