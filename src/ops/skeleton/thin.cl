/* Thinning after Lee, Kashyap and Chu (1994), on bits. For one direction, the voxels that face the background there,
 * end no line and are simple become candidates; each is deleted if it is still simple when its turn comes. The turns go
 * by the parities of x, y and z, so no two neighbours share one, and the result is free of order.
 *
 * The workspace has flags, remembered answers, the voxels and the candidates. A neighbourhood is 27 bits, x fastest. */
#include "kernels/bits.cl"

enum { THIN_PACK, THIN_MARK, THIN_DELETE, THIN_UNPACK };
enum { THIN_DELETED, THIN_CHANGED, THIN_FLAGS }; /* in the grid, by this iteration; in the tile */
enum { THIN_MEMO = 16, THIN_MEMO_BITS = 12, THIN_HEADER_WORDS = THIN_MEMO + (1 << THIN_MEMO_BITS) };

typedef struct thin_params {
    vxm_bit_grid grid;
    int32_t phase;
    int32_t first[3]; /* the direction; or of a turn, the first voxel within the grid */
} thin_params;

#define THIN_CENTRE (1U << 13)
#define THIN_ALL 0x7ffffffU
#define THIN_FACES 0x415410U
#define THIN_CORNERS 0x5140145U

/* Adds the neighbours along one axis. `first` has the bits whose place along it is 0. */
INLINE uint32_t thin_widen(uint32_t bits, uint32_t first, int step)
{
    return bits | (bits & ~(first << 2 * step)) << step | (bits & ~first) >> step;
}

/* What is connected to the lowest bit of `seeds`: across faces, or in all ways. */
INLINE uint32_t thin_piece(uint32_t bits, uint32_t seeds, bool by_faces)
{
    uint32_t piece = seeds & (0U - seeds);
    for (uint32_t before = 0; piece != before;) {
        before = piece;
        piece = thin_widen(piece, 0x1249249U, 1);
        piece |= thin_widen(by_faces ? before : piece, 0x1c0e07U, 3);
        piece = (piece | thin_widen(by_faces ? before : piece, 0x1ffU, 9)) & bits;
    }
    return piece;
}

/* Deleting it changes no topology: one piece of the object and one of the background touch it (Bertrand and Malandain
 * 1994). */
INLINE bool thin_is_simple(uint32_t around)
{
    const uint32_t object = around & ~THIN_CENTRE, gaps = ~around & THIN_ALL & ~THIN_CORNERS, open = gaps & THIN_FACES;
    return object && open && thin_piece(object, object, false) == object && !(open & ~thin_piece(gaps, open, true));
}

/* Smooth objects show the same few neighbourhoods again and again. An entry is one of them, and the answer above it. */
INLINE bool thin_recall_simple(const vxm_call *call, uint32_t around)
{
    GLOBAL uint32_t *entry = call->partial + THIN_MEMO + (around * 0x9e3779b1U >> (32 - THIN_MEMO_BITS));
    const uint32_t known = vxm_peek(entry);
    if ((known & THIN_ALL) == around)
        return known > THIN_ALL;
    const bool is_simple = thin_is_simple(around);
    vxm_poke(entry, around | (uint32_t)is_simple << 27);
    return is_simple;
}

INLINE GLOBAL uint32_t *thin_word(const vxm_call *call, const vxm_bit_grid *grid, int w, int y, int z)
{
    return call->partial + THIN_HEADER_WORDS + vxm_word_at(grid, w, y, z);
}

/* A word, with the voxel before it as the lowest bit and the one after it as the 34th. */
INLINE uint64_t thin_row(const vxm_call *call, const vxm_bit_grid *grid, int w, int y, int z)
{
    if ((uint32_t)y >= (uint32_t)grid->side[1] || (uint32_t)z >= (uint32_t)grid->side[2])
        return 0;
    GLOBAL uint32_t *word = thin_word(call, grid, w, y, z);
    return (w > 0 ? vxm_peek(word - 1) >> 31 : 0) | (uint64_t)vxm_peek(word) << 1 |
           (uint64_t)(w + 1 < grid->words ? vxm_peek(word + 1) & 1 : 0) << 33;
}

/* Those of the bits that are simple, and have at least `fewest` neighbours. */
INLINE uint32_t thin_select(const vxm_call *call, const vxm_bit_grid *grid, uint32_t bits, int fewest, int w, int y,
                            int z)
{
    uint64_t rows[9];
    UNROLL
    for (int i = 0; i < 9; i++)
        rows[i] = thin_row(call, grid, w, y + i % 3 - 1, z + i / 3 - 1);
    for (uint32_t rest = bits; rest; rest &= rest - 1) {
        const int bit = vxm_lowest_bit(rest);
        uint32_t around = 0;
        UNROLL
        for (int i = 0; i < 9; i++)
            around |= ((uint32_t)(rows[i] >> bit) & 7) << 3 * i;
        if (vxm_count_bits(around) <= fewest || !thin_recall_simple(call, around))
            bits &= ~(1U << bit);
    }
    return bits;
}

INLINE void thin_note(const vxm_call *call, int flag)
{
    if (!vxm_peek(&call->partial[flag]))
        vxm_poke(&call->partial[flag], 1U);
}

INLINE void thin_unpack(const vxm_call *call, const vxm_bit_grid *grid, int x, int y, int z)
{
    const int at = x - grid->first[0];
    const uint32_t set = *thin_word(call, grid, at / 32, y - grid->first[1], z - grid->first[2]) >> at % 32 & 1;
    if (set != ((GLOBAL const uint8_t *)call->in[0])[vxm_index(&call->tile.in[0], x, y, z)])
        thin_note(call, THIN_CHANGED);
    ((GLOBAL uint8_t *)call->out)[vxm_index(&call->tile.out, x, y, z)] = (uint8_t)set;
}

/* The work items of a turn take every other row and plane. */
INLINE void thin_voxel(const vxm_call *call, const thin_params *params, int w, int y, int z)
{
    const vxm_bit_grid *grid = &params->grid;
    const int32_t *first = params->first;
    if (params->phase == THIN_UNPACK) {
        thin_unpack(call, grid, w, y, z);
        return;
    }
    y = params->phase == THIN_DELETE ? 2 * y + first[1] : y;
    z = params->phase == THIN_DELETE ? 2 * z + first[2] : z;
    GLOBAL uint32_t *word = thin_word(call, grid, w, y, z), *candidates = word + vxm_word_at(grid, 0, 0, grid->side[2]);
    if (params->phase == THIN_PACK) {
        *word = vxm_pack(call, 0, grid, w, y, z);
    } else if (params->phase == THIN_MARK) {
        const uint32_t facing =
            *word ? *word & ~(uint32_t)(thin_row(call, grid, w, y + first[1], z + first[2]) >> (1 + first[0])) : 0;
        *candidates = facing ? thin_select(call, grid, facing, 2, w, y, z) : 0;
    } else if (*candidates & 0x55555555U << first[0]) {
        const uint32_t deleted = thin_select(call, grid, *candidates & 0x55555555U << first[0], 1, w, y, z);
        vxm_poke(word, vxm_peek(word) & ~deleted);
        if (deleted)
            thin_note(call, THIN_DELETED);
    }
}

VXM_PLAIN_KERNEL(thin, thin_params)
