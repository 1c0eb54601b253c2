/* Comparing two grids, and reorienting one or refusing it. */
#include "ops/geometry/match.h"

#include "engine/engine.h"
#include "ops/geometry/wide.h"

#include <math.h>

/* Headers hold single precision, and some tools round further: a voxel size is often typed to three digits. */
#define ORIGIN_SLACK 0.02 /* voxels */
#define MATRIX_SLACK 1e-3
#define SIZE_SLACK 5e-3

static bool is_oriented(const vxm_info *info)
{
    return vxm_info_placement(info) && !info->origin_only;
}

static int detail_of(const vxm_node *node)
{
    if (!node)
        return -1;
    return 4 * is_oriented(&node->info) + 2 * (vxm_info_placement(&node->info) != NULL) +
           (node->info.voxel_size[VXM_X] > 0);
}

const vxm_node *vxm_better_placed(const vxm_node *first, const vxm_node *other)
{
    return detail_of(other) > detail_of(first) ? other : first;
}

static vxm_info in_unit_of(const vxm_info *like, const vxm_info *info)
{
    vxm_info restated = *info;
    if (like->unit)
        vxm_info_set_unit(&restated, like->unit);
    return restated;
}

/* From the indices of `from` to those of `to`. */
static bool find_index_map(const vxm_info *from, const vxm_info *to, vxm_affine *map)
{
    const vxm_info other = in_unit_of(from, to);
    const vxm_affine to_world = vxm_world_of(from), world = vxm_world_of(&other);
    if (!vxm_invert(&world, map))
        return false;
    *map = vxm_compose(map, &to_world);
    return true;
}

/* The flips and exchanges that bring the axes of `info` nearest to those of `like`. */
static bool find_moves(const vxm_info *like, const vxm_info *info, rearrange_params *moves)
{
    vxm_affine map;
    unsigned taken = 0;
    *moves = (rearrange_params)VXM_IN_PLACE;
    if (!is_oriented(like) || !is_oriented(info) || !find_index_map(like, info, &map))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        int along = 0;
        for (int other = 1; other < 3; other++)
            along = fabs(map.m[axis][other]) > fabs(map.m[axis][along]) ? other : along;
        taken |= 1U << along;
        moves->axis[axis] = along;
        moves->sign[axis] = map.m[axis][along] < 0 && info->size[axis] > 1 ? -1 : 1;
        moves->offset[axis] = moves->sign[axis] < 0 ? (int32_t)info->size[axis] - 1 : 0;
    }
    bool moved = false;
    for (int axis = 0; axis < 3; axis++)
        moved |= moves->axis[axis] != axis || moves->sign[axis] < 0;
    return taken == 7 && moved;
}

static vxm_info reoriented(const vxm_info *info, const rearrange_params *moves)
{
    vxm_info result = *info;
    vxm_affine to_old = {0};
    for (int axis = 0; axis < 3; axis++) {
        result.size[moves->axis[axis]] = info->size[axis];
        to_old.m[axis][moves->axis[axis]] = moves->sign[axis];
        to_old.m[axis][3] = moves->offset[axis];
    }
    vxm_regrid(&result, &to_old);
    return result;
}

/* An axis counts if both have extent along it, and know their voxel size there. */
static bool counts(const vxm_info *a, const vxm_info *b, int axis)
{
    const bool unknown_alone = (a->voxel_size[axis] > 0) != (b->voxel_size[axis] > 0);
    return (a->size[axis] > 1 || b->size[axis] > 1) && !unknown_alone;
}

/* An origin alone says nothing beside axes that are turned or flipped. */
static bool can_compare_placements(const vxm_info *a, const vxm_info *b)
{
    double origin[3];
    if (!vxm_info_placement(a) || !vxm_info_placement(b))
        return false;
    return a->origin_only == b->origin_only || (vxm_origin_of(a, origin) && vxm_origin_of(b, origin));
}

static bool same_grid(const vxm_info *a, const vxm_info *given, bool side_by_side)
{
    const vxm_info b = in_unit_of(a, given);
    vxm_affine map;
    const bool placed = can_compare_placements(a, &b) && find_index_map(a, &b, &map);
    const double slack = is_oriented(a) && is_oriented(&b) ? MATRIX_SLACK : SIZE_SLACK;
    bool same = true;
    for (int axis = 0; axis < 3; axis++) {
        if (!counts(a, &b, axis))
            continue;
        same &= fabs(a->voxel_size[axis] - b.voxel_size[axis]) <= slack * a->voxel_size[axis];
        for (int row = 0; row < 3 && placed; row++)
            same &= fabs(map.m[row][axis] - (row == axis)) <= slack;
        same &= !placed || side_by_side || fabs(map.m[axis][3]) <= ORIGIN_SLACK;
    }
    return same;
}

