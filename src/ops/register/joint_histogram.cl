/* The joint histogram of two images at a sample of points, and the gradient of a function of it. The first input is the
 * moving image. The second has the points' x, y, z and bins, each in a row of `room`; a spare point is NaN. */
#ifndef VXM_OPS_REGISTER_JOINT_HISTOGRAM_CL
#define VXM_OPS_REGISTER_JOINT_HISTOGRAM_CL

#include "kernels/elementary.cl"

enum {
    HISTOGRAM_ROWS = 64,
    HISTOGRAM_COLUMNS = HISTOGRAM_ROWS + 3,
    HISTOGRAM_CELLS = HISTOGRAM_ROWS * HISTOGRAM_COLUMNS
};
/* A work item of the gradient takes every 64th point of a block. */
enum { PULL_LANES = 64, PULL_DEPTH = 16, PULL_BLOCK = PULL_LANES * PULL_DEPTH, PULL_TERMS = 12, PULL_SUMS = 32 };

enum {
    HISTOGRAM_COUNT,   /* adds the points to one of the copies in `partial`; in integers, so that no order matters */
    HISTOGRAM_COLLECT, /* sums the copies, and clears them */
    HISTOGRAM_PULL,    /* with the slopes by each cell in `table`: the force on the points, and its moments */
    HISTOGRAM_SUM,     /* leaves PULL_SUMS of each term, in `partial` */
};

typedef struct joint_histogram_params {
    int32_t phase, room, bins, copies;
    int32_t size[3];
    float map[12];   /* from the points to the moving image's voxels, by rows */
    float low, gain; /* from its intensities to bins */
    float unit;      /* a sixth of a point's weight */
} joint_histogram_params;

/* Or else 0. Unlike a branch, it leaves a loop to vectors. */
INLINE float kept_if(int condition, float value)
{
    return vxm_bits_float(vxm_float_bits(value) & (0U - (uint32_t)condition));
}

/* Linear, with its slopes. NaN outside; an axis of one voxel has no outside. */
INLINE float interpolate_with_slopes(GLOBAL const float *voxels, const int32_t size[3], const float at[3],
                                     float slope[3])
{
    int next[3], corner = 0, pitch = 1, inside = 1;
    float share[3], rows[4], rises[4];
    UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const int within = (at[axis] >= 0) & (at[axis] < (float)(size[axis] - 1));
        const float place = kept_if(within, at[axis]);
        inside &= within | ((size[axis] == 1) & (at[axis] == at[axis]));
        corner += pitch * (int)place;
        share[axis] = place - (float)(int)place;
        next[axis] = (size[axis] > 1) * pitch;
        pitch *= size[axis];
    }
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int row = corner + (i & 1) * next[1] + i / 2 * next[2];
        rises[i] = voxels[row + next[0]] - voxels[row];
        rows[i] = vxm_fma(share[0], rises[i], voxels[row]);
    }
    const float near = vxm_fma(share[1], rows[1] - rows[0], rows[0]),
                far = vxm_fma(share[1], rows[3] - rows[2], rows[2]);
    const float near_rise = vxm_fma(share[1], rises[1] - rises[0], rises[0]);
    const float far_rise = vxm_fma(share[1], rises[3] - rises[2], rises[2]);
    slope[0] = vxm_fma(share[2], far_rise - near_rise, near_rise);
    slope[1] = vxm_fma(share[2], (rows[3] - rows[2]) - (rows[1] - rows[0]), rows[1] - rows[0]);
    slope[2] = far - near;
    return vxm_fma(share[2], far - near, near) + kept_if(!inside, vxm_bits_float(VXM_NAN_BITS));
}

INLINE float moving_value(GLOBAL const float *voxels, const joint_histogram_params *params, const float at[3],
                          float slope[3])
{
    float moved[3];
    UNROLL
    for (int64_t axis = 0; axis < 3; axis++) {
        const float *row = params->map + 4 * axis;
        moved[axis] = vxm_fma(row[0], at[0], vxm_fma(row[1], at[1], vxm_fma(row[2], at[2], row[3])));
    }
    return interpolate_with_slopes(voxels, params->size, moved, slope);
}

/* A point's place among the moving image's bins, not yet clipped; and the first cell of its row. */
INLINE float place_of_point(const vxm_call *call, const joint_histogram_params *params, int index, float at[3],
                            float slope[3], int *row)
{
    GLOBAL const float *points = (GLOBAL const float *)call->in[1];
    UNROLL
    for (int axis = 0; axis < 3; axis++)
        at[axis] = points[axis * params->room + index];
    *row = (int)points[3 * params->room + index] * HISTOGRAM_COLUMNS;
    return (moving_value((GLOBAL const float *)call->in[0], params, at, slope) - params->low) * params->gain;
}

