/* Reorienting a volume for the grid of another, or refusing it. */
#include "ops/geometry/match.h"

#include "ops/geometry/wide.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static int detail_of(const vxm_node *node)
{
    if (!node)
        return -1;
    return 4 * vxm_is_oriented(&node->info) + 2 * (vxm_info_placement(&node->info) != NULL) +
           (node->info.voxel_size[VXM_X] > 0);
}

const vxm_node *vxm_better_placed(const vxm_node *first, const vxm_node *other)
{
    return detail_of(other) > detail_of(first) ? other : first;
}

vxm_status vxm_reorient(vxm_graph *graph, const vxm_index_map *moves, bool on_host, vxm_node **volume)
{
    const vxm_node *stored = *volume;
    const vxm_info turned = vxm_reoriented(&stored->info, moves);
    graph->revised = true;
    vxm_notify(graph->runtime, VXM_NOTE, "%s is stored as %s; taking it as %s, like the first input",
               vxm_node_origin(stored), vxm_orientation_text(vxm_info_placement(&stored->info)).text,
               vxm_orientation_text(vxm_info_placement(&turned)).text);
    rearrange_params params = VXM_IN_PLACE;
    for (int axis = 0; axis < 3; axis++) {
        params.axis[axis] = moves->axis[axis];
        params.sign[axis] = moves->sign[axis];
        params.offset[axis] = (int32_t)moves->offset[axis];
    }
    return vxm_rearrange(graph, VXM_REORIENT, *volume, &params, turned.size, on_host, volume);
}

/* As when a mask has the voxel size that its program gives by default. */
static bool differ_in_voxel_size_alone(const vxm_info *a, const vxm_info *b)
{
    return vxm_same_size(a, b) && !(vxm_is_oriented(a) && vxm_is_oriented(b)) && !vxm_same_grid(a, b, true);
}

static vxm_status refuse(const vxm_node *first, const vxm_node *other, bool could_pair)
{
    const char *name = vxm_node_origin(other), *model = vxm_node_origin(first);
    char cure[VXM_MESSAGE_SIZE] = "";
    if (differ_in_voxel_size_alone(&first->info, &other->info))
        vxm_append(cure, sizeof cure, "If one of these voxel sizes is wrong, state the right one with --voxel-size. ");
    if (other->graph->from_files && first->graph->from_files)
        vxm_append(cure, sizeof cure, "To resample it: voxmill resample %s NEW --like %s%s", name, model,
                   other->info.kind == VXM_INTENSITIES ? "" : " --interpolation nearest");
    else
        vxm_append(cure, sizeof cure, "Resample it like the first");
    if ((first->info.size[VXM_Z] == 1) != (other->info.size[VXM_Z] == 1) &&
        memcmp(first->info.size, other->info.size, 2 * sizeof *first->info.size) == 0)
        snprintf(cure, sizeof cure, "Take one plane of the stack with crop, or all its planes in one with project");
    return VXM_FAIL(first->graph->runtime, VXM_ERROR_INPUT, "%s is %s, but %s is %s. %s%s", name,
                    vxm_grid_text(&other->info).text, model, vxm_grid_text(&first->info).text, cure,
                    could_pair ? ". Or, if they do match voxel for voxel, add --pair-by index" : "");
}

static const vxm_info *grid_as_read(const vxm_node *node)
{
    return node->graph->as_read.size[VXM_X] ? &node->graph->as_read : &node->info;
}

