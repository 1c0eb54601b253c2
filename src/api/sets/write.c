/* All checks first, then the set's subjob, and then its members one by one. */
#include "api/building.h"
#include "api/sets/sets.h"
#include "io/claims.h"

typedef struct set_job {
    vxm_commit *commit;
    const vxm_output_file *output;
    vxm_result_set *set;
    vxm_engine *engine;
    vxm_share share;
    bool joining, dry_run;
    int64_t bytes;
    vxm_relay progress;
    vxm_checkpoints checkpoints;
} set_job;

vxm_status vxm_claim_members(vxm_claims *claims, const vxm_node *results, const char *root)
{
    const vxm_result_set *set = results->graph->results;
    for (vxm_member *member = set->members; member < set->members + set->count; member++) {
        member->path = member->own_path;
        if (!member->path)
            VXM_TRY(vxm_own_text(&results->graph->owner, (char **)&member->path, "%s_%s", root, member->file));
        VXM_TRY(vxm_claim(claims, member->path, member->name));
    }
    return VXM_OK;
}

static vxm_status check_place(vxm_owner *owner, set_job *job, const vxm_member *member)
{
    char *folder;
    vxm_disk disk;
    if (vxm_path_look(member->path).folder)
        return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "%s is a folder. Choose another name for the outputs",
                        member->path);
    VXM_TRY(vxm_check_output(owner->runtime, member->path, job->output->options.force));
    VXM_TRY(vxm_path_folder(owner, member->path, &folder));
    VXM_TRY(vxm_disk_of(owner->runtime, folder, &disk));
    job->bytes += member->bytes ? member->bytes + VXM_KIB : 0;
    if (!vxm_ends_with(member->path, ".gz") && member->bytes && job->bytes > disk.free_bytes)
        return VXM_FAIL(owner->runtime, VXM_ERROR_SPACE,
                        "the outputs need %s or more, but %s has %s free. Free some space, or write to another disk",
                        vxm_bytes_text((double)job->bytes).text, folder, vxm_bytes_text((double)disk.free_bytes).text);
    return VXM_OK;
}

static vxm_status check_places(vxm_claims *claims, set_job *job)
{
    const vxm_member *members = job->set->members;
    for (const char *const *path = job->output->node->graph->files; *path; path++)
        VXM_TRY(vxm_claim(claims, *path, NULL));
    VXM_TRY(vxm_claim_members(claims, job->output->node, job->output->path));
    for (int i = 0; i < job->set->count; i++) {
        if (vxm_path_look(members[i].path).exists)
            VXM_TRY(vxm_check_not_input(job->output->node, members[i].path));
    }
    VXM_TRY(vxm_check_claims(claims));
    for (int i = 0; i < job->set->count; i++)
        VXM_TRY(check_place(&claims->owner, job, &members[i]));
    return VXM_OK;
}

static vxm_status prepare(set_job *job)
{
    vxm_owner *owner = job->commit->owner;
    vxm_claims claims = {.owner.runtime = owner->runtime};
    char *lock;
    vxm_file *held;
    const vxm_status status = check_places(&claims, job);
    vxm_empty(&claims.owner);
    VXM_TRY(status);
    VXM_TRY(vxm_check_stale_files(owner, job->output));
    /* The lock shows at once whether the folder can be written in, and keeps a second run out. */
    VXM_TRY(vxm_own_text(owner, &lock, "%s.lock", job->output->path));
    return job->dry_run || job->share.mode == VXM_SHARED ? VXM_OK : vxm_file_create(owner, lock, &held);
}

