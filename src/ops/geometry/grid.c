/* Affine maps between grids, and the parts of a grid that users name. */
#include "ops/geometry/grid.h"

#include <math.h>
#include <string.h>

vxm_affine vxm_compose(const vxm_affine *outer, const vxm_affine *inner)
{
    vxm_affine both;
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 4; column++) {
            double sum = column == 3 ? outer->m[row][3] : 0;
            for (int k = 0; k < 3; k++)
                sum += outer->m[row][k] * inner->m[k][column];
            both.m[row][column] = sum;
        }
    }
    return both;
}

static double cofactor(const vxm_affine *map, int row, int column)
{
    const double *a = map->m[(row + 1) % 3];
    const double *b = map->m[(row + 2) % 3];
    return a[(column + 1) % 3] * b[(column + 2) % 3] - a[(column + 2) % 3] * b[(column + 1) % 3];
}

bool vxm_invert(const vxm_affine *map, vxm_affine *inverse)
{
    double determinant = 0;
    double largest = 1; /* that columns of these lengths can have */
    for (int i = 0; i < 3; i++) {
        determinant += map->m[0][i] * cofactor(map, 0, i);
        largest *= hypot(hypot(map->m[0][i], map->m[1][i]), map->m[2][i]);
    }
    if (!(fabs(determinant) > 1e-9 * largest))
        return false;
    vxm_affine result = {0};
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 3; column++) {
            result.m[row][column] = cofactor(map, column, row) / determinant;
            result.m[row][3] -= result.m[row][column] * map->m[column][3];
        }
    }
    *inverse = result;
    return true;
}

/* A grid that states no orientation gets none from a flip: it keeps its box, with the axes pointing up again. */
static void set_upright(vxm_info *info)
{
    double origin[3];
    if (!info->origin_only || vxm_origin_of(info, origin))
        return;
    const vxm_placement turned = *vxm_info_placement(info);
    for (int axis = 0; axis < 3; axis++) {
        int row = 0;
        for (int other = 1; other < 3; other++)
            row = fabs(turned.matrix[other][axis]) > fabs(turned.matrix[row][axis]) ? other : row;
        origin[axis] = turned.matrix[row][3] + fmin(turned.matrix[row][axis], 0) * (double)(info->size[axis] - 1);
    }
    vxm_place_at(info, origin);
}

void vxm_regrid(vxm_info *info, const vxm_affine *to_old)
{
    double sizes[3] = {0};
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 3; column++)
            sizes[column] = hypot(sizes[column], info->voxel_size[row] * to_old->m[row][column]);
    }
    memcpy(info->voxel_size, sizes, sizeof sizes);
    for (vxm_placement *form = info->placement; form < info->placement + 2; form++) {
        vxm_affine world;
        memcpy(world.m, form->matrix, sizeof world.m);
        world = vxm_compose(&world, to_old);
        memcpy(form->matrix, world.m, sizeof world.m);
    }
    set_upright(info);
}

/* "A:B", with either end left out, or one index. */
static vxm_status parse_range(vxm_host *host, const char *what, const char *text, int length, int axis, vxm_box *box)
{
    const int64_t size = box->end[axis];
    const char *colon = memchr(text, ':', (size_t)length);
    const int first_length = colon ? (int)(colon - text) : length;
    const vxm_phrase name = vxm_phrase_of("%s along %c", what, "xyzct"[axis]);
    if (first_length || !colon)
        VXM_TRY(vxm_parse_integer(host, axis <= VXM_Z ? name.text : what,
                                  vxm_phrase_of("%.*s", first_length, text).text, 0, size - 1, &box->first[axis]));
    if (!colon)
        box->end[axis] = box->first[axis] + 1;
    else if (first_length + 1 < length)
        VXM_TRY(vxm_parse_integer(host, vxm_phrase_of("the end of %s", axis <= VXM_Z ? name.text : what).text,
                                  vxm_phrase_of("%.*s", length - first_length - 1, colon + 1).text,
                                  box->first[axis] + 1, size, &box->end[axis]));
    return VXM_OK;
}

vxm_status vxm_parse_part(vxm_host *host, const char *region, const char *channel, const char *time, vxm_box *box)
{
    const char *at = region;
    for (int axis = VXM_X; at; axis++) {
        const int length = (int)strcspn(at, ",");
        if (axis > VXM_Z || (axis == VXM_X && !at[length]))
            return VXM_FAIL(host, VXM_ERROR_USAGE, "region is '%s', but must be X0:X1,Y0:Y1,Z0:Z1", region);
        VXM_TRY(parse_range(host, "region", at, length, axis, box));
        at = at[length] ? at + length + 1 : NULL;
    }
    if (channel)
        VXM_TRY(parse_range(host, "channel", channel, (int)strlen(channel), VXM_C, box));
    return time ? parse_range(host, "time", time, (int)strlen(time), VXM_T, box) : VXM_OK;
}

vxm_status vxm_move_grid(vxm_owner *owner, const vxm_index_map *map, const int64_t size[VXM_AXES], vxm_info *info)
{
    const vxm_info old = *info;
    vxm_affine to_old = {0};
    bool shifted = false;
    for (int axis = 0; axis < 3; axis++) {
        to_old.m[axis][map->axis[axis]] = map->sign[axis];
        to_old.m[axis][3] = (double)map->offset[axis];
        shifted |= map->sign[axis] > 0 && map->offset[axis] != 0;
    }
    if (shifted && !vxm_info_placement(info) && info->voxel_size[VXM_X] > 0)
        vxm_place_at(info, (double[3]){0});
    memcpy(info->size, size, sizeof info->size);
    vxm_regrid(info, &to_old);
    return vxm_move_metadata(owner, &old, map, info);
}

vxm_status vxm_info_of_part(vxm_owner *owner, const vxm_box *part, vxm_info *info)
{
    vxm_index_map map = {{0, 1, 2}, {1, 1, 1}, {0}};
    int64_t size[VXM_AXES];
    for (int axis = 0; axis < VXM_AXES; axis++) {
        size[axis] = vxm_side(part, axis);
        map.offset[axis] = part->first[axis];
    }
    return vxm_move_grid(owner, &map, size, info);
}

vxm_affine vxm_world_of(const vxm_info *info)
{
    vxm_affine world = VXM_IDENTITY;
    for (int axis = 0; axis < 3; axis++)
        world.m[axis][axis] = info->voxel_size[axis] > 0 ? info->voxel_size[axis] : 1;
    if (vxm_info_placement(info))
        memcpy(world.m, vxm_info_placement(info)->matrix, sizeof world.m);
    return world;
}

vxm_info vxm_in_unit_of(vxm_graph *graph, const vxm_node *like, const vxm_node *image)
{
    vxm_info info = like->info;
    const vxm_node *with = info.unit ? like : image;
    if (!info.unit != !image->info.unit)
        VXM_WARN(graph->host, "%s states no unit of length; taking it to be %s, as in %s",
                 vxm_node_origin(with == like ? image : like), vxm_unit_names[with->info.unit], vxm_node_origin(with));
    else
        vxm_info_set_unit(&info, image->info.unit);
    return info;
}
