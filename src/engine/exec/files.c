/* Jobs that end in files. */
#include "engine/exec/host_files.h"
#include "engine/exec/reuse.h"
#include "engine/exec/subjobs.h"
#include "engine/graph/cast.h"

#include <string.h>

typedef struct output_check {
    const char *path;
    char partial[VXM_PATH_SIZE];
    vxm_path_facts output, leftover;
} output_check;

static vxm_status check_file(vxm_runtime *runtime, const output_check *check, vxm_file_id input)
{
    if (check->output.exists && vxm_same_file(input, check->output.id))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "%s is both an input and the output. Choose another name for the output", check->path);
    if (check->leftover.exists && vxm_same_file(input, check->leftover.id))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "%s is an input, and is also where %s would be written until it is whole. Choose "
                        "another name for the output",
                        check->partial, check->path);
    return VXM_OK;
}

static vxm_status check_step(void *state, vxm_graph *step)
{
    const output_check *check = state;
    const vxm_reader *reader = step->origin ? step->origin->source.reader : NULL;
    for (const char *const *path = step->files; path && *path && !vxm_is_kept(step); path++)
        VXM_TRY(check_file(step->runtime, check, vxm_path_look(*path).id));
    if (!reader)
        return VXM_OK;
    VXM_TRY(vxm_check_member_not_input(step->runtime, reader, check->path));
    for (const vxm_file_link *file = reader->files; file; file = file->next)
        VXM_TRY(check_file(step->runtime, check, file->id));
    return VXM_OK;
}

vxm_status vxm_check_not_input(vxm_node *node, const char *path)
{
    output_check check = {path, .output = vxm_path_look(path)};
    vxm_append(check.partial, sizeof check.partial, "%s.partial", path);
    check.leftover = vxm_path_look(check.partial);
    return vxm_visit_steps(&node, 1, check_step, &check);
}

static vxm_status check_name(vxm_runtime *runtime, const vxm_output_file *file)
{
    const vxm_value_type type = file->node->type;
    const char *extension = vxm_value_extension(type);
    if (extension && !vxm_ends_with(file->path, extension))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "the result is %s, so the output's name, %s, must end in %s",
                        vxm_value_noun(type), file->path, extension);
    if (type == VXM_IMAGE && vxm_ends_with(file->path, ".csv"))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "%s would be a table, but the result is an image. End with an operation such as measure",
                        file->path);
    if (type != VXM_IMAGE && vxm_path_look(file->path).folder)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE, "%s is a folder, and cannot hold %s. Choose another name", file->path,
                        vxm_value_noun(type));
    return VXM_OK;
}

static vxm_status prepare_file(vxm_run *run, const vxm_output_file *file, vxm_target *target)
{
    vxm_writer *writer;
    vxm_write_options options = file->options;
    vxm_info info = file->node->info;
    if (vxm_is_host_value(file->node)) {
        VXM_TRY(vxm_find_drawn(file, target));
        return vxm_path_folder(&run->owner, file->path, (char **)&target->folder);
    }
    *target = vxm_new_target(file->node);
    if (file->node->type != VXM_IMAGE) {
        VXM_TRY(vxm_prepare_csv(&run->owner, file, &target->csv));
        target->csv->user_cells = file->node->columns ? file->node->columns->user_cells : NULL;
        return VXM_OK;
    }
    info.type = file->type;
    options.commit = run->commit;
    options.workspace_limit = vxm_engine_workspace_limit(run->engine) / run->target_count;
    VXM_TRY(vxm_writer_prepare(&run->owner, file->path, &info, &options, &writer));
    target->stores[0] = vxm_store_of_writer(writer);
    run->engine->record.output_bytes += writer->disk_bytes;
    return VXM_OK;
}

