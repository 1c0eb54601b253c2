/* Projecting on the CPU: a vector loop folds neighbouring lines side by side, with their accumulators in cache; limited
 * by bandwidth. Lines along x are folded one by one where the order is free, and otherwise turned in blocks first. */
#include "device/simd.h"
#include "ops/geometry/project.cl"
#include "ops/geometry/transpose_cpu.h"

enum { LINES = 2048, DEPTH = 4 };
enum { ROWS = 16 }; /* lines along x at once; with 32, their loads from memory take a quarter longer */

typedef struct accumulators {
    _Alignas(64) uint32_t word[LINES + 16], count[LINES + 16]; /* the extra keeps the arrays in different cache sets */
    float sum[2][LINES + 16], squares[2][LINES + 16];
    uint32_t widest[LINES + 16];
} accumulators;

INLINE project_accumulator get(const accumulators *all, int i)
{
    return (project_accumulator){all->word[i],
                                 all->count[i],
                                 {all->sum[0][i], all->sum[1][i]},
                                 {all->squares[0][i], all->squares[1][i]},
                                 all->widest[i]};
}

/* Stores only what the method uses. */
INLINE void put(accumulators *all, int i, project_accumulator accumulator, int method, int type)
{
    const bool adds_floats = method == PROJECT_STD || (method == PROJECT_SUM && type == VXM_FLOAT32);
    if (method != PROJECT_SUM || type != VXM_FLOAT32)
        all->word[i] = accumulator.word;
    if (method > PROJECT_MIN)
        all->count[i] = accumulator.count;
    if (adds_floats) {
        all->sum[0][i] = accumulator.sum.high;
        all->sum[1][i] = accumulator.sum.low;
    }
    if (method == PROJECT_STD) {
        all->squares[0][i] = accumulator.squares.high;
        all->squares[1][i] = accumulator.squares.low;
    }
    if (method == PROJECT_STD && type == VXM_FLOAT32)
        all->widest[i] = accumulator.widest;
}

/* Positions `first` to `end` of `count` lines, which start side by side at `voxels`. */
typedef struct sheet {
    const void *voxels;
    int64_t stride;
    int first, end, count;
} sheet;

/* Takes `depth` positions from `at` between loading an accumulator and storing it. */
INLINE void fold_positions(accumulators *restrict all, sheet s, int at, int depth, int method, int type)
{
    const char *restrict row = (const char *)s.voxels + (at - s.first) * s.stride * vxm_voxel_bytes(type);
    for (int i = 0; i < s.count; i++) {
        project_accumulator accumulator = get(all, i);
        UNROLL
        for (int k = 0; k < depth; k++)
            accumulator = project_take(accumulator, method, type, vxm_load_word(row, type, i + k * s.stride), at + k);
        put(all, i, accumulator, method, type);
    }
}

INLINE void fold_as(accumulators *restrict all, sheet s, int method, int type)
{
    int at = s.first;
    for (; at + DEPTH <= s.end; at += DEPTH)
        fold_positions(all, s, at, DEPTH, method, type);
    for (; at < s.end; at++)
        fold_positions(all, s, at, 1, method, type);
}

static void fold(accumulators *all, sheet s, int method, int type)
{
    switch (method) {
    case PROJECT_MAX:
        VXM_WITH_TYPE(type, TYPE, fold_as(all, s, PROJECT_MAX, TYPE)) break;
    case PROJECT_MIN:
        VXM_WITH_TYPE(type, TYPE, fold_as(all, s, PROJECT_MIN, TYPE)) break;
    case PROJECT_ARGMAX:
        VXM_WITH_TYPE(type, TYPE, fold_as(all, s, PROJECT_ARGMAX, TYPE)) break;
    case PROJECT_STD:
        VXM_WITH_TYPE(type, TYPE, fold_as(all, s, PROJECT_STD, TYPE)) break;
    default:
        VXM_WITH_TYPE(type, TYPE, fold_as(all, s, PROJECT_SUM, TYPE)) break;
    }
}

INLINE uint32_t best_key(const void *row, int method, int type, int count)
{
    project_accumulator accumulator = {0};
    for (int i = 0; i < count; i++)
        accumulator = project_take(accumulator, method, type, vxm_load_word(row, type, i), 0);
    return accumulator.word;
}

INLINE void add_row(accumulators *all, int i, const void *row, int type, int count)
{
    int64_t sum = (int64_t)((uint64_t)all->count[i] << 32 | all->word[i]);
    for (int x = 0; x < count; x++)
        sum += vxm_word_integer(vxm_load_word(row, type, x), type);
    all->word[i] = (uint32_t)sum;
    all->count[i] = (uint32_t)((uint64_t)sum >> 32);
}

INLINE int first_with(const void *row, int type, int count, uint32_t key)
{
    const project_accumulator none = {0};
    int first = count;
    for (int i = 0; i < count; i++)
        first = vxm_least(
            first, project_take(none, PROJECT_ARGMAX, type, vxm_load_word(row, type, i), 0).word == key ? i : count);
    return first;
}

