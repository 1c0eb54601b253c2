/* Which part of a job does what. It follows from the graph alone, so that all parts agree on any devices and budgets.
 * A graph of maps is dealt out by the chunks of its outputs, and any other by time points and channels; or
 * if it has too few of those, by boxes in several passes. */
#include "engine/share/part.h"

#include <inttypes.h>
#include <string.h>

enum { PASSES_VERSION = 1 }; /* of the files that they leave */

typedef struct dealer {
    vxm_run *run;
    vxm_share share;
    const vxm_node *whole;            /* a step that needs whole frames; or NULL */
    const vxm_node *mixing[VXM_AXES]; /* likewise all channels, or all time points */
    vxm_shared_part *by_passes;       /* or NULL */
    int64_t all[VXM_AXES];            /* channels and time points of the largest output */
} dealer;

bool vxm_needs_whole_frames(const vxm_node *node)
{
    int slowest = VXM_Z;
    while (slowest > VXM_X && node->info.size[slowest] == 1)
        slowest--;
    return vxm_is_reduction(node) || node->loop || node->work.schedule.once || node->work.reads.whole[slowest];
}

/* The rows of a table go by time points first. */
static bool ties(const dealer *d, const vxm_node *node, int axis)
{
    const vxm_columns *columns = node->columns;
    const int64_t later = node->work.after ? node->work.after->info.size[axis] : 1;
    return vxm_mixes_frames(node, axis, d->all[axis]) || (later != 1 && later != node->info.size[axis]) ||
           (columns && axis == VXM_C && d->mixing[VXM_T] && node->info.size[VXM_T] > 1);
}

static vxm_status find_shared_axes(dealer *d)
{
    vxm_node_list list = {0};
    d->all[VXM_C] = d->all[VXM_T] = 1;
    for (const vxm_target *target = d->run->targets; target < d->run->targets + d->run->target_count; target++) {
        VXM_TRY(vxm_list_more_nodes(target->roots, target->root_count, false, &list));
        d->whole = target->is_drawn ? target->roots[0] : d->whole;
        for (int axis = VXM_C; axis <= VXM_T; axis++)
            d->all[axis] = VXM_MAX(d->all[axis], target->roots[0]->info.size[axis]);
    }
    for (int axis = VXM_T; axis >= VXM_C; axis--) {
        for (vxm_node **node = list.nodes; node < list.nodes + list.count; node++) {
            d->whole = !d->whole && (vxm_needs_whole_frames(*node) || (*node)->type != VXM_IMAGE) ? *node : d->whole;
            if (ties(d, *node, axis) && (!d->mixing[axis] || !d->mixing[axis]->graph->operation))
                d->mixing[axis] = *node;
        }
    }
    return VXM_OK;
}

static int64_t separate(const dealer *d, int axis)
{
    return d->mixing[axis] ? 1 : d->all[axis];
}

static const char *step_name(const vxm_node *node)
{
    return node->graph->operation ? node->graph->operation : vxm_node_origin(node);
}

static vxm_status check_sharable(const dealer *d)
{
    const int64_t units = separate(d, VXM_C) * separate(d, VXM_T);
    vxm_phrase cause = vxm_phrase_of("%s needs whole frames", step_name(d->whole));
    for (int axis = VXM_T; axis >= VXM_C; axis--) {
        if (d->mixing[axis] && d->all[axis] > 1)
            vxm_append(cause.text, sizeof cause.text, ", and %s needs all %s", step_name(d->mixing[axis]),
                       axis == VXM_T ? "time points" : "channels");
    }
    if (units == 1 && d->share.parts > 1)
        return VXM_FAIL(
            d->run->runtime, VXM_ERROR_USAGE,
            "this job cannot be shared by --part alone: %s%s. Give --workers with --scheduler or --slurm, or "
            "--gpus; or run the parts side by side with --pass all",
            cause.text, d->all[VXM_C] * d->all[VXM_T] == 1 ? ", and there is only one" : "");
    if (units < d->share.parts)
        VXM_WARN(d->run->runtime, "%s, so only %" PRId64 " of the %d parts have work", cause.text, units,
                 d->share.parts);
    return VXM_OK;
}

/* Where the index-th of `count` even pieces of `all` starts. Piece 0 is never empty. */
static int64_t cut(int64_t all, int64_t index, int64_t count)
{
    return all / count * index + vxm_divide_up(all % count * index, count);
}

/* With no fewer parts than groups, each group has some to itself. Gives the part's group, and its share of that. */
static int64_t find_group(int64_t groups, vxm_share *share)
{
    const int64_t group = share->part * groups / share->parts;
    const int first = (int)cut(share->parts, group, groups), end = (int)cut(share->parts, group + 1, groups);
    share->part -= first;
    share->parts = end - first;
    return group;
}

