/* A picture or a mesh computes its images as it is written, in jobs of its own. */
#include "engine/exec/host_files.h"

#include "engine/graph/deferred.h"
#include "engine/share/shared_volume.h"

vxm_status vxm_prepare_csv(vxm_owner *owner, const vxm_output_file *file, vxm_csv_writer **out)
{
    static const char *const none[] = {NULL};
    const vxm_columns *columns = file->node->columns;
    return vxm_csv_prepare(owner, file->path, file->options.force, columns ? columns->names : none, out);
}

bool vxm_is_host_value(const vxm_node *node)
{
    return node->type != VXM_IMAGE && vxm_is_source(node->kind == VXM_DEFERRED_NODE ? node->deferred->stand_in : node);
}

/* A picture takes only a few planes from a chain of maps, which is less work than storing its result. */
static vxm_status repays_sharing(vxm_node *image, bool *repays)
{
    vxm_node_list list;
    *repays = false;
    if (!image || vxm_is_source(image) || image->state->kept || vxm_info_frames(&image->info) > 1)
        return VXM_OK;
    VXM_TRY(vxm_list_nodes(&image, 1, true, &list));
    *repays = vxm_is_likely_sparse(&image->info);
    for (int i = 0; i < list.count; i++)
        *repays |= vxm_needs_whole_frames(list.nodes[i]);
    return VXM_OK;
}

vxm_status vxm_find_drawn(const vxm_output_file *file, vxm_target *target)
{
    const vxm_journal *journal = file->options.journal;
    *target = (vxm_target){.is_drawn = true};
    if (!vxm_journal_lasts(journal) || !journal->share.has_passes || journal->share.parts == 1)
        return VXM_OK;
    for (int i = 0; i < VXM_COUNT(file->node->contents.images); i++) {
        bool repays;
        VXM_TRY(repays_sharing(file->node->contents.images[i], &repays));
        if (repays)
            target->roots[target->root_count++] = file->node->contents.images[i];
    }
    return VXM_OK;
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

vxm_status vxm_check_host_file(const vxm_output_file *file)
{
    vxm_owner owner = {.runtime = file->node->graph->runtime};
    vxm_csv_writer *out;
    vxm_disk disk;
    vxm_status status = vxm_prepare_csv(&owner, file, &out);
    if (status == VXM_OK)
        status = vxm_disk_of(owner.runtime, out->folder, &disk);
    vxm_empty(&owner);
    return status;
}

typedef struct host_file {
    vxm_owner owner;
    vxm_commit *commit;
    const vxm_output_file *file;
    int64_t rows;
} host_file;

static vxm_status write_or_plan(void *state)
{
    host_file *own = state;
    const vxm_output_file *file = own->file;
    const vxm_contents *contents = &file->node->contents;
    vxm_journal *journal = file->options.journal;
    vxm_csv_writer *out;
    if (!own->commit) {
        char *records; /* stands for those of the open file and of the search in the cache */
        VXM_NEW(&own->owner, records, 32 * VXM_KIB);
        const bool draws = contents->has_dry_run && !(journal && journal->share.part);
        return draws ? contents->bytes(contents->state, &own->owner, &(vxm_sink){.path = file->path}) : VXM_OK;
    }
    VXM_TRY(vxm_prepare_csv(&own->owner, file, &out));
    VXM_TRY(vxm_journal_lasts(journal) ? fill_note(out, file, journal) : fill_host_file(out, file, own->commit));
    own->rows = out->rows;
    return VXM_OK;
}

vxm_status vxm_write_host_file(vxm_commit *commit, const vxm_output_file *file, vxm_record *record, int64_t *rows)
{
    vxm_engine *engine = file->node->graph->engine;
    const vxm_record outer = engine->record;
    host_file own = {{.runtime = &engine->runtime}, commit, .file = file};
    const vxm_status status = vxm_run_as_one(engine, write_or_plan, &own);
    vxm_empty(&own.owner);
    if (file->node->contents.has_dry_run)
        vxm_add_record(engine, record, &engine->record);
    engine->record = outer;
    *rows = own.rows;
    return status;
}
