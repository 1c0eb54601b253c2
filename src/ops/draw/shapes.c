/* Points, thin lines, boxes, and capsules, of which a ball is one. */
#include "ops/draw/shapes.h"

#include <math.h>
#include <stdbool.h>

#define SLACK 1e-9 /* so that a voxel exactly on a surface is inside */

typedef struct interval {
    double first, last;
} interval;

static double nearest(double at)
{
    return floor(at + 0.5);
}

/* The voxels of the pen's box along an axis that lie within an interval. False if there are none. */
static bool clip(const vxm_pen *pen, int axis, interval within, int64_t *first, int64_t *end)
{
    const double low = fmax(ceil(within.first), (double)pen->box->first[axis]),
                 high = fmin(floor(within.last), (double)pen->box->end[axis] - 1);
    *first = low <= high ? (int64_t)low : 0;
    *end = low <= high ? (int64_t)high + 1 : 0;
    return low <= high;
}

static vxm_status draw_run(const vxm_pen *pen, interval along, int64_t y, int64_t z)
{
    const vxm_box *box = pen->box;
    int64_t first, end;
    const bool within = y >= box->first[VXM_Y] && y < box->end[VXM_Y] && z >= box->first[VXM_Z] && z < box->end[VXM_Z];
    return within && clip(pen, VXM_X, along, &first, &end) ? pen->run(pen->state, first, end, y, z) : VXM_OK;
}

/* From the voxel of one end to that of the other, one voxel for each step along the longest axis. It is the same from
 * either end. */
static vxm_status draw_thin_line(const vxm_pen *pen, const vxm_shape *line)
{
    int64_t from[3], way[3], first, end;
    int major = VXM_X;
    for (int axis = 0; axis < 3; axis++) {
        from[axis] = (int64_t)nearest(line->from[axis]);
        way[axis] = (int64_t)nearest(line->to[axis]) - from[axis];
        major = fabs((double)way[axis]) > fabs((double)way[major]) ? axis : major;
    }
    const bool backwards = way[major] < 0;
    for (int axis = 0; axis < 3 && backwards; axis++) {
        from[axis] += way[axis];
        way[axis] = -way[axis];
    }
    clip(pen, major, (interval){(double)from[major], (double)(from[major] + way[major])}, &first, &end);
    for (int64_t step = first - from[major]; step < end - from[major]; step++) {
        double at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] = (double)from[axis] + (step ? nearest((double)(way[axis] * step) / (double)way[major]) : 0);
        VXM_TRY(draw_run(pen, (interval){at[VXM_X], at[VXM_X]}, (int64_t)at[VXM_Y], (int64_t)at[VXM_Z]));
    }
    return VXM_OK;
}

/* Where a x^2 + 2 b x + c <= 0, for a >= 0. */
static interval below_zero(double a, double b, double c)
{
    if (a < SLACK * SLACK)
        return c <= 0 ? (interval){-INFINITY, INFINITY} : (interval){INFINITY, -INFINITY};
    const double square = b * b - a * c;
    return square < 0 ? (interval){INFINITY, -INFINITY} : (interval){(-b - sqrt(square)) / a, (-b + sqrt(square)) / a};
}

static interval hull_of(interval a, interval b)
{
    return b.first > b.last ? a : (interval){fmin(a.first, b.first), fmax(a.last, b.last)};
}

/* Along the row at (y, z) of a capsule of radius 1 from the origin to `way`: the balls at its ends, and the cylinder
 * between them. */
