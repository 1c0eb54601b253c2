/* Jobs that end in files. */
#include "engine/exec/reuse.h"
#include "engine/exec/subjobs.h"
#include "engine/graph/cast.h"
#include "engine/graph/deferred.h"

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

static const char *const *column_names(const vxm_node *node)
{
    static const char *const none[] = {NULL};
    return node->columns ? node->columns->names : none;
}

static vxm_status prepare_file(vxm_run *run, const vxm_output_file *file, vxm_target *target)
{
    vxm_writer *writer;
    vxm_write_options options = file->options;
    vxm_info info = file->node->info;
    *target = vxm_new_target(file->node);
    if (file->node->type != VXM_IMAGE) {
        VXM_TRY(vxm_csv_prepare(&run->owner, file->path, options.force, column_names(file->node), &target->csv));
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

static vxm_status write_files(vxm_run *run, const vxm_output_file *files)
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
    bool is_last = true;
    if (shared)
        VXM_TRY(vxm_take_share(run, journals, &is_last));
    if (!is_last)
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
        VXM_TRY(vxm_journal_mark_done(journals[i]));
    return VXM_OK;
}

bool vxm_is_host_value(const vxm_node *node)
{
    return node->type != VXM_IMAGE && vxm_is_source(node->kind == VXM_DEFERRED_NODE ? node->deferred->stand_in : node);
}

static vxm_status append_bytes(void *state, const void *data, int64_t bytes)
{
    vxm_csv_writer *out = state;
    out->bytes += bytes;
    return vxm_file_write(out->file, out->bytes - bytes, bytes, data);
}

static vxm_status fill_host_file(vxm_csv_writer *out, const vxm_output_file *file, vxm_commit *commit)
{
    const vxm_node *node = file->node;
    VXM_TRY(vxm_csv_start(out));
    if (node->columns)
        VXM_TRY(vxm_csv_append(out, node->contents.rows, 64 * VXM_KIB, 1, node->contents.row, node->contents.state));
    else
        VXM_TRY(vxm_write_contents(out->owner->runtime, &node->contents, &(vxm_sink){append_bytes, out, file->path}));
    return vxm_csv_finish(out, commit);
}

/* In a job of several runs the file is a note of the first part, as a table's rows are. */
static vxm_status fill_note(vxm_csv_writer *out, const vxm_output_file *file, vxm_journal *journal)
{
    vxm_commit commit = {.owner = out->owner};
    char *path;
    VXM_TRY(vxm_journal_open(journal));
    VXM_TRY(vxm_journal_note(out->owner, journal, journal->share.part, "rows", &path));
    out->path = path;
    out->force = true;
    VXM_TRY(journal->share.part ? vxm_file_save(out->owner->runtime, path, "\n", 1)
                                : fill_host_file(out, file, &commit));
    VXM_TRY(vxm_commit_run(&commit));
    return vxm_journal_mark_done(journal);
}

/* A picture may run jobs of its own, which are left out of the record. */
static vxm_status write_host_value(vxm_owner *owner, vxm_commit *commit, const vxm_output_file *file, int64_t *rows)
{
    vxm_journal *journal = file->options.journal;
    vxm_csv_writer *out;
    vxm_disk disk;
    VXM_TRY(vxm_csv_prepare(owner, file->path, file->options.force, column_names(file->node), &out));
    if (!commit)
        return vxm_disk_of(owner->runtime, out->folder, &disk);
    VXM_TRY(vxm_journal_lasts(journal) ? fill_note(out, file, journal) : fill_host_file(out, file, commit));
    *rows = out->rows;
    return VXM_OK;
}

typedef struct file_job {
    vxm_commit *commit;
    const vxm_output_file *files;
    int count;
} file_job;

/* Without a commit, it only checks their places. */
static vxm_status write_host_values(const file_job *job, vxm_commit *commit, vxm_record *record)
{
    for (int i = 0; i < job->count; i++) {
        if (!vxm_is_host_value(job->files[i].node))
            continue;
        vxm_owner owner = {.runtime = job->files[i].node->graph->runtime};
        const vxm_status status = write_host_value(&owner, commit, &job->files[i], &record->table_rows[i]);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

static vxm_status write_computed(const file_job *job, bool dry_run, vxm_record *record)
{
    vxm_engine *engine = job->files[0].node->graph->engine;
    vxm_output_file files[VXM_MAX_TARGETS];
    int places[VXM_MAX_TARGETS], count = 0;
    for (int i = 0; i < job->count; i++) {
        places[count] = i;
        if (!vxm_is_host_value(job->files[i].node))
            files[count++] = job->files[i];
    }
    if (!count)
        return VXM_OK;
    vxm_run run = vxm_begin_run(engine, NULL, count, dry_run);
    run.commit = job->commit;
    const vxm_status status = vxm_end_run(&run, write_files(&run, files));
    *record = engine->record;
    memset(record->table_rows, 0, sizeof record->table_rows);
    for (int i = 0; i < count; i++)
        record->table_rows[places[i]] = engine->record.table_rows[i];
    return status;
}

static vxm_status write_all(void *state, bool dry_run)
{
    const file_job *job = state;
    vxm_record record = {.dry_run = dry_run};
    vxm_status status = write_host_values(job, NULL, &record);
    if (status == VXM_OK)
        status = write_computed(job, dry_run, &record);
    const double start = vxm_os_seconds();
    if (status == VXM_OK && !dry_run)
        status = write_host_values(job, job->commit, &record);
    record.seconds += vxm_os_seconds() - start;
    job->files[0].node->graph->engine->record = record;
    return status;
}

vxm_status vxm_job_write(vxm_commit *commit, const vxm_output_file *files, int count, bool dry_run)
{
    vxm_node *roots[VXM_MAX_TARGETS];
    for (int i = 0; i < count; i++) {
        roots[i] = files[i].node;
        for (int other = 0; other < count; other++)
            VXM_TRY(vxm_check_not_input(files[other].node, files[i].path));
        VXM_TRY(check_name(roots[i]->graph->runtime, &files[i]));
    }
    return vxm_run_with_subjobs(&(vxm_job){roots, count, dry_run, true, write_all, &(file_job){commit, files, count}});
}
