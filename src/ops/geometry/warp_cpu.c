/* Warping on the CPU, a run of outputs at a time: vector loops find the taps and weights and blend, and only the loads
 * are scattered, which is the limit. Where an output row lies along the input's rows, those are blended whole first,
 * which leaves 2 scattered loads of 8, or 4 of 64. */
#include "device/simd.h"
#include "ops/geometry/rotation_rows.h"

enum { RUN = 128, LONGEST_ROW = 4 * RUN + 16, ZERO = INT32_MIN };

/* One axis of the input, for one run. */
typedef struct axis_taps {
    _Alignas(64) int32_t offset[4][RUN]; /* from the corner of what the piece reads; or ZERO */
    float weight[4][RUN];
    int64_t start;  /* the position that they are for */
    int first, end; /* what the piece reads */
    int32_t stride;
    bool inside; /* the piece meets no border */
} axis_taps;

typedef struct piece {
    axis_taps axes[3];
    _Alignas(64) float values[3][4][LONGEST_ROW];
    float row[LONGEST_ROW];
    const warp_params *params;
    const vxm_window *in;
    const char *corner;
    bool has_zeros;
    int count; /* of the run */
} piece;

static void find_offsets(const piece *p, int axis, const int32_t *restrict at, int tap, int32_t *restrict to, int count)
{
    const axis_taps *own = &p->axes[axis];
    const int size = p->in->size[axis];
    const int border = p->params->border;
    const int first = own->first;
    const int32_t stride = own->stride;
    if (own->inside || border == VXM_BORDER_NEAREST || border == VXM_BORDER_ZERO) {
        const int beyond = border == VXM_BORDER_ZERO ? ZERO : 0;
        for (int i = 0; i < count; i++) {
            const int nearest = vxm_least(vxm_most(at[i] + tap, 0), size - 1);
            const int32_t offset = (nearest - first) * stride;
            to[i] = nearest != at[i] + tap && beyond ? beyond : offset;
        }
        return;
    }
    for (int i = 0; i < count; i++)
        to[i] = (vxm_border(at[i] + tap, size, border) - first) * stride;
}

INLINE void find_weights(axis_taps *own, int taps, const float *restrict fractions, int count)
{
    const int weights = taps == 4 ? 4 : 1;
    UNROLL
    for (int tap = 0; tap < weights; tap++) {
        for (int i = 0; i < count; i++)
            own->weight[tap][i] = warp_weight(taps, tap, fractions[i]);
    }
}

static void find_taps(piece *p, int axis, int64_t start, int count)
{
    axis_taps *own = &p->axes[axis];
    const int64_t step = p->params->matrix[4 * axis];
    const int shift = p->params->shift;
    const int taps = p->params->taps[axis];
    int32_t at[RUN];
    float fractions[RUN];
    if (start == own->start)
        return;
    own->start = start;
    for (int i = 0; i < count; i++, start += step) {
        at[i] = (int32_t)(start >> shift);
        fractions[i] = warp_fraction(start, shift);
    }
    for (int tap = 0; tap < taps; tap++)
        find_offsets(p, axis, at, tap, own->offset[tap], count);
    if (taps == 2)
        find_weights(own, 2, fractions, count);
    if (taps == 4)
        find_weights(own, 4, fractions, count);
}

/* With a `step` of 0, the first weights serve all. */
INLINE void blend_as(int taps, int step, const axis_taps *axis, const float *const from[4], float *restrict to,
                     int count)
{
    const float *rows[4] = {from[0], from[1], from[2], from[3]};
    for (int i = 0; i < count; i++) {
        float weights[4] = {0};
        float values[4] = {0};
        UNROLL
        for (int tap = 0; tap < taps; tap++) {
            weights[tap] = axis->weight[tap][i * step];
            values[tap] = rows[tap][i];
        }
        to[i] = warp_blend(taps, weights, values);
    }
}

