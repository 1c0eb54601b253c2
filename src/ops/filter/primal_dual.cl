/* One step of Chambolle and Pock's method for total variation: a primal update, and the dual update that follows it.
 *
 * A state has four rows for each row of the image: the estimate u, and the dual field q along x, y and z, which stays
 * within the unit ball. The first input is the image and the second the last state. The first step has no state and is
 * dual alone; the last is primal alone, and gives u as an image. A work item is a voxel, counted from `first`. */
#include "device/kernel.cl"

#define PRIMAL_DUAL_PIECE 1024 /* voxels along x at a time on the CPU */
#define PRIMAL_DUAL_RUN 2      /* rows of a work item on a GPU */
#define PRIMAL_DUAL_PITCH (PRIMAL_DUAL_PIECE + 16)

enum { STATE_U, STATE_Q, STATE_ROWS = STATE_Q + 3 };
enum { STEP_FIRST, STEP_BETWEEN, STEP_LAST };

typedef struct primal_dual_params {
    int32_t phase;
    int32_t first[3];
    float fidelity;     /* tau / (1 + tau) */
    float overshoot;    /* theta */
    float outflow[3];   /* the weight over each spacing */
    float dual_step[3]; /* sigma over the weight and each spacing */
} primal_dual_params;

/* `dx` to `dz` are the backward differences of q. */
INLINE float primal_update(const primal_dual_params *params, float u, float f, float dx, float dy, float dz)
{
    const float force =
        vxm_fma(params->outflow[2], dz, vxm_fma(params->outflow[1], dy, vxm_fma(params->outflow[0], dx, f - u)));
    return vxm_fma(params->fidelity, force, u);
}

INLINE float primal_overshoot(const primal_dual_params *params, float u, float before)
{
    return vxm_fma(params->overshoot, u - before, u);
}

/* `dx` to `dz` are the forward differences of the overshot estimate. */
INLINE void dual_update(const primal_dual_params *params, float q[3], float dx, float dy, float dz)
{
    const float x = vxm_fma(params->dual_step[0], dx, q[0]);
    const float y = vxm_fma(params->dual_step[1], dy, q[1]);
    const float z = vxm_fma(params->dual_step[2], dz, q[2]);
    const float square = vxm_fma(x, x, vxm_fma(y, y, z * z));
    const float shrink = 1 / vxm_sqrt(square > 1 ? square : 1);
    q[0] = x * shrink;
    q[1] = y * shrink;
    q[2] = z * shrink;
}

INLINE GLOBAL const float *primal_dual_state(const vxm_call *call, int x, int y, int z)
{
    return (GLOBAL const float *)call->in[1] + vxm_index(&call->tile.in[1], x, STATE_ROWS * y, z);
}

/* Gives the new estimate, and returns it overshot. */
INLINE float primal_at(const vxm_call *call, const primal_dual_params *params, int x, int y, int z, float *u)
{
    const float f = vxm_word_float(vxm_input(call, 0, x, y, z), call->tile.in[0].type);
    *u = f;
    if (params->phase == STEP_FIRST)
        return f;
    const int64_t row = call->tile.in[1].row;
    GLOBAL const float *state = primal_dual_state(call, x, y, z);
    GLOBAL const float *qx = state + STATE_Q * row, *qy = qx + row, *qz = qy + row;
    *u = primal_update(params, *state, f, *qx - (x ? qx[-1] : 0), *qy - (y ? qy[-STATE_ROWS * row] : 0),
                       *qz - (z ? qz[-call->tile.in[1].plane] : 0));
    return primal_overshoot(params, *u, *state);
}

INLINE void primal_dual_voxel(const vxm_call *call, const primal_dual_params *params, int i, int j, int k)
{
    const int x = params->first[0] + i, y = params->first[1] + j, z = params->first[2] + k;
    const int32_t *size = call->tile.in[0].size;
    float u, unused, q[3];
    const float here = primal_at(call, params, x, y, z, &u);
    if (params->phase == STEP_LAST) {
        ((GLOBAL uint32_t *)call->out)[vxm_index(&call->tile.out, x, y, z)] = vxm_float_word(u);
        return;
    }
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        q[axis] =
            params->phase == STEP_FIRST ? 0 : primal_dual_state(call, x, y, z)[(STATE_Q + axis) * call->tile.in[1].row];
    dual_update(params, q, x + 1 < size[0] ? primal_at(call, params, x + 1, y, z, &unused) - here : 0,
                y + 1 < size[1] ? primal_at(call, params, x, y + 1, z, &unused) - here : 0,
                z + 1 < size[2] ? primal_at(call, params, x, y, z + 1, &unused) - here : 0);
    GLOBAL float *next = (GLOBAL float *)call->out + vxm_index(&call->tile.out, x, STATE_ROWS * y, z);
    *next = u;
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        next[(STATE_Q + axis) * call->tile.out.row] = q[axis];
}

#ifndef VARIANT

VXM_PLAIN_KERNEL(primal_dual, primal_dual_params)

#else

/* A step between the first and the last. A work item takes a few rows, which share their estimates, and loads for all
 * before it stores; limited by bandwidth. Past the volume a voxel is its own neighbour, and that difference is dropped.
 */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(primal_dual_params))
{
    VXM_GATHER_CALL;
    primal_dual_params fixed = params;
    fixed.phase = STEP_BETWEEN;
    const int32_t *size = tile.in[0].size;
    const int i = (int)get_global_id(0), j = (int)get_global_id(1) * PRIMAL_DUAL_RUN, k = (int)get_global_id(2);
    const int x = params.first[0] + i, y = params.first[1] + j, z = params.first[2] + k;
    const int rows = min(PRIMAL_DUAL_RUN, tile.out.end[1] - j);
    float here[PRIMAL_DUAL_RUN + 1], u[PRIMAL_DUAL_RUN + 1], q[PRIMAL_DUAL_RUN][3], unused;
    if (i >= tile.out.end[0] || rows <= 0 || k >= tile.out.end[2])
        return;
    UNROLL
    for (int row = 0; row <= PRIMAL_DUAL_RUN; row++)
        here[row] = primal_at(&call, &fixed, x, min(y + min(row, rows), size[1] - 1), z, &u[row]);
    UNROLL
    for (int row = 0; row < PRIMAL_DUAL_RUN; row++) {
        const int at = min(y + min(row, rows), size[1] - 1);
        const float right = primal_at(&call, &fixed, min(x + 1, size[0] - 1), at, z, &unused);
        const float above = primal_at(&call, &fixed, x, at, min(z + 1, size[2] - 1), &unused);
        UNROLL
        for (int axis = 0; axis < 3; axis++)
            q[row][axis] = primal_dual_state(&call, x, at, z)[(STATE_Q + axis) * tile.in[1].row];
        dual_update(&fixed, q[row], x + 1 < size[0] ? right - here[row] : 0,
                    at + 1 < size[1] ? here[row + 1] - here[row] : 0, z + 1 < size[2] ? above - here[row] : 0);
    }
    UNROLL
    for (int row = 0; row < PRIMAL_DUAL_RUN; row++) {
        GLOBAL float *next = (GLOBAL float *)out + vxm_index(&tile.out, x, STATE_ROWS * (y + row), z);
        UNROLL
        for (int n = 0; n < STATE_ROWS; n++) {
            if (row < rows)
                next[n * tile.out.row] = n == STATE_U ? u[row] : q[row][max(n - STATE_Q, 0)];
        }
    }
}

#endif
