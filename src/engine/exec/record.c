/* A plan as the user is told of it. */
#include "engine/exec/run.h"

#include <inttypes.h>
#include <string.h>

vxm_phrase vxm_pass_steps(const vxm_pass *pass)
{
    vxm_phrase names = {{0}};
    const char *last = "";
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->work == &step->node->work && strcmp(step->work->name, last) != 0) {
            vxm_append(names.text, sizeof names.text, "%s%s", *last ? " | " : "", step->work->name);
            last = step->work->name;
        }
    }
    return *last ? names : vxm_phrase_of("copy");
}

static void record_pass(const vxm_pass *pass, vxm_pass_record *entry)
{
    *entry = (vxm_pass_record){vxm_pass_steps(pass), .tiles = pass->tiles};
    if (pass->parts > 1)
        vxm_append(entry->steps.text, sizeof entry->steps.text, ", its kernel in %" PRId64 " parts", pass->parts);
    if (vxm_pass_iterations(pass) > 1)
        vxm_append(entry->steps.text, sizeof entry->steps.text, ", %d times", vxm_pass_iterations(pass));
    memcpy(entry->tile, pass->tile, sizeof entry->tile);
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->to)
            entry->result = step->packed ? "packed" : vxm_place_names[step->to->place];
    }
}

void vxm_record_plan(const vxm_run *run, const vxm_plan *plan, const vxm_footprint *held)
{
    vxm_record *record = &run->engine->record;
    const int64_t times = run->times.end - run->times.first;
    record->batches = vxm_divide_up(times, run->batch_size);
    record->planned_seconds = plan->seconds * (double)record->batches;
    record->pass_count = plan->pass_count;
    record->scratch_disk_bytes =
        VXM_MAX(record->scratch_disk_bytes, run->dry_run ? plan->disk_bytes : plan->dense_disk_bytes);
    record->most_scratch_disk_bytes = run->scratch_disk.in_memory ? 0 : plan->most_disk_bytes;
    record->table_memory_bytes = plan->table_bytes;
    for (int i = 0; i < VXM_MIN(plan->pass_count, VXM_RECORDED); i++)
        record_pass(&plan->passes[i], &record->passes[i]);
    if (!run->dry_run)
        return;
    record->peak_device_bytes = held->device_bytes + plan->peak.device_bytes;
    record->peak_host_bytes = held->host_bytes + plan->peak.host_bytes;
    for (const vxm_pass *pass = plan->passes; pass < plan->passes + plan->pass_count; pass++) {
        const int64_t extent = vxm_side(&pass->box, VXM_T);
        const int64_t covered = extent < pass->size[VXM_T] ? times : extent;
        const double share = vxm_reads_some_boxes(pass) ? VXM_SOME_BOXES : vxm_pass_sweeps(pass);
        record->tiles += vxm_pass_sweeps(pass) * vxm_pass_iterations(pass) * pass->tiles / extent * covered;
        vxm_pass_traffic(pass, share * vxm_pass_iterations(pass) * (double)covered / (double)extent,
                         record->stage_bytes);
    }
}

void vxm_record_arena(const vxm_run *run, const vxm_plan *plan)
{
    vxm_record *record = &run->engine->record;
    const vxm_arena *arena = run->arena;
    record->scratch_disk_bytes = VXM_MAX(record->scratch_disk_bytes, plan->dense_disk_bytes + arena->disk_bytes);
    if (arena->device->info.class == VXM_NATIVE_CPU)
        return;
    record->stage_bytes[VXM_UPLOAD] += arena->uploaded_bytes;
    record->stage_bytes[VXM_DOWNLOAD] += arena->downloaded_bytes;
}

/* The device is the chosen one, if any job ran there. */
void vxm_add_record(const vxm_engine *engine, vxm_record *total, const vxm_record *job)
{
    if (job->device_budget > 0 && (!*total->device || (strcmp(job->device, engine->chosen.name) == 0))) {
        memcpy(total->device, job->device, sizeof total->device);
        total->device_budget = job->device_budget;
        total->too_short_for_gpu = job->too_short_for_gpu;
    }
    total->host_budget = VXM_MAX(total->host_budget, job->host_budget);
    total->peak_device_bytes = VXM_MAX(total->peak_device_bytes, job->peak_device_bytes);
    total->peak_host_bytes = VXM_MAX(total->peak_host_bytes, job->peak_host_bytes);
    total->scratch_disk_bytes = VXM_MAX(total->scratch_disk_bytes, job->scratch_disk_bytes);
    total->most_scratch_disk_bytes = VXM_MAX(total->most_scratch_disk_bytes, job->most_scratch_disk_bytes);
    total->table_memory_bytes = VXM_MAX(total->table_memory_bytes, job->table_memory_bytes);
    total->output_bytes += job->output_bytes;
    for (int i = 0; i < VXM_MAX_TARGETS; i++)
        total->table_rows[i] += job->table_rows[i];
    if (job->batches > total->batches) {
        total->batches = job->batches;
        total->batched = job->batched;
    }
    total->tiles += job->tiles;
    for (int i = 0; i < job->pass_count && total->pass_count + i < VXM_RECORDED; i++)
        total->passes[total->pass_count + i] = job->passes[i];
    total->pass_count += job->pass_count;
    for (int i = 0; i < job->recovery_count && total->recovery_count + i < VXM_RECORDED; i++)
        total->recoveries[total->recovery_count + i] = job->recoveries[i];
    total->recovery_count += job->recovery_count;
    for (int stage = 0; stage < VXM_STAGES; stage++) {
        total->stage_bytes[stage] += job->stage_bytes[stage];
        total->stage_seconds[stage] += job->stage_seconds[stage];
    }
    total->sharing = job->sharing.parts ? job->sharing : total->sharing;
    total->open_seconds += job->open_seconds;
    total->planned_seconds += job->planned_seconds;
}
