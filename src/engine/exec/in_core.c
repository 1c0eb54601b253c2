/* Placing an in-core job's arrays, and trying its work until it is done. */
#include "engine/graph/in_core.h"

#include "base/os.h"
#include "engine/exec/run.h"

#include <stdio.h>

typedef struct in_core_plan {
    bool on_card;
    int64_t array_bytes;
} in_core_plan;

static vxm_status plan(vxm_engine *engine, const vxm_in_core_job *job, int64_t device_budget, in_core_plan *made)
{
    const vxm_device_info *device = &engine->chosen;
    vxm_record *record = &engine->record;
    const int64_t kept = engine->device ? engine->device->in_use[VXM_DEVICE_MEMORY] : 0;
    int64_t largest = 0;
    *made = (in_core_plan){0};
    for (int i = 0; i < VXM_IN_CORE_ARRAYS; i++) {
        made->array_bytes += job->bytes[i];
        largest = VXM_MAX(largest, job->bytes[i]);
    }
    made->on_card = device->class != VXM_NATIVE_CPU && largest <= device->largest_buffer &&
                    kept + made->array_bytes <= device_budget;
    const bool in_ram = !made->on_card || device->shares_host_memory;
    const int64_t on_host = vxm_engine_host_in_use(engine) + job->host_bytes + (in_ram ? made->array_bytes : 0);
    record->host_budget = vxm_engine_host_budget(engine);
    if (on_host > record->host_budget)
        return VXM_FAIL(&engine->runtime, VXM_ERROR_SPACE,
                        "%s holds its arrays whole, and they do not fit in %s of memory. The least that would do is "
                        "--memory %s%s",
                        job->name, vxm_bytes_text((double)record->host_budget).text, vxm_budget_text(on_host).text,
                        job->or_else);
    snprintf(record->device, sizeof record->device, "%s", made->on_card ? device->name : "cpu");
    record->device_budget = made->on_card ? device_budget : record->host_budget;
    record->batches = record->tiles = record->pass_count = 1;
    record->passes[0] = (vxm_pass_record){vxm_phrase_of("%s", job->name), .tiles = 1};
    record->peak_device_bytes = made->array_bytes;
    record->peak_host_bytes = on_host;
    return VXM_OK;
}

static vxm_status choose_device(vxm_engine *engine)
{
    VXM_TRY(vxm_engine_open_cpu(engine));
    return *engine->chosen.name ? VXM_OK : vxm_engine_choose(engine, 0);
}

vxm_status vxm_plan_in_core(vxm_engine *engine, const vxm_in_core_job *job)
{
    in_core_plan made;
    VXM_TRY(choose_device(engine));
    engine->record = (vxm_record){.dry_run = true};
    return plan(engine, job, vxm_engine_device_budget(engine), &made);
}

static vxm_status try_work(vxm_run *run, const vxm_in_core_job *job, const in_core_plan *made, vxm_in_core *core)
{
    vxm_engine *engine = run->engine;
    const double before = vxm_os_seconds();
    vxm_engine_claim(engine, engine->record.peak_host_bytes, made->on_card ? made->array_bytes : 0);
    if (made->on_card)
        VXM_TRY(vxm_engine_open(engine));
    else if (engine->chosen.class != VXM_NATIVE_CPU)
        VXM_WARN(run->runtime, "%s needs %s at once, more than %s has within its budget of %s; it runs on the CPU, %s",
                 job->name, vxm_bytes_text((double)made->array_bytes).text, engine->chosen.name,
                 vxm_bytes_text((double)run->device_budget).text, vxm_sameness(run));
    core->device = made->on_card ? engine->device : engine->cpu;
    core->device->variants = engine->settings.variants;
    core->device->idle_limit = run->planned_device_bytes = made->array_bytes;
    core->device->host_idle_limit = 0;
    engine->record.open_seconds += vxm_os_seconds() - before;
    for (int i = 0; i < VXM_IN_CORE_ARRAYS; i++) {
        if (!job->bytes[i])
            continue;
        VXM_TRY(vxm_buffer_take(core->device, VXM_DEVICE_MEMORY, job->bytes[i], &core->arrays[i]));
        VXM_TRY(vxm_defer(&core->owner, vxm_buffer_give_back, core->arrays[i]));
    }
    VXM_TRY(job->work(core, job->state));
    return vxm_device_finish(core->device);
}

vxm_status vxm_run_in_core(vxm_engine *engine, const vxm_in_core_job *job)
{
    const double start = vxm_os_seconds();
    vxm_record *record = &engine->record;
    VXM_TRY(choose_device(engine));
    vxm_run run = {.engine = engine, .runtime = &engine->runtime, .device_budget = vxm_engine_device_budget(engine)};
    *record = (vxm_record){0};
    vxm_engine_trim(engine, 0, 0);
    for (;;) {
        in_core_plan made;
        vxm_in_core core = {.owner.runtime = run.runtime, .runtime = run.runtime, .record = record};
        VXM_TRY(plan(engine, job, run.device_budget, &made));
        const vxm_status status = vxm_first_error(run.runtime, try_work(&run, job, &made, &core));
        if (status != VXM_OK && core.device)
            vxm_device_finish(core.device); /* so that no failed launch is left for the next try to meet */
        vxm_empty(&core.owner);
        if (core.device)
            vxm_device_release_idle(core.device);
        vxm_engine_unclaim(engine);
        record->peak_host_bytes = engine->runtime.peak_bytes;
        record->seconds = vxm_os_seconds() - start;
        record->stage_seconds[VXM_COMPUTE] = record->seconds - record->open_seconds;
        if (status == VXM_OK)
            return VXM_OK;
        VXM_TRY(vxm_recover(&run, status, false));
    }
}

vxm_status vxm_in_core_launch(const vxm_in_core *core, vxm_launch launch, int64_t items)
{
    return vxm_in_core_launch_box(core, launch, items, 1, 1);
}

vxm_status vxm_in_core_launch_box(const vxm_in_core *core, vxm_launch launch, int64_t x, int64_t y, int64_t z)
{
    launch.tile.out = (vxm_window){.end = {(int32_t)x, (int32_t)y, (int32_t)z}};
    VXM_TRY(vxm_repeat_progress(core->runtime));
    return x && y && z ? vxm_device_launch(core->device, &launch) : VXM_OK;
}

/* Transfers have queues of their own, so the launches must end first. */
vxm_status vxm_in_core_send(const vxm_in_core *core, vxm_buffer *to, int64_t offset, const void *from, int64_t bytes)
{
    VXM_TRY(vxm_device_finish(core->device));
    core->record->stage_bytes[VXM_UPLOAD] += bytes;
    return bytes ? vxm_upload(to, offset, from, bytes) : VXM_OK;
}

vxm_status vxm_in_core_fetch(const vxm_in_core *core, const vxm_buffer *from, int64_t offset, void *to, int64_t bytes)
{
    VXM_TRY(vxm_device_finish(core->device));
    core->record->stage_bytes[VXM_DOWNLOAD] += bytes;
    return bytes ? vxm_download(from, offset, to, bytes) : VXM_OK;
}
