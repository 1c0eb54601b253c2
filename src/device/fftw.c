/* FFTs on the CPU. FFTW gets one dense line at a time, which it does three times as fast as strided ones without having
 * to measure; the pool's threads turn blocks of columns into such lines. A convolution takes three trips through
 * memory: each plane goes forth along x and y; along z a block goes forth, is multiplied and comes back while it is in
 * cache; and each plane comes back. */
#include "device/fft.h"

#include "base/box.h"
#include "base/os.h"
#include "base/pool.h"

#include <fftw3.h>
#include <string.h>

enum { BLOCK = 16, ROWS = 32, PLANNING_BYTES = 4 << 20 };
enum { FORTH, BACK };

typedef struct pair {
    float real, imaginary;
} pair;
typedef float two_pairs __attribute__((vector_size(2 * sizeof(pair)), aligned(4), may_alias));

typedef struct line_plans {
    fftwf_plan of[3][2];
} line_plans;

/* FFTW's planner is for one thread at a time. */
static vxm_mutex planner;

static void lock_planner(void)
{
    vxm_lock(&planner);
}

static void unlock_planner(void)
{
    vxm_unlock(&planner);
}

static void make_lock(void)
{
    vxm_mutex_init(&planner);
    vxm_hold_across_forks(lock_planner, unlock_planner);
}

static void destroy_plans(void *object)
{
    line_plans *plans = object;
    lock_planner();
    for (int i = 0; i < 6; i++) {
        if (plans->of[i / 2][i % 2])
            fftwf_destroy_plan(plans->of[i / 2][i % 2]);
    }
    unlock_planner();
}

/* Estimated plans repeat their bits, and leave the arrays alone. */
static vxm_status make_plans(vxm_fft_plan *plan, void *from, void *to)
{
    static vxm_once once = VXM_ONCE_INIT;
    line_plans *plans;
    vxm_call_once(&once, make_lock);
    VXM_NEW(&plan->owner, plans, 1);
    VXM_TRY(vxm_defer(&plan->owner, destroy_plans, plans));
    void *headroom = vxm_os_take_pages(PLANNING_BYTES); /* FFTW aborts if it cannot allocate */
    if (!headroom)
        return VXM_FAIL(plan->device->runtime, VXM_ERROR_SPACE, "out of memory while planning an FFT. Lower --memory");
    vxm_os_give_pages(headroom, PLANNING_BYTES);
    const int64_t *size = plan->shape.size;
    lock_planner();
    plans->of[0][FORTH] = fftwf_plan_dft_r2c_1d((int)size[0], from, to, FFTW_ESTIMATE);
    plans->of[0][BACK] = fftwf_plan_dft_c2r_1d((int)size[0], from, to, FFTW_ESTIMATE);
    for (int axis = 1; axis < 3; axis++) {
        plans->of[axis][FORTH] = fftwf_plan_dft_1d((int)size[axis], from, to, FFTW_FORWARD, FFTW_ESTIMATE);
        plans->of[axis][BACK] = fftwf_plan_dft_1d((int)size[axis], from, to, FFTW_BACKWARD, FFTW_ESTIMATE);
    }
    unlock_planner();
    plan->state = plans;
    return VXM_OK;
}

typedef struct sweep {
    const vxm_fft_shape *shape;
    const vxm_fft_task *task;
    const line_plans *plans;
    int axis, way;
    pair *lines;
    int64_t pitch, each; /* pairs between lines, and for each thread */
    int64_t blocks;      /* across x */
} sweep;

static void transform_rows(const sweep *s, int64_t first, int64_t end, pair *line)
{
    for (int64_t i = first; i < end; i++) {
        float *row = (float *)s->task->grid->data + i * s->shape->row;
        memcpy(line, row, (size_t)(s->shape->size[0] + 2) * sizeof *row);
        if (s->way == FORTH)
            fftwf_execute_dft_r2c(s->plans->of[0][FORTH], (float *)line, (fftwf_complex *)row);
        else
            fftwf_execute_dft_c2r(s->plans->of[0][BACK], (fftwf_complex *)line, row);
    }
}

/* Up to BLOCK columns that lie side by side. */
typedef struct block {
    int axis;
    int64_t first, stride, length;
    int count;
} block;