static void fold_row(accumulators *all, int i, const void *row, const project_params *params, int type)
{
    const int count = params->end - params->first;
    uint32_t key = 0;
    if (params->method == PROJECT_MAX)
        VXM_WITH_TYPE(type, TYPE, key = best_key(row, PROJECT_MAX, TYPE, count))
    else if (params->method == PROJECT_MIN)
        VXM_WITH_TYPE(type, TYPE, key = best_key(row, PROJECT_MIN, TYPE, count))
    else if (params->method == PROJECT_ARGMAX)
        VXM_WITH_TYPE(type, TYPE, key = best_key(row, PROJECT_ARGMAX, TYPE, count))
    else
        VXM_WITH_TYPE(type, TYPE, add_row(all, i, row, TYPE, count))
    if (key <= all->word[i])
        return;
    all->word[i] = key;
    if (params->method == PROJECT_ARGMAX)
        VXM_WITH_TYPE(type, TYPE, all->count[i] = (uint32_t)(params->first + first_with(row, TYPE, count, key)))
}

/* The type whose words are the same. */
static int wide_type(int type)
{
    return type == VXM_FLOAT32 ? VXM_FLOAT32 : vxm_is_signed_integer(type) ? VXM_INT32 : VXM_UINT32;
}

static void fold_rows(accumulators *all, const vxm_call *call, const project_params *params, int y, int z, int count)
{
    const vxm_window *in = &call->tile.in[0];
    const int method = params->method;
    const bool adds = method == PROJECT_SUM || method == PROJECT_MEAN;
    if (method != PROJECT_STD && !(adds && in->type == VXM_FLOAT32)) {
        for (int i = 0; i < count; i++)
            fold_row(all, i, vxm_row(call->in[0], in, params->first, y + i, z), params, in->type);
        return;
    }
    vxm_block block;
    for (int first = params->first; first < params->end; first += VXM_BLOCK) {
        const sheet s = {&block, VXM_BLOCK, first, vxm_least(first + VXM_BLOCK, params->end), count};
        vxm_transpose_block(vxm_row(call->in[0], in, first, y, z), in->row, in->type, count, s.end - first, &block);
        fold(all, s, method, wide_type(in->type));
    }
}

INLINE void conclude_as(accumulators *all, int method, int type, int out_type, int length, int count)
{
    for (int i = 0; i < count; i++)
        all->word[i] = project_result(project_settled(get(all, i)), method, type, out_type, length);
}

#define CONCLUDE(value)                                                                                                \
    case value:                                                                                                        \
        if (type == VXM_FLOAT32)                                                                                       \
            conclude_as(all, value, VXM_FLOAT32, VXM_FLOAT32, length, count);                                          \
        else                                                                                                           \
            conclude_as(all, value, type == VXM_INT32 ? VXM_INT32 : VXM_UINT32, out_type, length, count);              \
        break;

/* Leaves the results in `word`. */
static void conclude(accumulators *all, int method, int type, int out_type, int length, int count)
{
    switch (method) {
        CONCLUDE(PROJECT_MAX)
        CONCLUDE(PROJECT_MIN)
        CONCLUDE(PROJECT_SUM)
        CONCLUDE(PROJECT_MEAN)
        CONCLUDE(PROJECT_STD)
    default:
        CONCLUDE(PROJECT_ARGMAX)
    }
}

/* The lines start at `count` voxels from (x, y, z) on: along y if they run along x, and otherwise along x. */
static void project_lines(const vxm_call *call, const project_params *params, int x, int y, int z, int count)
{
    const vxm_window *in = &call->tile.in[0];
    const int down = params->axis == 0;
    const int64_t stride = project_stride(in, params->axis);
    const char *start = vxm_row(call->in[0], in, x, y, z);
    accumulators all;
    for (int i = 0; i < count; i++)
        put(&all, i, (project_accumulator){0}, PROJECT_STD, VXM_FLOAT32);
    for (int i = 0; i < count && params->first > 0; i++)
        put(&all, i, *project_kept(call, params, x + i * !down, y + i * down, z), PROJECT_STD, VXM_FLOAT32);
    if (down)
        fold_rows(&all, call, params, y, z, count);
    else
        fold(&all,
             (sheet){start + params->first * stride * vxm_voxel_bytes(in->type), stride, params->first, params->end,
                     count},
             params->method, in->type);
    if (params->end < params->length) {
        for (int i = 0; i < count; i++)
            project_end(call, params, get(&all, i), x + i * !down, y + i * down, z);
        return;
    }
    const vxm_window *box = &call->tile.out;
    void *restrict out = vxm_row(call->out, box, x, y, z);
    const int64_t step = down ? box->row : 1;
    conclude(&all, params->method, wide_type(in->type), box->type, params->end, count);
    for (int i = 0; i < count && params->method == PROJECT_STD && in->type == VXM_FLOAT32; i++) {
        if (project_needs_scaling(all.widest[i]))
            all.word[i] = project_scaled_deviation(call, params, all.widest[i], x + i * !down, y + i * down, z);
    }
    VXM_WITH_TYPE(box->type, TYPE, for (int i = 0; i < count; i++) vxm_store_word(out, TYPE, i * step, all.word[i]))
}

static void project_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const project_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const bool down = params->axis == 0;
    const int width = box->end[0] - box->first[0];
    const int height = box->end[1] - box->first[1];
    /* Rows that follow each other in every buffer are one long row, which memory delivers faster. */
    const bool joined = params->axis >= 2 && call->tile.in[0].row == width && box->row == width && params->row == width;
    const int length = joined ? width * height : width;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y += down ? ROWS : joined ? height : 1) {
            for (int x = 0; x < length; x += LINES)
                project_lines(call, params, box->first[0] + x, y, z,
                              down ? vxm_least(box->end[1] - y, ROWS) : vxm_least(length - x, LINES));
        }
    }
}

VXM_CPU_VARIANTS(project);
