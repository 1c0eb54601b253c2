/* Connected components of one tile, by union-find over runs of foreground along x. Runs are numbered in the order of
 * their first voxels, and a root is its component's lowest run, so the labels come out in that order too.
 *
 * The tile is read once, as bits, and written once; limited by that write, or in noise by the unions. */
#include "kernels/bits.cl"
#include "kernels/union_find.cl"

enum {
    COMPONENTS_PACK,    /* for each word */
    COMPONENTS_COUNT,   /* for each word: the runs that start in it */
    COMPONENTS_SUM,     /* for each 32 counts */
    COMPONENTS_SPREAD,  /* for each 32 counts: each becomes the sum of all before it */
    COMPONENTS_START,   /* for each run */
    COMPONENTS_JOIN,    /* for each word */
    COMPONENTS_FLATTEN, /* for each run */
    COMPONENTS_ROOTS,   /* for each 32 runs */
    COMPONENTS_NUMBER,  /* for each run */
    COMPONENTS_PAINT,   /* for each voxel */
    COMPONENTS_FIRSTS,  /* for each word: each component's first voxel, in place of the parents */
};

typedef struct components_params {
    vxm_bit_grid grid;
    int64_t run_counts, parents, roots, root_counts; /* places in the workspace, which starts with the bits */
    int64_t continued;    /* that of the bits of voxels that continue a run, if values divide runs; else 0 */
    int64_t level, upper; /* those of counts being summed, and of their sums */
    int32_t items;        /* runs, or counts being summed */
    int32_t phase;
    int32_t connectivity, joins[3]; /* as in vxm_labelling, whose `apart` is the opposite of `joins` */
    uint32_t flip;                  /* all ones labels the background */
    uint32_t base;                  /* labels that earlier tiles took */
    int32_t marked;                 /* as in vxm_labelling */
    int32_t unused;
} components_params;

/* One word of a row. */
typedef struct run_word {
    uint32_t bits;
    uint32_t widened; /* by one voxel, towards higher x */
    uint32_t starts;
    int64_t at;
} run_word;

INLINE run_word run_word_at(const vxm_call *call, const components_params *params, int w, int y, int z)
{
    const int64_t at = vxm_word_at(&params->grid, w, y, z);
    const uint32_t bits = call->partial[at];
    const uint32_t behind = params->continued  ? call->partial[params->continued + at]
                            : params->joins[0] ? bits << 1 | (w ? call->partial[at - 1] >> 31 : 0)
                                               : 0;
    const run_word word = {bits, bits | behind, bits & ~behind, at};
    return word;
}

/* The last run that starts at or before a bit. */
INLINE uint32_t run_at(const vxm_call *call, const components_params *params, const run_word *word, int bit)
{
    return call->partial[params->run_counts + word->at] + (uint32_t)vxm_count_bits(word->starts << (31 - bit)) - 1;
}

/* Two runs of neighbouring rows touch where the later of them starts. */
INLINE void join_rows(const vxm_call *call, const components_params *params, int w, int y, int z)
{
    const run_word own = run_word_at(call, params, w, y, z);
    if (!own.widened)
        return;
    UNROLL
    for (int row = 0; row < 4; row++) {
        const int dy = row == 0 ? -1 : row == 1 ? 0 : 2 * row - 5;
        const int dz = row == 0 ? 0 : -1;
        const int axes = dy * dy + dz * dz;
        if (axes > params->connectivity || (dy && !params->joins[1]) || (dz && !params->joins[2]) || y + dy < 0 ||
            y + dy >= params->grid.side[1] || z + dz < 0)
            continue;
        const run_word other = run_word_at(call, params, w, y + dy, z + dz);
        const bool diagonal = axes < params->connectivity;
        uint32_t contacts = (own.starts & (diagonal ? other.widened : other.bits)) |
                            (other.starts & (diagonal ? own.widened : own.bits));
        if (row < 2 && params->continued && contacts)
            contacts &= vxm_pack_equal(call, &params->grid, 1 + row, w, y, z);
        for (; contacts; contacts &= contacts - 1) {
            const int bit = vxm_lowest_bit(contacts);
            unite(call->partial + params->parents, run_at(call, params, &own, bit), run_at(call, params, &other, bit));
        }
    }
}

