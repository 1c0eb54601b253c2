/* Building and walking graphs. */
#include "engine/graph/graph.h"

#include "device/cpu.h"
#include "engine/engine.h"
#include "engine/graph/deferred.h"
#include "engine/graph/sample.h"

#include <string.h>

static void release_held(void *graph)
{
    vxm_empty(&((vxm_graph *)graph)->held);
}

vxm_status vxm_graph_create(vxm_engine *engine, vxm_graph **graph)
{
    vxm_owner owner = {.runtime = &engine->runtime};
    VXM_NEW(&owner, *graph, 1);
    vxm_graph *made = *graph;
    *made = (vxm_graph){owner, owner.runtime, engine, .references = 1, .held.runtime = owner.runtime};
    made->unnamed = engine->in_command;
    const vxm_status status = vxm_defer(&made->owner, release_held, made);
    if (status != VXM_OK)
        vxm_empty(&made->owner);
    return status;
}

void vxm_graph_release(void *object)
{
    vxm_graph *graph = object;
    if (graph && --graph->references == 0)
        vxm_empty(&graph->owner);
}

void vxm_release(vxm_volume *volume)
{
    if (!volume)
        return;
    vxm_node_state *state = volume->state;
    if (state->further_handles > 0)
        state->further_handles--;
    else if (state->kept && state->awaited)
        state->released = true;
    else
        vxm_drop_values(volume);
    vxm_graph_release(volume->graph);
}

vxm_node *vxm_share_volume(vxm_node *volume)
{
    volume->graph->references++;
    volume->state->further_handles++;
    return volume;
}

void vxm_await_volume(vxm_node *volume)
{
    volume->state->awaited = true;
}

static void release_volume(void *volume)
{
    vxm_release(volume);
}

vxm_status vxm_own_volume(vxm_owner *owner, vxm_node *volume)
{
    return vxm_defer(owner, release_volume, volume);
}

vxm_status vxm_end_graph(vxm_graph *graph, vxm_status status, vxm_node **volume)
{
    const vxm_status first = vxm_first_error(graph->runtime, status);
    *volume = first == VXM_OK ? graph->result : NULL;
    if (first != VXM_OK)
        vxm_graph_release(graph);
    return first;
}

vxm_status vxm_graph_hold(vxm_graph *graph, const vxm_node *node)
{
    if (node->graph == graph)
        return VXM_OK;
    node->graph->references++;
    return vxm_defer(&graph->held, vxm_graph_release, node->graph);
}

vxm_status vxm_graph_take(vxm_graph *graph, vxm_node *node)
{
    if (graph->taken_count == graph->taken_room) {
        vxm_node **before = graph->taken;
        graph->taken_room = 2 * graph->taken_room + 4;
        VXM_NEW(&graph->owner, graph->taken, graph->taken_room); /* NOLINT(bugprone-sizeof-expression) */
        for (int i = 0; i < graph->taken_count; i++)
            graph->taken[i] = before[i];
    }
    graph->taken[graph->taken_count++] = node;
    graph->from_files &= node->graph->from_files;
    graph->follows_kept |= node->graph->kept || node->graph->follows_kept;
    graph->held_steps = VXM_MAX(graph->held_steps, node->graph->held_steps + 1);
    if (graph->held_steps >= VXM_MAX_NODES)
        return vxm_refuse_long_workflow(graph->runtime);
    return vxm_graph_hold(graph, node);
}

bool vxm_is_kept(const vxm_graph *step)
{
    return step->kept && (vxm_is_source(step->result) || step->result->state->kept);
}

