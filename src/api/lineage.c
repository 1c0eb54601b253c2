/* Metadata, and the history by which grids are matched and labels are known that are not marked. */
#include "api/lineage.h"

#include "base/grids.h"

#include <string.h>

static unsigned changes_by(vxm_effect effect, const vxm_info *from, const vxm_info *to)
{
    unsigned changes = VXM_NEW_VALUES;
    if (effect == VXM_DERIVES || to->kind != from->kind)
        changes |= VXM_NEW_QUANTITY;
    if (effect == VXM_RESAMPLES || memcmp(to->size, from->size, 3 * sizeof *to->size) != 0)
        changes |= VXM_NEW_GRID;
    if (to->size[VXM_Z] != from->size[VXM_Z])
        changes |= VXM_NEW_PLANES;
    if (to->size[VXM_C] != from->size[VXM_C])
        changes |= VXM_NEW_CHANNELS;
    if (to->size[VXM_T] != from->size[VXM_T])
        changes |= VXM_NEW_TIMES;
    return changes;
}

static bool lies_on_grid_of(const vxm_node *result, const vxm_node *input)
{
    return vxm_same_size(&result->info, &input->info) && vxm_same_grid(&result->info, &input->info, false);
}

/* A result that was resampled onto another input's grid is paired as that input would be. */
static void pass_on_history(vxm_graph *graph, vxm_effect effect)
{
    const vxm_node *result = graph->result, *first = graph->taken[0], *model = first;
    for (int i = 1; i < graph->taken_count && effect == VXM_RESAMPLES; i++)
        model =
            graph->taken[i]->type == VXM_IMAGE && lies_on_grid_of(result, graph->taken[i]) ? graph->taken[i] : model;
    graph->stated_kind = first->graph->stated_kind;
    graph->as_read = model->graph->as_read;
    graph->moved |= model->graph->moved || !vxm_same_size(&result->info, &model->info) ||
                    (effect == VXM_RESAMPLES && !lies_on_grid_of(result, model));
    graph->copies_values |= effect == VXM_REARRANGES || !vxm_type_is_float(result->info.type);
}

vxm_status vxm_inherit(vxm_graph *graph, vxm_effect effect)
{
    vxm_info *info = &graph->result->info;
    if (effect == VXM_CREATES || graph->result->type == VXM_PICTURE || graph->result->type == VXM_MESH)
        return VXM_OK;
    pass_on_history(graph, effect);
    if (effect == VXM_REARRANGES)
        return VXM_OK;
    const vxm_info *from = &graph->taken[0]->info;
    info->metadata = from->metadata;
    return vxm_void_metadata(&graph->owner, info, changes_by(effect, from, info));
}
