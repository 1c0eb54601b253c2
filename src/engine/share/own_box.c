/* A part's box of one pass, as a job of its own. */
#include "engine/share/part.h"

#include <string.h>

static vxm_status add_writer(vxm_owner *owner, const vxm_shared_part *part, const vxm_shared_node *own, int number,
                             vxm_target *target)
{
    char *path;
    VXM_TRY(vxm_shared_volume_path(owner, part->folder, part->pass, number, &path));
    VXM_TRY(vxm_shared_writer(owner, path, &own->node->info, &own->grid, number, part->writing, &target->stores[0]));
    vxm_writer_of(target)->folder = (char *)target->folder;
    vxm_writer_of(target)->options.journal = part->journal;
    return VXM_OK;
}

static vxm_status fill_target(vxm_run *run, vxm_shared_part *part, const vxm_shared_node *own, int number)
{
    vxm_target *target = run->targets;
    VXM_TRY(own->stored ? add_writer(&run->owner, part, own, number, target) : VXM_OK);
    VXM_TRY(vxm_run_to_end(run));
    if (!own->stored || run->dry_run)
        return VXM_OK;
    VXM_TRY(vxm_writer_of(target)->finish(vxm_writer_of(target)));
    part->facts->written_bytes += vxm_writer_of(target)->disk_bytes;
    return VXM_OK;
}

static vxm_status run_job(vxm_shared_part *part, const vxm_shared_node *own, int number, vxm_contributions *found)
{
    vxm_engine *engine = part->run->engine;
    const vxm_record outer = engine->record;
    vxm_target target = vxm_new_target(own->node);
    target.box = vxm_share_box(&own->grid, number);
    target.folder = vxm_folder_of_target(part->run->targets);
    target.is_share = true;
    vxm_run run = vxm_begin_run(engine, &target, 1, part->run->dry_run);
    run.narrowed = run.by_boxes = run.is_shared = true;
    engine->share = &(vxm_current_share){target.box, found};
    engine->tables = part->tables;
    const vxm_status status = vxm_end_run(&run, fill_target(&run, part, own, number));
    engine->share = NULL;
    engine->tables = part->tables;
    const int runs = run.dry_run ? vxm_likely_runs(own) : 1;
    engine->record.planned_seconds *= runs;
    for (int stage = 0; stage < VXM_STAGES; stage++)
        engine->record.stage_bytes[stage] *= runs;
    vxm_add_record(engine, &part->record, &engine->record);
    engine->record = outer;
    return status;
}

static vxm_status run_and_note(vxm_owner *owner, vxm_shared_part *part, vxm_shared_node *own, int number, bool idle)
{
    vxm_contributions *found;
    char *path;
    VXM_TRY(idle ? VXM_OK : vxm_prepare_pass(part, own, false));
    if (part->run->dry_run)
        return run_job(part, own, number, NULL);
    vxm_journal_hold(part->journal);
    VXM_TRY(vxm_contributions_path(owner, part->folder, part->pass, number, &path));
    VXM_TRY(vxm_create_contributions(owner, path, vxm_info_frames(&own->node->info), &found));
    VXM_TRY(idle ? VXM_OK : run_job(part, own, number, found));
    found->note.has_run = !idle;
    memcpy(found->note.tile, own->node->state->tile, sizeof found->note.tile);
    VXM_TRY(vxm_folder_check_ours(part->journal->folder));
    VXM_TRY(vxm_finish_contributions(found));
    part->facts->written_bytes += found->note.entry_bytes;
    return VXM_OK;
}

vxm_status vxm_run_own_box(vxm_shared_part *part, vxm_shared_node *own, int number, bool idle)
{
    vxm_owner owner = {.runtime = part->run->runtime};
    const vxm_status status = run_and_note(&owner, part, own, number, idle || number >= vxm_share_count(&own->grid));
    vxm_empty(&owner);
    return status;
}