bool vxm_same_grid(const vxm_info *a, const vxm_info *b)
{
    return same_grid(a, b, false);
}

static bool same_size(const vxm_info *a, const vxm_info *b)
{
    return memcmp(a->size, b->size, 3 * sizeof *a->size) == 0;
}

static bool matches_when_reoriented(const vxm_info *like, const vxm_info *info, bool side_by_side,
                                    rearrange_params *moves)
{
    if (!find_moves(like, info, moves))
        return false;
    const vxm_info turned = reoriented(info, moves);
    return (side_by_side || same_size(like, &turned)) && same_grid(like, &turned, side_by_side);
}

bool vxm_is_reoriented(const vxm_info *like, const vxm_info *info, rearrange_params *moves)
{
    return matches_when_reoriented(like, info, false, moves);
}

vxm_status vxm_reorient(vxm_graph *graph, const rearrange_params *moves, bool on_host, vxm_node **volume)
{
    const vxm_node *stored = *volume;
    const vxm_info turned = reoriented(&stored->info, moves);
    graph->revised = true;
    vxm_notify(graph->host, VXM_NOTE, "%s is stored as %s; taking it as %s, like the first input",
               vxm_node_origin(stored), vxm_orientation_text(vxm_info_placement(&stored->info)).text,
               vxm_orientation_text(vxm_info_placement(&turned)).text);
    return vxm_rearrange(graph, VXM_REORIENT, *volume, moves, turned.size, on_host, volume);
}

static vxm_status refuse(const vxm_node *first, const vxm_node *other, bool could_pair)
{
    const char *name = vxm_node_origin(other), *model = vxm_node_origin(first);
    return VXM_FAIL(first->graph->host, VXM_ERROR_INPUT,
                    "%s is %s, but %s is %s. Resample it: voxmill resample %s new.nii --like %s%s%s", name,
                    vxm_grid_text(&other->info).text, model, vxm_grid_text(&first->info).text, name, model,
                    other->info.kind == VXM_INTENSITIES ? "" : " --interpolation nearest",
                    could_pair ? ". Or, if they do match voxel for voxel, add --pair-by index" : "");
}

static const vxm_info *grid_as_read(const vxm_node *node)
{
    return node->graph->as_read ? node->graph->as_read : &node->info;
}

vxm_status vxm_match_grid(vxm_graph *graph, const vxm_node *first, bool side_by_side, vxm_node **other)
{
    const vxm_info *a = &first->info, *b = &(*other)->info;
    const bool moved = first->graph->moved || (*other)->graph->moved;
    rearrange_params moves;
    if (graph->engine->settings.pair_by_index || same_grid(a, b, side_by_side))
        return VXM_OK;
    /* What a step did was meant; but it does not excuse files that were mirrored to begin with. */
    if (moved && (!find_moves(grid_as_read(first), grid_as_read(*other), &moves) || !find_moves(a, b, &moves)))
        return VXM_OK;
    if (matches_when_reoriented(a, b, side_by_side, &moves))
        return vxm_reorient(graph, &moves, false, other);
    return refuse(first, *other, side_by_side || same_size(a, b));
}

vxm_status vxm_match_volume(vxm_owner *owner, const vxm_node *first, vxm_node **other)
{
    static const char *const no_parameters[] = {NULL};
    vxm_graph *graph;
    VXM_TRY(vxm_graph_create(first->graph->engine, &graph));
    VXM_TRY(vxm_defer(owner, vxm_graph_release, graph));
    VXM_NEW(&graph->owner, graph->taken, 1); /* NOLINT(bugprone-sizeof-expression) */
    graph->operation = VXM_REORIENT;
    graph->recipe = no_parameters;
    graph->from_files = true;
    VXM_TRY(vxm_graph_take(graph, *other));
    VXM_TRY(vxm_match_grid(graph, first, false, other));
    return same_size(&first->info, &(*other)->info) ? VXM_OK : refuse(first, *other, false);
}
