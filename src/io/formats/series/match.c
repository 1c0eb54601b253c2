/* Reading those files of a series whose axes are flipped or exchanged. */
#include "base/grids.h"
#include "io/formats/series/series.h"

#include <string.h>

bool vxm_series_match(const vxm_info *first, const vxm_info *other, bool side_by_side,
                      vxm_series_orientation *orientation)
{
    vxm_index_map moves = VXM_UNMOVED;
    const bool same = vxm_same_grid(first, other, side_by_side);
    *orientation = (vxm_series_orientation){.moved = !same && vxm_is_reoriented(first, other, side_by_side, &moves),
                                            .axis = {0, 1, 2}};
    for (int axis = 0; axis < 3 && orientation->moved; axis++) {
        orientation->axis[moves.axis[axis]] = axis;
        orientation->flipped[moves.axis[axis]] = moves.sign[axis] < 0;
    }
    return same || orientation->moved;
}

int vxm_series_dimension(const vxm_array *first, int dimension, const vxm_array *part,
                         const vxm_series_orientation *orientation)
{
    static const char letters[] = "xyz";
    const char *axis = strchr(letters, first->axes[dimension]);
    if (!orientation->moved || !axis)
        return part->axes[dimension] == first->axes[dimension] ? dimension : -1;
    const char *found = strchr(part->axes, letters[orientation->axis[axis - letters]]);
    return found ? (int)(found - part->axes) : -1;
}

vxm_status vxm_series_read_reoriented(const vxm_array *first, vxm_array *part,
                                      const vxm_series_orientation *orientation, const vxm_slab *slab, vxm_owner *owner,
                                      char *to)
{
    const int64_t bytes = vxm_type_size(part->info.type);
    const int rank = first->rank;
    int64_t steps[VXM_MAX_RANK] = {0}, at[VXM_MAX_RANK] = {0}, from = 0;
    vxm_slab stored = {0};
    char *values;
    for (int d = 0; d < rank; d++)
        stored.count[vxm_series_dimension(first, d, part, orientation)] = slab->count[d];
    for (int d = 0; d < rank; d++) {
        const int own = vxm_series_dimension(first, d, part, orientation);
        const bool flipped = strchr("xyz", first->axes[d]) && orientation->flipped[first->axes[d] - 'x'];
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
