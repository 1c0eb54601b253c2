/* The host's side of a lookup. A table that fits the workspace takes one launch; a larger one goes in slices, and each
 * launch names the label that the next slice must start at. */
#include "kernels/lookup.h"

#include "engine/graph/tile_context.h"
#include "kernels/lookup.cl"

VXM_DECLARE_KERNEL(lookup);
static const vxm_kernel kernel = {VXM_KERNEL(lookup, lookup_params)};
static const vxm_kernel rows_kernel = {VXM_KERNEL(lookup, lookup_params), .gpu_name = "lookup_rows",
                                       vxm_voxelwise_grid};

static int64_t slice_rows(const vxm_box *box)
{
    return VXM_MIN(vxm_box_voxels(box) / 16, 1 << 20) + 8;
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    (void)node;
    return (1 + slice_rows(box)) * LOOKUP_ROW_WORDS;
}

static vxm_status launch_slice(const vxm_tile_context *context, lookup_params *params, vxm_table *table, int64_t first)
{
    vxm_lookup_row *rows = (vxm_lookup_row *)(context->mirror + LOOKUP_ROW_WORDS);
    context->mirror[0] = UINT32_MAX;
    VXM_TRY(vxm_table_get(table, first, params->rows, rows));
    params->first = params->rows ? rows[0].label : 0;
    params->dense = !params->rows || rows[params->rows - 1].label - params->first == (uint32_t)params->rows - 1;
    if (params->highest != UINT32_MAX && params->rows)
        params->highest = rows[params->rows - 1].label;
    VXM_TRY(vxm_send(context, 0, (int64_t)(1 + params->rows) * LOOKUP_ROW_WORDS, context->mirror));
    vxm_tile_context looking = *context;
    if (context->specialises && params->lowest == 0 && params->highest == UINT32_MAX)
        looking.launch.kernel = &rows_kernel;
    return vxm_launch_voxels(&looking, params, params->dense ? 12 : 60);
}

static vxm_status compute(vxm_tile_context *context)
{
    const vxm_lookup *lookup = context->node->work.state;
    vxm_table *table = lookup->fill ? vxm_node_rows(context->node) : vxm_node_rows(lookup->after);
    const int64_t room = slice_rows(&context->box);
    lookup_params params = {.background = lookup->background,
                            .missing = lookup->missing,
                            .marks = lookup->marks,
                            .identity = lookup->identity && *lookup->identity};
    int64_t first, end;
    if (params.identity && context->launch.in[0] == context->launch.out)
        return VXM_OK;
    VXM_TRY(vxm_table_find(table, (uint32_t[]){(uint32_t)context->frame}, 1, &first));
    VXM_TRY(vxm_table_find(table, (uint32_t[]){(uint32_t)context->frame + 1}, 1, &end));
    /* Of a large table, the first slice is empty, and only finds the tile's least label. */
    for (bool empty = end - first > room;; empty = false) {
        params.rows = empty ? 0 : (int32_t)VXM_MIN(end - first, room);
        params.highest = first + params.rows == end ? UINT32_MAX : 0;
        VXM_TRY(launch_slice(context, &params, table, first));
        uint32_t before_next = UINT32_MAX;
        if (params.highest != UINT32_MAX)
            VXM_TRY(vxm_fetch(context, 0, 1, &before_next));
        if (before_next == UINT32_MAX)
            return VXM_OK;
        params.lowest = before_next + 1;
        VXM_TRY(vxm_table_find(table, (uint32_t[]){(uint32_t)context->frame, params.lowest}, 2, &first));
    }
}

static vxm_status begin(vxm_node *node)
{
    const vxm_lookup *lookup = node->work.state;
    return lookup->fill ? lookup->fill(node, lookup->state) : VXM_OK;
}

static void conclude(const vxm_node *node)
{
    const vxm_lookup *lookup = node->work.state;
    if (lookup->conclude)
        lookup->conclude(node, lookup->state);
}

vxm_status vxm_add_lookup(vxm_graph *graph, const vxm_lookup *lookup, vxm_node *labels, const vxm_info *info,
                          vxm_node **result)
{
    vxm_lookup *own;
    VXM_NEW(&graph->owner, own, 1);
    *own = *lookup;
    const vxm_work work = {lookup->name,
                           &kernel,
                           .cost = 12,
                           .state = own,
                           .compute = compute,
                           .workspace.words = workspace_words,
                           .workspace.mirrored = true,
                           .after = lookup->after,
                           .rows.bytes = lookup->fill ? sizeof(vxm_lookup_row) : 0,
                           .rows.begin = begin,
                           .conclude = conclude};
    vxm_info made = info ? *info : labels->info;
    made.type = lookup->type;
    made.kind = lookup->kind;
    return vxm_add_map(graph, &work, (vxm_node *[]){labels, NULL}, &made, result);
}
