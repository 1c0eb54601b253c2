/* The gradient and the Hessian of a Gaussian, by central differences. */
#ifndef VXM_OPS_SEGMENT_DIFFERENCES_CL
#define VXM_OPS_SEGMENT_DIFFERENCES_CL

#include "ops/structure/eigen.cl"

/* The offsets of a voxel's neighbours; 0 where the volume ends. */
typedef struct feature_steps {
    int64_t back[3], ahead[3];
} feature_steps;

INLINE feature_steps feature_steps_at(const vxm_window *in, int x, int y, int z)
{
    const feature_steps steps = {
        {x ? -1 : 0, y ? -in->row : 0, z ? -in->plane : 0},
        {x + 1 < in->size[0], y + 1 < in->size[1] ? in->row : 0, z + 1 < in->size[2] ? in->plane : 0}};
    return steps;
}

/* Derivatives are per `sigma` voxels. The Hessian is xx, xy, yy, xz, yz, zz. */
INLINE void differentiate(const float sigma[3], GLOBAL const float *at, const feature_steps *steps, float slope[3],
                          float hessian[6])
{
    UNROLL
    for (int a = 0; a < 3; a++) {
        GLOBAL const float *back = at + steps->back[a], *ahead = at + steps->ahead[a];
        slope[a] = (*ahead - *back) * (0.5F * sigma[a]);
        UNROLL
        for (int b = 0; b <= a; b++) {
            const int64_t before = a == b ? 0 : steps->back[b], after = a == b ? 0 : steps->ahead[b];
            const float twist = (ahead[after] - ahead[before]) - (back[after] - back[before]);
            hessian[a * (a + 1) / 2 + b] =
                (a == b ? (*ahead - *at) + (*back - *at) : 0.25F * twist) * (sigma[a] * sigma[b]);
        }
    }
}

INLINE float slope_length(const float slope[3])
{
    return vxm_sqrt(vxm_fma(slope[0], slope[0], vxm_fma(slope[1], slope[1], slope[2] * slope[2])));
}

#endif
