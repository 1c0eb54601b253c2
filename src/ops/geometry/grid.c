/* The parts of a grid that users name, and moving a grid with its voxels. */
#include "ops/geometry/grid.h"

#include <string.h>

/* "A:B", with either end left out, or one index. */
static vxm_status parse_range(vxm_runtime *runtime, const char *what, const char *text, int length, int axis,
                              vxm_box *box)
{
    const int64_t size = box->end[axis];
    const char *colon = memchr(text, ':', (size_t)length);
    const int first_length = colon ? (int)(colon - text) : length;
    const vxm_phrase name = vxm_phrase_of("%s along %c", what, "xyzct"[axis]);
    if (first_length || !colon)
        VXM_TRY(vxm_parse_integer(runtime, axis <= VXM_Z ? name.text : what,
                                  vxm_phrase_of("%.*s", first_length, text).text, 0, size - 1, &box->first[axis]));
    if (!colon)
        box->end[axis] = box->first[axis] + 1;
    else if (first_length + 1 < length)
        VXM_TRY(vxm_parse_integer(runtime, vxm_phrase_of("the end of %s", axis <= VXM_Z ? name.text : what).text,
                                  vxm_phrase_of("%.*s", length - first_length - 1, colon + 1).text,
                                  box->first[axis] + 1, size, &box->end[axis]));
    return VXM_OK;
}

vxm_status vxm_parse_part(vxm_runtime *runtime, const char *region, const char *channel, const char *time, vxm_box *box)
{
    const char *at = region;
    for (int axis = VXM_X; at; axis++) {
        const int length = (int)strcspn(at, ",");
        if (axis > VXM_Z || (axis == VXM_X && !at[length]))
            return VXM_FAIL(runtime, VXM_ERROR_USAGE, "region is '%s', but must be X0:X1,Y0:Y1,Z0:Z1", region);
        VXM_TRY(parse_range(runtime, "region", at, length, axis, box));
        at = at[length] ? at + length + 1 : NULL;
    }
    if (channel)
        VXM_TRY(parse_range(runtime, "channel", channel, (int)strlen(channel), VXM_C, box));
    return time ? parse_range(runtime, "time", time, (int)strlen(time), VXM_T, box) : VXM_OK;
}

vxm_status vxm_move_grid(vxm_owner *owner, const vxm_index_map *map, const int64_t size[VXM_AXES], vxm_info *info)
{
    const vxm_info old = *info;
    bool shifted = false;
    for (int axis = 0; axis < 3; axis++)
        shifted |= map->sign[axis] > 0 && map->offset[axis] != 0;
    if (shifted && !vxm_info_placement(info) && info->voxel_size[VXM_X] > 0)
        vxm_place_at(info, (double[3]){0});
    *info = vxm_regridded(info, map, size);
    return vxm_move_metadata(owner, &old, map, info);
}

vxm_status vxm_info_of_part(vxm_owner *owner, const vxm_box *part, vxm_info *info)
{
    vxm_index_map map = VXM_UNMOVED;
    int64_t size[VXM_AXES];
    for (int axis = 0; axis < VXM_AXES; axis++) {
        size[axis] = vxm_side(part, axis);
        map.offset[axis] = part->first[axis];
    }
    return vxm_move_grid(owner, &map, size, info);
}

vxm_info vxm_in_unit_of(vxm_graph *graph, const vxm_node *like, const vxm_node *image)
{
    vxm_info info = like->info;
    const vxm_node *with = info.unit ? like : image;
    if (!info.unit != !image->info.unit)
        VXM_WARN(graph->runtime, "%s states no unit of length; taking it to be %s, as in the other image",
                 vxm_node_origin(with == like ? image : like), vxm_unit_names[with->info.unit]);
    else
        vxm_info_set_unit(&info, image->info.unit);
    return info;
}
