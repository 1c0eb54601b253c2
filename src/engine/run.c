/* Running a job in rounds. A round plans a batch of time points and runs its passes; after a recovery the next round
 * plans whatever is not yet held on the host. */
#include "engine/run.h"

#include "base/os.h"
#include "engine/pipeline.h"

#include <string.h>

#define BATCH_BYTES (256 * VXM_MIB)

static vxm_writer *writer_of(const vxm_run *run)
{
    return run->stores[0].writer;
}

static vxm_status look_at_scratch(vxm_run *run, const char *folder)
{
    VXM_TRY(vxm_own_text(&run->owner, &run->scratch_folder, "%s", folder));
    return vxm_disk_of(run->host, folder, &run->scratch_disk);
}

/* The user's folder; else $TMPDIR, unless that is in memory; else beside the output. */
static vxm_status choose_scratch_folder(vxm_run *run)
{
    const char *temporary = vxm_os_variable("TMPDIR");
    if (*run->engine->settings.scratch)
        return look_at_scratch(run, run->engine->settings.scratch);
    if (temporary && look_at_scratch(run, temporary) == VXM_OK && !run->scratch_disk.in_memory)
        return VXM_OK;
    if (run->host->status == VXM_ERROR_USAGE) /* a stale variable is no reason to fail */
        vxm_clear_error(run->host);
    VXM_TRY(vxm_checkpoint(run->host));
    if (writer_of(run))
        return look_at_scratch(run, writer_of(run)->folder);
    if (look_at_scratch(run, "/var/tmp") == VXM_ERROR_USAGE) {
        vxm_clear_error(run->host);
        run->scratch_disk.in_memory = true; /* as good as none */
    }
    return vxm_checkpoint(run->host);
}

static void choose_batch(vxm_run *run)
{
    const vxm_info *info = &run->roots[0]->info;
    const int64_t budget = VXM_MIN(run->engine->record.host_budget, run->device_budget);
    const int64_t each = vxm_info_voxels(info) / info->size[VXM_T] * (int64_t)sizeof(float);
    bool together = run->keep || (writer_of(run) && writer_of(run)->channels_slowest);
    for (int i = 0; i < run->all->count; i++) {
        const vxm_node *node = run->all->nodes[i];
        together |= node->work.series || (node->info.size[VXM_T] != 1 && node->info.size[VXM_T] != info->size[VXM_T]);
    }
    run->batch = together ? info->size[VXM_T] : VXM_MAX(VXM_MIN(BATCH_BYTES, budget / 8) / each, 1);
}

static vxm_status list_pending(vxm_run *run)
{
    const bool by_channel = writer_of(run) && writer_of(run)->channels_slowest;
    run->pending_count = by_channel ? (int)vxm_side(&run->box, VXM_C) : 1;
    VXM_NEW(&run->owner, run->pending, run->pending_count + 1 + VXM_AXES * (VXM_MOST_RECOVERIES + 1));
    for (int i = 0; i < run->pending_count; i++) {
        run->pending[i] = run->box;
        if (by_channel) {
            run->pending[i].first[VXM_C] = run->pending_count - 1 - i;
            run->pending[i].end[VXM_C] = run->pending_count - i;
        }
    }
    return VXM_OK;
}

static vxm_status set_up(vxm_run *run)
{
    vxm_engine *engine = run->engine;
    VXM_NEW(&run->owner, run->all, 1);
    VXM_TRY(vxm_list_nodes(run->roots, run->root_count, false, run->all));
    run->needs_device = run->keep;
    for (int i = 0; i < run->all->count; i++)
        run->needs_device |= run->all->nodes[i]->work.kernel || run->all->nodes[i]->kept;
    const double start = vxm_os_seconds();
    /* A device that is named must exist, even if the job only copies. */
    if (!*engine->chosen.name && (run->needs_device || !vxm_device_word_is_open(vxm_engine_device_word(engine))))
        VXM_TRY(vxm_engine_choose(engine, 0));
    engine->record.open_seconds = vxm_os_seconds() - start;
    run->device_budget = run->needs_device ? vxm_engine_device_budget(engine) : INT64_MAX / 4;
    engine->record.host_budget = vxm_engine_host_budget(engine);
    VXM_TRY(vxm_engine_open_cpu(engine));
    vxm_engine_trim(engine, engine->record.host_budget, run->device_budget);
    VXM_TRY(choose_scratch_folder(run));
    choose_batch(run);
    VXM_TRY(list_pending(run));
    run->host_bytes_before = vxm_engine_host_in_use(engine);
    return VXM_OK;
}

