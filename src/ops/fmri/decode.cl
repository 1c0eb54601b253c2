/* Cross-validated classification within a ball about each voxel. The lanes are samples for naive Bayes, and folds for
 * the rest, so that a voxel's values are the same in all lanes. */
#ifndef VXM_OPS_FMRI_DECODE_CL
#define VXM_OPS_FMRI_DECODE_CL

#include "device/lanes.cl"
#include "kernels/elementary.cl"
#include "ops/fmri/decode_layout.cl"

INLINE GLOBAL const float *decode_series(const vxm_call *call, const decode_params *p, int voxel)
{
    return (GLOBAL const float *)call->in[DECODE_SERIES] + (int64_t)voxel * p->samples;
}

INLINE decode_sample decode_sample_at(const vxm_call *call, int sample)
{
    return ((GLOBAL const decode_sample *)call->table)[sample];
}

INLINE int decode_neighbour(const vxm_call *call, const decode_params *p, int centre, int index)
{
    const int cell = ((GLOBAL const int32_t *)call->in[DECODE_CELLS])[p->first + centre];
    return (
        (GLOBAL const int32_t *)call->in[DECODE_PLACES])[cell + ((GLOBAL const int32_t *)call->in[DECODE_BALL])[index]];
}

INLINE vxm_floats decode_folds(int first)
{
    vxm_floats folds = vxm_spread(0.0F);
    for (int lane = 0; lane < VXM_LANES; lane++)
        vxm_lane(folds, lane) = (float)(first + lane);
    return folds;
}

/* 1 in the folds that learn from a sample. */
INLINE vxm_floats decode_learns(vxm_floats folds, decode_sample sample)
{
    return vxm_where(folds == (float)sample.fold, vxm_spread(0.0F), vxm_spread(sample.label < 0 ? 0.0F : 1.0F));
}

/* The mean of a class; and in `count`, its samples. */
INLINE vxm_floats decode_mean(const vxm_call *call, const decode_params *p, GLOBAL const float *series,
                              vxm_floats folds, int label, vxm_floats *count)
{
    vxm_floats sum = vxm_spread(0.0F);
    *count = sum;
    for (int s = 0; s < p->samples; s++) {
        if (decode_sample_at(call, s).label != label)
            continue;
        const vxm_floats learns = decode_learns(folds, decode_sample_at(call, s));
        sum = vxm_fma_lanes(series[s], learns, sum);
        *count += learns;
    }
    return sum / *count;
}

/* The mean, and the factor and the constant of twice the negative log-likelihood. */
INLINE void decode_moments(const vxm_call *call, const decode_params *p, int fold, int voxel)
{
    GLOBAL const float *series = decode_series(call, p, voxel);
    const vxm_floats folds = decode_folds(fold);
    for (int label = 0; label < p->classes; label++) {
        vxm_floats count, squares = vxm_spread(0.0F);
        const vxm_floats mean = decode_mean(call, p, series, folds, label, &count);
        for (int s = 0; s < p->samples; s++) {
            if (decode_sample_at(call, s).label == label)
                squares = vxm_fma_each((series[s] - mean) * decode_learns(folds, decode_sample_at(call, s)),
                                       series[s] - mean, squares);
        }
        const vxm_floats variance = squares / count + 1e-9F;
        for (int lane = 0; lane < VXM_LANES && fold + lane < p->folds; lane++) {
            GLOBAL float *to =
                (GLOBAL float *)call->out +
                (((int64_t)(fold + lane) * p->voxels + voxel) * p->classes + label) * DECODE_MOMENT_WORDS;
            to[0] = vxm_lane(mean, lane);
            to[1] = 1 / vxm_lane(variance, lane);
            to[2] = vxm_finite_log(vxm_lane(variance, lane));
        }
    }
}

