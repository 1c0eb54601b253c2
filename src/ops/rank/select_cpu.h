/* A percentile of keys of 8 or 16 bits on the CPU, found one bit at a time by counting the keys below a guess. Each
 * lane takes an output, and lanes are as narrow as the piece's range allows; limited by the rate of loads.
 *
 * The including file has included ops/rank/visit_cpu.h. */

enum { SELECT_VECTORS = 2, SELECT_BYTES = SELECT_VECTORS * 4 * VXM_LANES };

typedef struct key_range {
    value least, most;
} key_range;

static key_range range_of_piece(const packed_piece *piece, const vxm_rank_params *params)
{
    const int width = piece->width + 2 * params->radius[0];
    key_range range = {FOLD_START, 0};
    for (const value *plane = piece->block; plane < piece->block + piece->size; plane += piece->plane) {
        for (const value *row = plane; row < plane + piece->plane - piece->row; row += piece->row) {
            for (int x = 0; x < width; x++) {
                range.least = row[x] < range.least ? row[x] : range.least;
                range.most = row[x] > range.most ? row[x] : range.most;
            }
        }
    }
    return range;
}

/* The keys are narrowed in place, with the top bit flipped, since x86 compares only signed lanes. */
#define DEFINE_SELECTION(bits)                                                                                         \
    typedef uint##bits##_t counts##bits __attribute__((vector_size(4 * VXM_LANES), aligned(1), may_alias));            \
    typedef int##bits##_t keys##bits __attribute__((vector_size(4 * VXM_LANES), aligned(1), may_alias));               \
                                                                                                                       \
    static void narrow_to_##bits(const packed_piece *piece, value least)                                               \
    {                                                                                                                  \
        for (int64_t first = 0; first < piece->size; first += 16) {                                                    \
            uint##bits##_t narrow[16];                                                                                 \
            for (int i = 0; i < 16; i++)                                                                               \
                narrow[i] = (uint##bits##_t)((piece->block[first + i] - least) ^ 1U << ((bits)-1));                    \
            memcpy((uint##bits##_t *)piece->block + first, narrow, sizeof narrow);                                     \
        }                                                                                                              \
    }                                                                                                                  \
                                                                                                                       \
    static void select_in_##bits(const packed_piece *piece, int64_t middle, const int32_t *offsets,                    \
                                 const vxm_rank_params *params, key_range range, value *results)                       \
    {                                                                                                                  \
        const int##bits##_t *first = (const int##bits##_t *)piece->block + middle;                                     \
        counts##bits found[SELECT_VECTORS] = {0};                                                                      \
        for (int bit = vxm_highest_bit((range.most - range.least) | 1); bit >= 0; bit--) {                             \
            const uint##bits##_t step = (uint##bits##_t)(1U << bit), top = 1U << ((bits)-1);                           \
            counts##bits below[SELECT_VECTORS] = {0};                                                                  \
            for (int i = 0; i < params->voxels; i++) {                                                                 \
                UNROLL                                                                                                 \
                for (int k = 0; k < SELECT_VECTORS; k++)                                                               \
                    below[k] -= (counts##bits)(((const keys##bits *)(first + offsets[i]))[k] <                         \
                                               (keys##bits)((found[k] | step) ^ top));                                 \
            }                                                                                                          \
            UNROLL                                                                                                     \
            for (int k = 0; k < SELECT_VECTORS; k++)                                                                   \
                found[k] |= (counts##bits)(below[k] <= (uint##bits##_t)params->rank) & step;                           \
        }                                                                                                              \
        uint##bits##_t lanes[SELECT_BYTES * 8 / (bits)];                                                               \
        memcpy(lanes, found, sizeof found);                                                                            \
        for (int lane = 0; lane < SELECT_BYTES * 8 / (bits); lane++)                                                   \
            results[lane] = lanes[lane] + range.least;                                                                 \
    }
DEFINE_SELECTION(8)
DEFINE_SELECTION(16)

static void select_in_piece(const packed_piece *piece, const vxm_call *call, const vxm_rank_params *params)
{
    const vxm_window *box = &call->tile.out;
    const key_range range = range_of_piece(piece, params);
    const bool bytes = range.most - range.least <= UINT8_MAX;
    const vxm_chord *chords = call->table;
    int32_t offsets[VXM_MOST_SELECTED] = {0}, *next = offsets;
    for (const vxm_chord *chord = chords; chord < chords + params->chords; chord++) {
        for (int dy = -chord->radius; dy <= chord->radius; dy++)
            *next++ = (int32_t)(chord_offset(piece, chord) + dy * piece->row);
    }
    (bytes ? narrow_to_8 : narrow_to_16)(piece, range.least);
    for (int z = box->first[2]; z < box->end[2]; z++) {
        for (int y = 0; y < piece->height; y++) {
            const int64_t row = piece->first - piece->block + (z - box->first[2]) * piece->plane + y * piece->row;
            for (int x = 0; x < piece->width; x += bytes ? SELECT_BYTES : SELECT_BYTES / 2)
                (bytes ? select_in_8 : select_in_16)(piece, row + x, offsets, params, range,
                                                     piece->results + (int64_t)y * params->piece[0] + x);
        }
        store_results(piece, call, params, z);
    }
}
