/* Each direction of the grid stands for those that are nearer to it than to any other (Ohser and Muecklich 2000). Its
 * lines are a voxel's volume apart, over the length of its step. */
#include "ops/measure/crofton.h"

#include "base/elementary.h"

enum { CENTRE = 13, MOST_CORNERS = 32 };

typedef struct vector {
    double of[3];
} vector;

static double dot(vector a, vector b)
{
    return a.of[0] * b.of[0] + a.of[1] * b.of[1] + a.of[2] * b.of[2];
}

static vector cross(vector a, vector b)
{
    return (vector){{a.of[1] * b.of[2] - a.of[2] * b.of[1], a.of[2] * b.of[0] - a.of[0] * b.of[2],
                     a.of[0] * b.of[1] - a.of[1] * b.of[0]}};
}

/* The direction of u a + v b. */
static vector blend(double u, vector a, double v, vector b)
{
    for (int i = 0; i < 3; i++)
        a.of[i] = u * a.of[i] + v * b.of[i];
    const double length = sqrt(dot(a, a));
    return (vector){{a.of[0] / length, a.of[1] / length, a.of[2] / length}};
}

static vector step_to(const vxm_scale *scale, int near)
{
    const int offsets[] = {near % 3 - 1, near / 3 % 3 - 1, near / 9 - 1};
    vector step = {{0}};
    for (int axis = 0; axis < 3; axis++) {
        for (int i = 0; i < 3; i++)
            step.of[i] += offsets[axis] * scale->edge[axis][i];
    }
    return step;
}

/* Keeps the part of a spherical polygon that is nearer to `own` than to `other`. */
static int cut(vector *corners, int count, vector own, vector other)
{
    const vector towards = blend(1, own, -1, other);
    vector kept[MOST_CORNERS];
    int left = 0;
    for (int i = 0; i < count && left + 2 <= MOST_CORNERS; i++) {
        const vector next = corners[(i + 1) % count];
        const double here = dot(corners[i], towards), there = dot(next, towards);
        if (here >= 0)
            kept[left++] = corners[i];
        if (here * there < 0)
            kept[left++] = blend(fabs(there), corners[i], fabs(here), next);
    }
    for (int i = 0; i < left; i++)
        corners[i] = kept[i];
    return left;
}

/* Of its Voronoi cell on the sphere, from triangles by the formula of Van Oosterom and Strackee. */
static double solid_angle(const vector directions[27], int near)
{
    const vector own = directions[near],
                 aside = blend(1, cross(own, directions[near == CENTRE - 1 ? CENTRE + 3 : CENTRE + 1]), 0, own),
                 third = cross(own, aside);
    vector corners[MOST_CORNERS] = {blend(1e-6, own, 1, aside), blend(1e-6, own, 1, third), blend(1e-6, own, -1, aside),
                                    blend(1e-6, own, -1, third)};
    int count = 4;
    double angle = 0;
    for (int other = 0; other < 27; other++)
        count = other == near || other == CENTRE ? count : cut(corners, count, own, directions[other]);
    for (int i = 0; i < count; i++) {
        const vector a = corners[i], b = corners[(i + 1) % count];
        angle += 2 * vxm_atan2(fabs(dot(own, cross(a, b))), 1 + dot(own, a) + dot(a, b) + dot(b, own));
    }
    return angle;
}

/* In a plane: half of the way to the direction on either side. */
static double plane_angle(const vector directions[27], int near)
{
    static const int ring[] = {12, 9, 10, 11, 14, 17, 16, 15};
    double angle = 0;
    for (int i = 0; i < VXM_COUNT(ring); i++) {
        const int next = ring[(i + 1) % VXM_COUNT(ring)];
        const vector a = directions[ring[i]], b = directions[next];
        angle += ring[i] == near || next == near ? vxm_atan2(fabs(cross(a, b).of[2]), dot(a, b)) / 2 : 0;
    }
    return angle;
}

void vxm_crofton_weights(const vxm_scale *scale, double weights[27])
{
    vector directions[27] = {0};
    for (int near = 0; near < 27; near++)
        directions[near] = near == CENTRE ? directions[near] : blend(1, step_to(scale, near), 0, directions[near]);
    weights[CENTRE] = 0;
    for (int near = 0; near < CENTRE; near++) {
        const double share =
            scale->dimensions == 2 ? plane_angle(directions, near) : solid_angle(directions, near) * 2 / M_PI;
        weights[near] = weights[26 - near] =
            share * scale->volume / sqrt(dot(step_to(scale, near), step_to(scale, near)));
    }
}
