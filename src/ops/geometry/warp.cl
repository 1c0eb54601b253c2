/* Samples the input at an affine function of the output's position. Positions are 64-bit fixed point, so they are the
 * same in every tile and on every device. Values are blended along z, then y, then x. */
#ifndef VXM_OPS_GEOMETRY_WARP_CL
#define VXM_OPS_GEOMETRY_WARP_CL

#include "device/voxelwise.cl"
#include "ops/geometry/blend.cl"
#include "ops/geometry/fold.cl"

enum { WARP_NEAREST, WARP_LINEAR, WARP_CUBIC };
enum { WARP_FRACTION_BITS = 24 };

typedef struct warp_params {
    int64_t matrix[3 * 4]; /* a position's whole part is its first tap, and its fraction gives the weights */
    int32_t shift;         /* bits after the point; at least 32 */
    int32_t taps[3];       /* 1, 2 or 4; 1 also along an axis where all positions are whole */
    int32_t interpolation;
    int32_t border;
} warp_params;

INLINE int64_t warp_position(const warp_params *params, int axis, int x, int y, int z)
{
    return params->matrix[4 * axis + 3] + params->matrix[4 * axis] * x + params->matrix[4 * axis + 1] * y +
           params->matrix[4 * axis + 2] * z;
}

INLINE float warp_fraction(int64_t position, int shift)
{
    const uint32_t bits = (uint32_t)((uint64_t)position >> (shift - WARP_FRACTION_BITS));
    return (float)(int32_t)(bits & ((1U << WARP_FRACTION_BITS) - 1)) * (1.0F / (1 << WARP_FRACTION_BITS));
}

/* The cubic B-spline at the distance of a tap. A linear blend takes the fraction as its only weight. */
INLINE float warp_weight(int taps, int tap, float fraction)
{
    if (taps < 4)
        return fraction;
    const float f = tap & 1 ? fraction : 1 - fraction;
    if (tap == 0 || tap == 3)
        return f * f * (f * 0.16666667F);
    return vxm_fma(f * f, vxm_fma(f, 0.5F, -1.0F), 0.6666667F);
}

INLINE uint32_t warp_load(const vxm_call *call, int type, int x, int y, int z)
{
    return (x | y | z) < 0 ? 0 : vxm_load_word(call->in[0], type, vxm_index(&call->tile.in[0], x, y, z));
}

/* `most` is a constant, so that the loops unroll and the arrays stay in registers. */
INLINE uint32_t warp_sample(const vxm_call *call, const warp_params *params, int type, int most, int x, int y, int z)
{
    int at[3][4];
    float weights[3][4];
    int taps[3];
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const int64_t position = warp_position(params, axis, x, y, z);
        taps[axis] = params->taps[axis] == 1 ? 1 : most;
        UNROLL
        for (int tap = 0; tap < most; tap++) {
            at[axis][tap] =
                vxm_border((int)(position >> params->shift) + tap, call->tile.in[0].size[axis], params->border);
            weights[axis][tap] = warp_weight(most, tap, warp_fraction(position, params->shift));
        }
    }
    if (most == 1)
        return warp_load(call, type, at[0][0], at[1][0], at[2][0]);
    float along_x[4] = {0, 0, 0, 0};
    UNROLL
    for (int i = 0; i < most; i++) {
        float along_y[4] = {0, 0, 0, 0};
        UNROLL
        for (int j = 0; j < most; j++) {
            float along_z[4] = {0, 0, 0, 0};
            UNROLL
            for (int k = 0; k < most; k++) {
                if (i < taps[0] && j < taps[1] && k < taps[2])
                    along_z[k] = vxm_word_float(warp_load(call, type, at[0][i], at[1][j], at[2][k]), type);
            }
            along_y[j] = warp_blend(taps[2], weights[2], along_z);
        }
        along_x[i] = warp_blend(taps[1], weights[1], along_y);
    }
    return vxm_float_word(warp_blend(taps[0], weights[0], along_x));
}

/* A cubic's input holds the coefficients of its spline, as floats. */
INLINE uint32_t warp_word(const vxm_call *call, const warp_params *params, int x, int y, int z)
{
    const int type = call->tile.in[0].type;
    if (params->interpolation == WARP_NEAREST)
        return warp_sample(call, params, type, 1, x, y, z);
    if (params->interpolation == WARP_LINEAR)
        return warp_sample(call, params, type, 2, x, y, z);
    return warp_sample(call, params, VXM_FLOAT32, 4, x, y, z);
}

VXM_VOXELWISE_KERNEL(warp, warp_params)

#ifndef __OPENCL_VERSION__

typedef struct warp_span {
    int first, count;
} warp_span;

/* The taps of a box of the output along one axis of the input, before the border. The count follows from the box's
 * sides alone. */
INLINE warp_span warp_footprint(const warp_params *params, int axis, const int32_t first[3], const int32_t end[3])
{
    int64_t lowest = warp_position(params, axis, first[0], first[1], first[2]);
    int64_t spread = 0;
    for (int along = 0; along < 3; along++) {
        const int64_t travel = params->matrix[4 * axis + along] * (end[along] - first[along] - 1);
        lowest += travel < 0 ? travel : 0;
        spread += travel < 0 ? -travel : travel;
    }
    return (warp_span){(int)(lowest >> params->shift), (int)-(-spread >> params->shift) + params->taps[axis]};
}

#endif
#endif