static vxm_status check_disks(const vxm_run *run, const vxm_plan *plan)
{
    const vxm_writer *writer = writer_of(run);
    int64_t scratch_room = run->scratch_disk.free_bytes;
    if (writer) {
        vxm_disk disk;
        const int64_t bytes = writer->compressed ? 0 : writer->disk_bytes;
        VXM_TRY(vxm_disk_of(run->host, writer->folder, &disk));
        if (bytes > disk.free_bytes)
            return VXM_FAIL(run->host, VXM_ERROR_SPACE,
                            "%s needs %s, but its disk has %s free. Free some space, or write to another disk",
                            writer->path, vxm_bytes_text((double)bytes).text,
                            vxm_bytes_text((double)disk.free_bytes).text);
        scratch_room -= disk.id == run->scratch_disk.id ? bytes : 0;
    }
    if (plan->disk_bytes > VXM_MAX(scratch_room, 0))
        return VXM_FAIL(
            run->host, VXM_ERROR_SPACE,
            "this job needs %s of scratch space, but %s has room for %s. Name another folder with --scratch",
            vxm_bytes_text((double)plan->disk_bytes).text, run->scratch_folder,
            vxm_bytes_text((double)scratch_room).text);
    return VXM_OK;
}

static void record_pass(const vxm_pass *pass, vxm_pass_record *entry)
{
    const char *last = "";
    *entry = (vxm_pass_record){.tiles = pass->tiles};
    memcpy(entry->tile, pass->tile, sizeof entry->tile);
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->work == &step->node->work && strcmp(step->work->name, last) != 0) {
            vxm_append(entry->steps.text, sizeof entry->steps.text, "%s%s", *last ? " | " : "", step->work->name);
            last = step->work->name;
        }
        if (step->to)
            entry->result = vxm_place_names[step->to->place];
    }
    if (!*last)
        entry->steps = vxm_phrase_of("copy");
}

static void record_plan(const vxm_run *run, const vxm_plan *plan, const vxm_footprint *held)
{
    vxm_record *record = &run->engine->record;
    record->rounds = vxm_divide_up(vxm_side(&run->box, VXM_T), run->batch);
    record->pass_count = plan->pass_count;
    record->scratch_disk_bytes = VXM_MAX(record->scratch_disk_bytes, plan->disk_bytes);
    for (int i = 0; i < VXM_MIN(plan->pass_count, VXM_RECORDED); i++)
        record_pass(&plan->passes[i], &record->passes[i]);
    if (!run->dry_run)
        return;
    record->peak_device_bytes = held->device_bytes + plan->peak.device_bytes;
    record->peak_host_bytes = held->host_bytes + plan->peak.host_bytes;
    for (const vxm_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++)
        record->tiles +=
            pass->tiles / vxm_side(&pass->box, VXM_T) * VXM_MIN(vxm_side(&run->box, VXM_T), pass->size[VXM_T]);
}

static vxm_status plan_round(vxm_run *run, vxm_owner *owner, const vxm_box *box, vxm_plan **plan)
{
    vxm_engine *engine = run->engine;
    vxm_record *record = &engine->record;
    const vxm_device_info *device = run->needs_device ? &engine->chosen : NULL;
    const bool apart = run->needs_device && engine->device && engine->device != engine->cpu;
    vxm_footprint held = {apart ? engine->device->in_use[VXM_DEVICE_MEMORY] : 0, run->host_bytes_before, 0};
    for (int i = 0; i < run->all->count; i++) {
        const vxm_node *node = run->all->nodes[i];
        if (node->ready && !node->kept && !node->reduces && node->scratch.place == VXM_IN_RAM)
            held.host_bytes += vxm_store_bytes(&node->scratch);
    }
    const bool on_host = !run->needs_device || engine->chosen.shares_host_memory;
    record->device_budget = VXM_MIN(run->device_budget, on_host ? record->host_budget : INT64_MAX);
    memcpy(record->device, run->needs_device ? engine->chosen.name : "cpu",
           run->needs_device ? sizeof record->device : sizeof "cpu");
    vxm_goal goal = {.root_count = run->root_count,
                     .box = *box,
                     .device = device,
                     .limits = {run->device_budget - held.device_bytes, record->host_budget - held.host_bytes,
                                engine->chosen.largest_buffer},
                     .tile = engine->settings.tile,
                     .threads = run->host->threads,
                     .has_disk = !run->scratch_disk.in_memory};
    for (int i = 0; i < run->root_count; i++) {
        goal.roots[i] = run->roots[i];
        goal.stores[i] = run->keep ? NULL : &run->stores[i];
    }
    VXM_TRY(vxm_plan_goal(owner, &goal, &held, plan));
    run->planned_device_bytes = held.device_bytes + (*plan)->peak.device_bytes;
    if (box->first[VXM_T] == run->box.first[VXM_T])
        record_plan(run, *plan, &held);
    return run->started ? VXM_OK : check_disks(run, *plan);
}

