/* Going through the passes. They are numbered as they run, so each iteration of a loop is one. */
#include "engine/share/part.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { TABLE_PARTS = 5 };          /* of the budget; the planner leaves a quarter */
#define LEAST_MEMORY (8 * VXM_MIB) /* below which the buffers of the shared folder would take much of it */

static vxm_status make_lanes(vxm_shared_part *part)
{
    const vxm_division *division = part->division;
    const int64_t budget = part->run->engine->record.host_budget;
    int64_t largest = 0;
    for (const vxm_shared_node *own = division->nodes; own < division->nodes + division->count; own++)
        largest = VXM_MAX(largest, own->stored ? vxm_shared_chunk_bytes(&own->grid, own->node->info.type) : 0);
    VXM_TRY(vxm_shared_lanes_create(&part->run->owner, largest, budget, &part->reading));
    return vxm_shared_lanes_create(&part->run->owner, largest, budget, &part->writing);
}

vxm_status vxm_begin_part(vxm_run *run, vxm_journal *const *journals, vxm_shared_part **made)
{
    vxm_shared_part *part;
    char *folder;
    VXM_NEW(&run->owner, part, 1);
    *part = (vxm_shared_part){run, journals[0], journals[0]->share, .facts = &part->record.sharing};
    VXM_TRY(vxm_folder_place(&run->owner, part->journal->path, VXM_SHARED, &folder));
    VXM_TRY(vxm_own_text(&run->owner, (char **)&part->folder, "%s/" VXM_NOTES_NAME, folder));
    VXM_TRY(vxm_choose_scratch_folder(run));
    run->engine->record.host_budget = vxm_engine_host_budget(run->engine);
    if (run->engine->record.host_budget < LEAST_MEMORY)
        return VXM_FAIL(run->runtime, VXM_ERROR_SPACE, "a part of a shared frame needs at least --memory %s",
                        vxm_budget_text(LEAST_MEMORY).text);
    VXM_TRY(vxm_engine_open_cpu(run->engine));
    VXM_TRY(vxm_page_pool_create(&run->owner,
                                 VXM_MAX(run->engine->record.host_budget / TABLE_PARTS, VXM_LEAST_TABLE_BYTES),
                                 run->scratch_disk.in_memory ? NULL : run->scratch_folder, &part->tables));
    *made = part;
    VXM_TRY(vxm_divide_graph(&run->owner, run->targets, run->target_count, part->share.parts, &part->division));
    return make_lanes(part);
}

static bool has_done(const vxm_shared_part *part, int pass, int number)
{
    vxm_owner owner = {.runtime = part->run->runtime};
    char *path;
    const bool done =
        vxm_contributions_path(&owner, part->folder, pass, number, &path) == VXM_OK && vxm_path_look(path).exists;
    vxm_empty(&owner);
    return done;
}

/* The first part from `first` on that has not done the next pass; or their number. */
static int first_missing(const vxm_shared_part *part, int first)
{
    if (has_done(part, part->pass + 1, part->share.part))
        return part->share.parts;
    while (first < part->share.parts && has_done(part, part->pass, first))
        first++;
    return first;
}

static vxm_status wait_for_others(const vxm_shared_part *part)
{
    const double start = vxm_os_seconds();
    vxm_status status = VXM_OK;
    vxm_mutex lock;
    vxm_condition never;
    vxm_mutex_init(&lock);
    vxm_condition_init(&never);
    vxm_lock(&lock);
    for (int next = 0; status == VXM_OK && (next = first_missing(part, next)) < part->share.parts;) {
        vxm_wait_at_most(&never, &lock, fmin(1e-3 + (vxm_os_seconds() - start) / 20, 0.2));
        status = vxm_repeat_progress(part->run->runtime);
    }
    vxm_unlock(&lock);
    vxm_condition_destroy(&never);
    vxm_mutex_destroy(&lock);
    return status;
}

/* Does the next pass if it is asked for. Sets `over` if all parts have done it, and the one asked for is later. */
static vxm_status take_pass(vxm_shared_part *part, vxm_shared_node *own, bool idle, bool *over)
{
    const vxm_share share = part->share;
    const bool is_asked = share.all_passes || part->pass == share.pass;
    if (is_asked && !has_done(part, part->pass, share.part))
        VXM_TRY(vxm_run_own_box(part, own, share.part, idle));
    VXM_TRY(is_asked && share.all_passes ? wait_for_others(part) : VXM_OK);
    *over = !is_asked || share.all_passes;
    const int missing = *over ? first_missing(part, 0) : share.parts;
    if (missing < share.parts)
        return VXM_FAIL(part->run->runtime, VXM_ERROR_INPUT,
                        "pass %d of %s must wait for pass %d, which part %d has not done. Run --pass %d for all parts "
                        "first",
                        share.pass, part->journal->path, part->pass, missing, part->pass);
    return VXM_OK;
}