static interval capsule_row(const double way[3], double y, double z)
{
    const double square = way[0] * way[0] + way[1] * way[1] + way[2] * way[2], reach = 1 + SLACK;
    const interval ball = below_zero(1, 0, y * y + z * z - reach);
    if (square == 0)
        return ball;
    interval far = below_zero(1, 0, (y - way[1]) * (y - way[1]) + (z - way[2]) * (z - way[2]) - reach);
    far = (interval){far.first + way[0], far.last + way[0]};
    const double along = y * way[1] + z * way[2];
    interval tube = below_zero((way[1] * way[1] + way[2] * way[2]) / square, -way[0] * along / square,
                               y * y + z * z - along * along / square - reach);
    const interval between = way[0] == 0 ? below_zero(0, 0, along * (along - square))
                                         : (interval){fmin(-along / way[0], (square - along) / way[0]),
                                                      fmax(-along / way[0], (square - along) / way[0])};
    tube = (interval){fmax(tube.first, between.first), fmin(tube.last, between.last)};
    return hull_of(hull_of(ball, far), tube);
}

static vxm_status draw_capsule_row(const vxm_pen *pen, const vxm_shape *shape, int64_t y, int64_t z)
{
    const double *from = shape->from, *radius = shape->radius;
    double way[3];
    for (int axis = 0; axis < 3; axis++)
        way[axis] = (shape->to[axis] - from[axis]) / radius[axis];
    const interval row =
        capsule_row(way, ((double)y - from[VXM_Y]) / radius[VXM_Y], ((double)z - from[VXM_Z]) / radius[VXM_Z]);
    return draw_run(pen, (interval){from[VXM_X] + row.first * radius[VXM_X], from[VXM_X] + row.last * radius[VXM_X]}, y,
                    z);
}

/* The walls of a hollow box are as thick as its radius. */
static vxm_status draw_box_row(const vxm_pen *pen, const vxm_shape *shape, const interval bounds[3], int64_t y,
                               int64_t z)
{
    const double *wall = shape->radius;
    bool solid = wall[VXM_X] + wall[VXM_Y] + wall[VXM_Z] == 0;
    for (int axis = VXM_Y; axis <= VXM_Z; axis++) {
        const double at = (double)(axis == VXM_Y ? y : z);
        solid |= at < bounds[axis].first + wall[axis] || at > bounds[axis].last - wall[axis];
    }
    const interval along = bounds[VXM_X];
    const double thickness = ceil(wall[VXM_X]);
    if (solid || along.last - along.first < 2 * thickness)
        return draw_run(pen, along, y, z);
    VXM_TRY(draw_run(pen, (interval){along.first, along.first + thickness - 1}, y, z));
    return draw_run(pen, (interval){along.last - thickness + 1, along.last}, y, z);
}

vxm_status vxm_draw_shape(const vxm_pen *pen, const vxm_shape *shape)
{
    const bool thin = shape->radius[VXM_X] + shape->radius[VXM_Y] + shape->radius[VXM_Z] == 0;
    vxm_shape round = *shape;
    interval bounds[3];
    int64_t first[3], end[3];
    for (int axis = 0; axis < 3; axis++) {
        const double low = fmin(shape->from[axis], shape->to[axis]), high = fmax(shape->from[axis], shape->to[axis]);
        round.radius[axis] = fmax(shape->radius[axis], 0.5);
        const double reach = round.radius[axis] * (1 + SLACK);
        bounds[axis] =
            shape->kind == VXM_BOX ? (interval){nearest(low), nearest(high)} : (interval){low - reach, high + reach};
        if (!clip(pen, axis, bounds[axis], &first[axis], &end[axis]))
            return VXM_OK;
    }
    if (shape->kind != VXM_BOX) /* or a small one between the voxels' centres would be lost */
        VXM_TRY(draw_thin_line(pen, shape));
    if (thin && shape->kind != VXM_BOX)
        return VXM_OK;
    for (int64_t z = first[VXM_Z]; z < end[VXM_Z]; z++) {
        for (int64_t y = first[VXM_Y]; y < end[VXM_Y]; y++)
            VXM_TRY(shape->kind == VXM_BOX ? draw_box_row(pen, shape, bounds, y, z)
                                           : draw_capsule_row(pen, &round, y, z));
    }
    return VXM_OK;
}