/* Between columns and lines, in squares of two by two where they fit. */
static inline void transpose(const pair *from, int64_t from_step, pair *to, int64_t to_step, int64_t rows,
                             int64_t columns)
{
    for (int64_t i = 0; i + 1 < rows; i += 2) {
        for (int64_t j = 0; j + 1 < columns; j += 2) {
            const two_pairs a = *(const two_pairs *)&from[i * from_step + j];
            const two_pairs b = *(const two_pairs *)&from[(i + 1) * from_step + j];
            *(two_pairs *)&to[j * to_step + i] = (two_pairs){a[0], a[1], b[0], b[1]};
            *(two_pairs *)&to[(j + 1) * to_step + i] = (two_pairs){a[2], a[3], b[2], b[3]};
        }
    }
    for (int64_t i = 0; i < rows && columns % 2; i++)
        to[(columns - 1) * to_step + i] = from[i * from_step + columns - 1];
    for (int64_t j = 0; j < columns && rows % 2; j++)
        to[j * to_step + rows - 1] = from[(rows - 1) * from_step + j];
}

/* Meanwhile the block at `soon` is fetched. */
static void transform_lines(const sweep *s, const block *b, int way, pair *from, pair *to, const pair *soon)
{
    const int64_t share = vxm_divide_up(b->length, b->count);
    for (int64_t i = 0, at = 0; i < b->count; i++) {
        for (const int64_t end = VXM_MIN(at + share, b->length); at < end; at++) {
            __builtin_prefetch(soon + at * b->stride, 0, 2);
            __builtin_prefetch(soon + at * b->stride + BLOCK / 2, 0, 2);
            __builtin_prefetch(soon + at * b->stride + BLOCK - 1, 0, 2);
        }
        fftwf_execute_dft(s->plans->of[b->axis][way], (fftwf_complex *)(from + i * s->pitch),
                          (fftwf_complex *)(to + i * s->pitch));
    }
}

/* A block of a spectrum is left as its lines, one after the other, cut into the block's rows. */
static void store_spectrum(const sweep *s, const block *b, pair *restrict lines)
{
    const float scale = (float)(1 / vxm_fft_points(s->shape));
    pair *restrict to = (pair *)s->task->grid->data + b->first;
    for (int64_t i = 0; i < b->count * b->length; i++) {
        const pair value = lines[i / b->length * s->pitch + i % b->length];
        to[i / b->count * b->stride + i % b->count] = (pair){value.real * scale, value.imaginary * scale};
    }
}

static void multiply(const sweep *s, const block *b, pair *restrict lines, pair *restrict room)
{
    const pair *from = (const pair *)s->task->spectrum->data + b->first;
    for (int64_t at = 0; at < b->length; at++) {
        if (b->count == BLOCK)
            memcpy(room + at * BLOCK, from + at * b->stride, BLOCK * sizeof *room);
        else
            memcpy(room + at * b->count, from + at * b->stride, (size_t)b->count * sizeof *room);
    }
    for (int i = 0; i < b->count; i++, lines += s->pitch, room += b->length) {
        for (int64_t at = 0; at < b->length; at++) {
            const pair u = lines[at], v = room[at];
            lines[at] =
                (pair){u.real * v.real - u.imaginary * v.imaginary, u.real * v.imaginary + u.imaginary * v.real};
        }
    }
}

/* `other` is the place along the remaining axis. */
static void transform_block(const sweep *s, int axis, int64_t x, int64_t other, pair *before)
{
    const vxm_fft_task *task = s->task;
    const int64_t strides[] = {1, s->shape->row / 2, s->shape->plane / 2};
    const block b = {axis, x + other * strides[3 - axis], strides[axis], s->shape->size[axis],
                     (int)VXM_MIN(s->shape->size[0] / 2 + 1 - x, BLOCK)};
    const bool returns = axis == VXM_Z && (task->spectrum || task->change);
    pair *columns = (pair *)task->grid->data + b.first, *after = before + BLOCK * s->pitch;
    transpose(columns, b.stride, before, s->pitch, b.length, b.count);
    transform_lines(s, &b, s->way, before, after,
                    returns && task->spectrum ? (const pair *)task->spectrum->data + b.first : columns + b.count);
    if (returns && task->spectrum)
        multiply(s, &b, after, before);
    for (int i = 0; i < b.count && returns && task->change; i++)
        task->change(task->state, x + i, other, (float *)(after + i * s->pitch));
    if (axis == VXM_Z && !returns) {
        store_spectrum(s, &b, after);
        return;
    }
    if (returns)
        transform_lines(s, &b, BACK, after, before, columns + b.count);
    for (int64_t at = 0; at < b.length; at += 8) /* a few rows at a time, which then stay in the nearest cache */
        transpose((returns ? before : after) + at, s->pitch, columns + at * b.stride, b.stride, b.count,
                  VXM_MIN(8, b.length - at));
}

