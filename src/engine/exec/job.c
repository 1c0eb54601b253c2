/* Setting up a run for each kind of destination. */
#include "engine/exec/job.h"

#include "base/os.h"
#include "engine/exec/run.h"
#include "engine/graph/cast.h"

#include <string.h>

static vxm_target new_target(vxm_node *node)
{
    return (vxm_target){.root_count = 1, .roots = {node}, .box = vxm_box_of(node->info.size)};
}

static vxm_run new_run(const vxm_node *node, vxm_target *targets, int count, bool dry_run)
{
    vxm_engine *engine = node->graph->engine;
    engine->record = (vxm_record){.dry_run = dry_run, .seconds = vxm_os_seconds()};
    return (vxm_run){.owner.runtime = &engine->runtime,
                     .engine = engine,
                     .runtime = &engine->runtime,
                     .target_count = count,
                     .targets = targets,
                     .dry_run = dry_run};
}

static vxm_status end_run(vxm_run *run, vxm_status status)
{
    vxm_empty(&run->owner);
    run->engine->record.seconds = vxm_os_seconds() - run->engine->record.seconds;
    return vxm_first_error(run->runtime, status);
}

/* A computed result is converted where it is made. Anything else is converted on the host as it is stored: an input
 * then needs no device, and labels are checked there. Only whole items can be stored, so a copy cuts a box from them.
 */
static vxm_status convert_result(vxm_run *run, vxm_target *target, vxm_type type)
{
    vxm_node *node = target->roots[0];
    vxm_graph *graph;
    const bool casts =
        type != node->info.type && node->work.kernel && type == vxm_kernel_type(type) && node->info.kind != VXM_LABELS;
    if (!casts && !(run->narrowed && node->work.indivisible))
        return VXM_OK;
    VXM_TRY(vxm_graph_create(run->engine, &graph));
    VXM_TRY(vxm_defer(&run->owner, vxm_graph_release, graph));
    return casts ? vxm_add_cast(graph, node, type, &target->losses, &target->roots[0])
                 : vxm_add_copy(graph, node, &node->info, &target->roots[0]);
}

vxm_status vxm_check_not_input(vxm_node *node, const char *path)
{
    vxm_node_list list;
    char partial[VXM_PATH_SIZE] = "";
    vxm_append(partial, sizeof partial, "%s.partial", path);
    const vxm_path_facts output = vxm_path_look(path), leftover = vxm_path_look(partial);
    VXM_TRY(vxm_list_nodes(&node, 1, false, &list));
    for (int i = 0; i < list.count; i++) {
        const vxm_reader *reader = list.nodes[i]->source.reader;
        if (!reader)
            continue;
        VXM_TRY(vxm_check_member_not_input(node->graph->runtime, reader, path));
        for (const vxm_file_link *file = reader->files; file; file = file->next) {
            if (output.exists && vxm_same_file(file->id, output.id))
                return VXM_FAIL(node->graph->runtime, VXM_ERROR_USAGE,
                                "%s is both an input and the output. Choose another name for the output", path);
            if (leftover.exists && vxm_same_file(file->id, leftover.id))
                return VXM_FAIL(node->graph->runtime, VXM_ERROR_USAGE,
                                "%s is an input, and is also where %s would be written until it is whole. Choose "
                                "another name for the output",
                                partial, path);
        }
    }
    return VXM_OK;
}

static vxm_status prepare_file(vxm_run *run, const vxm_output_file *file, vxm_target *target)
{
    vxm_writer *writer;
    vxm_write_options options = file->options;
    vxm_info info = file->node->info;
    *target = new_target(file->node);
    const vxm_columns *columns = file->node->work.columns;
    const char *extension = columns && columns->extension ? columns->extension : ".csv";
    if (columns && !vxm_ends_with(file->path, extension))
        return VXM_FAIL(run->runtime, VXM_ERROR_USAGE, "the result is %s, so the output's name, %s, must end in %s",
                        columns->extension ? "no image" : "a table", file->path, extension);
    if (columns)
        return vxm_csv_prepare(&run->owner, file->path, options.force, columns->names, &target->csv);
    if (vxm_ends_with(file->path, ".csv"))
        return VXM_FAIL(run->runtime, VXM_ERROR_USAGE,
                        "%s would be a table, but the result is an image. End with an operation such as measure",
                        file->path);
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
    for (int i = 0; i < count; i++)
        VXM_TRY(run->targets[i].csv ? VXM_OK : convert_result(run, &run->targets[i], files[i]->type));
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
        for (int other = 0; other < count; other++)
            VXM_TRY(vxm_check_not_input(files[other].node, files[i].path));
        VXM_TRY(prepare_file(run, &files[i], &run->targets[i]));
        journals[i] = files[i].options.journal;
    }
    if (shared)
        VXM_TRY(vxm_take_share(run, journals));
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

vxm_status vxm_job_write(vxm_commit *commit, const vxm_output_file *files, int count, bool dry_run)
{
    vxm_run run = new_run(files[0].node, NULL, count, dry_run);
    run.commit = commit;
    return end_run(&run, write_files(&run, files));
}

