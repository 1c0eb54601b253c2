/* The linear model of each voxel's time course, with autoregressive noise.
 *
 * The basis is orthonormal: for each run its own nuisance columns, and then the columns of the task, which all runs
 * share. Least squares in it needs no solving. The whitened fit is then found as a correction, from the residuals,
 * which keeps single precision enough. A run's whitened X'X is a sum of fixed lagged products, weighted by pairs of the
 * voxel's coefficients; its nuisance is eliminated at once, so the work grows only linearly with the runs.
 *
 * The inputs are the series, its scale (0 outside the mask), and the smoothed noise. Results are stacked rows
 * (kernels/stacked.cl). */
#ifndef VXM_OPS_FMRI_REGRESS_CL
#define VXM_OPS_FMRI_REGRESS_CL

#include "device/lanes.cl"
#include "ops/fmri/regress_layout.cl"

typedef struct regress_work {
    GLOBAL vxm_floats *space;
    int64_t stride;
    int x, y, z, count; /* of its lanes that are voxels */
} regress_work;

#define REGRESS_AT(index) (w->space[(index)*w->stride])

INLINE regress_run regress_run_of(const vxm_call *call, int run)
{
    return ((GLOBAL const regress_run *)call->table)[run];
}

INLINE GLOBAL const float *regress_table(const vxm_call *call, int place)
{
    return (GLOBAL const float *)call->table + place;
}

INLINE vxm_floats regress_load(const regress_work *w, GLOBAL const void *voxels, int type, int64_t index)
{
    vxm_floats values = vxm_spread(0.0F);
    if (type == VXM_FLOAT32 && w->count == VXM_LANES)
        return vxm_lanes_at((GLOBAL const float *)voxels + index);
    for (int lane = 0; lane < w->count; lane++)
        vxm_lane(values, lane) = vxm_word_float(vxm_load_word(voxels, type, index + lane), type);
    return values;
}

INLINE vxm_floats regress_row(const vxm_call *call, const regress_work *w, int input, int rows, int row)
{
    return regress_load(w, call->in[input], VXM_FLOAT32,
                        vxm_index(&call->tile.in[input], w->x, w->y * rows + row, w->z));
}

/* What is not finite becomes 0. */
INLINE void regress_store(const vxm_call *call, const regress_params *p, const regress_work *w, int row,
                          vxm_floats values)
{
    GLOBAL float *to = (GLOBAL float *)call->out + vxm_index(&call->tile.out, w->x, w->y * p->rows + row, w->z);
    values = vxm_where(values - values == 0.0F, values + 0.0F, vxm_spread(0.0F));
    if (w->count == VXM_LANES)
        vxm_lanes_at(to) = values;
    for (int lane = 0; lane < w->count && w->count < VXM_LANES; lane++)
        to[lane] = vxm_lane(values, lane);
}

/* The products of `count` numbers from `from` on with the columns of a matrix. */
INLINE void regress_multiply(const regress_work *w, int from, int count, GLOBAL const float *matrix, int width, int to)
{
    for (int block = 0; block < width; block += REGRESS_BLOCK) {
        vxm_floats sums[REGRESS_BLOCK];
        UNROLL
        for (int i = 0; i < REGRESS_BLOCK; i++)
            sums[i] = vxm_spread(0.0F);
        for (int row = 0; row < count; row++) {
            const vxm_floats value = REGRESS_AT(from + row);
            GLOBAL const float *entries = matrix + row * width + block;
            UNROLL
            for (int i = 0; i < REGRESS_BLOCK; i++)
                sums[i] = vxm_fma_lanes(entries[i], value, sums[i]);
        }
        UNROLL
        for (int i = 0; i < REGRESS_BLOCK; i++)
            REGRESS_AT(to + block + i) = sums[i];
    }
}

