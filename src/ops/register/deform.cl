/* The steps of non-linear registration, on volumes of stacked rows (kernels/stacked.cl). Displacements are in voxels,
 * and the images are NaN where they are not to be compared. */
#ifndef VXM_OPS_REGISTER_DEFORM_CL
#define VXM_OPS_REGISTER_DEFORM_CL

#include "device/kernel.cl"

enum {
    DEFORM_START,    /* a field of zeros */
    DEFORM_REFINE,   /* the field of the next coarser level, on this one */
    DEFORM_SAMPLE,   /* field, moving image -> warped image */
    DEFORM_PRODUCTS, /* fixed, warped -> the terms of their local correlation */
    DEFORM_FORCE,    /* fixed, warped, those terms' local means -> negative gradient and curvature */
    DEFORM_COMPOSE,  /* field, smoothed force -> field */
};
enum { DEFORM_FIELD_ROWS = 3, DEFORM_PRODUCT_ROWS = 6, DEFORM_FORCE_ROWS = 4 };

typedef struct deform_params {
    int32_t phase;
    int32_t size[3];
    int32_t bound[3];             /* of a displacement, which is also the moving image's margin */
    float ratio[3];               /* of the coarser level's size to this one's */
    float noise;                  /* a variance that is added to each window's */
    float gain, damping, longest; /* of a step */
} deform_params;

INLINE GLOBAL const float *deform_input(const vxm_call *call, int input, int rows, int x, int y, int z)
{
    return (GLOBAL const float *)call->in[input] + vxm_index(&call->tile.in[input], x, y * rows, z);
}

INLINE void deform_output(const vxm_call *call, int rows, int x, int y, int z, const float *values)
{
    UNROLL
    for (int i = 0; i < rows; i++)
        ((GLOBAL float *)call->out)[vxm_index(&call->tile.out, x, y * rows + i, z)] = values[i];
}

INLINE float deform_clamp(float value, float least, float most)
{
    const float raised = value > least ? value : least;
    return raised < most ? raised : most;
}

INLINE float deform_blend(GLOBAL const float *voxels, int corner, const int steps[3], const float shares[3])
{
    float rows[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int at = corner + (i & 1) * steps[1] + i / 2 * steps[2];
        rows[i] = vxm_fma(shares[0], voxels[at + steps[0]] - voxels[at], voxels[at]);
    }
    const float near = vxm_fma(shares[1], rows[1] - rows[0], rows[0]),
                far = vxm_fma(shares[1], rows[3] - rows[2], rows[2]);
    return vxm_fma(shares[2], far - near, near);
}

INLINE void deform_refine(const vxm_call *call, const deform_params *params, const int at[3], float field[3])
{
    const vxm_window *in = &call->tile.in[0];
    const int strides[3] = {1, (int)in->row * DEFORM_FIELD_ROWS, (int)in->plane};
    int whole[3], steps[3];
    float shares[3];
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const int last = in->size[axis] / (axis == 1 ? DEFORM_FIELD_ROWS : 1) - 1;
        const float place = deform_clamp(vxm_fma((float)at[axis] + 0.5F, params->ratio[axis], -0.5F), 0, (float)last);
        whole[axis] = (int)place;
        shares[axis] = place - (float)whole[axis];
        steps[axis] = whole[axis] < last ? strides[axis] : 0;
    }
    GLOBAL const float *corner = deform_input(call, 0, DEFORM_FIELD_ROWS, whole[0], whole[1], whole[2]);
    UNROLL
    for (int i = 0; i < 3; i++)
        field[i] = deform_blend(corner + i * in->row, 0, steps, shares) / params->ratio[i];
}

INLINE float deform_sample(const vxm_call *call, const deform_params *params, int x, int y, int z)
{
    const vxm_window *in = &call->tile.in[1];
    GLOBAL const float *field = deform_input(call, 0, DEFORM_FIELD_ROWS, x, y, z);
    const int steps[3] = {params->bound[0] > 0, params->bound[1] ? (int)in->row : 0,
                          params->bound[2] ? (int)in->plane : 0};
    int corner = x - in->first[0];
    float shares[3];
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const float bound = (float)params->bound[axis];
        const float place = deform_clamp(field[axis * call->tile.in[0].row] + bound, 0, 2 * bound);
        const int whole = vxm_least((int)place, 2 * params->bound[axis] - 1);
        shares[axis] = place - (float)whole;
        corner += whole * steps[axis];
    }
    return deform_blend(deform_input(call, 1, 1, in->first[0], y, z), corner, steps, shares);
}

/* Half the difference of the neighbours. `sides` says which there are: before and after, for each axis. */
INLINE void deform_slopes(GLOBAL const float *own, const vxm_window *in, int rows, const int sides[6], float slopes[3])
{
    const int64_t strides[3] = {1, in->row * rows, in->plane};
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        slopes[axis] = 0.5F * (own[sides[3 + axis] * strides[axis]] - own[-sides[axis] * strides[axis]]);
}

/* With A the local covariance, and B and C the variances of the fixed image F and the warped one W, the cost is
 * 1 - A^2/(BC): the mean square of the residual F' - (A/C) W', over B. Its slope is the mean of what each image says.
 */