vxm_status vxm_match_grid(vxm_graph *graph, const vxm_node *first, bool side_by_side, vxm_node **other)
{
    const vxm_info *a = &first->info, *b = &(*other)->info;
    const bool moved = first->graph->moved || (*other)->graph->moved;
    vxm_index_map moves;
    const bool by_index = vxm_pairs_by_index(graph);
    if (by_index && differ_in_voxel_size_alone(a, b))
        vxm_notify(graph->runtime, VXM_NOTE,
                   "the voxel size of %s applies, and not that of %s; --voxel-size states another",
                   vxm_node_origin(first), vxm_node_origin(*other));
    if (by_index || vxm_same_grid(a, b, side_by_side))
        return VXM_OK;
    /* What a step did was meant; but it does not excuse files that were mirrored to begin with. */
    if (moved && (!vxm_find_reorientation(grid_as_read(first), grid_as_read(*other), &moves) ||
                  !vxm_find_reorientation(a, b, &moves)))
        return VXM_OK;
    if (vxm_is_reoriented(a, b, side_by_side, &moves))
        return vxm_reorient(graph, &moves, false, other);
    return refuse(first, *other, side_by_side || vxm_same_size(a, b));
}

static bool needs_reorienting(const vxm_graph *graph, const vxm_node *first, const vxm_node *other,
                              vxm_index_map *moves)
{
    const bool moved = first->graph->moved || other->graph->moved;
    if (vxm_pairs_by_index(graph) ||
        (moved && !vxm_find_reorientation(grid_as_read(first), grid_as_read(other), moves)))
        return false;
    return vxm_find_reorientation(&first->info, &other->info, moves);
}

vxm_status vxm_match_orientation(vxm_graph *graph, const vxm_node *first, vxm_node **other)
{
    vxm_index_map moves;
    return needs_reorienting(graph, first, *other, &moves) ? vxm_reorient(graph, &moves, false, other) : VXM_OK;
}

vxm_status vxm_orient_repeated(vxm_graph *graph, const vxm_node *first, vxm_node **other)
{
    vxm_index_map moves;
    if (!needs_reorienting(graph, first, *other, &moves))
        return VXM_OK;
    const vxm_info turned = vxm_reoriented(&(*other)->info, &moves);
    return vxm_is_repeated(&first->info, &turned) ? vxm_reorient(graph, &moves, false, other) : VXM_OK;
}

bool vxm_is_repeated(const vxm_info *a, const vxm_info *b)
{
    for (int axis = 0; axis < 3; axis++) {
        if (a->size[axis] != b->size[axis] && a->size[axis] > 1 && b->size[axis] > 1)
            return false;
    }
    return !vxm_same_size(a, b);
}

vxm_status vxm_match_repeated(vxm_graph *graph, const vxm_node *first, const vxm_node *other)
{
    const vxm_info *a = &first->info, *b = &other->info;
    vxm_index_map moves;
    bool differ = vxm_find_reorientation(a, b, &moves);
    for (int axis = 0; axis < 3 && a->unit && b->unit; axis++) {
        const double ours = a->voxel_size[axis], theirs = vxm_length_in(b->voxel_size[axis], b->unit, a->unit);
        differ |= a->size[axis] > 1 && b->size[axis] > 1 && ours > 0 && theirs > 0 && fabs(ours - theirs) > 1e-3 * ours;
    }
    if (!differ || vxm_pairs_by_index(graph) || first->graph->moved || other->graph->moved)
        return VXM_OK;
    return refuse(first, other, true);
}

vxm_status vxm_match_within(vxm_graph *graph, const vxm_node *first, vxm_node **other)
{
    VXM_TRY(vxm_match_grid(graph, first, false, other));
    return vxm_same_size(&first->info, &(*other)->info) ? VXM_OK : refuse(first, *other, false);
}

vxm_status vxm_match_volume(vxm_owner *owner, const vxm_node *first, vxm_node **other)
{
    static const char *const no_parameters[] = {NULL};
    vxm_graph *graph;
    VXM_TRY(vxm_graph_create(first->graph->engine, &graph));
    VXM_TRY(vxm_defer(owner, vxm_graph_release, graph));
    graph->operation = VXM_REORIENT;
    graph->arguments = no_parameters;
    graph->from_files = true;
    VXM_TRY(vxm_graph_take(graph, *other));
    VXM_TRY(vxm_match_within(graph, first, other));
    graph->result = *other;
    return VXM_OK;
}