/* Recurses no deeper than VXM_MAX_NODES. NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status visit_step(vxm_graph *step, int64_t mark, vxm_step_visitor visit, void *state)
{
    if (step->visit == mark)
        return VXM_OK;
    step->visit = mark;
    for (int i = 0; i < step->taken_count && !vxm_is_kept(step); i++)
        VXM_TRY(visit_step(step->taken[i]->graph, mark, visit, state));
    return visit(state, step);
}

vxm_status vxm_visit_steps(vxm_node *const *volumes, int count, vxm_step_visitor visit, void *state)
{
    const int64_t mark = count ? ++volumes[0]->graph->engine->visits : 0;
    for (int i = 0; i < count; i++)
        VXM_TRY(visit_step(volumes[i]->graph, mark, visit, state));
    return VXM_OK;
}

static void forget(void *node)
{
    vxm_drop_values(node);
}

static vxm_status add_node(vxm_graph *graph, const vxm_info *info, vxm_node **node)
{
    VXM_NEW(&graph->owner, *node, 1);
    (*node)->graph = graph;
    (*node)->info = *info;
    (*node)->number = graph->node_count++;
    VXM_NEW(&graph->owner, (*node)->state, 1);
    (*node)->state->tables.runtime = graph->runtime;
    return vxm_defer(&graph->owner, forget, *node);
}

vxm_status vxm_add_source(vxm_graph *graph, const vxm_info *info, const vxm_store *store, vxm_node **node)
{
    VXM_TRY(add_node(graph, info, node));
    (*node)->source = *store;
    return VXM_OK;
}

vxm_status vxm_add_contents(vxm_graph *graph, vxm_value_type type, const char *const *names,
                            const vxm_contents *contents, vxm_node **node)
{
    vxm_columns *columns;
    VXM_TRY(add_node(graph, &(vxm_info){.size = {1, 1, 1, 1, 1}}, node));
    (*node)->type = type;
    (*node)->contents = *contents;
    if (!names)
        return VXM_OK;
    VXM_NEW(&graph->owner, columns, 1);
    columns->names = names;
    (*node)->columns = columns;
    return VXM_OK;
}

vxm_status vxm_add_array(vxm_graph *graph, const vxm_info *info, void *values, vxm_node **node)
{
    const vxm_box whole = vxm_box_of(info->size);
    vxm_buffer *buffer;
    VXM_NEW(&graph->owner, buffer, 1);
    buffer->data = values;
    const vxm_store store = vxm_store_of_memory(buffer, info->type, &whole);
    return vxm_add_source(graph, info, &store, node);
}

vxm_status vxm_add_part(vxm_graph *graph, vxm_node *source, const int64_t corner[VXM_AXES], const vxm_info *info,
                        vxm_node **node)
{
    vxm_store store = source->source;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        store.box.first[axis] -= corner[axis];
        store.box.end[axis] -= corner[axis];
    }
    VXM_TRY(vxm_graph_hold(graph, source));
    VXM_TRY(vxm_add_source(graph, info, &store, node));
    (*node)->viewed = source->viewed;
    (*node)->whole = source->whole;
    if (!source->whole && memcmp(info->size, source->info.size, sizeof info->size) != 0)
        (*node)->whole = source;
    for (int axis = 0; axis < VXM_AXES; axis++)
        (*node)->corner[axis] = source->corner[axis] + corner[axis];
    return VXM_OK;
}

static bool follows_a_state(const vxm_node *node, const vxm_loop *loop)
{
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]->loop == loop)
            return true;
    }
    return false;
}

vxm_status vxm_close_loop(vxm_graph *graph, vxm_loop *loop, vxm_node *end)
{
    vxm_node_list list;
    int count = 0;
    VXM_TRY(vxm_list_nodes(&end, 1, false, &list));
    for (int i = 0; i < loop->state_count; i++)
        loop->states[i]->loop = loop;
    for (vxm_node **node = list.nodes; node < list.nodes + list.count; node++) {
        if (follows_a_state(*node, loop)) {
            (*node)->loop = loop;
            (*node)->in_body = true;
            count += VXM_MAX_INPUTS + 1;
        }
    }
    VXM_NEW(&graph->owner, loop->before, count + loop->state_count + 1); /* NOLINT(bugprone-sizeof-expression) */
    vxm_node **next = loop->before;
    for (vxm_node **node = list.nodes; node < list.nodes + list.count; node++) {
        for (int i = 0; i <= (*node)->input_count && (*node)->loop == loop && (*node)->in_body; i++) {
            vxm_node *needed = i < (*node)->input_count ? (*node)->inputs[i] : (*node)->work.after;
            if (needed && needed->loop != loop)
                *next++ = needed;
        }
    }
    memcpy(next, loop->states, (size_t)loop->state_count * sizeof(vxm_node *));
    loop->end = end;
    return VXM_OK;
}

static vxm_status close_iteration(vxm_graph *graph, vxm_node *node)
{
    vxm_loop *loop;
    VXM_NEW(&graph->owner, loop, 1);
    *loop = (vxm_loop){1, {node->inputs[node->input_count - 1]}, .most_iterations = 1};
    return vxm_close_loop(graph, loop, node);
}

vxm_status vxm_add_map(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, const vxm_info *info,
                       vxm_node **node)
{
    vxm_node *made;
    VXM_TRY(add_node(graph, info, &made));
    made->work = *work;
    made->kind = VXM_MAP_NODE;
    if (work->after) {
        VXM_TRY(vxm_graph_hold(graph, work->after));
        made->depth = work->after->depth + 1;
    }
    for (; *inputs; inputs++) {
        VXM_TRY(vxm_graph_hold(graph, *inputs));
        made->inputs[made->input_count++] = *inputs;
        made->depth = VXM_MAX(made->depth, (*inputs)->depth + 1);
    }
    *node = made;
    if (made->depth >= VXM_MAX_NODES)
        return vxm_refuse_long_workflow(graph->runtime);
    return work->schedule.iterates ? close_iteration(graph, made) : VXM_OK;
}

vxm_status vxm_add_reduction(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, vxm_node **node)
{
    vxm_info info = inputs[0]->info;
    for (vxm_node *const *other = inputs + 1; *other; other++)
        VXM_TRY(vxm_match_size(inputs[0], *other, "the other input", &info));
    VXM_TRY(vxm_add_map(graph, work, inputs, &info, node));
    (*node)->kind = VXM_REDUCTION_NODE;
    return VXM_OK;
}

vxm_status vxm_add_reduction_of_first(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, vxm_node **node)
{
    VXM_TRY(vxm_add_map(graph, work, inputs, &inputs[0]->info, node));
    (*node)->kind = VXM_REDUCTION_NODE;
    return VXM_OK;
}