static vxm_status do_rows(void *state, int64_t index, int worker)
{
    const sweep *s = state;
    transform_rows(s, index * ROWS, VXM_MIN((index + 1) * ROWS, s->shape->floats / s->shape->row),
                   s->lines + worker * s->each);
    return VXM_OK;
}

static vxm_status do_block(void *state, int64_t index, int worker)
{
    const sweep *s = state;
    transform_block(s, s->axis, index % s->blocks * BLOCK, index / s->blocks, s->lines + worker * s->each);
    return VXM_OK;
}

/* All blocks of a plane across `axis`; for y, its rows too. */
static vxm_status do_plane(void *state, int64_t index, int worker)
{
    const sweep *s = state;
    const int64_t rows = s->axis == VXM_Y ? s->shape->size[1] : 0;
    pair *lines = s->lines + worker * s->each;
    if (s->way == FORTH)
        transform_rows(s, index * rows, (index + 1) * rows, lines);
    for (int64_t i = 0; i < s->blocks; i++)
        transform_block(s, s->axis, i * BLOCK, index, lines);
    if (s->way == BACK)
        transform_rows(s, index * rows, (index + 1) * rows, lines);
    return VXM_OK;
}

/* Where there are too few planes to go round, threads share each. */
static vxm_status take_trip(vxm_runtime *runtime, sweep *s)
{
    const int64_t *size = s->shape->size, planes = size[3 - s->axis];
    const int64_t row_tasks = s->axis == VXM_Y ? vxm_divide_up(size[1] * size[2], ROWS) : 0;
    if (planes >= 8 * runtime->threads)
        return vxm_parallel(runtime, planes, do_plane, s);
    VXM_TRY(vxm_parallel(runtime, s->way == FORTH ? row_tasks : 0, do_rows, s));
    VXM_TRY(vxm_parallel(runtime, s->blocks * planes, do_block, s));
    return vxm_parallel(runtime, s->way == BACK ? row_tasks : 0, do_rows, s);
}

static vxm_status run_sweeps(vxm_owner *owner, vxm_fft_plan *plan, const vxm_fft_task *task)
{
    const int64_t *size = plan->shape.size;
    sweep s = {&plan->shape, task, .blocks = vxm_divide_up(size[0] / 2 + 1, BLOCK)};
    s.pitch = vxm_round_up(VXM_MAX(size[1], size[2]), 16) + 8; /* so that the lines fall into different cache sets */
    s.each = VXM_MAX(s.pitch * 2 * BLOCK, vxm_round_up(plan->shape.row / 2, 8));
    VXM_NEW(owner, s.lines, s.each * owner->runtime->threads);
    if (!plan->state)
        VXM_TRY(make_plans(plan, s.lines, task->grid->data));
    s.plans = plan->state;
    for (int trip = 0; trip < (task->spectrum || task->change ? 3 : 2); trip++) {
        s.axis = trip == 1 ? VXM_Z : VXM_Y;
        s.way = trip == 2 ? BACK : FORTH;
        VXM_TRY(take_trip(owner->runtime, &s));
    }
    return VXM_OK;
}

vxm_status vxm_cpu_fft(vxm_fft_plan *plan, const vxm_fft_task *task)
{
    vxm_owner owner = {.runtime = plan->device->runtime};
    const vxm_status status = task->proves ? VXM_OK : run_sweeps(&owner, plan, task);
    vxm_empty(&owner);
    return status;
}