static vxm_status remove_own_box(const vxm_shared_part *part, const vxm_shared_volume *volume)
{
    vxm_owner owner = {.runtime = part->run->runtime};
    const int number = part->share.part;
    char *path;
    if (!volume->passes || number >= vxm_share_count(&volume->grid))
        return VXM_OK;
    vxm_status status = vxm_shared_volume_path(&owner, part->folder, volume->passes[number], number, &path);
    if (status == VXM_OK)
        status = vxm_file_remove(owner.runtime, path);
    vxm_empty(&owner);
    return status;
}

/* As the next pass leaves it. */
static vxm_status describe_volume(vxm_shared_part *part, vxm_shared_node *own)
{
    vxm_shared_volume *volume = &own->volume;
    *volume = (vxm_shared_volume){
        .runtime = part->run->runtime, part->folder, own->grid, .bytes_read = &part->bytes_read, part->reading};
    VXM_NEW(&part->run->owner, volume->passes, vxm_share_count(&own->grid));
    for (int number = 0; number < vxm_share_count(&own->grid); number++)
        volume->passes[number] = part->pass;
    return VXM_OK;
}

/* Each part numbered its rows from 1. Together they count on from part to part. */
static vxm_status find_offsets(vxm_shared_part *part, vxm_shared_node *own)
{
    const int64_t frames = vxm_info_frames(&own->node->info), count = vxm_share_count(&own->grid);
    int64_t *rows, *before;
    VXM_NEW(&part->run->owner, own->volume.offsets, frames * count);
    VXM_NEW(&part->run->owner, rows, frames);
    VXM_NEW(&part->run->owner, before, frames);
    for (int number = 0; number < count; number++) {
        vxm_pass_note note;
        VXM_TRY(vxm_read_note_of(part, own, own->pass, number, &note, rows));
        if (number == part->share.part)
            memcpy(own->node->state->tile, note.tile, sizeof note.tile);
        for (int64_t frame = 0; frame < frames; frame++) {
            own->volume.offsets[frame * count + number] = (uint32_t)before[frame];
            if ((before[frame] += rows[frame]) > UINT32_MAX)
                return VXM_FAIL(part->run->runtime, VXM_ERROR_INPUT,
                                "%s has more objects, counting each tile's share of one, than the limit of %" PRIu32
                                ". Remove noise first, or label it in parts",
                                vxm_node_origin(own->node), UINT32_MAX);
        }
    }
    return VXM_OK;
}

static bool is_within_reach(const vxm_shared_node *own, int number, int other)
{
    const vxm_box one = vxm_share_box(&own->grid, number), near = vxm_share_box(&own->grid, other);
    bool reaches = vxm_box_voxels(&one) > 0;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t halo = own->node->work.reads.halo[axis];
        reaches &= near.first[axis] < one.end[axis] + halo && one.first[axis] - halo < near.end[axis];
    }
    return reaches;
}

/* Of a map that iterates. A box whose surroundings did not change would not either, and keeps its file. */
static vxm_status follow_changes(vxm_shared_part *part, vxm_shared_node *own, int64_t *rows, bool *idle, bool *goes_on)
{
    const vxm_shared_volume *before = &own->loop->states[0]->state->shared->volume;
    *idle = true;
    *goes_on = false;
    for (int number = 0; number < vxm_share_count(&own->grid); number++) {
        vxm_pass_note note;
        VXM_TRY(vxm_read_note_of(part, own, part->pass, number, &note, rows));
        own->volume.passes[number] = note.has_run ? part->pass : before->passes[number];
        *goes_on |= note.changed != 0;
        *idle &= !(note.changed && is_within_reach(own, part->share.part, number));
    }
    return VXM_OK;
}

static vxm_status rotate_states(const vxm_shared_part *part, const vxm_shared_node *own, bool has_run)
{
    vxm_node *const *states = own->loop->states;
    VXM_TRY(has_run ? remove_own_box(part, &states[own->loop->state_count - 1]->state->shared->volume) : VXM_OK);
    for (int i = own->loop->state_count - 1; i >= 0; i--)
        states[i]->state->shared->volume = i ? states[i - 1]->state->shared->volume : own->volume;
    return VXM_OK;
}

