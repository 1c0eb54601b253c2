/* Planning the stages of a multi-stage job, and running them under one progress and one record. */
#include "base/os.h"
#include "engine/exec/run.h"

#include <math.h>
#include <string.h>

#define PLENTY ((int64_t)1 << 50)

typedef struct vxm_stage_totals {
    const char *folder;
    bool probing; /* for the least budget, whatever the disks hold */
    vxm_record record;
    double planned_seconds; /* of all stages, by the planning pass */
    double shown;           /* progress so far */
    vxm_progress_callback progress;
    void *progress_user;
} vxm_stage_totals;

/* A stage that is only planned cannot see on the disk what earlier ones will have put there. */
static vxm_status run_beside(vxm_run *run, int64_t kept_disk_bytes, bool check)
{
    VXM_TRY(vxm_run_to_end(run));
    const int64_t bytes = kept_disk_bytes + run->engine->record.scratch_disk_bytes;
    if (check && kept_disk_bytes && bytes > run->scratch_disk.free_bytes)
        return VXM_FAIL(
            run->runtime, VXM_ERROR_SPACE,
            "this job needs %s of scratch space, but %s has room for %s. Name another folder with --scratch",
            vxm_bytes_text((double)bytes).text, run->scratch_folder,
            vxm_bytes_text((double)run->scratch_disk.free_bytes).text);
    return VXM_OK;
}

static vxm_status run_stage(vxm_multi_stage *job, vxm_target *target)
{
    vxm_engine *engine = job->engine;
    int64_t kept_disk_bytes = 0;
    for (const vxm_node *node = engine->kept; node; node = node->state->next_kept)
        kept_disk_bytes += node->state->scratch.place == VXM_ON_DISK ? vxm_store_bytes(&node->state->scratch) : 0;
    vxm_run run = vxm_begin_run(engine, target, 1, job->planning);
    run.started = job->totals->probing; /* which passes over the disks */
    target->folder = job->totals->folder;
    const vxm_status status =
        vxm_end_run(&run, run_beside(&run, kept_disk_bytes, job->planning && !job->totals->probing));
    engine->record.scratch_disk_bytes += kept_disk_bytes;
    engine->record.batched = job->batched;
    vxm_add_record(engine, &job->totals->record, &engine->record);
    return status;
}

vxm_status vxm_stage_keep(vxm_multi_stage *job, vxm_node *node, vxm_place nearest)
{
    vxm_target target = vxm_new_target(node);
    target.keep = true;
    target.nearest = job->low_memory ? VXM_ON_DISK : nearest;
    return run_stage(job, &target);
}

vxm_status vxm_stage_visit(vxm_multi_stage *job, vxm_node *node, const vxm_visitor *visitor)
{
    vxm_target target = vxm_visited_target(&node, 1, NULL, visitor);
    return run_stage(job, &target);
}

void vxm_stage_on_host(vxm_multi_stage *job, double seconds)
{
    job->totals->record.planned_seconds += seconds;
}

const vxm_store *vxm_values_of(const vxm_node *node)
{
    return node->state->kept ? &node->state->scratch : &node->source;
}

void vxm_release_kept(vxm_node *node)
{
    vxm_drop_values(node);
}

typedef struct staged_job {
    vxm_multi_stage *job;
    vxm_stages stages;
    void *state;
} staged_job;

static vxm_status call_stages(const staged_job *s)
{
    vxm_multi_stage *job = s->job;
    vxm_engine *engine = job->engine;
    job->budget = VXM_MIN(vxm_engine_host_budget(engine), vxm_engine_device_budget(engine));
    job->on_cpu = engine->chosen.class == VXM_NATIVE_CPU;
    job->totals->record = (vxm_record){.dry_run = job->planning};
    return s->stages(job, s->state);
}

/* Whether the jobs fit with one of the settings changed. */
static bool fits(const staged_job *s, int64_t *setting, int64_t bytes)
{
    const int64_t asked = *setting;
    *setting = bytes;
    vxm_clear_error(&s->job->engine->runtime);
    const bool fitted = call_stages(s) == VXM_OK;
    *setting = asked;
    return fitted;
}

/* To within a hundredth, as an option would state it. */
static int64_t least_budget(const staged_job *s, int64_t *setting, int64_t refused, int64_t enough)
{
    while (enough - refused > VXM_MAX(enough / 100, 2 * VXM_KIB)) {
        const int64_t middle = VXM_MIN(4 * refused + VXM_KIB, refused + (enough - refused) / 2) / VXM_KIB * VXM_KIB;
        *(fits(s, setting, middle) ? &enough : &refused) = middle;
    }
    return enough;
}

/* A job's refusal names the budget that would do for that job alone, so this looks for one that does for all. Any other
 * refusal, as for want of disk, stands. */
