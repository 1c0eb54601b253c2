/* Weighted squared distances to the nearest source, an axis at a time over lines. Along x the sources are bits; along y
 * and z each line is the lower envelope of parabolas (Meijster, Roerdink and Hesselink, 2000), in 64-bit integers.
 * Between axes a distance is a float, which is exact up to 2^24.
 *
 * With `labelled`, sources are labels, and between axes each voxel is two words: its distance and that label, the
 * lowest among equals. Otherwise sources are zeros. */
#include "kernels/bits.cl"

#ifdef __OPENCL_VERSION__
#define vxm_fmin fmin
#define vxm_fmax fmax
#define NEAREST_AHEAD 8 /* loads in flight along a line */
#else
#define vxm_fmin __builtin_fminf
#define vxm_fmax __builtin_fmaxf
#define NEAREST_AHEAD 1
#endif

#define NEAREST_NONE 0x7f800000U /* infinity */
#define NEAREST_COLUMNS 64
#define NEAREST_STRIP 8
#define NEAREST_FURTHEST 64 /* that a search goes */
#define NEAREST_SPARSE 96   /* a distance which shows that sources are few, and so that the envelope is quicker */

enum {
    NEAREST_PACK,   /* for each word */
    NEAREST_LINK,   /* for each row: the nearest source on either side of each word */
    NEAREST_ROWS,   /* for each voxel */
    NEAREST_SEARCH, /* for each strip of voxels along `axis`: a short cut to the lines, where sources are near */
    NEAREST_LINES,  /* for each line along `axis`: x, then the other axis */
};

typedef struct nearest_params {
    vxm_bit_grid grid; /* along x, the input's rows; otherwise the voxels of the result */
    int64_t weight;    /* of a step squared, and exact as a float; 0 allows none */
    int64_t limit;     /* sources further than this do not count */
    int64_t marks; /* the place of a word for each line, which is set where the search gave up; 0 without a search */
    int32_t first_word, end_word; /* of the result's rows, where those are pairs */
    int32_t phase, axis;
    int32_t size; /* of a line */
    int32_t labelled, last;
    float unit; /* of the last distances */
} nearest_params;

INLINE uint32_t nearest_word(const nearest_params *params, int64_t squared)
{
    return squared <= params->limit ? vxm_float_bits((float)squared) : NEAREST_NONE;
}

/* The workspace holds each word's bits, then the links to the left, then those to the right. */
INLINE void link_row(const vxm_call *call, const vxm_bit_grid *grid, int y, int z)
{
    const int64_t words = vxm_word_at(grid, 0, 0, grid->side[2]);
    GLOBAL uint32_t *bits = call->partial + vxm_word_at(grid, 0, y, z);
    int left = -1, right = -1;
    for (int w = 0, back = grid->words - 1; back >= 0; w++, back--) {
        bits[words + w] = (uint32_t)left;
        bits[2 * words + back] = (uint32_t)right;
        left = bits[w] ? 32 * w + vxm_highest_bit(bits[w]) : left;
        right = bits[back] ? 32 * back + vxm_lowest_bit(bits[back]) : right;
    }
}

/* A pair's words may lie in different tiles. */
INLINE void put_pair(GLOBAL uint32_t *pair, const nearest_params *params, int x, uint32_t distance, uint32_t label)
{
    if (2 * x >= params->first_word)
        pair[0] = distance;
    if (2 * x + 1 < params->end_word)
        pair[1] = label;
}

INLINE void nearest_in_row(const vxm_call *call, const nearest_params *params, int i, int j, int k)
{
    const vxm_bit_grid *grid = &params->grid;
    const int x = (params->first_word >> params->labelled) + i, y = grid->first[1] + j, z = grid->first[2] + k;
    const int64_t words = vxm_word_at(grid, 0, 0, grid->side[2]);
    GLOBAL const uint32_t *bits = call->partial + vxm_word_at(grid, x >> 5, j, k);
    const uint32_t behind = *bits << (31 - (x & 31)), ahead = *bits >> (x & 31);
    const int left = behind ? x - 31 + vxm_highest_bit(behind) : (int)bits[words];
    const int right = ahead ? x + vxm_lowest_bit(ahead) : (int)bits[2 * words];
    const uint32_t back = left < 0 ? 0xffffffffU : (uint32_t)(x - left),
                   on = right < 0 ? 0xffffffffU : (uint32_t)(right - x);
    const int64_t steps = back < on ? back : on;
    const bool found = steps != 0xffffffffU && (params->weight || !steps);
    const uint32_t distance = found ? nearest_word(params, params->weight * steps * steps) : NEAREST_NONE;
    GLOBAL uint32_t *out = (GLOBAL uint32_t *)call->out + vxm_index(&call->tile.out, x << params->labelled, y, z);
    if (!params->labelled) {
        *out = distance;
        return;
    }
    const uint32_t one = distance != NEAREST_NONE && back == steps ? vxm_input(call, 0, left, y, z) : 0xffffffffU;
    const uint32_t other = distance != NEAREST_NONE && on == steps ? vxm_input(call, 0, right, y, z) : 0xffffffffU;
    put_pair(out, params, x, distance, one < other ? one : other);
}

