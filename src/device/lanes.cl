/* For kernels that are written once for vectors: on a GPU a work item has one lane, and on the CPU as many as its
 * vectors. Each lane gets the same operations, and so the same bits. */
#ifndef VXM_DEVICE_LANES_CL
#define VXM_DEVICE_LANES_CL

#ifdef __OPENCL_VERSION__
#include "device/kernel.cl"

#define VXM_LANES 1
typedef float vxm_floats;
#define vxm_fma_lanes fma
#define vxm_fma_each fma
#define vxm_sqrt_each sqrt
#define vxm_spread(value) (value)
#define vxm_where(condition, a, b) ((condition) ? (a) : (b))
#define vxm_lane(lanes, lane) (lanes)
#else
#include "device/simd.h"

#define vxm_lane(lanes, lane) ((lanes)[lane])
#define vxm_where(condition, a, b) vxm_choose_lanes((vxm_words)(condition), a, b)

INLINE vxm_floats vxm_choose_lanes(vxm_words condition, vxm_floats a, vxm_floats b)
{
    return (vxm_floats)(((vxm_words)a & condition) | ((vxm_words)b & ~condition));
}

INLINE vxm_floats vxm_spread(float value)
{
    return value - (vxm_floats){0};
}

INLINE vxm_floats vxm_fma_each(vxm_floats a, vxm_floats b, vxm_floats c)
{
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(a, b, c);
#else
    for (int lane = 0; lane < VXM_LANES; lane++)
        c[lane] = vxm_fma(a[lane], b[lane], c[lane]);
    return c;
#endif
}

INLINE vxm_floats vxm_sqrt_each(vxm_floats a)
{
    for (int lane = 0; lane < VXM_LANES; lane++)
        a[lane] = vxm_sqrt(a[lane]);
    return a;
}
#endif

#define vxm_lanes_at(floats) (*(GLOBAL vxm_floats *)(floats))

#endif
