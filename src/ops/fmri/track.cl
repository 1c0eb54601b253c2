/* Finds the rigid motion of one volume, by inverse compositional Gauss-Newton (Baker and Matthews 2004) on chosen
 * points of the reference. The inputs are the volume under a wide blur and a narrow one. All steps stay on the device.
 */
#ifndef VXM_OPS_FMRI_TRACK_CL
#define VXM_OPS_FMRI_TRACK_CL

#include "device/kernel.cl"

enum { TRACK_START, TRACK_SUM, TRACK_GATHER, TRACK_STEP, TRACK_FINISH };
enum { TRACK_LEVELS = 2, TRACK_POINTS_EACH = 4, TRACK_GROUPS = 64 };
/* The unknowns are a shift, a rotation, a gain and an offset. Further sums: the weights, and their products with the
 * size and the square of the residual. */
enum { TRACK_UNKNOWNS = 8, TRACK_WEIGHT = 8, TRACK_SIZE, TRACK_SQUARE, TRACK_SUMS };
/* The workspace starts with the state, which is the result. The pose is by rows, about the volume's centre. */
enum { TRACK_GAIN = 12, TRACK_OFFSET, TRACK_MISFIT, TRACK_SCALE, TRACK_SETTLED, TRACK_STATE };
/* The table has the inverse of each level's Hessian, and then its points. Each property of those is an array. */
enum { TRACK_PLACE, TRACK_SLOPE = 3, TRACK_VALUE = 6, TRACK_TRUST, TRACK_PROPERTIES };

typedef struct track_params {
    int32_t phase, level;
    int32_t first, items; /* in the table; and the points, over TRACK_POINTS_EACH */
    float to_voxels[12];
    float margin[3], ramp[3]; /* a point's weight rises from 0 so far within the outer voxels, at that rate */
    float radius, tolerance;  /* lengths */
    float gain, offset;       /* at the start */
} track_params;

INLINE float track_row(const float *row, const float p[3])
{
    return vxm_fma(row[0], p[0], vxm_fma(row[1], p[1], vxm_fma(row[2], p[2], row[3])));
}

INLINE float track_clamp(float value, float least, float most)
{
    const float raised = value > least ? value : least;
    return raised < most ? raised : most;
}

/* By the quadratic B-spline, which blurs as much at every shift. Linear interpolation does not, and that would pass for
 * motion. */
INLINE float track_sample(const vxm_call *call, const track_params *params, const float map[12], const float place[3],
                          float *weight)
{
    const vxm_window *in = &call->tile.in[0];
    const int strides[3] = {1, (int)in->row, (int)in->plane};
    GLOBAL const float *voxels = (GLOBAL const float *)call->in[0] + in->origin;
    int at[3][3];
    float weights[3][3], sum = 0;
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const float last = (float)(in->size[axis] - 1), own = track_clamp(track_row(map + 4 * axis, place), 0, last);
        const int nearest = (int)(own + 0.5F);
        const float away = own - (float)nearest;
        *weight *=
            track_clamp(((own < last - own ? own : last - own) - params->margin[axis]) * params->ramp[axis], 0, 1);
        weights[axis][0] = 0.5F * (0.5F - away) * (0.5F - away);
        weights[axis][1] = vxm_fma(-away, away, 0.75F);
        weights[axis][2] = 0.5F * (0.5F + away) * (0.5F + away);
        UNROLL
        for (int tap = 0; tap < 3; tap++)
            at[axis][tap] = vxm_most(vxm_least(nearest + tap - 1, in->size[axis] - 1), 0) * strides[axis];
    }
    UNROLL
    for (int i = 0; i < 9; i++) {
        const int row = at[1][i % 3] + at[2][i / 3];
        const float along =
            vxm_fma(weights[0][0], voxels[row + at[0][0]],
                    vxm_fma(weights[0][1], voxels[row + at[0][1]], weights[0][2] * voxels[row + at[0][2]]));
        sum = vxm_fma(weights[1][i % 3] * weights[2][i / 3], along, sum);
    }
    return sum;
}

