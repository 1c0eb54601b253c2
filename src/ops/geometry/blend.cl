/* Blending the taps along one axis. */
#ifndef VXM_OPS_GEOMETRY_BLEND_CL
#define VXM_OPS_GEOMETRY_BLEND_CL

#include "device/kernel.cl"

/* Between equal values a linear blend is exact, and on a voxel it takes no NaN from the next. */
INLINE float warp_blend(int taps, const float w[4], const float v[4])
{
    if (taps == 1)
        return v[0];
    if (taps == 2) {
        const float between = vxm_fma(w[0], v[1] - v[0], v[0]);
        return w[0] == 0 ? v[0] : between;
    }
    return vxm_fma(w[3], v[3], vxm_fma(w[2], v[2], vxm_fma(w[1], v[1], w[0] * v[0])));
}

#endif