static void blend(const piece *p, int axis, bool alike, const float *const from[4], float *to, int count)
{
    const axis_taps *own = &p->axes[axis];
    const int taps = p->params->taps[axis];
    if (taps == 1)
        memcpy(to, from[0], (size_t)count * sizeof *to);
    else if (taps == 2 && alike)
        blend_as(2, 0, own, from, to, count);
    else if (taps == 2)
        blend_as(2, 1, own, from, to, count);
    else if (alike)
        blend_as(4, 0, own, from, to, count);
    else
        blend_as(4, 1, own, from, to, count);
}

INLINE void gather_as(const void *restrict voxels, int type, const int32_t *restrict offsets, uint32_t *restrict words,
                      int count)
{
    UNROLL
    for (int i = 0; i < count; i++)
        words[i] = vxm_load_word(voxels, type, offsets[i]);
}

static void gather(const piece *p, int i, int j, int k, uint32_t *restrict words)
{
    const int32_t *x = p->axes[0].offset[i];
    const int32_t *y = p->axes[1].offset[j];
    const int32_t *z = p->axes[2].offset[k];
    const int count = p->count;
    int32_t offsets[RUN];
    for (int n = 0; n < count; n++)
        offsets[n] = (x[n] & ~ZERO) + (y[n] & ~ZERO) + (z[n] & ~ZERO);
    VXM_WITH_TYPE(p->in->type, TYPE, gather_as(p->corner, TYPE, offsets, words, count))
    if (!p->has_zeros)
        return;
    for (int n = 0; n < count; n++)
        words[n] &= (x[n] | y[n] | z[n]) < 0 ? 0 : ~0U;
}

INLINE void to_floats(const void *restrict from, int type, float *restrict to, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = vxm_word_float(vxm_load_word(from, type, i), type);
}

static void gather_floats(const piece *p, int i, int j, int k, float *to)
{
    uint32_t words[RUN];
    gather(p, i, j, k, words);
    if (p->in->type == VXM_FLOAT32)
        memcpy(to, words, (size_t)p->count * sizeof *to);
    else if (p->in->type == VXM_UINT32)
        to_floats(words, VXM_UINT32, to, p->count);
    else
        to_floats(words, VXM_INT32, to, p->count);
}

#define ROWS_OF(values) ((const float *[]){(values)[0], (values)[1], (values)[2], (values)[3]})
#define TWO_ROWS_OF(values) ((const float *[]){(values)[0], (values)[1], (values)[0], (values)[1]})

/* Two taps along x that meet no border are neighbours in memory, and so one load. */
INLINE void gather_pairs_as(const piece *p, int type, int j, int k, float *restrict left, float *restrict right)
{
    const int bytes = vxm_voxel_bytes(type), count = p->count;
    const int32_t *x = p->axes[0].offset[0], *y = p->axes[1].offset[j], *z = p->axes[2].offset[k];
    const char *corner = p->corner;
    int32_t offsets[RUN];
    union {
        uint8_t bytes[(size_t)2 * RUN * sizeof(float)];
        uint16_t shorts[2 * RUN];
        uint32_t words[2 * RUN];
        float floats[2 * RUN];
    } loaded;
    uint8_t *pairs = loaded.bytes;
    for (int n = 0; n < count; n++)
        offsets[n] = x[n] + y[n] + z[n];
    UNROLL
    for (int n = 0; n < count; n++)
        memcpy(pairs + (ptrdiff_t)2 * n * bytes, corner + (int64_t)offsets[n] * bytes, (size_t)2 * bytes);
    for (int64_t n = 0; n < count; n++) {
        left[n] = vxm_word_float(vxm_load_word(pairs, type, 2 * n), type);
        right[n] = vxm_word_float(vxm_load_word(pairs, type, 2 * n + 1), type);
    }
}

static __attribute__((noinline, hot)) void gather_pairs(const piece *p, int j, int k, float *left, float *right)
{
    VXM_WITH_TYPE(p->in->type, TYPE, gather_pairs_as(p, TYPE, j, k, left, right))
}

