/* Merging what the parts found, as if one run had met their tiles in turn. Each part that needs a reduction does this
 * for itself, so the operations' own state never has to be stored. */
#include "engine/share/part.h"

#include <string.h>

static vxm_status open_contributions(vxm_owner *owner, const vxm_shared_part *part, int pass, int number,
                                     vxm_file **file)
{
    char *path;
    VXM_TRY(vxm_contributions_path(owner, part->folder, pass, number, &path));
    return vxm_file_open(owner, path, file);
}

vxm_status vxm_read_note_of(const vxm_shared_part *part, const vxm_shared_node *own, int pass, int number,
                            vxm_pass_note *note, int64_t *rows)
{
    vxm_owner owner = {.runtime = part->run->runtime};
    vxm_file *file;
    vxm_status status = open_contributions(&owner, part, pass, number, &file);
    if (status == VXM_OK)
        status = vxm_read_pass_note(file, vxm_info_frames(&own->node->info), note, rows);
    vxm_empty(&owner);
    return status;
}

typedef struct merging {
    vxm_shared_part *part;
    char *total;
    bool has_total;
} merging;

static vxm_status take_entry(void *state, const vxm_contribution *entry, const void *data)
{
    merging *m = state;
    vxm_node *node = m->part->division->nodes[entry->node].node;
    m->part->bytes_read += entry->bytes;
    if (!entry->is_total)
        return vxm_take_row(node, data);
    node->work.reduce.add(node, data, m->total);
    m->has_total = true;
    return VXM_OK;
}

static vxm_status take_of_part(merging *m, const vxm_shared_node *own, int pass, int number, int64_t frame,
                               int64_t *done)
{
    vxm_owner owner = {.runtime = m->part->run->runtime};
    const int64_t frames = vxm_info_frames(&own->node->info);
    vxm_file *file;
    vxm_status status = open_contributions(&owner, m->part, pass, number, &file);
    if (status == VXM_OK)
        status =
            vxm_read_contributions(&owner, file, frames, frame + 1 < frames ? frame : INT64_MAX, done, take_entry, m);
    vxm_empty(&owner);
    return status;
}

/* Frame by frame, which is the order that tables have. */
static vxm_status take_all(vxm_owner *owner, vxm_shared_part *part, const vxm_shared_node *own, int pass)
{
    const vxm_reducer *reduce = &own->node->work.reduce;
    merging m = {.part = part};
    int64_t *done;
    VXM_NEW(owner, done, vxm_share_count(&own->grid));
    VXM_NEW(owner, m.total, reduce->total_bytes);
    for (int64_t frame = 0; frame < vxm_info_frames(&own->node->info); frame++) {
        m.has_total = false;
        memset(m.total, 0, (size_t)reduce->total_bytes);
        for (int number = 0; number < vxm_share_count(&own->grid); number++)
            VXM_TRY(take_of_part(&m, own, pass, number, frame, &done[number]));
        VXM_TRY(m.has_total ? reduce->finish(own->node, frame, m.total) : VXM_OK);
    }
    return VXM_OK;
}

vxm_status vxm_take_contributions(vxm_shared_part *part, const vxm_shared_node *own, int pass)
{
    vxm_owner owner = {.runtime = part->run->runtime};
    const vxm_status status = take_all(&owner, part, own, pass);
    vxm_empty(&owner);
    return status;
}

/* Its `end` may read the rows of its inputs. No deeper than VXM_MAX_NODES. NOLINTNEXTLINE(misc-no-recursion) */
vxm_status vxm_merge_node(vxm_shared_part *part, vxm_shared_node *own)
{
    vxm_node *node = own->node;
    const vxm_row_work *rows = &node->work.rows;
    if (own->merged || vxm_is_source(node) || node->state->kept)
        return VXM_OK;
    own->merged = true;
    VXM_TRY(node->work.after ? vxm_merge_node(part, node->work.after->state->shared) : VXM_OK);
    for (vxm_node **input = node->inputs; input < node->inputs + node->input_count; input++) {
        if (vxm_is_reduction(*input) || ((*input)->work.schedule.numbers_rows && vxm_is_reduction(node)))
            VXM_TRY(vxm_merge_node(part, (*input)->state->shared));
        else if (node->work.schedule.no_tiles && (*input)->work.after) /* its stand-in waits for a second table */
            VXM_TRY(vxm_merge_node(part, (*input)->work.after->state->shared));
    }
    const double start = vxm_os_seconds();
    node->state->pinned = true;
    node->state->ready |= vxm_is_reduction(node);
    if (part->run->dry_run)
        return VXM_OK;
    VXM_TRY(rows->bytes ? vxm_replace_rows(node, rows->bytes) : VXM_OK);
    VXM_TRY(rows->begin ? rows->begin(node) : VXM_OK);
    VXM_TRY(own->has_pass ? vxm_take_contributions(part, own, own->pass) : VXM_OK);
    VXM_TRY(rows->end ? rows->end(node) : VXM_OK);
    part->facts->merge_seconds += vxm_os_seconds() - start;
    return VXM_OK;
}

static vxm_status make_ready(void *state, vxm_shared_node *own, bool is_computed)
{
    vxm_node *node = own->node;
    if (!is_computed && own->stored) {
        node->state->scratch = vxm_store_of_shared(&own->volume, &node->info);
        node->state->pinned = node->state->ready = true;
    }
    return !is_computed && vxm_is_reduction(node) ? vxm_merge_node(state, own) : VXM_OK;
}

/* Totals cost little, and operations share them in ways that the graph does not show. */
vxm_status vxm_prepare_pass(vxm_shared_part *part, vxm_shared_node *root, bool is_done)
{
    for (vxm_shared_node *own = part->division->nodes; own < root; own++) {
        const vxm_node *node = own->node;
        const bool follows_rows = node->work.after && node->work.after->work.rows.bytes;
        if (vxm_is_reduction(node) && !node->work.rows.bytes && !follows_rows)
            VXM_TRY(vxm_merge_node(part, own));
    }
    return vxm_visit_pass(root, is_done, make_ready, part);
}
