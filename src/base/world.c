/* Comparing and wording grids. */
#include "base/world.h"

#include "base/elementary.h"

#include <math.h>

double vxm_step_along(const vxm_placement *placement, int axis)
{
    return vxm_hypot(vxm_hypot(placement->matrix[0][axis], placement->matrix[1][axis]), placement->matrix[2][axis]);
}

void vxm_set_step(vxm_info *info, int axis, double step)
{
    info->voxel_size[axis] = step;
    for (vxm_placement *placement = info->placement; placement < info->placement + 2; placement++) {
        const double old = vxm_step_along(placement, axis);
        for (int row = 0; row < 3 && old > 0; row++)
            placement->matrix[row][axis] *= step / old;
    }
}

double vxm_voxel_volume(const vxm_info *info)
{
    const vxm_placement *placement = vxm_info_placement(info);
    const double box = info->voxel_size[0] * info->voxel_size[1] * info->voxel_size[2];
    if (!placement || box == 0)
        return box;
    const double(*m)[4] = placement->matrix;
    double determinant = 0;
    for (int i = 0; i < 3; i++)
        determinant += m[0][i] * (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3]);
    /* A matrix that is only turned has the rounding of float32 in it, and the stated sides have not. */
    return fabs(fabs(determinant) - box) > 1e-5 * box ? fabs(determinant) : box;
}

void vxm_place_at(vxm_info *info, const double origin[3])
{
    if (!isfinite(origin[0] + origin[1] + origin[2]))
        return;
    info->origin_only = true;
    info->placement[0] = (vxm_placement){.space = 1};
    for (int axis = 0; axis < 3; axis++) {
        info->placement[0].matrix[axis][axis] = info->voxel_size[axis] > 0 ? info->voxel_size[axis] : 1;
        info->placement[0].matrix[axis][3] = origin[axis];
    }
}

bool vxm_origin_of(const vxm_info *info, double origin[3])
{
    const vxm_placement *placement = vxm_info_placement(info);
    bool upright = true;
    for (int row = 0; placement && row < 3; row++) {
        const double *m = placement->matrix[row];
        upright = upright && fabs(m[(row + 1) % 3]) + fabs(m[(row + 2) % 3]) < 1e-6 * m[row];
    }
    for (int row = 0; row < 3; row++)
        origin[row] = placement && upright ? placement->matrix[row][3] : 0;
    return upright;
}

vxm_phrase vxm_orientation_text(const vxm_placement *placement)
{
    vxm_phrase letters = {"???"};
    for (int pass = 0, rows_taken = 0; pass < 3; pass++) {
        int best = -1;
        double most = -1;
        for (int entry = 0; entry < 9; entry++) {
            const double(*m)[4] = placement->matrix;
            const int column = entry % 3;
            const double share = fabs(m[entry / 3][column]) /
                                 fmax(vxm_hypot(vxm_hypot(m[0][column], m[1][column]), m[2][column]), 1e-300);
            if (letters.text[column] == '?' && !(rows_taken >> entry / 3 & 1) && share > most) {
                most = share;
                best = entry;
            }
        }
        if (best < 0)
            break;
        letters.text[best % 3] = (placement->matrix[best / 3][best % 3] < 0 ? "LPI" : "RAS")[best / 3];
        rows_taken |= 1 << best / 3;
    }
    return letters;
}

vxm_phrase vxm_grid_text(const vxm_info *info)
{
    const vxm_placement *placement = vxm_info_placement(info);
    const double *sizes = info->voxel_size;
    vxm_phrase grid = vxm_size_text((int64_t[]){info->size[VXM_X], info->size[VXM_Y], info->size[VXM_Z], 1, 1});
    const bool cubes = sizes[0] == sizes[1] && sizes[0] == sizes[2];
    for (int axis = 0; axis < (cubes ? 1 : 3) && sizes[0] > 0; axis++)
        vxm_append(grid.text, sizeof grid.text, sizes[axis] > 0 ? "%s%g" : "%s?", axis ? "x" : " at ", sizes[axis]);
    if (sizes[0] > 0 && info->unit)
        vxm_append(grid.text, sizeof grid.text, " %s", vxm_unit_names[info->unit]);
    if (!placement)
        return grid;
    const double(*m)[4] = placement->matrix;
    vxm_append(grid.text, sizeof grid.text, ", %s, origin %g,%g,%g", vxm_orientation_text(placement).text,
               m[0][3] + 0.0, m[1][3] + 0.0, m[2][3] + 0.0);
    const bool turned = m[0][1] != 0 || m[0][2] != 0 || m[1][0] != 0 || m[1][2] != 0 || m[2][0] != 0 || m[2][1] != 0;
    for (int row = 0; row < 3 && turned; row++)
        vxm_append(grid.text, sizeof grid.text, "%s%.4g %.4g %.4g", row ? " / " : ", matrix ", m[row][0] + 0.0,
                   m[row][1] + 0.0, m[row][2] + 0.0);
    return grid;
}
