/* Merges the small pieces of a whole frame into regions, in the iterations that pieces.h describes. The inputs are the
 * pieces' labels and the voxels' levels. Each piece has three words, of which the last is in the result until that is
 * painted. Work items take a piece, or a strip of 32 voxels with a bit for each that may still be waiting. */
#ifndef VXM_OPS_SEGMENT_PIECES_CL
#define VXM_OPS_SEGMENT_PIECES_CL

#include "kernels/per_label.cl"
#include "ops/segment/levels.cl"

enum {
    PIECES_CLEAR,   /* for each piece */
    PIECES_SUM,     /* for each strip: the words become voxels and the two halves of the sum of levels */
    PIECES_START,   /* for each piece: they become its state, its region and the least gap in mean to a region */
    PIECES_GAPS,    /* for each strip */
    PIECES_REGIONS, /* for each strip: the lowest region at that gap */
    PIECES_SETTLE,  /* for each piece; once it has a region, that one's last word is its lowest piece */
    PIECES_COUNT,   /* for each group of pieces: those that are the lowest of their regions */
    PIECES_NUMBER,  /* for each group: a region's first word becomes its number */
    PIECES_PAINT,   /* for each voxel */
    PIECES_COPY,    /* for each voxel of a tile, when the frame is not whole */
    PIECES_REDUCE,  /* for each strip of a tile: the voxels and the sum of levels */
};

enum { PIECES_WAITING = 1 }; /* in the header: the last iteration after which any piece waited */
enum { PIECES_STRIP = 32, PIECES_GROUP = 128 };
#define PIECES_NONE 0xffffffffU

typedef struct pieces_params {
    per_label_layout layout;
    int64_t cell_voxels;
    int64_t regions, strips; /* places in the workspace; the groups' counts follow the strips' bits in time */
    int32_t count;
    int32_t phase;
    uint32_t iteration;
    int32_t unused;
} pieces_params;

/* A state is a mean level, and above it the iteration in which the piece stops waiting for a region. Once it has one,
 * that iteration is 0 and the mean is the region's. */
INLINE uint32_t piece_state(uint32_t label, uint64_t voxels, uint64_t levels, uint64_t cell_voxels)
{
    uint32_t halvings = 0;
    while (voxels << (halvings + 1) < cell_voxels)
        halvings++;
    const uint32_t lot = label * 0x9e3779b1U; /* steps of the golden ratio, which spread evenly */
    if (halvings && lot * cell_voxels >> 32 < voxels)
        halvings = 1;
    const uint32_t last_iteration = halvings ? 2 + halvings * (halvings + 1) / 2 : 0;
    return last_iteration << 16 | (uint32_t)((levels + voxels / 2) / voxels);
}

INLINE uint32_t piece_last_iteration(uint32_t state)
{
    return state >> 16;
}

INLINE uint32_t piece_mean(uint32_t state)
{
    return state & 0xffff;
}

INLINE uint32_t piece_gap(uint32_t state, uint32_t other)
{
    const uint32_t a = piece_mean(state), b = piece_mean(other);
    return a < b ? b - a : a - b;
}

/* Indexed by label less 1. */
typedef struct piece_words {
    GLOBAL uint32_t *states, *regions, *gaps;
} piece_words;

INLINE piece_words words_of_pieces(const vxm_call *call, const pieces_params *params)
{
    const piece_words words = {call->partial + PER_LABEL_HEADER_WORDS, call->partial + params->regions,
                               (GLOBAL uint32_t *)call->out + call->tile.out.origin};
    return words;
}

INLINE GLOBAL const uint32_t *labels_at(const vxm_call *call, const int at[3])
{
    return (GLOBAL const uint32_t *)call->in[0] + vxm_index(&call->tile.in[0], at[0], at[1], at[2]);
}

