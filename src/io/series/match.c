/* Whether the files of a series lie on one grid, and reading those whose axes are flipped or exchanged. */
#include "io/series/series.h"

#include <math.h>
#include <string.h>

/* Headers hold single precision, and a voxel size is often typed to three digits. */
#define ORIGIN_SLACK 0.02 /* voxels */
#define MATRIX_SLACK 1e-3
#define SIZE_SLACK 5e-3

static bool is_oriented(const vxm_info *info)
{
    return vxm_info_placement(info) && !info->origin_only;
}

static bool same_sides(const vxm_info *a, const vxm_info *b)
{
    bool same = true;
    for (int axis = 0; axis < 3; axis++) {
        if (a->size[axis] > 1 && a->voxel_size[axis] > 0 && b->voxel_size[axis] > 0)
            same &= fabs(a->voxel_size[axis] - b->voxel_size[axis]) <= SIZE_SLACK * a->voxel_size[axis];
    }
    return same;
}

static bool lies_on(const vxm_info *first, const vxm_info *other, const vxm_series_turn *turn, bool any_origin)
{
    const vxm_placement *p = vxm_info_placement(first);
    const vxm_placement *q = vxm_info_placement(other);
    const double slack = is_oriented(first) && is_oriented(other) ? MATRIX_SLACK : SIZE_SLACK;
    const double finest = fmin(vxm_step_along(p, VXM_X), vxm_step_along(p, VXM_Y));
    bool same = true;
    for (int row = 0; row < 3; row++) {
        double origin = q->matrix[row][3];
        for (int axis = 0; axis < 3; axis++) {
            const double step = q->matrix[row][turn->axis[axis]];
            const int64_t size = other->size[turn->axis[axis]];
            same &= size == first->size[axis];
            if (size > 1)
                same &= fabs(p->matrix[row][axis] - (turn->flipped[axis] ? -step : step)) <=
                        slack * vxm_step_along(p, axis);
            origin += turn->flipped[axis] ? step * (double)(size - 1) : 0;
        }
        same &= any_origin || fabs(origin - p->matrix[row][3]) <= ORIGIN_SLACK * finest;
    }
    return same;
}

bool vxm_series_match(const vxm_info *first, vxm_info other, bool any_origin, vxm_series_turn *turn)
{
    static const int orders[6][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    const bool oriented = is_oriented(first) && is_oriented(&other);
    double origin[3];
    if (first->unit)
        vxm_info_set_unit(&other, first->unit);
    for (int way = 0; oriented && way < 48; way++) {
        *turn = (vxm_series_turn){.moved = way > 0};
        for (int axis = 0; axis < 3; axis++) {
            turn->axis[axis] = orders[way / 8][axis];
            turn->flipped[axis] = way >> axis & 1;
        }
        if (lies_on(first, &other, turn, any_origin))
            return true;
    }
    *turn = (vxm_series_turn){.axis = {0, 1, 2}};
    const bool placed = vxm_info_placement(first) && vxm_info_placement(&other) && vxm_origin_of(first, origin) &&
                        vxm_origin_of(&other, origin);
    return !oriented && same_sides(first, &other) && (!placed || lies_on(first, &other, turn, any_origin));
}

int vxm_series_dimension(const vxm_array *first, int dimension, const vxm_array *part, const vxm_series_turn *turn)
{
    static const char letters[] = "xyz";
    const char *axis = strchr(letters, first->axes[dimension]);
    if (!turn->moved || !axis)
        return part->axes[dimension] == first->axes[dimension] ? dimension : -1;
    const char *found = strchr(part->axes, letters[turn->axis[axis - letters]]);
    return found ? (int)(found - part->axes) : -1;
}

vxm_status vxm_series_read_turned(const vxm_array *first, vxm_array *part, const vxm_series_turn *turn,
                                  const vxm_slab *slab, vxm_owner *owner, char *to)
{
    const int64_t bytes = vxm_type_size(part->info.type);
    const int rank = first->rank;
    int64_t steps[VXM_MAX_RANK] = {0}, at[VXM_MAX_RANK] = {0}, from = 0;
    vxm_slab stored = {0};
    char *values;
    for (int d = 0; d < rank; d++)
        stored.count[vxm_series_dimension(first, d, part, turn)] = slab->count[d];
    for (int d = 0; d < rank; d++) {
        const int own = vxm_series_dimension(first, d, part, turn);
        const bool flipped = strchr("xyz", first->axes[d]) && turn->flipped[first->axes[d] - 'x'];
        const int64_t step = bytes * vxm_slab_values(&stored, rank) / vxm_slab_values(&stored, own + 1);
        stored.first[own] = flipped ? first->shape[d] - slab->first[d] - slab->count[d] : slab->first[d];
        steps[d] = flipped ? -step : step;
        from += flipped ? step * (slab->count[d] - 1) : 0;
    }
    VXM_NEW(owner, values, vxm_slab_values(slab, rank) * bytes);
    VXM_TRY(part->read(part, &stored, values));
    for (int64_t left = vxm_slab_values(slab, rank); left > 0; left--, to += bytes) {
        memcpy(to, values + from, (size_t)bytes);
        for (int d = rank - 1; d >= 0; at[d--] = 0) {
            from += steps[d];
            if (++at[d] < slab->count[d])
                break;
            from -= steps[d] * slab->count[d];
        }
    }
    return VXM_OK;
}
