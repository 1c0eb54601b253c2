/* Choosing the nodes to cache, and putting cached values in their place. */
#include "engine/exec/reuse.h"

#include "engine/storage/keys.h"

#include <string.h>

/* Of the host's budget, for one result and for all. The rest is for computing them. */
enum { CACHE_PARTS = 2 };

static const vxm_box no_box;

/* Its only result is what `finish` makes of its totals. */
static bool has_totals(const vxm_node *node)
{
    const vxm_work *work = &node->work;
    return vxm_is_reduction(node) && work->reduce.finish && !work->reduce.next_box && !work->rows.bytes &&
           !work->rows.begin && !work->rows.end && !node->loop;
}

static bool is_costly(const vxm_node *node)
{
    return vxm_needs_whole_frames(node) && !has_totals(node);
}

static bool is_image_result(const vxm_node *node)
{
    return node == node->graph->result && node->kind == VXM_MAP_NODE && node->type == VXM_IMAGE;
}

typedef struct search {
    vxm_node_list list;
    bool costly[VXM_MAX_NODES]; /* it needs whole frames, by itself or through nodes that are no step's result */
    bool chosen[VXM_MAX_NODES];
    bool reached[VXM_MAX_NODES]; /* from the targets, without passing a chosen node */
    bool mixes[VXM_AXES];
    int64_t all[VXM_AXES];
} search;

static vxm_node *needed_by(const vxm_node *node, int index)
{
    return index < node->input_count ? node->inputs[index] : node->work.after;
}

/* Whether anything could be cached. */
static bool find_costly(search *s)
{
    bool any = false;
    for (int i = 0; i < s->list.count; i++) {
        const vxm_node *node = s->list.nodes[i];
        s->costly[i] = !node->state->ready && is_costly(node);
        for (int input = 0; input <= node->input_count && !node->state->ready; input++) {
            const vxm_node *needed = needed_by(node, input);
            s->costly[i] |= needed && !is_image_result(needed) && s->costly[vxm_node_index(needed)];
        }
        any |= s->costly[i] || has_totals(node);
        for (int axis = VXM_C; axis <= VXM_T; axis++)
            s->mixes[axis] |= vxm_mixes_frames(node, axis, s->all[axis]) ||
                              (node->work.after && node->work.after->info.size[axis] > node->info.size[axis]);
    }
    return any;
}

static vxm_box frames_needed(const search *s, const vxm_node *node, const vxm_box *box)
{
    vxm_box frames = vxm_box_of(node->info.size);
    for (int axis = VXM_C; axis <= VXM_T && box; axis++) {
        if (!s->mixes[axis] && node->info.size[axis] == s->all[axis]) {
            frames.first[axis] = box->first[axis];
            frames.end[axis] = box->end[axis];
        }
    }
    return frames;
}

static bool is_cached(const search *s, const vxm_node *node, const vxm_box *box)
{
    const vxm_box frames = frames_needed(s, node, box);
    vxm_cache_entry *entry = vxm_cache_find(node->graph->engine->cache, vxm_node_key(node, 0), &frames);
    if (entry)
        vxm_cache_let_go(entry);
    return entry != NULL;
}

static void choose_last_costly(search *s, const vxm_box *box, bool fills)
{
    for (int i = s->list.count - 1; i >= 0; i--) {
        const vxm_node *node = s->list.nodes[i];
        if (!s->reached[i] || node->state->ready)
            continue;
        s->chosen[i] =
            s->costly[i] && is_image_result(node) && vxm_node_key(node, 0) && (fills || is_cached(s, node, box));
        for (int input = 0; input <= node->input_count && !s->chosen[i]; input++) {
            if (needed_by(node, input))
                s->reached[vxm_node_index(needed_by(node, input))] = true;
        }
    }
}

typedef struct substitute {
    vxm_node *node;
    vxm_node as_built;
    vxm_buffer buffer;
    vxm_cache_entry *entry;
} substitute;

static void put_back(void *state)
{
    substitute *s = state;
    *s->node = s->as_built;
    s->node->graph->engine->cache_in_use -= s->entry->bytes;
    vxm_cache_let_go(s->entry);
}

