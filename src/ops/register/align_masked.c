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

/* A coarse voxel is unknown if any of its finer ones is. */
static void pass_on_unknown(const vxm_pyramid_level *fine, const vxm_pyramid_level *coarse)
{
    const int64_t *from = fine->lattice.size, *size = coarse->lattice.size;
    for (int64_t line = 0; line < from[1] * from[2]; line++) {
        const int64_t y = line % from[1] / 2, z = line / from[1] / 2;
        for (int64_t x = 0; x < from[0]; x++)
            if (x / 2 < size[0] && y < size[1] && z < size[2] && isnan(fine->voxels[line * from[0] + x]))
                coarse->voxels[(z * size[1] + y) * size[0] + x / 2] = NAN;
    }
}

bool vxm_leave_out_surround(vxm_aligner *a)
{
    const double moving = voxels_inside(&a->moving), fixed = voxels_inside(&a->fixed);
    if (isinf(moving) && isinf(fixed))
        return false;
    const vxm_pyramid *masked = moving < fixed ? &a->moving : &a->fixed;
    const vxm_pyramid_level *finest = masked->levels;
    const float surround = finest->voxels[0];
    for (int64_t i = 0; i < vxm_lattice_voxels(&finest->lattice); i++)
        finest->voxels[i] = finest->voxels[i] == surround ? NAN : finest->voxels[i];
    for (int i = 1; i < masked->count; i++)
        pass_on_unknown(&masked->levels[i - 1], &masked->levels[i]);
    return true;
}

int64_t vxm_known_voxels(const vxm_pyramid_level *level)
{
    int64_t known = 0;
    for (int64_t i = 0; i < vxm_lattice_voxels(&level->lattice); i++)
        known += !isnan(level->voxels[i]);
    return known;
}