/* `files` lists those of the targets. */
static vxm_status fill_files(vxm_run *run, const vxm_output_file *const *files, const vxm_output_file *first)
{
    const int count = run->target_count;
    VXM_TRY(run->is_shared ? VXM_OK : vxm_reuse_results(run, NULL, VXM_ONLY_USES, NULL));
    for (int i = 0; i < count; i++)
        VXM_TRY(run->targets[i].csv ? VXM_OK : vxm_convert_result(run, &run->targets[i], files[i]->type));
    VXM_TRY(vxm_run_to_end(run));
    for (int i = 0; i < count; i++) {
        VXM_TRY(vxm_judge_losses(run->runtime, &run->targets[i].losses, &files[i]->node->info, files[i]->type));
        run->engine->record.table_rows[files[i] - first] = run->targets[i].csv ? run->targets[i].csv->rows : 0;
    }
    for (int i = 0; i < count && !run->dry_run; i++) {
        vxm_writer *writer = vxm_writer_of(&run->targets[i]);
        if (!writer || !vxm_journal_lasts(writer->options.journal))
            VXM_TRY(writer ? writer->finish(writer) : vxm_csv_finish(run->targets[i].csv, run->commit));
    }
    return VXM_OK;
}

static vxm_status write_files(vxm_run *run, const vxm_output_file *files, bool *is_last)
{
    const int count = run->target_count;
    const bool shared = vxm_journal_lasts(files[0].options.journal);
    const vxm_output_file *due[VXM_MAX_TARGETS];
    vxm_journal *journals[VXM_MAX_TARGETS];
    if (shared) { /* a part's rows are notes, which wait for no other output */
        VXM_NEW(&run->owner, run->commit, 1);
        run->commit->owner = &run->owner;
    }
    VXM_NEW(&run->owner, run->targets, count);
    for (int i = 0; i < count; i++) {
        VXM_TRY(prepare_file(run, &files[i], &run->targets[i]));
        journals[i] = files[i].options.journal;
    }
    if (shared)
        VXM_TRY(vxm_take_share(run, journals, is_last));
    if (!*is_last)
        return VXM_OK;
    run->target_count = 0;
    for (int i = 0; i < count; i++) {
        due[run->target_count] = &files[i];
        if (vxm_box_voxels(&run->targets[i].box))
            memmove(&run->targets[run->target_count++], &run->targets[i], sizeof *run->targets);
    }
    if (run->target_count)
        VXM_TRY(fill_files(run, due, files));
    if (shared)
        VXM_TRY(vxm_commit_run(run->commit));
    for (int i = 0; i < count && shared && !run->dry_run; i++)
        VXM_TRY(vxm_is_host_value(files[i].node) ? VXM_OK : vxm_journal_mark_done(journals[i]));
    return VXM_OK;
}

typedef struct file_job {
    vxm_commit *commit;
    const vxm_output_file *files;
    int count;

    /* Of one run of it. */
    bool in_run[VXM_MAX_TARGETS]; /* a pass makes the output, or the images that it shows */
    bool is_last;                 /* no pass of a shared frame is still to come */
    vxm_record *of_host;          /* the outputs that the host makes; NULL if there are none */
} file_job;

static void warn_of_lone_part(const vxm_output_file *file)
{
    const bool might_share = file->node->contents.images[0] && !file->options.journal->share.has_passes;
    VXM_WARN(file->node->graph->runtime,
             "%s is %s, which is not shared: one part makes it alone, with any steps before it%s", file->path,
             vxm_value_noun(file->node->type),
             might_share ? ". Parts that run side by side with --pass all share steps such as label" : "");
}

static vxm_status write_host_values(file_job *job, bool dry_run, bool after_passes)
{
    const double start = vxm_os_seconds();
    for (int i = 0; i < job->count && job->is_last; i++) {
        const vxm_output_file *file = &job->files[i];
        const vxm_journal *journal = file->options.journal;
        if (!vxm_is_host_value(file->node))
            continue;
        if (journal && journal->share.parts > 1 && journal->share.part == 0 && !(after_passes && job->in_run[i]))
            warn_of_lone_part(file);
        VXM_TRY(vxm_write_host_file(dry_run ? NULL : job->commit, file, job->of_host, &job->of_host->table_rows[i]));
        job->of_host->seconds = vxm_os_seconds() - start;
    }
    return VXM_OK;
}