/* Takes over the entry. */
static vxm_status pose_as_source(vxm_run *run, vxm_node *node, vxm_cache_entry *entry)
{
    substitute *s = vxm_allocate(&run->owner, 1, sizeof *s);
    if (!s) {
        vxm_cache_let_go(entry);
        return VXM_ERROR_SPACE;
    }
    *s = (substitute){node, *node, {.data = entry->data}, entry};
    *node = (vxm_node){node->graph,
                       VXM_SOURCE_NODE,
                       .info = node->info,
                       .number = node->number,
                       .source = vxm_store_of_memory(&s->buffer, node->info.type, &entry->box),
                       .state = node->state};
    run->engine->cache_in_use += entry->bytes;
    return vxm_defer(&run->owner, put_back, s);
}

static int64_t room_in_cache(vxm_engine *engine)
{
    return (vxm_engine_host_budget(engine) - vxm_engine_host_in_use(engine)) / CACHE_PARTS;
}

/* Leaves `entry` NULL if there is no room for the frames, or for computing them beside it. */
static vxm_status compute_frames(vxm_run *run, vxm_node *node, const vxm_box *frames, vxm_cache_entry **entry)
{
    vxm_engine *engine = run->engine;
    const int64_t bytes = vxm_box_voxels(frames) * vxm_type_size(node->info.type);
    const int64_t room = room_in_cache(engine);
    if (bytes > room)
        return VXM_OK;
    vxm_cache_shrink(engine->cache, engine->cache_in_use + room - bytes);
    *entry = vxm_cache_reserve(engine->cache, vxm_node_key(node, 0), frames, bytes);
    if (!*entry)
        return VXM_OK;
    const vxm_record before = engine->record;
    engine->cache_in_use += bytes;
    const vxm_status status = vxm_fill_array(node, frames, (*entry)->data, node->info.type, VXM_FILLS_ENTRY);
    engine->cache_in_use -= bytes;
    if (status == VXM_OK) {
        vxm_add_record(engine, &run->earlier, &engine->record);
        vxm_cache_publish(*entry);
    } else {
        vxm_cache_let_go(*entry);
        *entry = NULL;
    }
    engine->record = before;
    if (status != VXM_ERROR_SPACE)
        return status;
    vxm_clear_error(run->runtime);
    return VXM_OK;
}

/* A job that fills an entry lists nodes anew, so it waits until the search is done with their indices. */
static vxm_status substitute_chosen(vxm_run *run, const search *s, const vxm_box *box, vxm_relay *progress)
{
    int left = 0;
    for (int i = 0; i < s->list.count; i++)
        left += s->chosen[i];
    for (int i = 0; i < s->list.count; i++) {
        vxm_node *node = s->list.nodes[i];
        if (!s->chosen[i])
            continue;
        const vxm_box frames = frames_needed(s, node, box);
        vxm_cache_entry *entry = vxm_cache_find(run->engine->cache, vxm_node_key(node, 0), &frames);
        if (!entry && progress) {
            progress->first = progress->end;
            progress->end += (0.98 - progress->end) / left;
            VXM_TRY(compute_frames(run, node, &frames, &entry));
        }
        if (entry)
            VXM_TRY(pose_as_source(run, node, entry));
        left--;
    }
    return VXM_OK;
}

vxm_status vxm_reuse_results(vxm_run *run, const vxm_box *box, vxm_cache_use use, vxm_relay *progress)
{
    vxm_node *roots[VXM_MAX_TARGETS * VXM_MAX_ROOTS];
    int count = 0;
    search *s;
    if (run->dry_run || (use == VXM_ONLY_USES && !vxm_cache_bytes(run->engine->cache)))
        return VXM_OK;
    for (const vxm_target *target = run->targets; target < run->targets + run->target_count; target++) {
        for (int i = 0; i < target->root_count; i++)
            roots[count++] = target->roots[i];
    }
    VXM_NEW(&run->owner, s, 1);
    memcpy(s->all, run->targets->roots[0]->info.size, sizeof s->all);
    VXM_TRY(vxm_list_nodes(roots, count, true, &s->list));
    if (!find_costly(s))
        return VXM_OK;
    if (use != VXM_FILLS_ENTRY)
        VXM_TRY(vxm_find_keys(roots, count, use == VXM_FILLS_CACHE));
    run->reuses_totals = true;
    run->remembers_totals = use != VXM_ONLY_USES;
    for (int i = 0; i < count; i++)
        s->reached[vxm_node_index(roots[i])] = true;
    choose_last_costly(s, box, use == VXM_FILLS_CACHE);
    return substitute_chosen(run, s, box, use == VXM_FILLS_CACHE ? progress : NULL);
}

