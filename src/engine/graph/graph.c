/* Building and walking graphs. */
#include "engine/graph/graph.h"

#include "device/cpu.h"
#include "engine/engine.h"
#include "engine/graph/sample.h"

#include <string.h>

vxm_status vxm_graph_create(vxm_engine *engine, vxm_graph **graph)
{
    vxm_owner owner = {.runtime = &engine->runtime};
    VXM_NEW(&owner, *graph, 1);
    **graph = (vxm_graph){.owner = owner, .runtime = &engine->runtime, .engine = engine, .references = 1};
    return VXM_OK;
}

void vxm_graph_release(void *object)
{
    vxm_graph *graph = object;
    if (graph && --graph->references == 0)
        vxm_empty(&graph->owner);
}

static vxm_status hold(vxm_graph *graph, const vxm_node *node)
{
    if (node->graph == graph)
        return VXM_OK;
    node->graph->references++;
    return vxm_defer(&graph->owner, vxm_graph_release, node->graph);
}

vxm_status vxm_graph_take(vxm_graph *graph, const vxm_node *node)
{
    graph->taken[graph->taken_count++] = node;
    graph->from_files &= node->graph->from_files;
    return hold(graph, node);
}

static vxm_status too_long(vxm_runtime *runtime)
{
    return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                    "the workflow has more than the limit of %d steps, counting each axis of a filter. Write a result "
                    "in between",
                    VXM_MAX_NODES);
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
    (*node)->tables.runtime = graph->runtime;
    return vxm_defer(&graph->owner, forget, *node);
}

vxm_status vxm_add_source(vxm_graph *graph, const vxm_info *info, const vxm_store *store, vxm_node **node)
{
    VXM_TRY(add_node(graph, info, node));
    (*node)->source = *store;
    return VXM_OK;
}

vxm_status vxm_add_part(vxm_graph *graph, vxm_node *source, const int64_t corner[VXM_AXES], const vxm_info *info,
                        vxm_node **node)
{
    vxm_store store = source->source;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        store.box.first[axis] -= corner[axis];
        store.box.end[axis] -= corner[axis];
    }
    VXM_TRY(hold(graph, source));
    VXM_TRY(vxm_add_source(graph, info, &store, node));
    (*node)->work.consulted = source->work.consulted;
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
    vxm_node *const others[] = {work->after, work->consulted};
    for (int i = 0; i < VXM_COUNT(others); i++) {
        if (others[i])
            VXM_TRY(hold(graph, others[i]));
        made->depth = VXM_MAX(made->depth, others[i] ? others[i]->depth + 1 : 0);
    }
    for (; *inputs; inputs++) {
        VXM_TRY(hold(graph, *inputs));
        made->inputs[made->input_count++] = *inputs;
        made->depth = VXM_MAX(made->depth, (*inputs)->depth + 1);
    }
    *node = made;
    if (made->depth >= VXM_MAX_NODES)
        return too_long(graph->runtime);
    return work->iterates ? close_iteration(graph, made) : VXM_OK;
}

vxm_status vxm_add_reduction(vxm_graph *graph, const vxm_work *work, vxm_node *const *inputs, vxm_node **node)
{
    vxm_info info = inputs[0]->info;
    for (vxm_node *const *other = inputs + 1; *other; other++)
        VXM_TRY(vxm_match_size(inputs[0], *other, "the other input", &info));
    VXM_TRY(vxm_add_map(graph, work, inputs, &info, node));
    (*node)->reduces = true;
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
    if (needed <= (double)budget)
        return VXM_OK;
    return VXM_FAIL(graph->runtime, VXM_ERROR_SPACE,
                    "%s takes %s and is held whole, which does not fit in %s of memory. Make it smaller, or raise "
                    "--memory to well over %s",
                    what, vxm_bytes_text(bytes).text, vxm_bytes_text((double)budget).text, vxm_bytes_text(needed).text);
}

vxm_status vxm_new_table(vxm_node *node, int row_bytes, vxm_table **table)
{
    return vxm_table_create(&node->tables, node->graph->engine->tables, row_bytes, table);
}

vxm_status vxm_sort_table(vxm_node *node, const vxm_order *order, vxm_table **table)
{
    return vxm_table_sort(&node->tables, node->graph->engine->tables, order, table);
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

vxm_status vxm_node_row(const vxm_node *node, int64_t index, double *values)
{
    _Alignas(max_align_t) char row[VXM_LONGEST_ROW];
    VXM_TRY(vxm_table_get(node->rows, index, 1, row));
    node->work.columns->values(node, row, values);
    return VXM_OK;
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
    vxm_box need = node->work.need ? node->work.need(node, input, box) : *box;
    const bool ignored = !largest && node->work.ignores && node->work.ignores(node, input, box);
    for (int axis = 0; axis < VXM_AXES; axis++) {
        const int64_t halo = axis > VXM_Z ? 0 : node->work.whole[axis] ? INT32_MAX : node->work.halo[axis];
        if (largest && node->work.need) { /* the middle is where least is clipped */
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
    while (node->input_count)
        node = node->inputs[0];
    return node->source.reader ? node->source.reader->name : "the array";
}

/* The body of a loop is listed in one piece. Recurses no deeper than VXM_MAX_NODES. */
static vxm_status visit(vxm_node *node, bool unready, vxm_node_list *list) /* NOLINT(misc-no-recursion) */
{
    if (node->mark < list->count && list->nodes[node->mark] == node)
        return VXM_OK;
    if (!(unready && node->ready)) {
        for (vxm_node **before = node->in_body ? node->loop->before : NULL; before && *before; before++)
            VXM_TRY(visit(*before, unready, list));
        for (int i = 0; i < node->input_count; i++)
            VXM_TRY(visit(node->inputs[i], unready, list));
        if (node->work.consulted && !unready)
            VXM_TRY(visit(node->work.consulted, unready, list));
        if (node->work.after)
            VXM_TRY(visit(node->work.after, unready, list));
    }
    if (list->count == VXM_MAX_NODES)
        return too_long(node->graph->runtime);
    node->mark = list->count;
    list->nodes[list->count++] = node;
    return VXM_OK;
}

vxm_status vxm_list_nodes(vxm_node *const *roots, int root_count, bool unready, vxm_node_list *list)
{
    list->count = 0;
    return vxm_list_more_nodes(roots, root_count, unready, list);
}

vxm_status vxm_list_more_nodes(vxm_node *const *roots, int root_count, bool unready, vxm_node_list *list)
{
    for (int i = 0; i < root_count; i++)
        VXM_TRY(visit(roots[i], unready, list));
    return VXM_OK;
}
