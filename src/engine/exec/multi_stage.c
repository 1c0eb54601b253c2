/* Rehearsing a sequence of jobs, and running it under one progress. engine/exec/job.c runs each job. */
#include "base/os.h"
#include "engine/exec/job.h"

#include <math.h>
#include <string.h>

#define PLENTY ((int64_t)1 << 50)

typedef struct script {
    vxm_multi_stage *job;
    vxm_jobs jobs;
    void *state;
} script;

static vxm_status play(const script *s)
{
    vxm_multi_stage *job = s->job;
    vxm_engine *engine = job->engine;
    job->budget = VXM_MIN(vxm_engine_host_budget(engine), vxm_engine_device_budget(engine));
    job->record = (vxm_record){.dry_run = job->planning};
    return s->jobs(job, s->state);
}

/* Whether the jobs fit with one of the settings changed. */
static bool fits(const script *s, int64_t *setting, int64_t bytes)
{
    const int64_t asked = *setting;
    *setting = bytes;
    vxm_clear_error(&s->job->engine->runtime);
    const bool fitted = play(s) == VXM_OK;
    *setting = asked;
    return fitted;
}

/* To within a hundredth, as an option would state it. */
static int64_t least_budget(const script *s, int64_t *setting, int64_t refused, int64_t enough)
{
    while (enough - refused > VXM_MAX(enough / 100, 2 * VXM_KIB)) {
        const int64_t middle = VXM_MIN(4 * refused + VXM_KIB, refused + (enough - refused) / 2) / VXM_KIB * VXM_KIB;
        *(fits(s, setting, middle) ? &enough : &refused) = middle;
    }
    return enough;
}

/* A job's refusal names the budget that would do for that job alone, so this looks for one that does for all. Any other
 * refusal, as for want of disk, stands. */
static vxm_status refuse(const script *s)
{
    vxm_engine *engine = s->job->engine;
    vxm_settings *settings = &engine->settings;
    const int64_t on_host = vxm_engine_host_budget(engine), on_device = vxm_engine_device_budget(engine);
    const int64_t whole_device = VXM_MIN(engine->chosen.memory, PLENTY);
    char cause[VXM_MESSAGE_SIZE];
    memcpy(cause, engine->runtime.message, sizeof cause);
    s->job->probing = true;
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

static vxm_status plan_first(const script *s)
{
    vxm_runtime *runtime = &s->job->engine->runtime;
    vxm_status status = play(s);
    if (status != VXM_ERROR_SPACE)
        return status;
    vxm_clear_error(runtime);
    s->job->low_memory = true;
    status = play(s);
    return status == VXM_ERROR_SPACE ? refuse(s) : status;
}

/* Jobs count by their planned times. After a recovery those change, but progress never goes back. */
static int show_progress(void *state, double done)
{
    vxm_multi_stage *job = state;
    const double seconds = job->record.planned_seconds + done * job->engine->record.planned_seconds;
    job->shown = fmax(job->shown, fmin(seconds / job->planned_seconds, 0.999));
    return job->progress(job->progress_user, job->shown);
}

static vxm_status perform(const script *s)
{
    vxm_multi_stage *job = s->job;
    vxm_runtime *runtime = &job->engine->runtime;
    job->planning = false;
    job->planned_seconds = job->record.planned_seconds;
    job->progress = runtime->progress;
    job->progress_user = runtime->progress_user;
    runtime->progress = runtime->progress ? show_progress : NULL;
    runtime->progress_user = job;
    const vxm_status status = play(s);
    runtime->progress = job->progress;
    runtime->progress_user = job->progress_user;
    return status == VXM_OK ? vxm_show_progress(runtime, 1) : status;
}

/* Only the last playing speaks. */
static vxm_status run_script(const script *s, bool dry_run)
{
    vxm_engine *engine = s->job->engine;
    const vxm_notice_callback notice = engine->runtime.notice;
    if (!*engine->chosen.name)
        VXM_TRY(vxm_engine_choose(engine, 0));
    engine->runtime.notice = NULL;
    const vxm_status status = plan_first(s);
    engine->runtime.notice = notice;
    VXM_TRY(status);
    if (s->job->low_memory)
        VXM_WARN(&engine->runtime, "memory or scratch space is too short to keep what this job uses often; reading and "
                                   "computing that again each time, more slowly, same result");
    return dry_run ? play(s) : perform(s);
}

vxm_status vxm_run_multi_stage(vxm_engine *engine, const char *output, bool dry_run, vxm_jobs jobs, void *state)
{
    const double start = vxm_os_seconds();
    vxm_owner owner = {.runtime = &engine->runtime};
    vxm_multi_stage job = {.engine = engine, .planning = true};
    char *folder = NULL;
    vxm_status status = output ? vxm_path_folder(&owner, output, &folder) : VXM_OK;
    job.folder = folder;
    if (status == VXM_OK)
        status = run_script(&(script){&job, jobs, state}, dry_run);
    engine->record = job.record;
    engine->record.seconds = vxm_os_seconds() - start;
    vxm_empty(&owner);
    return vxm_first_error(&engine->runtime, status);
}