INLINE float clipped_place(float place, int bins)
{
    const int highest = (int)vxm_float_bits((float)(bins - 1));
    return vxm_bits_float((uint32_t)vxm_least((int)vxm_float_bits(kept_if(place > 0, place)), highest));
}

/* A point is spread over four cells by the cubic B-spline. Returns the first. */
INLINE int weigh_point(const vxm_call *call, const joint_histogram_params *params, int index, int32_t weights[4])
{
    float at[3], slope[3];
    int row;
    const float free_place = place_of_point(call, params, index, at, slope, &row);
    const float place = clipped_place(free_place, params->bins), unit = kept_if(free_place == free_place, params->unit);
    const float t = place - (float)(int)place, u = 1 - t;
    weights[0] = (int32_t)vxm_fma(u * u * u, unit, 0.5F);
    weights[1] = (int32_t)vxm_fma(vxm_fma(t * t, 3 * t - 6, 4), unit, 0.5F);
    weights[3] = (int32_t)vxm_fma(t * t * t, unit, 0.5F);
    weights[2] = 6 * (int32_t)unit - weights[0] - weights[1] - weights[3];
    return row + (int)place;
}

INLINE void pull_point(const vxm_call *call, const joint_histogram_params *params, int index, float terms[PULL_TERMS])
{
    GLOBAL const float *slopes = (GLOBAL const float *)call->table;
    float at[3], slope[3];
    int row;
    const float free_place = place_of_point(call, params, index, at, slope, &row);
    const float place = clipped_place(free_place, params->bins), t = place - (float)(int)place, u = 1 - t;
    const int cell = row + (int)place, counts = (free_place > 0) & (free_place < (float)(params->bins - 1));
    const float force = 3 * (t * t * slopes[cell + 3] - u * u * slopes[cell] + t * (3 * t - 4) * slopes[cell + 1] -
                             u * (3 * u - 4) * slopes[cell + 2]);
    UNROLL_ALL
    for (int i = 0; i < PULL_TERMS; i++)
        terms[i] = kept_if(counts, force * slope[i % 3] * (i < 3 ? 1 : at[i / 3 - 1]));
}

INLINE void pull_item(const vxm_call *call, const joint_histogram_params *params, int item)
{
    float sums[PULL_TERMS] = {0}, terms[PULL_TERMS];
    for (int k = 0; k < PULL_DEPTH; k++) {
        pull_point(call, params, item / PULL_LANES * PULL_BLOCK + k * PULL_LANES + item % PULL_LANES, terms);
        UNROLL_ALL
        for (int i = 0; i < PULL_TERMS; i++)
            sums[i] += terms[i];
    }
    UNROLL_ALL
    for (int i = 0; i < PULL_TERMS; i++)
        ((GLOBAL float *)call->out)[i * (params->room / PULL_DEPTH) + item] = sums[i];
}

INLINE void joint_histogram_voxel(const vxm_call *call, const joint_histogram_params *params, int x, int y, int z)
{
    (void)y, (void)z;
    if (params->phase == HISTOGRAM_COUNT) {
        int32_t weights[4];
        const int cell = x % params->copies * HISTOGRAM_CELLS + weigh_point(call, params, x, weights);
        for (int i = 0; i < 4; i++) {
            if (weights[i])
                vxm_atomic_add(call->partial + cell + i, (uint32_t)weights[i]);
        }
    } else if (params->phase == HISTOGRAM_COLLECT) {
        uint32_t sum = 0;
        for (int cell = x; cell < params->copies * HISTOGRAM_CELLS; cell += HISTOGRAM_CELLS) {
            sum += call->partial[cell];
            call->partial[cell] = 0;
        }
        ((GLOBAL uint32_t *)call->out)[x] = sum;
    } else if (params->phase == HISTOGRAM_PULL) {
        pull_item(call, params, x);
    } else {
        const int items = params->room / PULL_DEPTH;
        float sum = 0;
        for (int item = x % PULL_SUMS; item < items; item += PULL_SUMS)
            sum += ((GLOBAL const float *)call->out)[x / PULL_SUMS * items + item];
        call->partial[x] = vxm_float_bits(sum);
    }
}

VXM_PLAIN_KERNEL(joint_histogram, joint_histogram_params)

#endif
