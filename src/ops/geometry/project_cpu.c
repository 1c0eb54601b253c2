/* Projecting on the CPU: a vector loop folds neighbouring lines side by side, with their tallies in cache; limited by
 * bandwidth. Lines along x are folded one by one where the order is free, and otherwise turned in blocks first. */
#include "device/simd.h"
#include "ops/geometry/project.cl"

enum { LINES = 1024, TURNED = 32 };

typedef struct tallies {
    _Alignas(64) uint32_t word[LINES + 16], count[LINES + 16]; /* the extra keeps the arrays in different cache sets */
    float sum[2][LINES + 16], squares[2][LINES + 16];
} tallies;

INLINE project_tally get(const tallies *all, int i)
{
    return (project_tally){
        all->word[i], all->count[i], {all->sum[0][i], all->sum[1][i]}, {all->squares[0][i], all->squares[1][i]}};
}

INLINE void put(tallies *all, int i, project_tally tally)
{
    all->word[i] = tally.word;
    all->count[i] = tally.count;
    all->sum[0][i] = tally.sum.high;
    all->sum[1][i] = tally.sum.low;
    all->squares[0][i] = tally.squares.high;
    all->squares[1][i] = tally.squares.low;
}

/* Positions `first` to `end` of `count` lines, which start side by side at `voxels`. */
typedef struct sheet {
    const void *voxels;
    int64_t stride;
    int first, end, count;
} sheet;

INLINE void fold_as(tallies *restrict all, sheet s, int method, int type)
{
    for (int at = s.first; at < s.end; at++) {
        const char *restrict row = (const char *)s.voxels + (at - s.first) * s.stride * vxm_voxel_bytes(type);
        for (int i = 0; i < s.count; i++)
            put(all, i, project_take(get(all, i), method, type, vxm_load_word(row, type, i), at));
    }
}

static void fold(tallies *all, sheet s, int method, int type)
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
    project_tally tally = {0};
    for (int i = 0; i < count; i++)
        tally = project_take(tally, method, type, vxm_load_word(row, type, i), 0);
    return tally.word;
}

INLINE void add_row(tallies *all, int i, const void *row, int type, int count)
{
    int64_t sum = (int64_t)((uint64_t)all->count[i] << 32 | all->word[i]);
    for (int x = 0; x < count; x++)
        sum += vxm_word_integer(vxm_load_word(row, type, x), type);
    all->word[i] = (uint32_t)sum;
    all->count[i] = (uint32_t)((uint64_t)sum >> 32);
}

static void fold_row(tallies *all, int i, const void *row, int method, int type, int count)
{
    uint32_t key = 0;
    if (method == PROJECT_MAX)
        VXM_WITH_TYPE(type, TYPE, key = best_key(row, PROJECT_MAX, TYPE, count))
    else if (method == PROJECT_MIN)
        VXM_WITH_TYPE(type, TYPE, key = best_key(row, PROJECT_MIN, TYPE, count))
    else
        VXM_WITH_TYPE(type, TYPE, add_row(all, i, row, TYPE, count))
    all->word[i] = key > all->word[i] ? key : all->word[i];
}

INLINE void turn(const void *rows, int64_t stride, int type, const sheet *s, uint32_t block[][TURNED])
{
    for (int i = 0; i < s->count; i++) {
        for (int x = 0; x < s->end - s->first; x++)
            block[x][i] = vxm_load_word(rows, type, i * stride + s->first + x);
    }
}

static void fold_rows(tallies *all, const vxm_call *call, const project_params *params, int y, int z, int count)
{
    const vxm_window *in = &call->tile.in[0];
    const int method = params->method;
    if (method <= PROJECT_MIN || (method <= PROJECT_MEAN && in->type != VXM_FLOAT32)) {
        for (int i = 0; i < count; i++)
            fold_row(all, i, vxm_row(call->in[0], in, params->first, y + i, z), method, in->type,
                     params->end - params->first);
        return;
    }
    const int wide = in->type == VXM_FLOAT32 ? VXM_FLOAT32 : vxm_is_signed_integer(in->type) ? VXM_INT32 : VXM_UINT32;
    _Alignas(64) uint32_t block[2 * TURNED][TURNED];
    for (int first = params->first; first < params->end; first += 2 * TURNED) {
        const sheet s = {block, TURNED, first, vxm_least(first + 2 * TURNED, params->end), count};
        VXM_WITH_TYPE(in->type, TYPE, turn(vxm_row(call->in[0], in, 0, y, z), in->row, TYPE, &s, block))
        fold(all, s, method, wide);
    }
}

/* The lines start at `count` voxels from (x, y, z) on: along y if they run along x, and otherwise along x. */
static void project_lines(const vxm_call *call, const project_params *params, int x, int y, int z, int count)
{
    const vxm_window *in = &call->tile.in[0];
    const int down = params->axis == 0;
    const int64_t stride = project_stride(in, params->axis);
    const char *start = vxm_row(call->in[0], in, x, y, z);
    tallies all;
    for (int i = 0; i < count; i++)
        put(&all, i, project_begin(call, params, x + i * !down, y + i * down, z));
    if (down)
        fold_rows(&all, call, params, y, z, count);
    else
        fold(&all,
             (sheet){start + params->first * stride * vxm_voxel_bytes(in->type), stride, params->first, params->end,
                     count},
             params->method, in->type);
    for (int i = 0; i < count; i++)
        project_end(call, params, get(&all, i), x + i * !down, y + i * down, z);
}

static void project_tuned(const vxm_call *call, const void *untyped, void *workspace)
{
    (void)workspace;
    const project_params *params = untyped;
    const vxm_window *box = &call->tile.out;
    const bool down = params->axis == 0;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y += down ? TURNED : 1) {
            for (int x = box->first[0]; x < box->end[0]; x += LINES)
                project_lines(call, params, x, y, z,
                              down ? vxm_least(box->end[1] - y, TURNED) : vxm_least(box->end[0] - x, LINES));
        }
    }
}

VXM_CPU_FORMS(project);