static void sample_pairs(piece *p)
{
    const int32_t *taps = p->params->taps;
    for (int j = 0; j < taps[1]; j++) {
        for (int k = 0; k < taps[2]; k++) {
            float(*to)[LONGEST_ROW] = taps[2] == 1 ? &p->values[1][j] : &p->values[2][k];
            gather_pairs(p, j, k, to[0], to[2]);
        }
        for (int64_t i = 0; i < 2 && taps[2] > 1; i++)
            blend(p, 2, false, TWO_ROWS_OF(p->values[2] + 2 * i), p->values[1][j + 2 * i], p->count);
    }
    for (int64_t i = 0; i < 2; i++)
        blend(p, 1, false, TWO_ROWS_OF(p->values[1] + 2 * i), p->values[0][i], p->count);
}

/* All ways leave the values of the taps along x in values[0]. */
static void sample_scattered(piece *p)
{
    const int32_t *taps = p->params->taps;
    if (taps[0] == 2 && p->axes[0].inside && !p->has_zeros) {
        sample_pairs(p);
        return;
    }
    for (int i = 0; i < taps[0]; i++) {
        for (int j = 0; j < taps[1]; j++) {
            for (int k = 0; k < taps[2]; k++)
                gather_floats(p, i, j, k, taps[2] == 1 ? p->values[1][j] : p->values[2][k]);
            if (taps[2] > 1)
                blend(p, 2, false, ROWS_OF(p->values[2]), p->values[1][j], p->count);
        }
        blend(p, 1, false, ROWS_OF(p->values[1]), p->values[0][i], p->count);
    }
}

static const float *row_as_floats(const piece *p, int j, int k, float *room)
{
    static const float zeros[LONGEST_ROW];
    const int32_t y = p->axes[1].offset[j][0];
    const int32_t z = p->axes[2].offset[k][0];
    if ((y | z) < 0)
        return zeros;
    const void *row = p->corner + (int64_t)(y + z) * vxm_voxel_bytes(p->in->type);
    /* The next run of this row comes too late for the processor to foresee it. */
    const int64_t count = p->axes[0].end - p->axes[0].first, bytes = count * vxm_voxel_bytes(p->in->type);
    for (int64_t ahead = bytes; ahead < 2 * bytes && p->axes[0].end + count <= p->in->end[0]; ahead += 64)
        __builtin_prefetch((const char *)row + ahead, 0, 2);
    if (p->in->type == VXM_FLOAT32)
        return row;
    VXM_WITH_TYPE(p->in->type, TYPE, to_floats(row, TYPE, room, p->axes[0].end - p->axes[0].first))
    return room;
}

static void sample_rows(piece *p)
{
    const int32_t *taps = p->params->taps;
    const axis_taps *x = &p->axes[0];
    const int count = p->count;
    const float *along_y[4] = {p->values[1][0], p->values[1][1], p->values[1][2], p->values[1][3]};
    for (int j = 0; j < taps[1]; j++) {
        const float *along_z[4] = {p->values[2][0], p->values[2][1], p->values[2][2], p->values[2][3]};
        for (int k = 0; k < taps[2]; k++)
            along_z[k] = row_as_floats(p, j, k, taps[2] == 1 ? p->values[1][j] : p->values[2][k]);
        if (taps[2] > 1)
            blend(p, 2, true, along_z, p->values[1][j], x->end - x->first);
        along_y[j] = taps[2] > 1 ? p->values[1][j] : along_z[0];
    }
    blend(p, 1, true, along_y, p->row, x->end - x->first);
    for (int i = 0; i < taps[0]; i++) {
        if (x->inside && p->params->matrix[0] == (int64_t)1 << p->params->shift) {
            memcpy(p->values[0][i], p->row + x->offset[i][0], (size_t)count * sizeof(float));
            continue;
        }
        if (x->inside && p->params->matrix[0] == (int64_t)2 << p->params->shift) {
            const float *restrict from = p->row + x->offset[i][0];
            float *restrict to = p->values[0][i];
            for (int64_t n = 0; n < count; n++)
                to[n] = from[2 * n];
            continue;
        }
        for (int n = 0; n < count; n++) {
            const float value = p->row[x->offset[i][n] & ~ZERO];
            p->values[0][i][n] = x->offset[i][n] < 0 ? 0 : value;
        }
    }
}