/* What the parts have shared can be read only while their run lasts. Any other run first gives its memory back. */
static vxm_status write_outputs(file_job *job, bool dry_run)
{
    vxm_engine *engine = job->files[0].node->graph->engine;
    vxm_record *record = &engine->record;
    int64_t rows[VXM_MAX_TARGETS] = {0};
    vxm_output_file files[VXM_MAX_TARGETS];
    int places[VXM_MAX_TARGETS], count = 0;
    for (int i = 0; i < job->count; i++) {
        places[count] = i;
        if (job->in_run[i])
            files[count++] = job->files[i];
    }
    if (!count)
        return write_host_values(job, dry_run, false);
    vxm_run run = vxm_begin_run(engine, NULL, count, dry_run);
    run.commit = job->commit;
    vxm_status status = write_files(&run, files, &job->is_last);
    if (status == VXM_OK && run.is_shared)
        status = write_host_values(job, dry_run, true);
    status = vxm_end_run(&run, status);
    record->seconds -= job->of_host ? job->of_host->seconds : 0;
    for (int i = 0; i < count; i++)
        rows[places[i]] = record->table_rows[i];
    memcpy(record->table_rows, rows, sizeof rows);
    return status == VXM_OK && !run.is_shared ? write_host_values(job, dry_run, false) : status;
}

static vxm_status sort_outputs(vxm_owner *owner, file_job *job)
{
    for (int i = 0; i < job->count; i++) {
        vxm_target drawn;
        job->in_run[i] = !vxm_is_host_value(job->files[i].node);
        if (job->in_run[i])
            continue;
        if (!job->of_host)
            VXM_NEW(owner, job->of_host, 1);
        VXM_TRY(vxm_check_host_file(&job->files[i]));
        VXM_TRY(vxm_find_drawn(&job->files[i], &drawn));
        job->in_run[i] = drawn.root_count > 0;
    }
    return VXM_OK;
}

static vxm_status write_all(file_job job, bool dry_run)
{
    vxm_engine *engine = job.files[0].node->graph->engine;
    vxm_owner owner = {.runtime = &engine->runtime};
    vxm_record *record = memset(&engine->record, 0, sizeof *record);
    record->dry_run = dry_run;
    vxm_status status = sort_outputs(&owner, &job);
    if (status == VXM_OK)
        status = write_outputs(&job, dry_run);
    if (job.of_host) {
        vxm_add_record(engine, record, job.of_host);
        record->seconds += job.of_host->seconds;
        record->sharing.drawing_seconds = job.of_host->planned_seconds;
    }
    vxm_empty(&owner);
    return status;
}

/* A part plans all passes before its first, so that a budget which would fail in a later one costs no work. */
static vxm_status check_and_write(void *state, bool dry_run)
{
    const file_job *job = state;
    const vxm_journal *journal = job->files[0].options.journal;
    vxm_runtime *runtime = job->files[0].node->graph->runtime;
    if (!dry_run && vxm_journal_lasts(journal) && journal->share.has_passes && journal->share.pass == 0) {
        runtime->quiet++;
        const vxm_status status = write_all(*job, true);
        runtime->quiet--;
        VXM_TRY(status);
    }
    return write_all(*job, dry_run);
}

vxm_status vxm_job_write(vxm_commit *commit, const vxm_output_file *files, int count, bool dry_run)
{
    vxm_node *roots[VXM_MAX_TARGETS * (1 + VXM_MAX_ROOTS)];
    int root_count = 0;
    for (int i = 0; i < count; i++) {
        vxm_node *node = roots[root_count++] = files[i].node;
        for (int image = 0; image < VXM_MAX_ROOTS && node->contents.images[image]; image++)
            roots[root_count++] = node->contents.images[image];
        for (int other = 0; other < count; other++)
            VXM_TRY(vxm_check_not_input(files[other].node, files[i].path));
        VXM_TRY(check_name(node->graph->runtime, &files[i]));
    }
    file_job job = {commit, files, count, .is_last = true};
    return vxm_run_with_subjobs(&(vxm_job){roots, root_count, dry_run, true, check_and_write, &job});
}