INLINE void deform_force(const vxm_call *call, const deform_params *params, int x, int y, int z, const int sides[6],
                         float force[DEFORM_FORCE_ROWS])
{
    GLOBAL const float *fixed = deform_input(call, 0, 1, x, y, z), *warped = deform_input(call, 1, 1, x, y, z);
    GLOBAL const float *means = deform_input(call, 2, DEFORM_PRODUCT_ROWS, x, y, z);
    const int64_t row = call->tile.in[2].row;
    const float scale = 1 / means[0], f = means[row] * scale, w = means[2 * row] * scale;
    const float b = deform_clamp(vxm_fma(means[3 * row], scale, -f * f), 0, 1e30F) + params->noise;
    const float c = deform_clamp(vxm_fma(means[4 * row], scale, -w * w), 0, 1e30F) + params->noise;
    const float a = vxm_fma(means[5 * row], scale, -f * w), slope = a / c, weight = 1 / b;
    const float residual = vxm_fma(-slope, *warped - w, *fixed - f) * weight, explained = slope * a * weight;
    float of_fixed[3], of_warped[3], curvature = 0;
    deform_slopes(fixed, &call->tile.in[0], 1, sides, of_fixed);
    deform_slopes(warped, &call->tile.in[1], 1, sides, of_warped);
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const float both = 0.5F * vxm_fma(slope, of_warped[axis], explained * of_fixed[axis]);
        force[axis] = residual * both;
        curvature = vxm_fma(both, both, curvature);
    }
    force[3] = curvature * weight;
    const bool known = (force[3] < 1e30F) & (residual == residual);
    UNROLL
    for (int i = 0; i < DEFORM_FORCE_ROWS; i++)
        force[i] = (known & (force[3] > 1e-12F)) ? force[i] : 0;
}

/* A damped Gauss-Newton step v, and then u(x + v) + v to first order. */
INLINE void deform_compose(const vxm_call *call, const deform_params *params, int x, int y, int z, const int sides[6],
                           float field[3])
{
    GLOBAL const float *own = deform_input(call, 0, DEFORM_FIELD_ROWS, x, y, z);
    GLOBAL const float *force = deform_input(call, 1, DEFORM_FORCE_ROWS, x, y, z);
    const int64_t row = call->tile.in[1].row;
    const float pull[3] = {force[0], force[row], force[2 * row]};
    const float length = vxm_sqrt(vxm_fma(pull[0], pull[0], vxm_fma(pull[1], pull[1], pull[2] * pull[2])));
    const float scale =
        1 / deform_clamp(length / params->longest, (force[3 * row] + params->damping) / params->gain, 1e30F);
    UNROLL
    for (int i = 0; i < 3; i++) {
        float slopes[3];
        deform_slopes(own + i * call->tile.in[0].row, &call->tile.in[0], DEFORM_FIELD_ROWS, sides, slopes);
        const float change =
            vxm_fma(slopes[0], pull[0], vxm_fma(slopes[1], pull[1], vxm_fma(slopes[2], pull[2], pull[i])));
        const float moved = vxm_fma(change, scale, own[i * call->tile.in[0].row]), bound = (float)params->bound[i];
        field[i] = ((moved > 1e-6F) | (moved < -1e-6F)) ? deform_clamp(moved, -bound, bound) : 0;
    }
}

INLINE void deform_at(const vxm_call *call, const deform_params *params, int x, int y, int z, int left, int right)
{
    const int sides[6] = {left, y > 0, z > 0, right, y + 1 < params->size[1], z + 1 < params->size[2]};
    const int at[3] = {x, y, z};
    float values[DEFORM_PRODUCT_ROWS] = {0, 0, 0, 0, 0, 0};
    if (params->phase == DEFORM_SAMPLE) {
        values[0] = deform_sample(call, params, x, y, z);
        deform_output(call, 1, x, y, z, values);
    } else if (params->phase == DEFORM_PRODUCTS) {
        const float fixed = *deform_input(call, 0, 1, x, y, z), warped = *deform_input(call, 1, 1, x, y, z);
        const bool known = (fixed == fixed) & (warped == warped);
        const float f = known ? fixed : 0, w = known ? warped : 0;
        const float products[DEFORM_PRODUCT_ROWS] = {known ? 1.0F : 0.0F, f, w, f * f, w * w, f * w};
        deform_output(call, DEFORM_PRODUCT_ROWS, x, y, z, products);
    } else if (params->phase == DEFORM_FORCE) {
        deform_force(call, params, x, y, z, sides, values);
        deform_output(call, DEFORM_FORCE_ROWS, x, y, z, values);
    } else {
        if (params->phase == DEFORM_REFINE)
            deform_refine(call, params, at, values);
        if (params->phase == DEFORM_COMPOSE)
            deform_compose(call, params, x, y, z, sides, values);
        deform_output(call, DEFORM_FIELD_ROWS, x, y, z, values);
    }
}

INLINE void deform_voxel(const vxm_call *call, const deform_params *params, int x, int y, int z)
{
    deform_at(call, params, x, y, z, x > 0, x + 1 < params->size[0]);
}

VXM_PLAIN_KERNEL(deform, deform_params)

#endif