INLINE vxm_floats regress_dot(const regress_work *w, int a, int b, int count)
{
    vxm_floats sums[4] = {vxm_spread(0.0F), vxm_spread(0.0F), vxm_spread(0.0F), vxm_spread(0.0F)};
    int i = 0;
    for (; i + 4 <= count; i += 4) {
        UNROLL
        for (int k = 0; k < 4; k++)
            sums[k] = vxm_fma_each(REGRESS_AT(a + i + k), REGRESS_AT(b + i + k), sums[k]);
    }
    for (; i < count; i++)
        sums[0] = vxm_fma_each(REGRESS_AT(a + i), REGRESS_AT(b + i), sums[0]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Each run's first value is taken off, as its level. Returns the sum of the squares of the rest. */
INLINE vxm_floats regress_read(const vxm_call *call, const regress_params *p, const regress_work *w, vxm_floats scale)
{
    const vxm_window *in = &call->tile.in[0];
    const int64_t first = vxm_index(in, w->x, p->stacked ? w->y * p->times : w->y, w->z),
                  step = p->stacked ? in->row : in->time;
    vxm_floats squares = vxm_spread(0.0F);
    for (int index = 0; index < p->runs; index++) {
        const regress_run run = regress_run_of(call, index);
        const vxm_floats level = regress_load(w, call->in[0], in->type, first + run.first * step);
        REGRESS_AT(p->coefficients + run.own) = level;
        for (int t = run.first; t < run.first + run.length; t++) {
            const vxm_floats value = (regress_load(w, call->in[0], in->type, first + t * step) - level) * scale;
            squares = vxm_fma_each(value, value, squares);
            REGRESS_AT(t) = value;
        }
    }
    return squares;
}

/* Leaves the residuals in place of the series; and the task's coefficients in `vectors`, and among each run's. */
INLINE void regress_least_squares(const vxm_call *call, const regress_params *p, const regress_work *w)
{
    for (int i = 0; i < p->tasks; i++)
        REGRESS_AT(p->vectors + i) = vxm_spread(0.0F);
    for (int index = 0; index < p->runs; index++) {
        const regress_run run = regress_run_of(call, index);
        const int own = p->coefficients + run.own + 1;
        regress_multiply(w, run.first, run.length, regress_table(call, run.basis),
                         regress_padded(run.nuisance + p->tasks), own);
        for (int i = 0; i < p->tasks; i++)
            REGRESS_AT(p->vectors + i) += REGRESS_AT(own + run.nuisance + i);
    }
    for (int index = 0; index < p->runs; index++) {
        const regress_run run = regress_run_of(call, index);
        const int own = p->coefficients + run.own + 1, width = regress_padded(run.nuisance + p->tasks);
        for (int i = 0; i < p->tasks; i++)
            REGRESS_AT(own + run.nuisance + i) = REGRESS_AT(p->vectors + i);
        for (int block = 0; block < width; block += REGRESS_BLOCK) {
            vxm_floats minus[REGRESS_BLOCK];
            UNROLL
            for (int i = 0; i < REGRESS_BLOCK; i++)
                minus[i] = -REGRESS_AT(own + block + i);
            for (int t = 0; t < run.length; t++) {
                GLOBAL const float *entries = regress_table(call, run.basis + t * width + block);
                vxm_floats value = REGRESS_AT(run.first + t);
                UNROLL
                for (int i = 0; i < REGRESS_BLOCK; i++)
                    value = vxm_fma_lanes(entries[i], minus[i], value);
                REGRESS_AT(run.first + t) = value;
            }
        }
    }
}

/* Worsley et al. (2002). */
INLINE void regress_noise(const vxm_call *call, const regress_params *p, const regress_work *w, vxm_floats varies)
{
    for (int lag = 0; lag <= p->order; lag++) {
        vxm_floats sum = vxm_spread(0.0F);
        for (int index = 0; index < p->runs; index++) {
            const regress_run run = regress_run_of(call, index);
            sum += regress_dot(w, run.first, run.first + lag, run.length - lag);
        }
        REGRESS_AT(p->filter + lag) = sum;
    }
    regress_multiply(w, p->filter, p->order + 1, regress_table(call, p->bias), regress_padded(p->order + 1), p->pairs);
    const vxm_floats variance = REGRESS_AT(p->pairs);
    varies = vxm_where(variance > 0.0F, varies, vxm_spread(0.0F));
    for (int lag = 0; lag <= p->order; lag++)
        regress_store(call, p, w, lag, varies * (REGRESS_AT(p->pairs + lag) / variance));
}

/* Levinson's recursion, with its reflections kept within the stable range. The filter starts with 1. */
INLINE void regress_find_filter(const vxm_call *call, const regress_params *p, const regress_work *w)
{
    vxm_floats error = vxm_spread(1.0F);
    REGRESS_AT(p->filter) = error;
    for (int lag = 0; lag <= p->order && p->order; lag++)
        REGRESS_AT(p->pairs + lag) = regress_row(call, w, 2, p->order + 1, lag);
    for (int lag = 1; lag <= p->order; lag++) {
        const vxm_floats weight = REGRESS_AT(p->pairs);
        vxm_floats sum = vxm_spread(0.0F);
        for (int i = 0; i < lag; i++)
            sum = vxm_fma_each(REGRESS_AT(p->filter + i), REGRESS_AT(p->pairs + lag - i), sum);
        vxm_floats reflection = vxm_where(weight > 0.0F, -sum / (error * weight), vxm_spread(0.0F));
        reflection = vxm_where(reflection > 0.98F, vxm_spread(0.98F),
                               vxm_where(reflection < -0.98F, vxm_spread(-0.98F), reflection));
        REGRESS_AT(p->filter + lag) = vxm_spread(0.0F);
        for (int i = 0; 2 * i <= lag; i++) {
            const vxm_floats low = REGRESS_AT(p->filter + i), high = REGRESS_AT(p->filter + lag - i);
            REGRESS_AT(p->filter + i) = vxm_fma_each(reflection, high, low);
            REGRESS_AT(p->filter + lag - i) = vxm_fma_each(reflection, low, high);
        }
        error *= 1.0F - reflection * reflection;
    }
}

/* Filters a run in place, with zeros before it; or with `step` 1, by the transpose. */
INLINE void regress_apply_filter(const regress_params *p, const regress_work *w, regress_run run, int step)
{
    for (int left = run.length - 1; left >= 0; left--) {
        const int t = run.first + (step < 0 ? left : run.length - 1 - left);
        vxm_floats value = REGRESS_AT(t);
        for (int lag = 1; lag <= vxm_least(p->order, left); lag++)
            value = vxm_fma_each(REGRESS_AT(p->filter + lag), REGRESS_AT(t + step * lag), value);
        REGRESS_AT(t) = value;
    }
}

/* Cholesky's method on the first `columns` of a triangle, which leaves their Schur complement in the rest. The diagonal
 * of those columns holds reciprocals. */
INLINE void regress_eliminate(const regress_work *w, int matrix, int rows, int columns)
{
    for (int i = 0; i < rows; i++) {
        const int row = matrix + regress_triangle(i);
        for (int j = 0; j <= i; j++) {
            const int other = matrix + regress_triangle(j);
            const vxm_floats left = REGRESS_AT(row + j) - regress_dot(w, row, other, vxm_least(j, columns));
            if (j >= columns)
                REGRESS_AT(row + j) = left;
            else if (j < i)
                REGRESS_AT(row + j) = left * REGRESS_AT(other + j);
            else
                REGRESS_AT(row + j) = 1.0F / vxm_sqrt_each(left);
        }
    }
}

/* Leaves in `sums` the factor L of the task's whitened X'X; then L' times the estimates, as a row; and the residuals'
 * sum of squares. */
INLINE void regress_whitened_fit(const vxm_call *call, const regress_params *p, const regress_work *w)
{
    const int last = p->sums + regress_triangle(p->tasks);
    for (int i = 0; i <= p->order; i++)
        for (int j = 0; j <= i; j++)
            REGRESS_AT(p->pairs + regress_triangle(i) + j) = REGRESS_AT(p->filter + i) * REGRESS_AT(p->filter + j);
    for (int i = 0; i < regress_triangle(p->tasks + 1); i++)
        REGRESS_AT(p->sums + i) = vxm_spread(0.0F);
    for (int index = 0; index < p->runs; index++) {
        const regress_run run = regress_run_of(call, index);
        const int columns = run.nuisance + p->tasks, row = p->system + regress_triangle(columns);
        regress_multiply(w, p->pairs, regress_triangle(p->order + 1), regress_table(call, run.products),
                         regress_padded(regress_triangle(columns)), p->system);
        regress_apply_filter(p, w, run, -1);
        const vxm_floats squares = regress_dot(w, run.first, run.first, run.length);
        regress_apply_filter(p, w, run, 1);
        regress_multiply(w, run.first, run.length, regress_table(call, run.basis), regress_padded(columns), row);
        REGRESS_AT(row + columns) = squares;
        regress_eliminate(w, p->system, columns + 1, run.nuisance);
        for (int i = 0; i <= p->tasks; i++)
            for (int j = 0; j <= i; j++)
                REGRESS_AT(p->sums + regress_triangle(i) + j) +=
                    REGRESS_AT(p->system + regress_triangle(run.nuisance + i) + run.nuisance + j);
    }
    regress_eliminate(w, p->sums, p->tasks + 1, p->tasks);
    for (int i = 0; i < p->tasks; i++)
        for (int j = 0; j <= i; j++) {
            vxm_floats entry = REGRESS_AT(p->sums + regress_triangle(i) + j);
            if (j == i)
                entry = 1.0F / entry;
            REGRESS_AT(last + j) = vxm_fma_each(entry, REGRESS_AT(p->vectors + i), REGRESS_AT(last + j));
        }
}

/* Solves L v = weights into the vector `index`, and makes that orthogonal to those before. Returns its squared length.
 */
INLINE vxm_floats regress_direction(const regress_params *p, const regress_work *w, GLOBAL const float *weights,
                                    int index)
{
    const int own = p->vectors + index * p->tasks;
    for (int i = 0; i < p->tasks; i++) {
        const int row = p->sums + regress_triangle(i);
        REGRESS_AT(own + i) = (weights[i] - regress_dot(w, row, own, i)) * REGRESS_AT(row + i);
    }
    for (int other = p->vectors; other < own; other += p->tasks) {
        const vxm_floats along = -regress_dot(w, other, own, p->tasks) / regress_dot(w, other, other, p->tasks);
        for (int i = 0; i < p->tasks; i++)
            REGRESS_AT(own + i) = vxm_fma_each(along, REGRESS_AT(other + i), REGRESS_AT(own + i));
    }
    return regress_dot(w, own, own, p->tasks);
}

INLINE void regress_test(const vxm_call *call, const regress_params *p, const regress_work *w, vxm_floats varies)
{
    const int last = p->sums + regress_triangle(p->tasks);
    const bool all = p->phase == REGRESS_FIT;
    const vxm_floats variance = varies * REGRESS_AT(last + p->tasks) / p->freedom;
    GLOBAL const float *weights = regress_table(call, p->weights);
    if (all) {
        regress_store(call, p, w, REGRESS_VARIES, varies);
        regress_store(call, p, w, REGRESS_VARIANCE, variance);
        for (int lag = 0; lag < p->order; lag++)
            regress_store(call, p, w, REGRESS_AR + lag, -varies * REGRESS_AT(p->filter + 1 + lag));
    }
    for (int test = 0; test < p->tests; test++) {
        const int rank = (int)*weights++, row = all ? REGRESS_AR + p->order + REGRESS_TEST_ROWS * test : test;
        vxm_floats estimate = vxm_spread(0.0F), factor = estimate, explained = estimate;
        for (int i = 0; i < vxm_most(rank, 1); i++, weights += p->tasks) {
            factor = regress_direction(p, w, weights, i);
            estimate = regress_dot(w, p->vectors + i * p->tasks, last, p->tasks);
            explained += estimate * estimate / factor;
        }
        regress_store(call, p, w, row,
                      rank ? explained / ((float)rank * variance) : estimate / vxm_sqrt_each(factor * variance));
        if (all) {
            regress_store(call, p, w, row + 1, estimate);
            regress_store(call, p, w, row + 2, factor * variance);
        }
    }
}

INLINE void regress_colour(const vxm_call *call, const regress_params *p, const regress_work *w)
{
    GLOBAL const int32_t *order = (GLOBAL const int32_t *)call->table + p->weights;
    for (int index = 0; index < p->runs; index++) {
        const regress_run run = regress_run_of(call, index);
        for (int t = run.first; t < run.first + run.length; t++) {
            vxm_floats value = regress_row(call, w, 0, p->times, order[t]);
            for (int lag = vxm_least(p->order, t - run.first); lag > 0; lag--)
                value = vxm_fma_each(-REGRESS_AT(p->filter + lag), REGRESS_AT(t - lag), value);
            REGRESS_AT(t) = value;
            regress_store(call, p, w, t, value);
        }
    }
}

INLINE void regress_residual(const vxm_call *call, const regress_params *p, const regress_work *w, vxm_floats scale)
{
    const vxm_window *in = &call->tile.in[0];
    const int rows = p->filter - p->coefficients;
    regress_run run = regress_run_of(call, 0);
    for (int index = 1; p->time >= run.first + run.length; index++)
        run = regress_run_of(call, index);
    const int columns = run.nuisance + p->tasks;
    GLOBAL const float *entries = regress_table(call, run.basis + (p->time - run.first) * regress_padded(columns));
    vxm_floats value = scale * (regress_load(w, call->in[0], in->type, vxm_index(in, w->x, w->y, w->z)) -
                                regress_row(call, w, 2, rows, run.own));
    for (int i = 0; i < columns; i++)
        value = vxm_fma_lanes(-entries[i], regress_row(call, w, 2, rows, run.own + 1 + i), value);
    regress_store(call, p, w, 0, value);
}

INLINE void regress_lanes(const vxm_call *call, const regress_params *p, const regress_work *w)
{
    const vxm_floats scale = regress_row(call, w, 1, 1, 0);
    bool any = false;
    for (int lane = 0; lane < VXM_LANES; lane++)
        any |= vxm_lane(scale, lane) != 0;
    for (int row = 0; row < p->rows && !any; row++)
        regress_store(call, p, w, row, vxm_spread(0.0F));
    if (!any)
        return;
    if (p->phase == REGRESS_RESIDUAL) {
        regress_residual(call, p, w, scale);
        return;
    }
    if (p->phase != REGRESS_NOISE && p->phase != REGRESS_PROJECT)
        regress_find_filter(call, p, w);
    if (p->phase == REGRESS_COLOUR) {
        regress_colour(call, p, w);
        return;
    }
    const vxm_floats total = regress_read(call, p, w, scale);
    regress_least_squares(call, p, w);
    const vxm_floats varies =
        vxm_where(regress_dot(w, 0, 0, p->times) > 1e-11F * total, vxm_spread(1.0F), vxm_spread(0.0F));
    if (p->phase == REGRESS_NOISE) {
        regress_noise(call, p, w, varies);
    } else if (p->phase >= REGRESS_WHITEN) {
        for (int index = 0; index < p->runs && p->phase == REGRESS_WHITEN; index++)
            regress_apply_filter(p, w, regress_run_of(call, index), -1);
        for (int row = 0; row < p->rows; row++)
            regress_store(call, p, w, row,
                          p->phase == REGRESS_WHITEN
                              ? REGRESS_AT(row)
                              : vxm_where(scale != 0.0F, REGRESS_AT(p->coefficients + row), scale));
    } else {
        regress_whitened_fit(call, p, w);
        regress_test(call, p, w, varies);
    }
}

#ifdef __OPENCL_VERSION__
/* Neighbouring voxels' workspaces are interleaved. */
INLINE void regress_voxel(const vxm_call *call, const regress_params *params, int x, int y, int z)
{
    const vxm_window *box = &call->tile.out;
    const int64_t width = box->end[0] - box->first[0], height = box->end[1] - box->first[1];
    const int64_t index = ((z - box->first[2]) * height + y - box->first[1]) * width + x - box->first[0];
    const regress_work work = {
        (GLOBAL float *)call->partial + index / 32 * 32 * params->words + index % 32, 32, x, y, z, 1};
    regress_lanes(call, params, &work);
}

VXM_PLAIN_KERNEL(regress, regress_params)
#endif

#endif