static vxm_status refuse(const staged_job *s)
{
    vxm_engine *engine = s->job->engine;
    vxm_settings *settings = &engine->settings;
    const int64_t on_host = vxm_engine_host_budget(engine), on_device = vxm_engine_device_budget(engine);
    const int64_t whole_device = VXM_MIN(engine->chosen.memory, PLENTY);
    char cause[VXM_MESSAGE_SIZE];
    memcpy(cause, engine->runtime.message, sizeof cause);
    s->job->totals->probing = true;
    const bool for_budget = !fits(s, &settings->memory, on_host);
    const bool for_device = for_budget && !fits(s, &settings->memory, PLENTY);
    const bool curable = for_budget && (!for_device || fits(s, &settings->device_memory, whole_device));
    const int64_t least = !curable     ? 0
                          : for_device ? least_budget(s, &settings->device_memory, on_device, whole_device)
                                       : least_budget(s, &settings->memory, on_host, PLENTY);
    const char *hint = strchr(cause, ';');
    vxm_clear_error(&engine->runtime);
    if (!curable)
        return VXM_FAIL(&engine->runtime, VXM_ERROR_SPACE, "%s", cause);
    return VXM_FAIL(&engine->runtime, VXM_ERROR_SPACE,
                    "this job does not fit in %s of %smemory. The least that would do is --%smemory %s%s",
                    vxm_bytes_text((double)(for_device ? on_device : on_host)).text, for_device ? "device " : "",
                    for_device ? "device-" : "", vxm_budget_text(least).text, hint ? hint : "");
}

static vxm_status plan_first(const staged_job *s)
{
    vxm_runtime *runtime = &s->job->engine->runtime;
    vxm_status status = call_stages(s);
    if (status != VXM_ERROR_SPACE)
        return status;
    vxm_clear_error(runtime);
    s->job->low_memory = true;
    status = call_stages(s);
    return status == VXM_ERROR_SPACE ? refuse(s) : status;
}

/* Jobs count by their planned times. After a recovery those change, but progress never goes back. */
static int show_progress(void *state, double done)
{
    vxm_multi_stage *job = state;
    const double seconds = job->totals->record.planned_seconds + done * job->engine->record.planned_seconds;
    job->totals->shown = fmax(job->totals->shown, fmin(seconds / job->totals->planned_seconds, 0.999));
    return job->totals->progress(job->totals->progress_user, job->totals->shown);
}

static vxm_status perform(const staged_job *s)
{
    vxm_multi_stage *job = s->job;
    vxm_runtime *runtime = &job->engine->runtime;
    job->planning = false;
    job->totals->planned_seconds = job->totals->record.planned_seconds;
    job->totals->progress = runtime->progress;
    job->totals->progress_user = runtime->progress_user;
    runtime->progress = runtime->progress ? show_progress : NULL;
    runtime->progress_user = job;
    const vxm_status status = call_stages(s);
    runtime->progress = job->totals->progress;
    runtime->progress_user = job->totals->progress_user;
    return status == VXM_OK ? vxm_show_progress(runtime, 1) : status;
}

/* Notices are suppressed during planning, so that each is given once. */
static vxm_status plan_and_perform(const staged_job *s, bool dry_run)
{
    vxm_engine *engine = s->job->engine;
    if (!*engine->chosen.name)
        VXM_TRY(vxm_engine_choose(engine, 0));
    engine->runtime.quiet++;
    const vxm_status status = plan_first(s);
    engine->runtime.quiet--;
    VXM_TRY(status);
    if (s->job->low_memory)
        VXM_WARN(&engine->runtime, "memory or scratch space is too short to keep what this job uses often; reading and "
                                   "computing that again each time, more slowly, same result");
    return dry_run ? call_stages(s) : perform(s);
}

vxm_status vxm_run_multi_stage(vxm_engine *engine, const char *output, bool dry_run, vxm_stages stages, void *state)
{
    const double start = vxm_os_seconds();
    vxm_owner owner = {.runtime = &engine->runtime};
    vxm_multi_stage job = {engine, &engine->runtime, .planning = true, .totals = &(vxm_stage_totals){0}};
    char *folder = NULL;
    vxm_status status = output ? vxm_path_folder(&owner, output, &folder) : VXM_OK;
    job.totals->folder = folder;
    const bool held = engine->holds_choice;
    engine->holds_choice = true;
    if (status == VXM_OK)
        status = plan_and_perform(&(staged_job){&job, stages, state}, dry_run);
    engine->holds_choice = held;
    if (status == VXM_OK && !dry_run) /* what follows has the budget to itself */
        vxm_engine_trim(engine, job.totals->record.host_budget, job.totals->record.device_budget);
    engine->record = job.totals->record;
    engine->record.seconds = vxm_os_seconds() - start;
    if (engine->joined)
        vxm_add_record(engine, engine->joined, &engine->record);
    vxm_empty(&owner);
    return vxm_first_error(&engine->runtime, status);
}