/* Positions count from the first of the input's. Strides are in words. */
typedef struct nearest_line {
    GLOBAL const uint32_t *in;
    GLOBAL uint32_t *out; /* at position `first` */
    GLOBAL uint32_t *stack;
    int64_t in_stride, out_stride, stack_stride;
    int length, first, end;
    int x;
} nearest_line;

/* The distance at `at`, or 0 beyond the line, for a walk that has taken `taken` and goes on by `step`. */
INLINE uint32_t take_word(const nearest_line *line, uint32_t ahead[NEAREST_AHEAD], int taken, int at, int step)
{
    if (taken % NEAREST_AHEAD == 0) {
        UNROLL
        for (int i = 0; i < NEAREST_AHEAD; i++, at += step)
            ahead[i] = at >= 0 && at < line->length ? line->in[at * line->in_stride] : 0;
    }
    const uint32_t word = ahead[0];
    UNROLL
    for (int i = 1; i < NEAREST_AHEAD; i++)
        ahead[i - 1] = ahead[i];
    return word;
}

typedef struct parabola {
    int at, from; /* it is the lowest from there on */
    int64_t height;
    uint32_t label;
} parabola;

INLINE parabola parabola_at(const nearest_line *line, const nearest_params *params, int at, int from)
{
    GLOBAL const uint32_t *words = line->in + at * line->in_stride;
    const parabola made = {at, from, (int64_t)vxm_bits_float(words[0]), params->labelled ? words[1] : 0};
    return made;
}

INLINE parabola stacked(const nearest_line *line, const nearest_params *params, int index)
{
    GLOBAL const uint32_t *entry = line->stack + 2 * index * line->stack_stride;
    return parabola_at(line, params, (int)entry[0], (int)entry[line->stack_stride]);
}

/* Returns how many parabolas there are, the last being `top`. A source between two others is nearest to none but
 * itself, and is left out. */
INLINE int build_envelope(const nearest_line *line, const nearest_params *params, parabola *top)
{
    int count = 0;
    uint32_t before = 0, own = line->in[0], ahead[NEAREST_AHEAD] = {0};
    for (int at = 0; at < line->length; at++) {
        const uint32_t after = take_word(line, ahead, at, at + 1, 1);
        const bool counts = own != NEAREST_NONE && (before | own | after);
        before = own;
        own = after;
        if (!counts)
            continue;
        parabola next = parabola_at(line, params, at, 0);
        int64_t gap = 0, slope = 1; /* `next` is lower at x where gap < slope x */
        while (count) {
            slope = 2 * params->weight * (at - top->at);
            gap = slope / 2 * (at + top->at) + next.height - top->height - (next.label < top->label);
            if (gap >= slope * top->from)
                break;
            if (--count)
                *top = stacked(line, params, count - 1);
        }
        if (count && gap >= slope * (line->length - 1))
            continue;
        next.from = count ? (int)(gap / slope) + 1 : 0;
        *top = next;
        line->stack[2 * count * line->stack_stride] = (uint32_t)at;
        line->stack[(2 * count++ + 1) * line->stack_stride] = (uint32_t)next.from;
    }
    return count;
}

/* False if some voxel has no source. */
INLINE bool sweep_line(const nearest_line *line, const nearest_params *params)
{
    parabola top = {0, 0, 0, 0};
    int count = params->weight ? build_envelope(line, params, &top) : 0;
    bool found = true;
    uint32_t ahead[NEAREST_AHEAD] = {0};
    for (int at = line->end - 1; at >= line->first; at--) {
        GLOBAL uint32_t *out = line->out + (at - line->first) * line->out_stride;
        uint32_t distance = take_word(line, ahead, line->end - 1 - at, at, -1);
        uint32_t label = params->labelled ? line->in[at * line->in_stride + 1] : 0;
        if (distance && count) {
            while (top.from > at)
                top = stacked(line, params, --count - 1);
            distance = nearest_word(params, params->weight * (at - top.at) * (at - top.at) + top.height);
            label = top.label;
        }
        found &= distance != NEAREST_NONE;
        if (params->labelled && !params->last)
            put_pair(out, params, line->x, distance, label);
        else if (params->labelled)
            *out = distance == NEAREST_NONE ? 0 : label;
        else
            *out =
                params->last && distance ? vxm_float_bits(vxm_sqrt(vxm_bits_float(distance)) * params->unit) : distance;
    }
    return found;
}