static void warp_run(piece *p, const vxm_call *call, int y, int z)
{
    const warp_params *params = p->params;
    const vxm_window *box = &call->tile.out;
    const int count = p->count;
    const bool by_rows = params->interpolation != WARP_NEAREST && !params->matrix[4] && !params->matrix[8] &&
                         p->axes[0].end - p->axes[0].first <= LONGEST_ROW;
    void *restrict out = vxm_row(call->out, box, box->first[0], y, z);
    for (int axis = 0; axis < 3; axis++)
        find_taps(p, axis, warp_position(params, axis, box->first[0], y, z), by_rows && axis ? 1 : count);
    if (params->interpolation == WARP_NEAREST) {
        uint32_t words[RUN];
        gather(p, 0, 0, 0, words);
        VXM_WITH_TYPE(box->type, TYPE, for (int i = 0; i < count; i++) vxm_store_word(out, TYPE, i, words[i]))
        return;
    }
    (by_rows ? sample_rows : sample_scattered)(p);
    blend(p, 0, false, ROWS_OF(p->values[0]), p->row, count);
    for (int i = 0; i < count; i++)
        vxm_store_word(out, VXM_FLOAT32, i, vxm_float_word(p->row[i]));
}

/* False if the piece lies wholly in a border of zeros. */
static bool find_footprint(piece *p, const vxm_window *box)
{
    const int border = p->params->border;
    for (int axis = 0; axis < 3; axis++) {
        axis_taps *own = &p->axes[axis];
        const int size = p->in->size[axis];
        const warp_span span = warp_footprint(p->params, axis, box->first, box->end);
        const int first = vxm_folded_start(span.first, span.count, size, border);
        if (border == VXM_BORDER_ZERO && (first >= size || first + span.count <= 0))
            return false;
        own->first = vxm_least(vxm_most(first, p->in->first[axis]), p->in->end[axis] - 1);
        own->end = vxm_most(vxm_least(first + span.count, p->in->end[axis]), own->first + 1);
        own->inside = span.first >= 0 && span.first + span.count <= size;
        own->start = INT64_MIN;
        p->has_zeros |= border == VXM_BORDER_ZERO && !own->inside;
    }
    return true;
}

/* Where rows of the result cross those of the input, the processor foresees none of the loads. */
static void prefetch_plane(const piece *p)
{
    enum { MOST_BYTES = 256 << 10 };
    const int bytes = vxm_voxel_bytes(p->in->type), rows = p->axes[1].end - p->axes[1].first;
    const int64_t width = (int64_t)(p->axes[0].end - p->axes[0].first) * bytes;
    for (int y = 0; y < rows && width * rows <= MOST_BYTES; y++) {
        for (int64_t x = 0; x < width; x += 64)
            __builtin_prefetch(p->corner + y * p->in->row * bytes + x, 0, 2);
    }
}

static void warp_piece(piece *p, const vxm_call *call)
{
    const vxm_window *box = &call->tile.out;
    const int64_t strides[] = {1, p->in->row, p->in->plane};
    int64_t furthest = 0;
    p->has_zeros = false;
    p->count = box->end[0] - box->first[0];
    const bool reads = find_footprint(p, box);
    for (int axis = 0; reads && axis < 3; axis++) {
        furthest += (p->axes[axis].end - p->axes[axis].first - 1) * strides[axis];
        p->axes[axis].stride = (int32_t)(strides[axis] & INT32_MAX);
    }
    if (furthest > INT32_MAX) {
        warp_plain(call, p->params, NULL);
        return;
    }
    if (reads)
        p->corner = vxm_row(call->in[0], p->in, p->axes[0].first, p->axes[1].first, p->axes[2].first);
    if (reads && p->params->matrix[4])
        prefetch_plane(p);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            if (reads)
                warp_run(p, call, y, z);
            else
                memset(vxm_row(call->out, box, box->first[0], y, z), 0,
                       (size_t)p->count * (size_t)vxm_voxel_bytes(box->type));
        }
    }
}