/* From the reference's places to the volume's voxels; and then the gain, the offset and the residuals' scale. */
INLINE void track_prepare(const vxm_call *call, const track_params *params, float map[15])
{
    GLOBAL const float *state = (GLOBAL const float *)call->partial;
    UNROLL
    for (int i = 0; i < 12; i++) {
        const float *row = params->to_voxels + i / 4 * 4;
        map[i] = vxm_fma(row[0], state[i % 4],
                         vxm_fma(row[1], state[4 + i % 4], vxm_fma(row[2], state[8 + i % 4], i % 4 == 3 ? row[3] : 0)));
    }
    map[12] = state[TRACK_GAIN];
    map[13] = state[TRACK_OFFSET];
    map[14] = state[TRACK_SCALE];
}

/* One point's terms. Cauchy's weights keep activation and artefacts from counting as motion. */
INLINE void track_terms(const vxm_call *call, const track_params *params, const float map[15], int point,
                        float terms[TRACK_SUMS])
{
    GLOBAL const float *own =
        (GLOBAL const float *)call->table + params->first + TRACK_UNKNOWNS * TRACK_UNKNOWNS + point;
    const int count = params->items * TRACK_POINTS_EACH;
    const float place[3] = {own[0], own[count], own[2 * count]}, value = own[TRACK_VALUE * count];
    const float slope[3] = {own[TRACK_SLOPE * count], own[(TRACK_SLOPE + 1) * count], own[(TRACK_SLOPE + 2) * count]};
    float weight = own[TRACK_TRUST * count];
    const float residual = vxm_fma(map[12], track_sample(call, params, map, place, &weight), map[13]) - value;
    const float scaled = residual * map[14], pull = weight * residual / vxm_fma(scaled, scaled, 1.0F);
    UNROLL
    for (int i = 0; i < 3; i++) {
        terms[i] = pull * slope[i];
        terms[3 + i] = pull * (place[(i + 1) % 3] * slope[(i + 2) % 3] - place[(i + 2) % 3] * slope[(i + 1) % 3]);
    }
    terms[6] = pull * value;
    terms[7] = pull;
    terms[TRACK_WEIGHT] = weight;
    terms[TRACK_SIZE] = weight * (residual < 0 ? -residual : residual);
    terms[TRACK_SQUARE] = weight * residual * residual;
}

INLINE GLOBAL float *track_partial(const vxm_call *call, const track_params *params, int sum)
{
    return (GLOBAL float *)call->partial + TRACK_STATE + TRACK_SUMS * TRACK_GROUPS + sum * params->items;
}

INLINE void track_sum(const vxm_call *call, const track_params *params, int item)
{
    float map[15], sums[TRACK_SUMS], terms[TRACK_SUMS];
    track_prepare(call, params, map);
    track_terms(call, params, map, item, sums);
    for (int i = 1; i < TRACK_POINTS_EACH; i++) {
        track_terms(call, params, map, i * params->items + item, terms);
        UNROLL
        for (int sum = 0; sum < TRACK_SUMS; sum++)
            sums[sum] += terms[sum];
    }
    UNROLL
    for (int sum = 0; sum < TRACK_SUMS; sum++)
        track_partial(call, params, sum)[item] = sums[sum];
}

/* The pose after the inverse of a small motion, whose rotation is Cayley's. */
INLINE void track_undo(GLOBAL float *pose, const float step[6])
{
    const float h[3] = {-0.5F * step[3], -0.5F * step[4], -0.5F * step[5]};
    const float square = h[0] * h[0] + h[1] * h[1] + h[2] * h[2], scale = 2 / (1 + square);
    UNROLL
    for (int row = 0; row < 3; row++) {
        const float v[3] = {pose[4 * row], pose[4 * row + 1], pose[4 * row + 2]};
        const float along = v[0] * h[0] + v[1] * h[1] + v[2] * h[2];
        UNROLL
        for (int i = 0; i < 3; i++) {
            const float cross = v[(i + 1) % 3] * h[(i + 2) % 3] - v[(i + 2) % 3] * h[(i + 1) % 3];
            const float turned = v[i] + scale * (cross + along * h[i] - square * v[i]);
            pose[4 * row + i] = turned;
            pose[4 * row + 3] -= turned * step[i];
        }
    }
}