/* The stacks of neighbouring lines are interleaved, after a word that notes a line without sources. */
INLINE nearest_line line_at(const vxm_call *call, const nearest_params *params, int i, int j)
{
    const vxm_window *in = &call->tile.in[0], *out = &call->tile.out;
    const vxm_bit_grid *grid = &params->grid;
    const bool along_y = params->axis == 1;
    const int x = grid->first[0] + i, other = (along_y ? grid->first[2] : grid->first[1]) + j;
    const int start = along_y ? in->first[1] : in->first[2], length = (along_y ? in->end[1] : in->end[2]) - start;
    const int first = along_y ? grid->first[1] : grid->first[2];
    const nearest_line line = {
        (GLOBAL const uint32_t *)call->in[0] +
            vxm_index(in, x << params->labelled, along_y ? start : other, along_y ? other : start),
        (GLOBAL uint32_t *)call->out +
            vxm_index(out, x << (params->labelled && !params->last), along_y ? first : other, along_y ? other : first),
        call->partial + 1 + (int64_t)j * 2 * length * grid->side[0] + i,
        along_y ? in->row : in->plane,
        along_y ? out->row : out->plane,
        grid->side[0],
        length,
        first - start,
        first - start + (along_y ? grid->side[1] : grid->side[2]),
        x};
    return line;
}

/* Looks outwards from a strip, whose voxels share each load, until nothing nearer can come. The weight is a float, so
 * one fma rounds each sum as the envelope does. False if some voxel is too far from its source. */
INLINE bool search_strip(const nearest_line *line, const nearest_params *params, int first)
{
    const float weight = (float)params->weight;
    float own[NEAREST_STRIP], least[NEAREST_STRIP];
    float worst = 0;
    UNROLL
    for (int i = 0; i < NEAREST_STRIP; i++) {
        least[i] = own[i] = vxm_bits_float(line->in[vxm_least(first + i, line->length - 1) * line->in_stride]);
        worst = vxm_fmax(worst, own[i]);
    }
    if (worst > weight * (NEAREST_SPARSE * NEAREST_SPARSE))
        return false;
    if (worst > 0) {
        UNROLL
        for (int i = 0; i < NEAREST_STRIP; i++) {
            UNROLL
            for (int j = 0; j < NEAREST_STRIP; j++)
                least[i] = vxm_fmin(least[i], vxm_fma(weight, (float)((i - j) * (i - j)), own[j]));
        }
    }
    for (int step = 1; worst > 0; step++) {
        const float below = vxm_bits_float(line->in[vxm_most(first - step, 0) * line->in_stride]);
        const float above =
            vxm_bits_float(line->in[vxm_least(first + NEAREST_STRIP - 1 + step, line->length - 1) * line->in_stride]);
        worst = 0;
        UNROLL
        for (int i = 0; i < NEAREST_STRIP; i++) {
            const float back = (float)step + (float)i, on = (float)step + (float)(NEAREST_STRIP - 1 - i);
            least[i] =
                vxm_fmin(least[i], vxm_fmin(vxm_fma(weight, back * back, below), vxm_fma(weight, on * on, above)));
            worst = vxm_fmax(worst, least[i] - weight * (2 * i < NEAREST_STRIP ? back * back : on * on));
        }
        if (step > NEAREST_FURTHEST)
            return false;
    }
    UNROLL
    for (int i = 0; i < NEAREST_STRIP; i++) {
        if (first + i < line->end)
            line->out[(first + i - line->first) * line->out_stride] =
                vxm_float_bits(params->last && least[i] > 0 ? vxm_sqrt(least[i]) * params->unit : least[i]);
    }
    return true;
}

INLINE void nearest_voxel(const vxm_call *call, const nearest_params *params, int x, int y, int z)
{
    const vxm_bit_grid *grid = &params->grid;
    if (params->phase == NEAREST_PACK) {
        const uint32_t set = vxm_pack(call, 0, grid, x, y, z);
        call->partial[vxm_word_at(grid, x, y, z)] = params->labelled ? set : ~set & vxm_bits_within(grid, x);
    } else if (params->phase == NEAREST_LINK) {
        link_row(call, grid, x, y);
    } else if (params->phase == NEAREST_ROWS) {
        nearest_in_row(call, params, x, y, z);
    } else if (params->phase == NEAREST_SEARCH) {
        const nearest_line line = line_at(call, params, x, z);
        GLOBAL uint32_t *mark = call->partial + params->marks + (int64_t)z * grid->side[0] + x;
        if (!vxm_peek(mark) && !search_strip(&line, params, line.first + y * NEAREST_STRIP))
            vxm_poke(mark, 1U);
    } else if (!params->marks || call->partial[params->marks + (int64_t)y * grid->side[0] + x]) {
        const nearest_line line = line_at(call, params, x, y);
        if (!sweep_line(&line, params) && !vxm_peek(call->partial))
            vxm_poke(call->partial, 1U);
    }
}

/* Lines that the CPU copies side by side into its cache. */
INLINE int nearest_columns(const nearest_params *params)
{
    return vxm_most(vxm_least((1 << 17) / params->size, NEAREST_COLUMNS) / 16 * 16, 1);
}

#ifdef VARIANT
VXM_UNPACKING_KERNEL(nearest_in_row, nearest_params)
#else
VXM_PLAIN_KERNEL(nearest, nearest_params)
#endif
