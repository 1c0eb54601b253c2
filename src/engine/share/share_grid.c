/* The grid is the one whose largest box, with a likely halo, is smallest. */
#include "engine/share/share_grid.h"

#include <math.h>
#include <string.h>

enum { LIKELY_HALO = 48, LONG_SIDE = 256, ALIGNED = 16 };

/* Short rows are slower to read, so a cut along x counts double. */
static double side_with_halo(int64_t size, int64_t count, int axis)
{
    const double halo = fmin(LIKELY_HALO, (double)size / 16) * (axis == VXM_X ? 2 : 1);
    return (double)vxm_divide_up(size, count) + (double)VXM_MIN(count - 1, 2) * halo;
}

vxm_share_grid vxm_choose_share_grid(const int64_t size[VXM_AXES], const vxm_dependence *reads, int parts)
{
    vxm_share_grid grid = {.count = {1, 1, 1}, .unit = {1, VXM_MAX(reads->grain, 1), 1}};
    int64_t most[3];
    double least = INFINITY;
    memcpy(grid.size, size, sizeof grid.size);
    for (int axis = 0; axis < 3; axis++)
        most[axis] = reads->whole[axis] ? 1 : vxm_divide_up(size[axis], grid.unit[axis]);
    for (int64_t x = 1; x <= VXM_MIN(parts, most[VXM_X]); x++) {
        for (int64_t y = 1; y <= VXM_MIN(parts / x, most[VXM_Y]); y++) {
            const int64_t count[3] = {x, y, VXM_MIN(parts / (x * y), most[VXM_Z])};
            double voxels = 1;
            for (int axis = 0; axis < 3; axis++)
                voxels *= side_with_halo(size[axis], count[axis], axis);
            if (voxels < least)
                memcpy(grid.count, count, sizeof count);
            least = fmin(least, voxels);
        }
    }
    for (int axis = 0; axis < 3; axis++)
        grid.unit[axis] *= most[axis] / grid.count[axis] >= LONG_SIDE ? ALIGNED : 1;
    return grid;
}

int vxm_share_count(const vxm_share_grid *grid)
{
    return (int)(grid->count[VXM_X] * grid->count[VXM_Y] * grid->count[VXM_Z]);
}

vxm_box vxm_share_box(const vxm_share_grid *grid, int part)
{
    vxm_box box = vxm_box_of(grid->size);
    if (part >= vxm_share_count(grid))
        return (vxm_box){0};
    for (int64_t axis = 0, rest = part; axis < 3; rest /= grid->count[axis++]) {
        const int64_t count = grid->count[axis], unit = grid->unit[axis], units = vxm_divide_up(grid->size[axis], unit);
        box.first[axis] = units * (rest % count) / count * unit;
        box.end[axis] = VXM_MIN(units * (rest % count + 1) / count * unit, grid->size[axis]);
    }
    return box;
}