static vxm_status read_array(vxm_run *run, vxm_type type)
{
    const vxm_node *node = run->targets[0].roots[0];
    if (vxm_box_voxels(&run->targets[0].box) < vxm_info_voxels(&node->info))
        VXM_TRY(vxm_narrow_run(run));
    VXM_TRY(convert_result(run, run->targets, type));
    VXM_TRY(vxm_run_to_end(run));
    return vxm_judge_losses(run->runtime, &run->targets[0].losses, &node->info, type);
}

vxm_status vxm_job_read(vxm_node *node, const vxm_box *box, void *data, vxm_type type)
{
    vxm_target target = new_target(node);
    target.box = box ? *box : target.box;
    vxm_run run = new_run(node, &target, 1, false);
    vxm_buffer buffer = {.data = data};
    target.stores[0] = vxm_store_of_memory(&buffer, type, &target.box);
    return end_run(&run, read_array(&run, type));
}

vxm_status vxm_job_read_rows(vxm_node *node, vxm_rows_callback taker, void *user)
{
    vxm_target target = new_target(node);
    vxm_run run = new_run(node, &target, 1, false);
    vxm_csv_writer rows = vxm_csv_to_callback(&run.owner, node->work.columns->names, taker, user);
    target.csv = &rows;
    return end_run(&run, vxm_run_to_end(&run));
}

vxm_status vxm_job_keep(vxm_node *node)
{
    vxm_target target = new_target(node);
    vxm_run run = new_run(node, &target, 1, false);
    target.keep = true;
    return end_run(&run, node->kept ? VXM_OK : vxm_run_to_end(&run));
}

static vxm_target visited_target(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor)
{
    vxm_target target = new_target(nodes[0]);
    target.root_count = count;
    target.visitor = visitor;
    target.box = box ? *box : target.box;
    for (int i = 0; i < count; i++) {
        target.roots[i] = nodes[i];
        target.stores[i] = vxm_store_of_memory(NULL, nodes[i]->info.type, &target.box);
        target.stores[i].place = VXM_TO_VISITOR;
    }
    return target;
}

vxm_status vxm_job_visit(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor)
{
    vxm_target target = visited_target(nodes, count, box, visitor);
    vxm_run run = new_run(nodes[0], &target, 1, false);
    return end_run(&run, vxm_run_to_end(&run));
}

static void add_to_record(vxm_multi_stage *job, const vxm_record *stage, int64_t kept_disk_bytes)
{
    vxm_record *all = &job->record;
    if (stage->device_budget > 0 && (!*all->device || strcmp(stage->device, job->engine->chosen.name) == 0)) {
        memcpy(all->device, stage->device, sizeof all->device);
        all->device_budget = stage->device_budget;
    }
    all->host_budget = VXM_MAX(all->host_budget, stage->host_budget);
    all->peak_device_bytes = VXM_MAX(all->peak_device_bytes, stage->peak_device_bytes);
    all->peak_host_bytes = VXM_MAX(all->peak_host_bytes, stage->peak_host_bytes);
    all->scratch_disk_bytes = VXM_MAX(all->scratch_disk_bytes, stage->scratch_disk_bytes + kept_disk_bytes);
    all->table_memory_bytes = VXM_MAX(all->table_memory_bytes, stage->table_memory_bytes);
    all->rounds = VXM_MAX(all->rounds, stage->rounds);
    all->tiles += stage->tiles;
    for (int i = 0; i < stage->pass_count && all->pass_count + i < VXM_RECORDED; i++)
        all->passes[all->pass_count + i] = stage->passes[i];
    all->pass_count += stage->pass_count;
    for (int i = 0; i < stage->recovery_count && all->recovery_count + i < VXM_RECORDED; i++)
        all->recoveries[all->recovery_count + i] = stage->recoveries[i];
    all->recovery_count += stage->recovery_count;
    for (int i = 0; i < VXM_STAGES; i++) {
        all->stage_bytes[i] += stage->stage_bytes[i];
        all->stage_seconds[i] += stage->stage_seconds[i];
    }
    all->open_seconds += stage->open_seconds;
    all->planned_seconds += stage->planned_seconds;
}

/* A rehearsed job cannot see on the disk what earlier ones will have put there. */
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
    int64_t kept_disk_bytes = 0;
    for (const vxm_node *node = job->engine->kept; node; node = node->next_kept)
        kept_disk_bytes += node->scratch.place == VXM_ON_DISK ? vxm_store_bytes(&node->scratch) : 0;
    vxm_run run = new_run(target->roots[0], target, 1, job->planning);
    run.started = job->probing; /* which passes over the disks */
    target->folder = job->folder;
    const vxm_status status = end_run(&run, run_beside(&run, kept_disk_bytes, job->planning && !job->probing));
    add_to_record(job, &job->engine->record, kept_disk_bytes);
    return status;
}

vxm_status vxm_stage_keep(vxm_multi_stage *job, vxm_node *node, vxm_place nearest)
{
    vxm_target target = new_target(node);
    target.keep = true;
    target.nearest = job->low_memory ? VXM_ON_DISK : nearest;
    return run_stage(job, &target);
}

vxm_status vxm_stage_visit(vxm_multi_stage *job, vxm_node *node, const vxm_visitor *visitor)
{
    vxm_target target = visited_target(&node, 1, NULL, visitor);
    return run_stage(job, &target);
}