static vxm_status run_subjob(set_job *job)
{
    vxm_result_set *set = job->set;
    if (set->in_one_run && job->share.mode != VXM_FRESH)
        return VXM_FAIL(&job->engine->runtime, VXM_ERROR_USAGE,
                        "%s runs at one go, so it takes neither --resume nor --part", set->subjob->graph->operation);
    if (set->subjob->done && job->share.mode == VXM_SHARED)
        return VXM_FAIL(&job->engine->runtime, VXM_ERROR_USAGE,
                        "these results are computed already, so write them without --part");
    if (set->subjob->done)
        return VXM_OK;
    job->checkpoints = (vxm_checkpoints){job->engine, .joining = job->joining};
    VXM_TRY(set->in_one_run ? VXM_OK : vxm_enter_set(job->commit->owner, job->output, job->share, &job->checkpoints));
    set->root = job->output->path;
    set->checkpoints = job->checkpoints.journal ? &job->checkpoints : NULL;
    const vxm_status status = vxm_job_run_subjob(set->subjob, job->dry_run);
    set->root = NULL;
    set->checkpoints = NULL;
    set->subjob->done = status == VXM_OK && !job->dry_run && job->share.mode != VXM_SHARED;
    return status;
}

static vxm_status write_member(const set_job *job, const vxm_member *member)
{
    vxm_graph *graph;
    VXM_TRY(vxm_graph_create(job->engine, &graph));
    graph->operation = member->name; /* as if it were selected */
    graph->arguments = (const char *const[]){NULL};
    vxm_status status = vxm_build_output(graph, job->output->node, member->name);
    if (status == VXM_OK) {
        const vxm_output_file file = {graph->result, member->path, graph->result->info.type,
                                      .options.force = job->output->options.force};
        status = vxm_job_write(job->commit, &file, 1, false);
    }
    vxm_graph_release(graph);
    return status;
}

/* The record stays that of the subjob, but for the time and memory that this takes. */
static vxm_status write_members(set_job *job)
{
    vxm_engine *engine = job->engine;
    const double start = vxm_os_seconds(), first = job->progress.end;
    vxm_record record = engine->record;
    for (int i = 0; i < job->set->count; i++) {
        job->progress.first = job->progress.end;
        job->progress.end = first + (1 - first) * (i + 1) / job->set->count;
        VXM_TRY(write_member(job, &job->set->members[i]));
        VXM_TRY(vxm_show_progress(&engine->runtime, 1));
        record.peak_host_bytes = VXM_MAX(record.peak_host_bytes, engine->runtime.peak_bytes);
    }
    record.stage_seconds[VXM_WRITE] += vxm_os_seconds() - start;
    engine->record = record;
    return vxm_remove_stale_files(job->commit, job->output);
}

static vxm_status write_set(set_job *job)
{
    const char *root = job->output->path;
    job->engine->record = (vxm_record){0};
    if (!*vxm_path_name(root))
        return VXM_FAIL(&job->engine->runtime, VXM_ERROR_USAGE,
                        "the outputs need a name to start with, such as results/study");
    if (!job->set->count)
        return VXM_OK;
    VXM_TRY(prepare(job));
    job->progress.end = job->set->subjob->share;
    VXM_TRY(run_subjob(job));
    job->engine->record.output_bytes = job->bytes;
    if (job->dry_run || job->share.mode == VXM_SHARED)
        return VXM_OK;
    VXM_TRY(write_members(job));
    return job->checkpoints.journal ? vxm_commit_retire(job->commit, job->checkpoints.journal->folder) : VXM_OK;
}

static vxm_status run(set_job job)
{
    const vxm_graph *graph = job.output->node->graph;
    const double start = vxm_os_seconds();
    job.set = graph->results;
    job.engine = graph->engine;
    vxm_begin_relay(graph->runtime, &job.progress);
    const vxm_status status = vxm_first_error(graph->runtime, write_set(&job));
    vxm_end_relay(graph->runtime, &job.progress);
    job.engine->record.seconds = vxm_os_seconds() - start;
    return vxm_tell_of_kept_work(job.checkpoints.journal, status);
}

vxm_status vxm_write_set(vxm_commit *commit, const vxm_output_file *output, vxm_share share, bool dry_run)
{
    return run((set_job){commit, output, .share = share, .dry_run = dry_run});
}

vxm_status vxm_join_set(vxm_commit *commit, const vxm_output_file *output, int parts)
{
    return run((set_job){commit, output, .share = {VXM_RESUMED, .parts = parts}, .joining = true});
}