/* Along y and z, and then x, as all other ways do. */
INLINE float blend_column(const void *const rows[4], int type, int planes, const float weights[3], int64_t x)
{
    float along_y[4] = {0};
    UNROLL
    for (int j = 0; j < 2; j++) {
        const float along_z[4] = {vxm_word_float(vxm_load_word(rows[j], type, x), type),
                                  vxm_word_float(vxm_load_word(rows[planes == 2 ? j + 2 : j], type, x), type)};
        along_y[j] = planes == 2 ? warp_blend(2, (const float[4]){weights[2]}, along_z) : along_z[0];
    }
    return warp_blend(2, (const float[4]){weights[1]}, along_y);
}

INLINE void halve_row(const void *const rows[4], int type, int planes, const float weights[3], uint32_t *restrict out,
                      int count)
{
    for (int64_t n = 0; n < count; n++) {
        const float pair[4] = {blend_column(rows, type, planes, weights, 2 * n),
                               blend_column(rows, type, planes, weights, 2 * n + 1)};
        out[n] = vxm_float_word(warp_blend(2, (const float[4]){weights[0]}, pair));
    }
}

/* Halving along x needs no scattered loads, and streams whole rows. False if this is none, or meets a border. */
static bool halve_piece(piece *p, const vxm_call *call)
{
    const warp_params *params = p->params;
    const vxm_window *box = &call->tile.out;
    const int planes = params->taps[2], count = box->end[0] - box->first[0];
    if (params->matrix[0] != (int64_t)2 << params->shift || params->matrix[4] || params->matrix[8] ||
        params->taps[0] != 2 || params->taps[1] != 2 || !find_footprint(p, box) ||
        !(p->axes[0].inside && p->axes[1].inside && p->axes[2].inside))
        return false;
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = box->first[1]; y < box->end[1]; y++) {
            const void *rows[4];
            float weights[3];
            int at[3];
            for (int axis = 0; axis < 3; axis++) {
                const int64_t position = warp_position(params, axis, box->first[0], y, z);
                at[axis] = (int)(position >> params->shift);
                weights[axis] = warp_weight(2, 0, warp_fraction(position, params->shift));
            }
            for (int i = 0; i < 4; i++)
                rows[i] = vxm_row(call->in[0], p->in, at[0], at[1] + i % 2, at[2] + i / 2 % planes);
            uint32_t *out = vxm_row(call->out, box, box->first[0], y, z);
            if (planes == 1)
                VXM_WITH_TYPE(p->in->type, TYPE, halve_row(rows, TYPE, 1, weights, out, count))
            else
                VXM_WITH_TYPE(p->in->type, TYPE, halve_row(rows, TYPE, 2, weights, out, count))
        }
    }
    return true;
}

static void warp_tuned(const vxm_call *call, const void *params, void *workspace)
{
    (void)workspace;
    piece p;
    vxm_call part = *call;
    p.params = params;
    p.in = &call->tile.in[0];
    p.has_zeros = false;
    if (halve_piece(&p, call))
        return;
    const bool rotates = is_planar_rotation(params);
    const int side = rotates ? ROTATED_SIDE : RUN;
    for (int x = call->tile.out.first[0]; x < call->tile.out.end[0]; x += side) {
        part.tile.out.first[0] = x;
        part.tile.out.end[0] = vxm_least(x + side, call->tile.out.end[0]);
        if (!rotates || !rotate_square(&part, params))
            warp_piece(&p, &part);
    }
}

VXM_CPU_VARIANTS(warp);
