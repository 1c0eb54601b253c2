/* The running state of nodes: their rows and scratch volumes, and their places in a list. */
#include "engine/storage/state.h"

#include "engine/engine.h"

vxm_status vxm_new_table(vxm_node *node, int row_bytes, vxm_table **table)
{
    return vxm_table_create(&node->state->tables, node->graph->engine->tables, row_bytes, table);
}

vxm_status vxm_sort_table(vxm_node *node, const vxm_order *order, vxm_table **table)
{
    return vxm_table_sort(&node->state->tables, node->graph->engine->tables, order, table);
}

vxm_table *vxm_node_rows(const vxm_node *node)
{
    return node->state->rows;
}

void vxm_set_rows(vxm_node *node, vxm_table *rows)
{
    node->state->rows = rows;
}

vxm_status vxm_replace_rows(vxm_node *node, int row_bytes)
{
    return vxm_new_table(node, row_bytes, &node->state->rows);
}

vxm_status vxm_sort_rows(vxm_node *node, const vxm_order *order)
{
    return vxm_sort_table(node, order, &node->state->rows);
}

int64_t vxm_node_row_count(const vxm_node *node)
{
    return vxm_is_source(node) ? node->contents.rows : vxm_table_rows(node->state->rows);
}

vxm_status vxm_node_row(const vxm_node *node, int64_t index, double *values)
{
    _Alignas(max_align_t) char row[VXM_LONGEST_ROW];
    if (vxm_is_source(node))
        return node->contents.row(node->contents.state, index, values);
    VXM_TRY(vxm_table_get(node->state->rows, index, 1, row));
    node->columns->values(node, row, values);
    return VXM_OK;
}

vxm_status vxm_take_row(vxm_node *node, const void *row)
{
    return node->work.rows.take ? node->work.rows.take(node, row) : vxm_table_append(node->state->rows, 1, row);
}

const int64_t *vxm_tile_of(const vxm_node *node)
{
    return node->state->tile;
}

void vxm_drop_tables(vxm_node *node)
{
    if (node->state->pinned)
        return;
    vxm_empty(&node->state->tables);
    node->state->rows = NULL;
}

void vxm_drop_values(vxm_node *node)
{
    if (node->state->pinned)
        return;
    if (node->state->kept) {
        vxm_node **link = &node->graph->engine->kept;
        while (*link != node)
            link = &(*link)->state->next_kept;
        *link = node->state->next_kept;
    }
    vxm_empty(&node->state->scratch.owner);
    node->state->scratch.is_packed = false;
    vxm_drop_tables(node);
    node->state->ready = node->state->kept = false;
}

vxm_status vxm_refuse_long_workflow(vxm_runtime *runtime)
{
    return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                    "the workflow has more than the limit of %d steps, counting each axis of a filter. Write a result "
                    "in between",
                    VXM_MAX_NODES);
}

/* The body of a loop is listed in one piece. Recurses no deeper than VXM_MAX_NODES. */
static vxm_status visit(vxm_node *node, bool unready, vxm_node_list *list) /* NOLINT(misc-no-recursion) */
{
    if (node->state->index < list->count && list->nodes[node->state->index] == node)
        return VXM_OK;
    if (!(unready && node->state->ready)) {
        for (vxm_node **before = node->in_body ? node->loop->before : NULL; before && *before; before++)
            VXM_TRY(visit(*before, unready, list));
        for (int i = 0; i < node->input_count; i++)
            VXM_TRY(visit(node->inputs[i], unready, list));
        if (node->viewed && !unready)
            VXM_TRY(visit(node->viewed, unready, list));
        if (node->work.after)
            VXM_TRY(visit(node->work.after, unready, list));
    }
    if (list->count == VXM_MAX_NODES)
        return vxm_refuse_long_workflow(node->graph->runtime);
    node->state->index = list->count;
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
