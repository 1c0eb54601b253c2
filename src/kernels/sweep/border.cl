/* Where a neighbourhood kernel reads when it reaches past the volume. */
#ifndef VXM_KERNELS_SWEEP_BORDER_CL
#define VXM_KERNELS_SWEEP_BORDER_CL

#include "device/kernel.cl"
#include "kernels/sweep/params.h"

/* The position that stands in for `at` along an axis of `size`; -1 for a zero. */
INLINE int vxm_border(int at, int size, int border)
{
    if (at >= 0 && at < size)
        return at;
    if (border == VXM_BORDER_NEAREST)
        return at < 0 ? 0 : size - 1;
    if (border == VXM_BORDER_ZERO)
        return -1;
    const int repeat = border == VXM_BORDER_REFLECT; /* whether the edge voxel appears twice */
    const int period = vxm_most(2 * (size - 1 + repeat), 1);
    const int phase = (at < 0 ? -at - repeat : at) % period;
    return phase < size ? phase : period - repeat - phase;
}

/* The same, kept within `first` and `end`, for tuned variants that compute a few outputs past their tile and drop them.
 */
INLINE int vxm_border_within(int at, int size, int border, int first, int end)
{
    const int inside = vxm_border(at, size, border);
    return inside < 0 ? inside : vxm_least(vxm_most(inside, first), end - 1);
}

#endif
