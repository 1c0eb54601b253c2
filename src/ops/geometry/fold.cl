/* Which voxels of an axis a run of positions reads, once the border has folded it back. */
#ifndef VXM_OPS_GEOMETRY_FOLD_CL
#define VXM_OPS_GEOMETRY_FOLD_CL

#include "kernels/sweep/border.cl"

/* The first of `count` positions that, clipped to the axis, hold all that the `count` from `first` on stand for. */
INLINE int vxm_folded_start(int first, int count, int size, int border)
{
    if (border == VXM_BORDER_NEAREST || border == VXM_BORDER_ZERO)
        return first;
    if (count >= size)
        return 0;
    const int start = vxm_border(first, size, border);
    const int last = vxm_border(first + count - 1, size, border);
    if (vxm_most(start, last) - vxm_least(start, last) == count - 1)
        return vxm_least(start, last);
    /* The run turns round once, at the edge that it sets out for. */
    const int next = vxm_border(first + 1, size, border);
    return next < start || next == 0 ? 0 : size - count;
}

#endif