vxm_status vxm_match_size(const vxm_node *first, const vxm_node *other, const char *what, vxm_info *info)
{
    const int64_t *size = other->info.size;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        if (size[axis] != info->size[axis] && (axis <= VXM_Z || (size[axis] > 1 && info->size[axis] > 1)))
            return VXM_FAIL(first->graph->runtime, VXM_ERROR_INPUT,
                            "%s (from %s) is %s, but the first input (from %s) is %s. %s", what, vxm_node_origin(other),
                            vxm_size_text(size).text, vxm_node_origin(first), vxm_size_text(info->size).text,
                            axis <= VXM_Z ? "Bring them to one grid with crop, or with resample and its like"
                                          : "Pick one channel or time point of either with select");
    }
    for (int axis = VXM_C; axis <= VXM_T; axis++)
        info->size[axis] = VXM_MAX(info->size[axis], size[axis]);
    return VXM_OK;
}

vxm_status vxm_check_room(vxm_graph *graph, const char *what, double bytes)
{
    vxm_engine *engine = graph->engine;
    const int64_t budget = vxm_engine_host_budget(engine);
    if (engine->cpu && (double)vxm_engine_host_in_use(engine) + bytes > (double)budget)
        vxm_cpu_release_workspace(engine->cpu); /* which an earlier job left */
    const double needed = (double)vxm_engine_host_in_use(engine) + bytes;
    if (needed <= (double)budget) {
        vxm_cache_shrink(engine->cache, budget - (int64_t)needed + engine->cache_in_use);
        return VXM_OK;
    }
    return VXM_FAIL(graph->runtime, VXM_ERROR_SPACE,
                    "%s takes %s and is held whole, which does not fit in %s of memory. Make it smaller, or raise "
                    "--memory to well over %s",
                    what, vxm_bytes_text(bytes).text, vxm_bytes_text((double)budget).text, vxm_bytes_text(needed).text);
}

bool vxm_pairs_by_index(const vxm_graph *graph)
{
    return graph->engine->settings.pair_by_index;
}

bool vxm_wants_plain_kernels(const vxm_graph *graph)
{
    return graph->engine->settings.variants.plain;
}

static bool is_within(const vxm_span *span, int64_t size, int64_t index)
{
    return size != span->all || (span->first <= index && index < span->end);
}

bool vxm_frame_was_run(const vxm_node *node, int64_t frame)
{
    const vxm_engine *engine = node->graph->engine;
    const int64_t *size = node->info.size;
    return is_within(&engine->channels, size[VXM_C], frame % size[VXM_C]) &&
           is_within(&engine->times, size[VXM_T], frame / size[VXM_C]);
}

vxm_status vxm_narrow(vxm_graph *graph, vxm_node *node, vxm_node **narrow)
{
    vxm_info info = node->info;
    info.type = vxm_kernel_type(info.type);
    *narrow = node;
    if (info.type == node->info.type)
        return VXM_OK;
    bool is_unsigned = false;
    if (node->info.type == VXM_INT64)
        VXM_TRY(vxm_looks_unsigned(node, &is_unsigned));
    if (is_unsigned)
        info.type = VXM_UINT32;
    if (vxm_type_size(node->info.type) == 8)
        VXM_WARN(graph->runtime, "%s holds %s; operations work on it as %s", vxm_node_origin(node),
                 vxm_type_names[node->info.type], vxm_type_names[info.type]);
    return vxm_add_part(graph, node, (int64_t[VXM_AXES]){0}, &info, narrow);
}

vxm_box vxm_node_need(const vxm_node *node, int input, const vxm_box *box, bool largest)
{
    const int64_t *size = node->inputs[input]->info.size;
    vxm_box need = node->work.reads.need ? node->work.reads.need(node, input, box) : *box;
    const bool ignored = !largest && node->work.reads.ignores && node->work.reads.ignores(node, input, box);
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const int64_t halo = axis > VXM_Z ? 0 : node->work.reads.whole[axis] ? INT32_MAX : node->work.reads.halo[axis];
        if (largest && node->work.reads.need) { /* the middle is where least is clipped */
            const int64_t side = VXM_MIN(vxm_side(&need, axis), size[axis]);
            need.first[axis] = (size[axis] - side) / 2;
            need.end[axis] = need.first[axis] + side;
        }
        need.first[axis] = VXM_MIN(VXM_MAX(need.first[axis] - halo, 0), size[axis] - 1);
        need.end[axis] = VXM_MAX(ignored ? 0 : VXM_MIN(need.end[axis] + halo, size[axis]), need.first[axis] + 1);
    }
    return need;
}

const char *vxm_node_origin(const vxm_node *node)
{
    while (node->input_count || node->kind == VXM_DEFERRED_NODE)
        node = node->input_count ? node->inputs[0] : node->deferred->stand_in;
    if (node->contents.name)
        return node->contents.name;
    if (node->source.reader)
        return node->source.reader->name;
    return node->graph->operation ? "the computed volume" : "the array";
}
