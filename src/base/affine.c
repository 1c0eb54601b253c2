/* Affine maps between grids. */
#include "base/affine.h"

#include "base/elementary.h"
#include "base/world.h"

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
        largest *= sqrt(map->m[0][i] * map->m[0][i] + map->m[1][i] * map->m[1][i] + map->m[2][i] * map->m[2][i]);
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
            sizes[column] = vxm_hypot(sizes[column], info->voxel_size[row] * to_old->m[row][column]);
    }
    memcpy(info->voxel_size, sizes, sizeof sizes);
    for (vxm_placement *placement = info->placement; placement < info->placement + 2; placement++) {
        vxm_affine world;
        memcpy(world.m, placement->matrix, sizeof world.m);
        world = vxm_compose(&world, to_old);
        memcpy(placement->matrix, world.m, sizeof world.m);
    }
    set_upright(info);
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

vxm_info vxm_regridded(const vxm_info *info, const vxm_index_map *map, const int64_t size[VXM_AXES])
{
    vxm_info result = *info;
    vxm_affine to_old = {0};
    for (int axis = 0; axis < 3; axis++) {
        to_old.m[axis][map->axis[axis]] = map->sign[axis];
        to_old.m[axis][3] = (double)map->offset[axis];
    }
    memcpy(result.size, size, sizeof result.size);
    vxm_regrid(&result, &to_old);
    return result;
}