static vxm_box frames_of_part(const dealer *d, const vxm_info *info)
{
    vxm_box box = vxm_box_of(info->size);
    vxm_share share = d->share;
    for (int axis = VXM_T; axis >= VXM_C; axis--) {
        const int64_t all = separate(d, axis);
        int64_t first = cut(all, share.part, share.parts), end = cut(all, share.part + 1, share.parts);
        if (axis == VXM_T && share.parts >= all) {
            first = find_group(all, &share);
            end = first + 1;
        } else {
            share = (vxm_share){.parts = 1};
        }
        box.first[axis] = VXM_MIN(first, info->size[axis]);
        box.end[axis] = all == 1 && first < end ? info->size[axis] : VXM_MIN(end, info->size[axis]);
    }
    return box;
}

/* The chunks of an output, numbered x fastest, with a bit set for each that this run can leave alone. */
typedef struct chunks {
    vxm_box grid;
    int64_t side[VXM_AXES];
    uint8_t *done;
} chunks;

static const int64_t single[VXM_AXES] = {1, 1, 1, 1, 1};

/* Where there are many parts, none reaches over two frames, since its scratch volumes would then hold both whole. */
static void find_range(const dealer *d, const vxm_info *info, const chunks *c, int64_t *first, int64_t *end)
{
    const int64_t frames = vxm_info_frames(info), each = vxm_box_voxels(&c->grid) / frames;
    vxm_share share = d->share;
    if (d->whole) {
        const vxm_box box = frames_of_part(d, info);
        *first = (box.first[VXM_T] * info->size[VXM_C] + box.first[VXM_C]) * each;
        *end = vxm_box_voxels(&box) ? ((box.end[VXM_T] - 1) * info->size[VXM_C] + box.end[VXM_C]) * each : *first;
        for (int64_t index = *first; index < *end; index++) {
            const int64_t channel = index / each % info->size[VXM_C];
            if (channel < box.first[VXM_C] || channel >= box.end[VXM_C])
                vxm_set_bit(c->done, index);
        }
        return;
    }
    const bool apart = share.parts >= 2 * frames;
    const int64_t start = apart ? find_group(frames, &share) * each : 0, count = apart ? each : each * frames;
    *first = start + cut(count, share.part, share.parts);
    *end = start + cut(count, share.part + 1, share.parts);
}

/* Claims a box of chunks if all of them are still to do, and come before `end`. */
static bool claim(const chunks *c, const vxm_box *box, int64_t end)
{
    const int64_t count = vxm_box_voxels(box);
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t i = 0; i < count; i++) {
            const vxm_box one = vxm_box_piece(box, single, i);
            const int64_t index = vxm_box_offset(&c->grid, &one);
            if (pass == 0 && (index >= end || vxm_has_bit(c->done, index)))
                return false;
            if (pass == 1)
                vxm_set_bit(c->done, index);
        }
    }
    return true;
}

/* A box spans time points only if it holds all of them, so that boxes come in the order of time. */
static vxm_box claim_box(const chunks *c, int64_t index, int64_t end)
{
    vxm_box box = vxm_box_piece(&c->grid, single, index);
    vxm_set_bit(c->done, index);
    for (int axis = 0; axis < VXM_AXES; axis++) {
        if (axis == VXM_T && vxm_box_voxels(&box) < vxm_box_voxels(&c->grid) / c->grid.end[VXM_T])
            break;
        for (vxm_box layer = box; box.end[axis] < c->grid.end[axis]; box.end[axis]++) {
            layer.first[axis] = box.end[axis];
            layer.end[axis] = box.end[axis] + 1;
            if (!claim(c, &layer, end))
                break;
        }
    }
    return box;
}

static vxm_status add_pending(vxm_owner *owner, vxm_target *target, const vxm_box *box)
{
    const int count = target->pending_count++;
    if ((count & (count - 1)) == 0) {
        const vxm_box *before = target->pending;
        VXM_NEW(owner, target->pending, 2 * count + 1);
        if (count)
            memcpy(target->pending, before, (size_t)count * sizeof *before);
    }
    target->pending[count] = *box;
    return VXM_OK;
}

static vxm_status list_boxes(vxm_owner *owner, const chunks *c, int64_t first, int64_t end, vxm_target *target)
{
    const int64_t *size = target->roots[0]->info.size;
    target->box = (vxm_box){0};
    for (int64_t index = first; index < end; index++) {
        if (vxm_has_bit(c->done, index))
            continue;
        vxm_box box = claim_box(c, index, end);
        for (int axis = 0; axis < 3; axis++) {
            box.first[axis] *= c->side[axis];
            box.end[axis] = VXM_MIN(box.end[axis] * c->side[axis], size[axis]);
        }
        VXM_TRY(add_pending(owner, target, &box));
        target->box = vxm_box_union(&target->box, &box);
    }
    for (int low = 0, high = target->pending_count - 1; low < high; low++, high--) {
        const vxm_box box = target->pending[low];
        target->pending[low] = target->pending[high];
        target->pending[high] = box;
    }
    return VXM_OK;
}