/* Replaces the next pending box by what follows its first `finished` tiles, as up to one box for each axis. */
static void advance_pending(vxm_run *run, const int64_t tile[VXM_AXES], int64_t finished)
{
    vxm_box rest = run->pending[--run->pending_count];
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
            run->pending[run->pending_count++] = later;
        if (starts_here)
            return;
        rest.first[axis] = next.first[axis];
        rest.end[axis] = next.end[axis];
    }
}

/* The last pass does the pending boxes of this round's time points. */
static vxm_status run_pending(vxm_run *run, const vxm_flow *flow, double from, double to)
{
    const vxm_pass *pass = flow->pass;
    const int64_t end = pass->box.end[VXM_T];
    while (run->pending_count && run->pending[run->pending_count - 1].first[VXM_T] < end) {
        vxm_box box = run->pending[run->pending_count - 1];
        if (box.end[VXM_T] > end) {
            run->pending[run->pending_count - 1].first[VXM_T] = box.end[VXM_T] = end;
            run->pending[run->pending_count++] = box;
        }
        int64_t finished = 0;
        const double until = from + (to - from) * (double)vxm_box_voxels(&box) / (double)vxm_box_voxels(&pass->box);
        const vxm_status status = vxm_run_pipeline(flow, &box, from, until, &finished);
        run->engine->record.tiles += finished;
        advance_pending(run, pass->tile, finished);
        VXM_TRY(status);
        from = until;
    }
    return VXM_OK;
}

static vxm_status run_pass(vxm_run *run, vxm_owner *owner, const vxm_pass *pass, double from, double to)
{
    vxm_engine *engine = run->engine;
    const bool last = !pass->stored && !pass->reduced;
    vxm_flow flow = {engine,
                     pass,
                     pass->device ? engine->device : engine->cpu,
                     last ? run->visitor : NULL,
                     run->stores,
                     .losses = &run->losses};
    /* Each device reuses its own idle buffers, but knows nothing of the other's. */
    if (engine->device && engine->device != engine->cpu) {
        if (!pass->device || (pass->stored && pass->stored->scratch.place == VXM_IN_RAM))
            vxm_device_release_idle(engine->device);
        vxm_device_release_idle(engine->cpu);
    }
    if (pass->stored) {
        vxm_store *scratch = &pass->stored->scratch;
        VXM_TRY(vxm_store_create(scratch, scratch->place == VXM_ON_DEVICE ? engine->device : engine->cpu,
                                 run->scratch_folder));
        VXM_TRY(vxm_store_prepare(run->host, scratch));
    }
    if (last && pass->box.first[VXM_T] == run->box.first[VXM_T])
        VXM_TRY(vxm_store_prepare(run->host, &run->stores[0]));
    VXM_TRY(vxm_flow_prepare(owner, &flow));
    if (last)
        return run_pending(run, &flow, from, to);
    int64_t finished = 0;
    VXM_TRY(vxm_run_pipeline(&flow, &pass->box, from, to, &finished));
    engine->record.tiles += finished;
    if (pass->stored)
        pass->stored->ready = true;
    if (pass->reduced)
        pass->reduced->ready = true;
    return VXM_OK;
}

static vxm_status run_passes(vxm_run *run, const vxm_plan *plan, const vxm_box *box)
{
    const double times = (double)vxm_side(&run->box, VXM_T);
    double from = (double)(box->first[VXM_T] - run->box.first[VXM_T]) / times;
    for (int i = 0; i < plan->pass_count; i++) {
        const double to = from + plan->passes[i].seconds / plan->seconds * (double)vxm_side(box, VXM_T) / times;
        vxm_owner owner = {.host = run->host};
        const vxm_status status = run_pass(run, &owner, &plan->passes[i], from, to);
        vxm_empty(&owner);
        VXM_TRY(status);
        for (int n = 0; n < plan->list.count; n++) {
            vxm_node *node = plan->list.nodes[n];
            if (plan->last_pass[n] == i && !node->kept && !(run->keep && node == run->roots[0]))
                vxm_drop_values(node);
        }
        from = to;
    }
    return VXM_OK;
}