INLINE void decode_bayes(const vxm_call *call, const decode_params *p, int sample, int centre)
{
    GLOBAL const float *model =
        (GLOBAL const float *)call->in[DECODE_MODEL] +
        (int64_t)decode_sample_at(call, sample).fold * p->voxels * p->classes * DECODE_MOMENT_WORDS;
    vxm_floats least = vxm_spread(3e38F), chosen = vxm_spread(0.0F);
    for (int label = 0; label < p->classes; label += 2) {
        const int other = label + 1 < p->classes;
        vxm_floats sums[2] = {vxm_spread(0.0F), vxm_spread(0.0F)};
        for (int index = 0; index < p->ball; index++) {
            const int voxel = decode_neighbour(call, p, centre, index);
            if (voxel < 0)
                continue;
            const vxm_floats values = vxm_lanes_at(decode_series(call, p, voxel) + sample);
            UNROLL
            for (int i = 0; i < 2; i++) {
                GLOBAL const float *own =
                    model + ((int64_t)voxel * p->classes + label + i * other) * DECODE_MOMENT_WORDS;
                sums[i] += vxm_fma_lanes(own[1], (values - own[0]) * (values - own[0]), vxm_spread(own[2]));
            }
        }
        UNROLL
        for (int i = 0; i < 2; i++) {
            chosen = vxm_where(sums[i] < least, vxm_spread((float)(label + i)), chosen);
            least = vxm_where(sums[i] < least, sums[i], least);
        }
    }
    for (int lane = 0; lane < VXM_LANES; lane++) {
        const decode_sample own = decode_sample_at(call, sample + lane);
        ((GLOBAL float *)call->partial)[(int64_t)centre * p->marks + sample + lane] =
            vxm_lane(chosen, lane) == (float)own.label ? own.weight : 0;
    }
}

/* A centre's workspace has its marks, and then vectors that are `marks` apart. */
typedef struct decode_work {
    GLOBAL float *space;
    int stride, count;                   /* of the ball's voxels that are in the mask */
    int means, centred, factor, weights; /* places in it; the voxels' numbers come first */
} decode_work;

#define DECODE_AT(index) vxm_lanes_at(w->space + (index)*w->stride)

INLINE GLOBAL const float *decode_member(const vxm_call *call, const decode_params *p, const decode_work *w, int index)
{
    return decode_series(call, p, (int)w->space[index * w->stride]);
}

/* The lower triangle of the scatter within classes, and its trace. Only one of each two voxels needs to be centred. */
INLINE vxm_floats decode_scatter(const vxm_call *call, const decode_params *p, const decode_work *w, vxm_floats folds)
{
    vxm_floats trace = vxm_spread(0.0F), count;
    for (int i = 0; i < w->count; i++) {
        GLOBAL const float *series = decode_member(call, p, w, i);
        for (int label = 0; label < p->classes; label++)
            DECODE_AT(w->means + label * w->count + i) = decode_mean(call, p, series, folds, label, &count);
        for (int s = 0; s < p->samples; s++) {
            const decode_sample sample = decode_sample_at(call, s);
            DECODE_AT(w->centred + s) = decode_learns(folds, sample) *
                                        (series[s] - DECODE_AT(w->means + vxm_most(sample.label, 0) * w->count + i));
        }
        for (int j = 0; j <= i; j += 8) {
            GLOBAL const float *others[8];
            vxm_floats sums[8];
            UNROLL
            for (int k = 0; k < 8; k++) {
                others[k] = decode_member(call, p, w, vxm_least(j + k, i));
                sums[k] = vxm_spread(0.0F);
            }
            for (int s = 0; s < p->samples; s++) {
                UNROLL
                for (int k = 0; k < 8; k++)
                    sums[k] = vxm_fma_lanes(others[k][s], DECODE_AT(w->centred + s), sums[k]);
            }
            UNROLL
            for (int k = 0; k < 8; k++)
                DECODE_AT(w->factor + i * (i + 1) / 2 + vxm_least(j + k, i)) = sums[k];
        }
        trace += DECODE_AT(w->factor + i * (i + 3) / 2);
    }
    return trace;
}

INLINE vxm_floats decode_dot(const decode_work *w, int a, int b, int count)
{
    vxm_floats sum = vxm_spread(0.0F);
    for (int i = 0; i < count; i++)
        sum = vxm_fma_each(DECODE_AT(a + i), DECODE_AT(b + i), sum);
    return sum;
}