INLINE void track_step(const vxm_call *call, const track_params *params)
{
    GLOBAL float *state = (GLOBAL float *)call->partial;
    GLOBAL const float *inverse = (GLOBAL const float *)call->table + params->first;
    float sums[TRACK_SUMS], step[TRACK_UNKNOWNS], moved = 0;
    UNROLL
    for (int sum = 0; sum < TRACK_SUMS; sum++) {
        sums[sum] = 0;
        UNROLL_ALL
        for (int group = 0; group < TRACK_GROUPS; group++)
            sums[sum] += state[TRACK_STATE + sum * TRACK_GROUPS + group];
    }
    const float share = 1 / track_clamp(sums[TRACK_WEIGHT], 1e-3F, 1e30F);
    UNROLL
    for (int i = 0; i < TRACK_UNKNOWNS; i++) {
        step[i] = 0;
        UNROLL
        for (int j = 0; j < TRACK_UNKNOWNS; j++)
            step[i] = vxm_fma(inverse[i * TRACK_UNKNOWNS + j], sums[j] * share, step[i]);
    }
    const float ratio = track_clamp(1 + step[6], 0.5F, 2); /* of the volume's contrast to the reference's */
    UNROLL
    for (int i = 0; i < 6; i++) {
        const float length = i < 3 ? 1 : params->radius, most = 0.2F * params->radius / length;
        step[i] = track_clamp(step[i] / ratio, -most, most);
        moved += step[i] * length * step[i] * length;
    }
    track_undo(state, step);
    state[TRACK_GAIN] = track_clamp(state[TRACK_GAIN] / ratio, 0, 1e30F);
    state[TRACK_OFFSET] = track_clamp((state[TRACK_OFFSET] - step[7]) / ratio, -1e30F, 1e30F);
    state[TRACK_MISFIT] = sums[TRACK_WEIGHT] > 1 ? track_clamp(-sums[TRACK_SQUARE] * share, -1, 0) * -1 : 1;
    state[TRACK_SCALE] = 1 / track_clamp(4 * sums[TRACK_SIZE] * share, 0.02F, 1e30F);
    if (moved < params->tolerance * params->tolerance)
        state[TRACK_SETTLED] = (float)(params->level + 1);
}

INLINE bool track_is_settled(const vxm_call *call, const track_params *params)
{
    return ((GLOBAL const float *)call->partial)[TRACK_SETTLED] > (float)params->level;
}

INLINE void track_voxel(const vxm_call *call, const track_params *params, int x, int y, int z)
{
    GLOBAL float *state = (GLOBAL float *)call->partial;
    if (params->phase == TRACK_START) {
        state[x] = x < TRACK_GAIN      ? (float)(x % 5 == 0)
                   : x == TRACK_GAIN   ? params->gain
                   : x == TRACK_OFFSET ? params->offset
                                       : 0;
    } else if (params->phase == TRACK_FINISH) {
        vxm_output(call, x, y, z, vxm_float_word(state[x]));
    } else if (track_is_settled(call, params)) {
        return;
    } else if (params->phase == TRACK_SUM) {
        track_sum(call, params, x);
    } else if (params->phase == TRACK_GATHER) {
        float sum = 0;
        for (int item = x; item < params->items; item += TRACK_GROUPS)
            sum += track_partial(call, params, y)[item];
        state[TRACK_STATE + y * TRACK_GROUPS + x] = sum;
    } else {
        track_step(call, params);
    }
}

VXM_PLAIN_KERNEL(track, track_params)

#endif