static void warn_of_smaller_tiles(const vxm_run *run, const vxm_plan *plan)
{
    const int64_t *asked = run->engine->settings.tile;
    for (const vxm_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++) {
        for (int axis = 0; axis < 3 && pass->device; axis++) {
            if (pass->tile[axis] >= VXM_MIN(asked[axis], vxm_side(&pass->box, axis)))
                continue;
            VXM_WARN(run->host, "tiles of %s do not suit the budget or the format; using %s, same result",
                     vxm_size_text((int64_t[]){asked[0], asked[1], asked[2], 1, 1}).text,
                     vxm_size_text(pass->tile).text);
            return;
        }
    }
}

/* Opening a GPU and reserving a large file each take tenths of a second, so they go side by side. */
static vxm_status start_output(vxm_run *run)
{
    vxm_early_open early;
    const bool apart = run->needs_device && vxm_engine_begin_open(run->engine, &early);
    const vxm_status status = writer_of(run)->start(writer_of(run));
    if (apart)
        vxm_engine_end_open(run->engine, &early);
    return status;
}

static vxm_status start(vxm_run *run, const vxm_plan *plan)
{
    const double before = vxm_os_seconds();
    if (!run->started)
        warn_of_smaller_tiles(run, plan);
    if (!run->started && writer_of(run) && !run->dry_run)
        VXM_TRY(start_output(run));
    run->started = true;
    if (run->needs_device && !run->dry_run)
        VXM_TRY(vxm_engine_open(run->engine));
    run->engine->record.open_seconds += vxm_os_seconds() - before;
    return VXM_OK;
}

/* With `all` false, what the host holds whole stays for the next try. */
static void drop_scratch(const vxm_run *run, bool all)
{
    for (int i = 0; run->all && i < run->all->count; i++) {
        vxm_node *node = run->all->nodes[i];
        if (!node->kept && (all || !node->ready || (!node->reduces && node->scratch.place == VXM_ON_DEVICE)))
            vxm_drop_values(node);
    }
}

static void note_peaks(vxm_engine *engine)
{
    vxm_record *record = &engine->record;
    if (record->dry_run)
        return;
    record->peak_host_bytes = engine->host.peak_bytes;
    if (engine->device)
        record->peak_device_bytes = VXM_MAX(record->peak_device_bytes, engine->device->peak_bytes);
}

static vxm_status run_round(vxm_run *run, const vxm_box *box)
{
    for (;;) {
        vxm_owner owner = {.host = run->host};
        vxm_plan *plan = NULL;
        vxm_status status = plan_round(run, &owner, box, &plan);
        const bool while_planning = status != VXM_OK;
        if (status == VXM_OK)
            status = start(run, plan);
        if (status == VXM_OK && !run->dry_run)
            status = run_passes(run, plan, box);
        vxm_empty(&owner);
        note_peaks(run->engine);
        if (status == VXM_OK)
            return VXM_OK;
        drop_scratch(run, false);
        VXM_TRY(vxm_recover(run, vxm_checkpoint(run->host), while_planning));
    }
}

static vxm_status run_rounds(vxm_run *run)
{
    VXM_TRY(set_up(run));
    for (vxm_box box = run->box; box.first[VXM_T] < run->box.end[VXM_T]; box.first[VXM_T] = box.end[VXM_T]) {
        box.end[VXM_T] = VXM_MIN(box.first[VXM_T] + run->batch, run->box.end[VXM_T]);
        drop_scratch(run, true);
        VXM_TRY(run_round(run, &box));
        if (run->dry_run)
            return VXM_OK;
    }
    for (int i = 0; i < run->all->count; i++) {
        const vxm_node *node = run->all->nodes[i];
        if (node->source.reader && node->source.reader->verify)
            VXM_TRY(node->source.reader->verify(node->source.reader));
    }
    VXM_TRY(vxm_show_progress(run->host, 1));
    for (int i = 0; i < run->all->count; i++) {
        if (run->all->nodes[i]->work.conclude)
            run->all->nodes[i]->work.conclude(run->all->nodes[i]);
    }
    return VXM_OK;
}

vxm_status vxm_run_to_end(vxm_run *run)
{
    vxm_engine *engine = run->engine;
    const vxm_status status = run_rounds(run);
    if (status == VXM_OK && run->keep) {
        run->roots[0]->kept = true;
        run->roots[0]->next_kept = engine->kept;
        engine->kept = run->roots[0];
    }
    drop_scratch(run, true);
    return status;
}