vxm_status vxm_cost_of_planes(vxm_node *const *nodes, int count, vxm_plane_cost *cost)
{
    vxm_engine *engine = nodes[0]->graph->engine;
    vxm_node_list list;
    int64_t bytes = 0;
    *cost = VXM_PLANE_ALONE;
    VXM_TRY(vxm_list_nodes(nodes, count, true, &list));
    for (int i = 0; i < list.count; i++) {
        const vxm_node *node = list.nodes[i];
        if (!node->state->ready && is_costly(node))
            *cost = VXM_FRAME_ONCE;
    }
    for (int i = 0; i < count; i++)
        bytes += vxm_is_source(nodes[i]) ? 0 : vxm_info_bytes(&nodes[i]->info) / vxm_info_frames(&nodes[i]->info);
    if (*cost == VXM_FRAME_ONCE && bytes > room_in_cache(engine))
        *cost = VXM_FRAME_EACH_TIME;
    return VXM_OK;
}

static vxm_box frames_of_totals(const vxm_run *run, const vxm_node *node, const vxm_span *times)
{
    vxm_box frames = vxm_box_of(node->info.size);
    for (int axis = VXM_C; axis <= VXM_T; axis++) {
        const vxm_span *span = axis == VXM_C ? &run->channels : times;
        if (node->info.size[axis] == span->all) {
            frames.first[axis] = span->first;
            frames.end[axis] = span->end;
        }
    }
    if (node->work.schedule.series)
        frames.end[VXM_T] = 1;
    return frames;
}

static vxm_status restore_totals(vxm_run *run, vxm_node *node, const vxm_span *times)
{
    const vxm_box frames = frames_of_totals(run, node, times);
    for (int64_t t = frames.first[VXM_T]; t < frames.end[VXM_T]; t++) {
        for (int64_t c = frames.first[VXM_C]; c < frames.end[VXM_C]; c++) {
            const int64_t frame = t * node->info.size[VXM_C] + c;
            vxm_cache_entry *entry = vxm_cache_find(run->engine->cache, vxm_node_key(node, frame), &no_box);
            if (!entry)
                return VXM_OK;
            const vxm_status status = node->work.reduce.finish(node, frame, entry->data);
            vxm_cache_let_go(entry);
            VXM_TRY(status);
        }
    }
    node->state->ready = true;
    return VXM_OK;
}

/* What an operation makes of a total may rest on its earlier reductions, so those must be restored too. */
static bool follows_unready(const vxm_node_list *list, int index)
{
    const vxm_node *node = list->nodes[index];
    bool unready = node->work.after && !node->work.after->state->ready;
    for (int i = 0; i < index; i++)
        unready |=
            list->nodes[i]->graph == node->graph && vxm_is_reduction(list->nodes[i]) && !list->nodes[i]->state->ready;
    return unready;
}

vxm_status vxm_reuse_totals(vxm_run *run, const vxm_span *times)
{
    for (int i = 0; i < run->all->count; i++) {
        vxm_node *node = run->all->nodes[i];
        const bool keyed = run->reuses_totals && has_totals(node) && vxm_node_key(node, 0);
        node->state->remembers_totals = keyed && run->remembers_totals;
        if (keyed && !follows_unready(run->all, i))
            VXM_TRY(restore_totals(run, node, times));
    }
    return VXM_OK;
}

void vxm_remember_total(const vxm_node *node, int64_t frame, const void *total)
{
    const int64_t bytes = node->work.reduce.total_bytes;
    if (!node->state->remembers_totals)
        return;
    vxm_cache_entry *entry = vxm_cache_reserve(node->graph->engine->cache, vxm_node_key(node, frame), &no_box, bytes);
    if (!entry)
        return;
    memcpy(entry->data, total, (size_t)bytes);
    vxm_cache_publish(entry);
    vxm_cache_let_go(entry);
}
