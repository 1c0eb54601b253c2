/* Setting up a run for each kind of destination. */
#include "engine/job.h"

#include "base/os.h"
#include "engine/cast.h"
#include "engine/run.h"

static vxm_run new_run(vxm_node *node, bool dry_run)
{
    vxm_engine *engine = node->graph->engine;
    engine->record = (vxm_record){.dry_run = dry_run, .seconds = vxm_os_seconds()};
    return (vxm_run){.owner.host = &engine->host,
                     .engine = engine,
                     .host = &engine->host,
                     .root_count = 1,
                     .roots = {node},
                     .box = vxm_box_of(node->info.size),
                     .dry_run = dry_run};
}

static vxm_status end_run(vxm_run *run, vxm_status status)
{
    vxm_empty(&run->owner);
    run->engine->record.seconds = vxm_os_seconds() - run->engine->record.seconds;
    return vxm_first_error(run->host, status);
}

/* A computed result is converted where it is made. Anything else is converted on the host as it is stored: an input
 * then needs no device, and labels are checked there. */
static vxm_status run_converting(vxm_run *run, vxm_type type)
{
    vxm_node *node = run->roots[0];
    if (type != node->info.type && node->work.kernel && type == vxm_kernel_type(type) &&
        node->info.kind != VXM_LABELS) {
        vxm_graph *graph;
        VXM_TRY(vxm_graph_create(run->engine, &graph));
        VXM_TRY(vxm_defer(&run->owner, vxm_graph_release, graph));
        VXM_TRY(vxm_add_cast(graph, node, type, &run->losses, &run->roots[0]));
    }
    VXM_TRY(vxm_run_to_end(run));
    return vxm_judge_losses(run->host, &run->losses, &node->info, type);
}

vxm_status vxm_check_not_input(vxm_node *node, const char *path)
{
    vxm_node_list list;
    const vxm_path_facts output = vxm_path_look(path);
    VXM_TRY(vxm_list_nodes(&node, 1, false, &list));
    for (int i = 0; i < list.count && output.exists; i++) {
        const vxm_reader *reader = list.nodes[i]->source.reader;
        for (const vxm_file_link *file = reader ? reader->files : NULL; file; file = file->next) {
            if (vxm_same_file(file->id, output.id))
                return VXM_FAIL(node->graph->host, VXM_ERROR_USAGE,
                                "%s is both an input and the output. Choose another name for the output", path);
        }
    }
    return VXM_OK;
}

static vxm_status write_file(vxm_run *run, const char *path, vxm_type type, vxm_write_options options)
{
    vxm_writer *writer;
    vxm_info info = run->roots[0]->info;
    info.type = type;
    options.workspace_limit = vxm_engine_workspace_limit(run->engine);
    VXM_TRY(vxm_check_not_input(run->roots[0], path));
    VXM_TRY(vxm_writer_prepare(&run->owner, path, &info, &options, &writer));
    run->stores[0] = vxm_store_of_writer(writer);
    run->engine->record.output_bytes = writer->disk_bytes;
    VXM_TRY(run_converting(run, type));
    return run->dry_run ? VXM_OK : writer->finish(writer);
}

vxm_status vxm_job_write(vxm_node *node, const char *path, vxm_type type, const vxm_write_options *options,
                         bool dry_run)
{
    vxm_run run = new_run(node, dry_run);
    return end_run(&run, write_file(&run, path, type, *options));
}

vxm_status vxm_job_read(vxm_node *node, void *data, vxm_type type)
{
    vxm_run run = new_run(node, false);
    vxm_buffer buffer = {.data = data};
    run.stores[0] = vxm_store_of_memory(&buffer, type, &run.box);
    return end_run(&run, run_converting(&run, type));
}

vxm_status vxm_job_keep(vxm_node *node)
{
    vxm_run run = new_run(node, false);
    run.keep = true;
    return end_run(&run, node->kept ? VXM_OK : vxm_run_to_end(&run));
}

vxm_status vxm_job_visit(vxm_node *const *nodes, int count, const vxm_box *box, const vxm_visitor *visitor)
{
    vxm_run run = new_run(nodes[0], false);
    run.root_count = count;
    run.visitor = visitor;
    run.box = box ? *box : run.box;
    for (int i = 0; i < count; i++) {
        run.roots[i] = nodes[i];
        run.stores[i] = vxm_store_of_memory(NULL, nodes[i]->info.type, &run.box);
        run.stores[i].place = VXM_TO_VISITOR;
    }
    return end_run(&run, vxm_run_to_end(&run));
}