/* Cholesky's method, with `ridge` added to the diagonal; and then each class's weights. */
INLINE void decode_solve(const decode_params *p, const decode_work *w, vxm_floats ridge)
{
    for (int i = 0; i < w->count; i++)
        for (int j = 0; j <= i; j++) {
            const int row = w->factor + i * (i + 1) / 2, other = w->factor + j * (j + 1) / 2;
            const vxm_floats left = DECODE_AT(row + j) - decode_dot(w, row, other, j);
            if (j < i)
                DECODE_AT(row + j) = left * DECODE_AT(other + j);
            else
                DECODE_AT(row + j) = 1.0F / vxm_sqrt_each(left + ridge);
        }
    for (int label = 0; label < p->classes; label++) {
        const int own = w->weights + label * (w->count + 1), mean = w->means + label * w->count;
        for (int i = 0; i < w->count; i++) {
            const int row = w->factor + i * (i + 1) / 2;
            DECODE_AT(own + i) = (DECODE_AT(mean + i) - decode_dot(w, row, own, i)) * DECODE_AT(row + i);
        }
        DECODE_AT(own + w->count) = -0.5F * decode_dot(w, own, own, w->count);
        for (int i = w->count - 1; i >= 0; i--) {
            const int row = w->factor + i * (i + 1) / 2;
            DECODE_AT(own + i) *= DECODE_AT(row + i);
            for (int j = 0; j < i; j++)
                DECODE_AT(own + j) = vxm_fma_each(-DECODE_AT(row + j), DECODE_AT(own + i), DECODE_AT(own + j));
        }
    }
}

INLINE void decode_lda(const vxm_call *call, const decode_params *p, int fold, int centre)
{
    GLOBAL float *marks = (GLOBAL float *)call->partial + (int64_t)centre * p->marks * (1 + p->words) + fold;
    const int centred = p->ball * (1 + p->classes), factor = centred + p->samples;
    decode_work work = {marks + p->marks, p->marks, 0, p->ball, centred, factor, factor + p->ball * (p->ball + 1) / 2};
    const decode_work *w = &work;
    const vxm_floats folds = decode_folds(fold);
    vxm_floats total = vxm_spread(0.0F);
    for (int index = 0; index < p->ball; index++) {
        const int voxel = decode_neighbour(call, p, centre, index);
        if (voxel >= 0)
            work.space[work.count++ * work.stride] = (float)voxel;
    }
    decode_solve(p, w,
                 decode_scatter(call, p, w, folds) * (p->shrinkage / (1 - p->shrinkage) / (float)w->count) + 1e-9F);
    for (int s = 0; s < p->samples; s++) {
        const decode_sample sample = decode_sample_at(call, s);
        vxm_floats most = vxm_spread(-3e38F), right = vxm_spread(0.0F);
        if (sample.label < 0 || sample.fold < fold || sample.fold >= fold + VXM_LANES)
            continue;
        for (int label = 0; label < p->classes; label++) {
            const int own = w->weights + label * (w->count + 1);
            vxm_floats score = DECODE_AT(own + w->count);
            for (int i = 0; i < w->count; i++)
                score = vxm_fma_lanes(decode_member(call, p, w, i)[s], DECODE_AT(own + i), score);
            right = vxm_where(score > most, vxm_spread(label == sample.label ? sample.weight : 0.0F), right);
            most = vxm_where(score > most, score, most);
        }
        total += right * (1.0F - decode_learns(folds, sample));
    }
    vxm_lanes_at(marks) = total;
}

INLINE void decode_voxel(const vxm_call *call, const decode_params *p, int x, int y, int z)
{
    (void)z;
    if (p->phase == DECODE_TOTAL) {
        GLOBAL const float *marks = (GLOBAL const float *)call->partial + (int64_t)x * p->marks * (1 + p->words);
        vxm_pair sum = {0, 0};
        for (int i = 0; i < (p->words ? p->folds : p->marks); i++) {
            const vxm_pair next = vxm_pair_sum(sum.high, marks[i]);
            sum.high = next.high;
            sum.low += next.low;
        }
        ((GLOBAL float *)call->out)[p->first + x] = sum.high + sum.low;
    } else if (x % VXM_LANES) {
        return;
    } else if (p->phase == DECODE_MOMENTS) {
        decode_moments(call, p, x, y);
    } else if (p->phase == DECODE_BAYES) {
        decode_bayes(call, p, x, y);
    } else {
        decode_lda(call, p, x, y);
    }
}

VXM_PLAIN_KERNEL(decode, decode_params)

#endif