static vxm_status run_loop(vxm_shared_part *part, vxm_shared_node *own, bool *over)
{
    vxm_loop *loop = own->loop;
    const vxm_box frames = vxm_box_of(own->node->info.size);
    bool idle = false, goes_on;
    int64_t *rows;
    VXM_NEW(&part->run->owner, rows, vxm_info_frames(&own->node->info));
    for (loop->iteration = 0;; loop->iteration++) {
        const bool has_run = !idle;
        VXM_TRY(take_pass(part, own, idle, over));
        if (!*over)
            return VXM_OK;
        VXM_TRY(describe_volume(part, own));
        if (loop->goes_on) {
            VXM_TRY(vxm_prepare_pass(part, own, false));
            VXM_TRY(vxm_take_contributions(part, own, part->pass));
            goes_on = loop->goes_on(loop, &frames) && loop->iteration + 1 < loop->most_iterations;
        } else {
            VXM_TRY(follow_changes(part, own, rows, &idle, &goes_on));
        }
        part->pass++;
        VXM_TRY(rotate_states(part, own, has_run));
        if (!goes_on) {
            loop->states[0]->state->shared->volume.passes = NULL; /* its files are the end's */
            return VXM_OK;
        }
    }
}

static vxm_status run_node(vxm_shared_part *part, vxm_shared_node *own, bool *over)
{
    own->pass = part->pass;
    if (vxm_ends_loop(own))
        return run_loop(part, own, over);
    VXM_TRY(take_pass(part, own, false, over));
    if (!*over)
        return VXM_OK;
    VXM_TRY(describe_volume(part, own));
    part->pass++;
    return own->node->work.schedule.numbers_rows ? find_offsets(part, own) : VXM_OK;
}

/* The first part speaks for the reductions, of which each part has the same. */
static vxm_status conclude(vxm_shared_part *part)
{
    vxm_runtime *runtime = part->run->runtime;
    for (vxm_shared_node *own = part->division->nodes; own < part->division->nodes + part->division->count; own++) {
        if (!vxm_is_reduction(own->node) || !own->node->work.conclude)
            continue;
        VXM_TRY(vxm_merge_node(part, own));
        runtime->quiet += own->node->graph->unnamed;
        own->node->work.conclude(own->node);
        runtime->quiet -= own->node->graph->unnamed;
    }
    return VXM_OK;
}

/* A table, a mesh or a picture is written by the first part alone. */
static vxm_status prepare_outputs(vxm_shared_part *part)
{
    const vxm_run *run = part->run;
    for (const vxm_target *target = run->targets; target < run->targets + run->target_count; target++) {
        for (int i = 0; i < target->root_count && (vxm_writer_of(target) || !part->share.part); i++) {
            vxm_shared_node *root = target->roots[i]->state->shared;
            VXM_TRY(vxm_prepare_pass(part, root, vxm_is_done_before_outputs(root)));
        }
    }
    return part->share.part || run->dry_run ? VXM_OK : conclude(part);
}

static vxm_status run_passes(vxm_shared_part *part, bool *is_last)
{
    vxm_shared_node *const first = part->division->nodes, *const end = first + part->division->count;
    *is_last = true;
    for (vxm_shared_node *own = first; own < end; own++) {
        if (own->has_pass && *is_last)
            VXM_TRY(run_node(part, own, is_last));
        else if (vxm_ends_loop(own))
            own->loop->iteration = 0;
        part->facts->passes += own->has_pass && !*is_last ? vxm_likely_runs(own) : 0;
        for (const vxm_shared_node *earlier = first; earlier <= own && *is_last; earlier++)
            VXM_TRY(earlier->stored && earlier->last_use == own->number ? remove_own_box(part, &earlier->volume)
                                                                        : VXM_OK);
    }
    part->facts->pass = part->pass;
    part->facts->passes += part->pass + 1;
    return *is_last ? prepare_outputs(part) : VXM_OK;
}

/* It also finds the first pass that an earlier run has left undone. */
static vxm_status plan_passes(vxm_shared_part *part)
{
    VXM_TRY(vxm_forecast_passes(part));
    while (first_missing(part, 0) == part->share.parts)
        part->pass++;
    part->facts->pass = part->pass;
    part->facts->passes = VXM_MAX(part->facts->passes, part->pass) + 1;
    return prepare_outputs(part);
}

vxm_status vxm_run_part(vxm_shared_part *part, bool *is_last)
{
    vxm_run *run = part->run;
    vxm_engine *engine = run->engine;
    engine->tables = part->tables;
    engine->times = engine->channels = (vxm_span){0};
    const vxm_status status = run->dry_run ? plan_passes(part) : run_passes(part, is_last);
    engine->tables = NULL;
    part->facts->parts = part->share.parts;
    part->facts->read_bytes += part->bytes_read;
    run->earlier = part->record;
    run->earlier.dry_run = run->dry_run;
    run->is_shared = true;
    run->tables = part->tables;
    return status;
}
