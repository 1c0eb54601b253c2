/* Comparing grids in the indices of the first. */
#include "base/grids.h"

#include "base/world.h"

#include <math.h>
#include <string.h>

/* Headers hold single precision, and some tools round further: a voxel size is often typed to three digits. */
#define ORIGIN_SLACK 0.02 /* voxels */
#define MATRIX_SLACK 1e-3
#define SIZE_SLACK 5e-3

bool vxm_is_oriented(const vxm_info *info)
{
    return vxm_info_placement(info) && !info->origin_only;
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

bool vxm_find_reorientation(const vxm_info *like, const vxm_info *info, vxm_index_map *moves)
{
    vxm_affine map;
    unsigned taken = 0;
    *moves = VXM_UNMOVED;
    if (!vxm_is_oriented(like) || !vxm_is_oriented(info) || !find_index_map(like, info, &map))
        return false;
    for (int axis = 0; axis < 3; axis++) {
        int along = 0;
        for (int other = 1; other < 3; other++)
            along = fabs(map.m[axis][other]) > fabs(map.m[axis][along]) ? other : along;
        taken |= 1U << along;
        moves->axis[axis] = along;
        moves->sign[axis] = map.m[axis][along] < 0 && info->size[axis] > 1 ? -1 : 1;
        moves->offset[axis] = moves->sign[axis] < 0 ? info->size[axis] - 1 : 0;
    }
    bool moved = false;
    for (int axis = 0; axis < 3; axis++)
        moved |= moves->axis[axis] != axis || moves->sign[axis] < 0;
    return taken == 7 && moved;
}

vxm_info vxm_reoriented(const vxm_info *info, const vxm_index_map *moves)
{
    int64_t size[VXM_AXES] = {[VXM_C] = info->size[VXM_C], info->size[VXM_T]};
    for (int axis = 0; axis < 3; axis++)
        size[moves->axis[axis]] = info->size[axis];
    return vxm_regridded(info, moves, size);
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

bool vxm_same_grid(const vxm_info *a, const vxm_info *given, bool side_by_side)
{
    const vxm_info b = in_unit_of(a, given);
    vxm_affine map;
    const bool placed = can_compare_placements(a, &b) && find_index_map(a, &b, &map);
    const double slack = vxm_is_oriented(a) && vxm_is_oriented(&b) ? MATRIX_SLACK : SIZE_SLACK;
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

bool vxm_same_size(const vxm_info *a, const vxm_info *b)
{
    return memcmp(a->size, b->size, 3 * sizeof *a->size) == 0;
}

bool vxm_is_reoriented(const vxm_info *like, const vxm_info *info, bool side_by_side, vxm_index_map *moves)
{
    if (!vxm_find_reorientation(like, info, moves))
        return false;
    const vxm_info turned = vxm_reoriented(info, moves);
    return (side_by_side || vxm_same_size(like, &turned)) && vxm_same_grid(like, &turned, side_by_side);
}
