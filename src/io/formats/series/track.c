/* The step from slice to slice of a series, from where its files say that they lie. */
#include "base/grids.h"
#include "io/formats/series/series.h"

#include <math.h>

#define SLACK 0.02 /* voxels, or steps */

/* Unlike the origin, the centre does not depend on how a file is stored. */
static void centre_of(const vxm_info *info, double centre[3])
{
    const vxm_affine world = vxm_world_of(info);
    for (int row = 0; row < 3; row++) {
        centre[row] = world.m[row][3];
        for (int axis = 0; axis < 3; axis++)
            centre[row] += world.m[row][axis] * (double)(info->size[axis] - 1) / 2;
    }
}

bool vxm_series_follow(vxm_series_track *track, const vxm_info *first, const vxm_info *next)
{
    vxm_affine to_index = vxm_world_of(first);
    vxm_info other = *next;
    double from[3], to[3];
    bool even = true;
    if (!vxm_is_oriented(first) || !vxm_is_oriented(next) || !vxm_invert(&to_index, &to_index))
        return true;
    if (first->unit)
        vxm_info_set_unit(&other, first->unit);
    centre_of(first, from);
    centre_of(&other, to);
    track->count++;
    for (int axis = 0; axis < 3; axis++) {
        double shift = 0;
        for (int row = 0; row < 3; row++)
            shift += to_index.m[axis][row] * (to[row] - from[row]);
        even &= track->count == 1 ||
                fabs(shift - track->last[axis] - track->step[axis]) <= SLACK * fmax(fabs(track->step[axis]), 1);
        track->last[axis] = shift;
        track->step[axis] = shift / (double)track->count;
    }
    return even;
}

static bool steps_by(const vxm_series_track *track, double planes)
{
    const double *last = track->last;
    return fabs(last[VXM_X]) + fabs(last[VXM_Y]) + fabs(last[VXM_Z] - planes * (double)track->count) <= SLACK;
}

/* Files that all state one place say nothing of the step. */
bool vxm_series_place(const vxm_series_track *track, vxm_info *first)
{
    vxm_affine to_old = VXM_IDENTITY;
    if (steps_by(track, 0) || steps_by(track, (double)first->size[VXM_Z]))
        return true;
    if (first->size[VXM_Z] > 1 || fabs(track->last[VXM_Z]) <= SLACK)
        return false;
    for (int axis = 0; axis < 3; axis++)
        to_old.m[axis][VXM_Z] = axis == VXM_Z || fabs(track->last[axis]) > SLACK ? track->step[axis] : 0;
    vxm_regrid(first, &to_old);
    return true;
}