INLINE GLOBAL uint32_t *bits_of_strip(const vxm_call *call, const pieces_params *params, int x, int y, int z)
{
    const per_label_layout *layout = &params->layout;
    const int wide = layout->axis == 0 ? (layout->end[0] + PIECES_STRIP - 1) / PIECES_STRIP : layout->end[0];
    const int high = layout->axis == 0 ? layout->end[1] : (layout->end[1] + PIECES_STRIP - 1) / PIECES_STRIP;
    return call->partial + params->strips + ((int64_t)z * high + y) * wide + x;
}

INLINE void add_run(const vxm_call *call, const pieces_params *params, uint32_t label, uint32_t voxels, uint32_t levels)
{
    if (params->phase == PIECES_SUM) {
        const piece_words words = words_of_pieces(call, params);
        vxm_atomic_add(&words.states[label - 1], voxels);
        add_with_carry(&words.regions[label - 1], &words.gaps[label - 1], levels);
        return;
    }
    GLOBAL uint32_t *row = per_label_row(call, &params->layout, label, 0);
    if (row) {
        per_label_add(row, &params->layout, 0, 0, 0, voxels);
        per_label_add(row, &params->layout, 1, 0, 0, levels);
    }
}

INLINE void sum_strip(const vxm_call *call, const pieces_params *params, int x, int y, int z)
{
    const per_label_strip strip = per_label_strip_of(call, &params->layout, x, y, z);
    const bool along_x = params->layout.axis == 0;
    const int64_t label_stride = along_x ? 1 : call->tile.in[0].row, level_stride = along_x ? 1 : call->tile.in[1].row;
    GLOBAL const uint32_t *labels = labels_at(call, strip.at);
    GLOBAL const uint16_t *levels =
        (GLOBAL const uint16_t *)call->in[1] + vxm_index(&call->tile.in[1], strip.at[0], strip.at[1], strip.at[2]);
    uint32_t voxels = 0, sum = 0, inside = 0;
    for (int i = 0; i < strip.length; i++) {
        const uint32_t label = labels[i * label_stride];
        inside |= (uint32_t)(label != 0) << i % PIECES_STRIP;
        voxels++;
        sum += levels[i * level_stride];
        if (i + 1 < strip.length && labels[(i + 1) * label_stride] == label)
            continue;
        if (label)
            add_run(call, params, label, voxels, sum);
        voxels = sum = 0;
    }
    if (params->phase == PIECES_SUM)
        *bits_of_strip(call, params, x, y, z) = inside;
}

/* Of a voxel whose piece waits. */
INLINE void look_around(const vxm_call *call, const pieces_params *params, const int at[3], uint32_t piece)
{
    const vxm_window *in = &call->tile.in[0];
    const piece_words words = words_of_pieces(call, params);
    const uint32_t state = words.states[piece], least_gap = vxm_peek(&words.gaps[piece]);
    const bool for_gaps = params->phase == PIECES_GAPS;
    uint32_t least = PIECES_NONE;
    if (!for_gaps && least_gap == PIECES_NONE)
        return;
    UNROLL
    for (int face = 0; face < 6; face++) {
        const int axis = face / 2, step = face % 2 * 2 - 1;
        const bool within = (uint32_t)(at[axis] + step) < (uint32_t)in->size[axis];
        const uint32_t label = labels_at(call, at)[within * step * (axis == 0 ? 1 : axis == 1 ? in->row : in->plane)];
        const uint32_t other = label ? label - 1 : piece;
        const uint32_t theirs = words.states[other];
        const uint32_t gap = piece_last_iteration(theirs) ? PIECES_NONE : piece_gap(state, theirs);
        const uint32_t offer = for_gaps ? gap : gap == least_gap ? words.regions[other] : PIECES_NONE;
        least = offer < least ? offer : least;
    }
    GLOBAL uint32_t *best = for_gaps ? &words.gaps[piece] : &words.regions[piece];
    if (least < vxm_peek(best))
        vxm_atomic_min(best, least);
}