static vxm_status deal_chunks(const dealer *d, vxm_target *target)
{
    vxm_run *run = d->run;
    const vxm_writer *writer = vxm_writer_of(target);
    chunks c = {.side = {writer->access.chunk[0], writer->access.chunk[1], writer->access.chunk[2], 1, 1}};
    int64_t first, end, written = 0, all = 0;
    for (int axis = 0; axis < VXM_AXES; axis++)
        c.grid.end[axis] = vxm_divide_up(writer->info.size[axis], c.side[axis]);
    VXM_NEW(&run->owner, c.done, vxm_box_voxels(&c.grid) / 8 + 1);
    find_range(d, &writer->info, &c, &first, &end);
    for (int64_t index = first; index < end; index++)
        all += !vxm_has_bit(c.done, index);
    if (!run->dry_run)
        VXM_TRY(writer->mark_written(writer, d->share.part, c.done));
    for (int64_t index = first; index < end; index++)
        written += vxm_has_bit(c.done, index);
    written -= end - first - all;
    if (written || (d->share.mode == VXM_RESUMED && !run->dry_run))
        vxm_notify(run->runtime, VXM_NOTE, "resuming %s with %" PRId64 " of %" PRId64 " chunks done", writer->path,
                   written, all);
    return list_boxes(&run->owner, &c, first, end, target);
}

/* A part's rows go to a file of its own, which is there once they are all written. */
static vxm_status deal_rows(const dealer *d, vxm_target *target, const vxm_journal *journal)
{
    char *path;
    if (d->by_passes)
        target->box = d->share.part ? (vxm_box){0} : target->box;
    else
        target->box = frames_of_part(d, &target->roots[0]->info);
    if (d->run->dry_run)
        return VXM_OK;
    VXM_TRY(vxm_journal_note(&d->run->owner, journal, d->share.part, "rows", &path));
    target->csv->path = path;
    target->csv->force = true;
    if (vxm_path_look(path).size > 0)
        target->box = (vxm_box){0};
    else if (!vxm_box_voxels(&target->box))
        VXM_TRY(vxm_file_save(d->run->runtime, path, "\n", 1));
    return VXM_OK;
}

static vxm_span current_channels(const dealer *d)
{
    vxm_span span = {d->all[VXM_C], 0, separate(d, VXM_C)};
    for (const vxm_target *target = d->run->targets; target < d->run->targets + d->run->target_count; target++) {
        if (vxm_box_voxels(&target->box) && target->roots[0]->info.size[VXM_C] == span.all) {
            span.first = VXM_MIN(span.first, target->box.first[VXM_C]);
            span.end = VXM_MAX(span.end, target->box.end[VXM_C]);
        }
    }
    return span.all > 1 && span.end ? span : (vxm_span){0};
}

static void narrow(const dealer *d)
{
    d->run->narrowed = true;
    d->run->channels = current_channels(d);
    d->run->by_boxes = !d->whole;
}

vxm_status vxm_narrow_run(vxm_run *run)
{
    dealer d = {.run = run};
    VXM_TRY(find_shared_axes(&d));
    narrow(&d);
    return VXM_OK;
}

/* A job that was begun by frames goes on so. */
static bool goes_by_passes(const dealer *d, const vxm_journal *journal)
{
    const bool too_few = d->whole && separate(d, VXM_T) * separate(d, VXM_C) < d->share.parts;
    return too_few && d->share.has_passes &&
           !vxm_ends_with(vxm_journal_stored(journal, VXM_UNITS_ENTRY).text, "frames");
}

static vxm_phrase name_units(const dealer *d)
{
    if (d->by_passes)
        return vxm_phrase_of(VXM_BY_PASSES ", version %d (%08" PRIx32 ")", PASSES_VERSION,
                             vxm_division_sum(d->by_passes->division));
    if (d->whole)
        return vxm_phrase_of("%" PRId64 " by %" PRId64 " frames", separate(d, VXM_T), separate(d, VXM_C));
    return vxm_phrase_of("chunks");
}

vxm_status vxm_take_share(vxm_run *run, vxm_journal *const *journals, bool *is_last)
{
    dealer d = {run, .share = journals[0]->share};
    VXM_TRY(find_shared_axes(&d));
    if (goes_by_passes(&d, journals[0]))
        VXM_TRY(vxm_begin_part(run, journals, &d.by_passes));
    else if (d.whole)
        VXM_TRY(check_sharable(&d));
    for (int i = 0; i < run->target_count; i++) {
        if (d.share.parts > 1)
            VXM_TRY(vxm_journal_add(journals[i], VXM_UNITS_ENTRY, name_units(&d).text));
        if (!run->dry_run)
            VXM_TRY(vxm_journal_open(journals[i]));
        else if (d.share.has_passes)
            VXM_TRY(vxm_journal_check_unchanged(journals[i]));
    }
    VXM_TRY(d.share.mode == VXM_SHARED ? vxm_engine_spread(run->engine, d.share.part) : VXM_OK);
    if (d.by_passes) {
        d.whole = NULL;
        d.mixing[VXM_C] = run->targets->roots[0];
        VXM_TRY(vxm_run_part(d.by_passes, is_last));
    }
    for (int i = 0; i < run->target_count && *is_last; i++) {
        vxm_target *target = &run->targets[i];
        if (target->is_drawn)
            target->box = (vxm_box){0};
        else
            VXM_TRY(target->csv ? deal_rows(&d, target, journals[i]) : deal_chunks(&d, target));
    }
    narrow(&d);
    return VXM_OK;
}
