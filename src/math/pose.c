/* Rigid motions, by Rodrigues' formula and its inverse. */
#include "math/pose.h"

#include "base/elementary.h"
#include "math/algebra.h"

#include <math.h>

vxm_affine vxm_pose_of(const vxm_pivot *pivot, const double twist[6])
{
    double axis[3] = {twist[3], twist[4], twist[5]};
    const double angle = vxm_make_unit(3, axis) / pivot->radius;
    double sine, cosine;
    vxm_sincos(angle, &sine, &cosine);
    vxm_affine pose;
    for (int row = 0; row < 3; row++) {
        const int next = (row + 1) % 3, last = (row + 2) % 3;
        pose.m[row][row] = axis[row] * axis[row] * (1 - cosine) + cosine;
        pose.m[row][next] = axis[row] * axis[next] * (1 - cosine) - axis[last] * sine;
        pose.m[row][last] = axis[row] * axis[last] * (1 - cosine) + axis[next] * sine;
        pose.m[row][3] = pivot->centre[row] - vxm_dot(3, pose.m[row], pivot->centre) + twist[row];
    }
    return pose;
}

void vxm_twist_of(const vxm_pivot *pivot, const vxm_affine *pose, double twist[6])
{
    const double(*m)[4] = pose->m;
    double axis[3] = {m[2][1] - m[1][2], m[0][2] - m[2][0], m[1][0] - m[0][1]};
    const double angle = vxm_atan2(vxm_make_unit(3, axis), m[0][0] + m[1][1] + m[2][2] - 1);
    for (int row = 0; row < 3; row++) {
        twist[row] = vxm_dot(3, m[row], pivot->centre) + m[row][3] - pivot->centre[row];
        twist[3 + row] = axis[row] * angle * pivot->radius;
    }
}

vxm_affine vxm_scale_about(const vxm_pivot *pivot, double factor, const vxm_affine *map)
{
    vxm_affine scaled;
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 4; column++)
            scaled.m[row][column] = factor * map->m[row][column];
        scaled.m[row][3] += (1 - factor) * pivot->centre[row];
    }
    return scaled;
}

void vxm_twist_between(const vxm_pivot *pivot, const vxm_affine *from, const vxm_affine *to, double twist[6])
{
    vxm_affine motion;
    vxm_invert(from, &motion);
    motion = vxm_compose(to, &motion);
    vxm_twist_of(pivot, &motion, twist);
}

/* The far rotations are unit quaternions on Alexa's super-Fibonacci spiral (CVPR 2022). */
vxm_affine vxm_trial_rotation(const vxm_pivot *pivot, int rotation)
{
    double twist[6] = {0};
    if (rotation >= VXM_NEAR_ROTATIONS) {
        const double place = rotation - VXM_NEAR_ROTATIONS + 0.5,
                     share = place / (VXM_ALL_ROTATIONS - VXM_NEAR_ROTATIONS);
        const double alpha = 2 * M_PI * place / M_SQRT2, beta = 2 * M_PI * place / 1.533751168755204;
        double axis[3] = {sqrt(share) * vxm_sin(alpha), sqrt(share) * vxm_cos(alpha), sqrt(1 - share) * vxm_sin(beta)};
        const double angle = 2 * vxm_atan2(vxm_make_unit(3, axis), sqrt(1 - share) * vxm_cos(beta));
        for (int row = 0; row < 3; row++)
            twist[3 + row] = axis[row] * angle * pivot->radius;
    } else if (rotation > 0) {
        twist[3 + (rotation - 1) % 3] = (double[]){1, -1, 2, -2}[(rotation - 1) / 3] * M_PI / 6 * pivot->radius;
    }
    return vxm_pose_of(pivot, twist);
}

double vxm_step_length(const vxm_affine *map, int axis)
{
    return vxm_make_unit(3, (double[]){map->m[0][axis], map->m[1][axis], map->m[2][axis]});
}

static void cross(const double a[3], const double b[3], double product[3])
{
    for (int row = 0; row < 3; row++)
        product[row] = a[(row + 1) % 3] * b[(row + 2) % 3] - a[(row + 2) % 3] * b[(row + 1) % 3];
}

void vxm_plane_normal(const vxm_affine *map, double normal[3])
{
    const double(*m)[4] = map->m;
    cross((double[]){m[0][0], m[1][0], m[2][0]}, (double[]){m[0][1], m[1][1], m[2][1]}, normal);
    vxm_make_unit(3, normal);
}

double vxm_plane_spacing(const vxm_affine *map)
{
    double normal[3];
    vxm_plane_normal(map, normal);
    return fabs(vxm_dot(3, normal, (double[]){map->m[0][2], map->m[1][2], map->m[2][2]}));
}

vxm_affine vxm_rigid_frame(const vxm_affine *map)
{
    const double(*m)[4] = map->m;
    double across[3] = {m[0][0], m[1][0], m[2][0]}, down[3], normal[3];
    vxm_make_unit(3, across);
    vxm_plane_normal(map, normal);
    cross(normal, across, down);
    const double hand = vxm_dot(3, normal, (double[]){m[0][2], m[1][2], m[2][2]}) < 0 ? -1 : 1;
    vxm_affine frame = *map;
    for (int row = 0; row < 3; row++) {
        frame.m[row][0] = across[row];
        frame.m[row][1] = down[row];
        frame.m[row][2] = hand * normal[row];
    }
    return frame;
}
