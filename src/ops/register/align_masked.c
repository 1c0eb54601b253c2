/* An organ that was cut out with a mask has one value all around it, where the other image may show a whole body. */
#include "ops/register/aligner.h"

#include <math.h>

#define LEAST_SURROUND 0.1 /* of an image's voxels */

/* The voxels that differ from the first corner; infinite if nearly all do. */
static double voxels_inside(const vxm_pyramid *pyramid)
{
    const vxm_pyramid_level *finest = pyramid->levels;
    const int64_t count = vxm_lattice_voxels(&finest->lattice);
    int64_t outside = 0;
    for (int64_t i = 0; i < count; i++)
        outside += finest->voxels[i] == finest->voxels[0];
    return (double)outside < LEAST_SURROUND * (double)count ? INFINITY : (double)(count - outside);
}

bool vxm_leave_out_surround(vxm_aligner *a)
{
    const double moving = voxels_inside(&a->moving), fixed = voxels_inside(&a->fixed);
    if ((isinf(moving) && isinf(fixed)) || a->without_surround)
        return false;
    a->without_surround = moving < fixed ? &a->moving : &a->fixed;
    const vxm_pyramid_level *finest = a->without_surround->levels;
    const int64_t count = vxm_lattice_voxels(&finest->lattice);
    const float surround = finest->voxels[0];
    a->surround = vxm_known_voxels(finest) == count ? surround : NAN;
    for (int64_t i = 0; i < count; i++)
        finest->voxels[i] = finest->voxels[i] == surround ? NAN : finest->voxels[i];
    vxm_fill_coarser_levels(a->without_surround);
    return true;
}

void vxm_restore_surround(vxm_aligner *a)
{
    if (!a->without_surround || isnan(a->surround))
        return;
    const vxm_pyramid_level *finest = a->without_surround->levels;
    for (int64_t i = 0; i < vxm_lattice_voxels(&finest->lattice); i++)
        finest->voxels[i] = isnan(finest->voxels[i]) ? a->surround : finest->voxels[i];
    vxm_fill_coarser_levels(a->without_surround);
    a->without_surround = NULL;
}

int64_t vxm_known_voxels(const vxm_pyramid_level *level)
{
    int64_t known = 0;
    for (int64_t i = 0; i < vxm_lattice_voxels(&level->lattice); i++)
        known += !isnan(level->voxels[i]);
    return known;
}