/* Each run writes only its own parent, and at every step, so that runs on one path shorten it for each other. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
INLINE void flatten(GLOBAL uint32_t *parents, int run)
{
    uint32_t parent = vxm_peek(&parents[run]);
    for (uint32_t above = vxm_peek(&parents[parent]); above != parent; above = vxm_peek(&parents[parent])) {
        vxm_poke(&parents[run], above);
        parent = above;
    }
}

INLINE uint32_t rank_of_root(const vxm_call *call, const components_params *params, uint32_t root)
{
    return call->partial[params->root_counts + root / 32] +
           (uint32_t)vxm_count_bits(call->partial[params->roots + root / 32] & ((1U << root % 32) - 1));
}

INLINE void for_32_items(const vxm_call *call, const components_params *params, int x)
{
    GLOBAL uint32_t *work = call->partial;
    const int first = 32 * x, end = first + vxm_least(32, params->items - first);
    uint32_t sum = params->phase == COMPONENTS_SPREAD && params->items > 32 ? work[params->upper + x] : 0;
    for (int i = first; i < end; i++) {
        const uint32_t count = params->phase == COMPONENTS_ROOTS
                                   ? (uint32_t)(work[params->parents + i] == (uint32_t)i) << (i - first)
                                   : work[params->level + i];
        if (params->phase == COMPONENTS_SPREAD)
            work[params->level + i] = sum;
        sum += count;
    }
    if (params->phase == COMPONENTS_SUM)
        work[params->upper + x] = sum;
    if (params->phase == COMPONENTS_ROOTS) {
        work[params->roots + x] = sum;
        work[params->root_counts + x] = (uint32_t)vxm_count_bits(sum);
    }
}

INLINE void note_firsts(const vxm_call *call, const components_params *params, int w, int y, int z)
{
    const run_word word = run_word_at(call, params, w, y, z);
    for (uint32_t starts = word.starts; starts; starts &= starts - 1) {
        const int bit = vxm_lowest_bit(starts);
        const uint32_t run = run_at(call, params, &word, bit);
        if (call->partial[params->roots + run / 32] >> run % 32 & 1)
            call->partial[params->parents + rank_of_root(call, params, run)] =
                (uint32_t)((z * params->grid.side[1] + y) * params->grid.side[0] + 32 * w + bit);
    }
}

INLINE void paint_voxel(const vxm_call *call, const components_params *params, int x, int y, int z)
{
    const int32_t *first = params->grid.first;
    const int bit = (x - first[0]) & 31;
    const run_word word = run_word_at(call, params, (x - first[0]) >> 5, y - first[1], z - first[2]);
    ((GLOBAL uint32_t *)call->out)[vxm_index(&call->tile.out, x, y, z)] =
        word.bits >> bit & 1 ? call->partial[params->parents + run_at(call, params, &word, bit)] : 0;
}

INLINE void pack_word(const vxm_call *call, const components_params *params, int w, int y, int z)
{
    const vxm_bit_grid *grid = &params->grid;
    const int64_t at = vxm_word_at(grid, w, y, z);
    const uint32_t set = params->marked ? vxm_pack_marked(call, grid, w, y, z) : vxm_pack(call, 0, grid, w, y, z);
    const uint32_t bits = (set ^ params->flip) & vxm_bits_within(grid, w);
    call->partial[at] = bits;
    if (params->continued)
        call->partial[params->continued + at] = bits & vxm_pack_equal(call, grid, 0, w, y, z);
}

INLINE void components_voxel(const vxm_call *call, const components_params *params, int x, int y, int z)
{
    GLOBAL uint32_t *parents = call->partial + params->parents;
    switch (params->phase) {
    case COMPONENTS_PACK:
        pack_word(call, params, x, y, z);
        break;
    case COMPONENTS_COUNT:
        call->partial[params->run_counts + vxm_word_at(&params->grid, x, y, z)] =
            (uint32_t)vxm_count_bits(run_word_at(call, params, x, y, z).starts);
        break;
    case COMPONENTS_SUM:
    case COMPONENTS_SPREAD:
    case COMPONENTS_ROOTS:
        for_32_items(call, params, x);
        break;
    case COMPONENTS_START:
        parents[x] = (uint32_t)x;
        break;
    case COMPONENTS_JOIN:
        join_rows(call, params, x, y, z);
        break;
    case COMPONENTS_FLATTEN:
        flatten(parents, x);
        break;
    case COMPONENTS_NUMBER:
        parents[x] = params->base + 1 + rank_of_root(call, params, parents[x]);
        break;
    case COMPONENTS_PAINT:
        paint_voxel(call, params, x, y, z);
        break;
    case COMPONENTS_FIRSTS:
        note_firsts(call, params, x, y, z);
        break;
    default:
        break;
    }
}

#ifdef VARIANT
VXM_UNPACKING_KERNEL(paint_voxel, components_params)
#else
VXM_PLAIN_KERNEL(components, components_params)
#endif