INLINE void visit_waiting(const vxm_call *call, const pieces_params *params, int x, int y, int z)
{
    GLOBAL uint32_t *bits = bits_of_strip(call, params, x, y, z);
    const int along_x = params->layout.axis == 0;
    const int first[2] = {x * (along_x ? PIECES_STRIP : 1), y * (along_x ? 1 : PIECES_STRIP)};
    uint32_t waiting = *bits;
    if (!waiting)
        return;
    for (uint32_t rest = params->phase == PIECES_GAPS ? waiting : 0; rest; rest &= rest - 1) {
        const int bit = vxm_lowest_bit(rest);
        const int at[3] = {first[0] + bit * along_x, first[1] + bit * !along_x, z};
        const uint32_t state = words_of_pieces(call, params).states[*labels_at(call, at) - 1];
        waiting ^= (uint32_t)!piece_last_iteration(state) << bit;
    }
    *bits = waiting;
    for (; waiting; waiting &= waiting - 1) {
        const int bit = vxm_lowest_bit(waiting);
        const int at[3] = {first[0] + bit * along_x, first[1] + bit * !along_x, z};
        look_around(call, params, at, *labels_at(call, at) - 1);
    }
}

/* A region is named by the piece that founded it. */
INLINE void settle_piece(const vxm_call *call, const pieces_params *params, uint32_t piece)
{
    const piece_words words = words_of_pieces(call, params);
    if (params->phase == PIECES_START) {
        const uint64_t levels = (uint64_t)words.gaps[piece] << 32 | words.regions[piece];
        words.states[piece] = piece_state(piece + 1, words.states[piece], levels, (uint64_t)params->cell_voxels);
        words.regions[piece] = words.gaps[piece] = PIECES_NONE;
    } else if (!piece_last_iteration(words.states[piece])) {
        return;
    }
    const uint32_t region = words.regions[piece];
    if (region != PIECES_NONE) {
        words.states[piece] = words.states[region];
        if (piece < vxm_peek(&words.gaps[region]))
            vxm_atomic_min(&words.gaps[region], piece);
    } else if (piece_last_iteration(words.states[piece]) == params->iteration) {
        words.states[piece] = piece_mean(words.states[piece]);
        words.regions[piece] = words.gaps[piece] = piece;
    } else if (vxm_peek(&call->partial[PIECES_WAITING]) != params->iteration) {
        vxm_poke(&call->partial[PIECES_WAITING], params->iteration);
    }
}

INLINE void number_group(const vxm_call *call, const pieces_params *params, int group)
{
    const piece_words words = words_of_pieces(call, params);
    GLOBAL uint32_t *before = &call->partial[params->strips + group];
    uint32_t number = params->phase == PIECES_NUMBER ? *before : 0;
    for (int piece = group * PIECES_GROUP; piece < vxm_least((group + 1) * PIECES_GROUP, params->count); piece++) {
        const uint32_t region = words.regions[piece];
        const bool lowest = words.gaps[region] == (uint32_t)piece;
        number += lowest;
        if (lowest && params->phase == PIECES_NUMBER)
            words.states[region] = number;
    }
    *before = number;
}

INLINE void pieces_voxel(const vxm_call *call, const pieces_params *params, int x, int y, int z)
{
    const int phase = params->phase;
    if (phase == PIECES_CLEAR) {
        const piece_words words = words_of_pieces(call, params);
        words.states[x] = words.regions[x] = words.gaps[x] = 0;
    } else if (phase == PIECES_SUM || phase == PIECES_REDUCE) {
        sum_strip(call, params, x, y, z);
    } else if (phase == PIECES_GAPS || phase == PIECES_REGIONS) {
        visit_waiting(call, params, x, y, z);
    } else if (phase == PIECES_START || phase == PIECES_SETTLE) {
        settle_piece(call, params, (uint32_t)x);
    } else if (phase == PIECES_COUNT || phase == PIECES_NUMBER) {
        number_group(call, params, x);
    } else {
        const int at[3] = {x, y, z};
        uint32_t label = *labels_at(call, at);
        if (phase == PIECES_PAINT && label)
            label = words_of_pieces(call, params).states[call->partial[params->regions + label - 1]];
        ((GLOBAL uint32_t *)call->out)[vxm_index(&call->tile.out, x, y, z)] = label;
    }
}

VXM_PLAIN_KERNEL(pieces, pieces_params)

#endif
