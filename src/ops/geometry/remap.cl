/* Samples the first input where the next three say, one for each axis. Values are blended along z, then y, then x. */
#ifndef VXM_OPS_GEOMETRY_REMAP_CL
#define VXM_OPS_GEOMETRY_REMAP_CL

#include "device/voxelwise.cl"
#include "kernels/elementary.cl"
#include "ops/geometry/blend.cl"

enum {
    REMAP_OWN,       /* the result's own position */
    REMAP_DISPLACED, /* that plus the axis's input */
    REMAP_ABSOLUTE,  /* that input */
    REMAP_SHIFTED,   /* the own position plus the table's float for the axis */
};
#define REMAP_FURTHEST 1e9F

typedef struct remap_params {
    int32_t modes[3];
    int32_t linear;
    int32_t zero_border; /* or else the nearest voxel */
} remap_params;

/* The two taps along one axis. They are always within the window, so that any may be loaded. */
typedef struct remap_taps {
    int at[2];
    bool inside[2];
    float fraction;
} remap_taps;

INLINE remap_taps remap_taps_of(const vxm_call *call, const remap_params *params, int axis, int own, float value)
{
    const vxm_window *in = &call->tile.in[0];
    const float near = value < -REMAP_FURTHEST ? -REMAP_FURTHEST : value < REMAP_FURTHEST ? value : REMAP_FURTHEST;
    const float whole = vxm_floor(near);
    remap_taps taps;
    taps.fraction = near - whole;
    const int first =
        (int)whole + (params->modes[axis] == REMAP_ABSOLUTE ? 0 : own) + (!params->linear && taps.fraction >= 0.5F);
    UNROLL
    for (int tap = 0; tap < 2; tap++) {
        taps.at[tap] = vxm_most(vxm_least(first + tap, in->end[axis] - 1), in->first[axis]);
        taps.inside[tap] = !params->zero_border || (uint32_t)(first + tap) < (uint32_t)in->size[axis];
    }
    return taps;
}

INLINE float remap_value(const vxm_call *call, const remap_params *params, int axis, int x, int y, int z)
{
    if (params->modes[axis] == REMAP_OWN)
        return 0;
    if (params->modes[axis] == REMAP_SHIFTED)
        return ((GLOBAL const float *)call->table)[axis];
    return ((GLOBAL const float *)call->in[1 + axis])[vxm_index(&call->tile.in[1 + axis], x, y, z)];
}

INLINE uint32_t remap_load(const vxm_call *call, const remap_taps *taps, int i, int j, int k)
{
    const uint32_t word = vxm_input(call, 0, taps[0].at[i], taps[1].at[j], taps[2].at[k]);
    return (taps[0].inside[i] & taps[1].inside[j] & taps[2].inside[k]) ? word : 0;
}

INLINE float remap_blend(float fraction, float first, float second)
{
    const float weights[4] = {fraction, 0, 0, 0}, values[4] = {first, second, 0, 0};
    return warp_blend(2, weights, values);
}

INLINE float remap_column(const vxm_call *call, const remap_params *params, const remap_taps *taps, int i, int j)
{
    const int type = call->tile.in[0].type;
    const float first = vxm_word_float(remap_load(call, taps, i, j, 0), type);
    return params->modes[2] == REMAP_OWN
               ? first
               : remap_blend(taps[2].fraction, first, vxm_word_float(remap_load(call, taps, i, j, 1), type));
}

INLINE uint32_t remap_word(const vxm_call *call, const remap_params *params, int x, int y, int z)
{
    const float u = remap_value(call, params, 0, x, y, z), v = remap_value(call, params, 1, x, y, z),
                w = remap_value(call, params, 2, x, y, z);
    const remap_taps taps[3] = {remap_taps_of(call, params, 0, x, u), remap_taps_of(call, params, 1, y, v),
                                remap_taps_of(call, params, 2, z, w)};
    const bool known = (u == u) & (v == v) & (w == w);
    if (!params->linear)
        return known ? remap_load(call, taps, 0, 0, 0) : call->tile.in[0].type == VXM_FLOAT32 ? VXM_NAN_BITS : 0;
    const float left =
        remap_blend(taps[1].fraction, remap_column(call, params, taps, 0, 0), remap_column(call, params, taps, 0, 1));
    const float right =
        remap_blend(taps[1].fraction, remap_column(call, params, taps, 1, 0), remap_column(call, params, taps, 1, 1));
    return known ? vxm_float_word(remap_blend(taps[0].fraction, left, right)) : VXM_NAN_BITS;
}

VXM_VOXELWISE_KERNEL(remap, remap_params)

#endif
