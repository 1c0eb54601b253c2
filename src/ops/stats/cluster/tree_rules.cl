/* The tree of a map's clusters over all heights, and the steps that build it, for the device and the host alike.
 *
 * Each voxel links to its highest neighbour, and the links lead to a peak. The path rises, so at every height that the
 * voxel passes it is in that peak's cluster. The union-find is therefore over peaks alone, and only saddles unite them:
 * the few voxels whose higher neighbours are not already connected around them. Voxels are sorted by level into entries
 * and taken from the top. A cluster gets a new node at each level where it grows, and the score of a node is that of
 * the node below it plus one term. The tree follows from the map alone, and so does the order of those sums. */
#ifndef VXM_OPS_STATS_CLUSTER_TREE_RULES_CL
#define VXM_OPS_STATS_CLUSTER_TREE_RULES_CL

#include "kernels/elementary.cl"
#include "kernels/union_find.cl"

/* A voxel's bucket is 0 if it takes no part; else twice its level, from 1, and one more unless it is a saddle. */
enum { TREE_LEVELS = 1024, TREE_BUCKETS = 2 * TREE_LEVELS + 2, TREE_PEAK_COUNT = TREE_BUCKETS };
enum { TREE_SHORT_PATH = 24 };
enum { TREE_EXTENT, TREE_MASS, TREE_STEPPED, TREE_RANKED };
#define TREE_NONE 0xffffffffU
#define TREE_FLAG 0x80000000U
#define TREE_INFINITE_KEY 0x7f800001U

/* A key is the bits of a value's magnitude plus one, with the value's sign; or 0 for a voxel that takes no part. */
typedef struct tree_step {
    uint32_t lowest;  /* the least key that takes part */
    uint32_t deepest; /* a map with a greater key has more than TREE_LEVELS levels, and is left to the host */
    float high, low;  /* the step is their sum */
    float inverse;
    float unit[2]; /* two factors that turn a sum into a score, since their product may not be a float */
} tree_step;

typedef struct tree_params {
    int64_t slots, slot_words;  /* in the workspace, where each current map has a slot */
    int64_t cells, sums, steps; /* in the table; without `cells`, a map is a whole volume */
    int32_t voxels, room;       /* of a map; and that rounded up, which is the length of its arrays */
    int32_t width, height;      /* of the box around the voxels */
    int32_t row, plane, grid;   /* cells of that box, with a border that stays empty */
    int32_t z_stride;           /* `plane`; or twice that, which keeps the planes apart */
    int32_t kind, corners, two_sided, keeps_sign, step_count;
    uint32_t neighbours; /* bit 9 z + 3 y + x for those in a cube of 27 */
    float extent_power;
    int32_t column;          /* of the result, if it is peaks; -1 for scores */
    int32_t first_map, maps; /* of the current batch */
    int32_t phase, level, run;
} tree_params;

typedef struct tree_slot {
    GLOBAL uint32_t *places;           /* for each voxel: its bucket, and later its entry */
    GLOBAL uint32_t *entries;          /* by rising level: a peak or a saddle's cell, and later a node */
    GLOBAL uint32_t *sizes, *belows;   /* for each node, which is named by one of its entries */
    GLOBAL uint32_t *parents, *latest; /* for each peak: the union-find, and a root's newest node */
    GLOBAL int32_t *keys;              /* for each cell */
    GLOBAL uint32_t *links;            /* for each cell: a higher one, or its peak with TREE_FLAG */
    GLOBAL uint32_t *ends;             /* of each bucket's entries, but [0] is of all; then the count of peaks */
    GLOBAL const uint32_t *table;
    tree_step step;
    bool alone; /* one thread has the map, and needs no atomics */
} tree_slot;

INLINE int64_t tree_slot_words(const tree_params *params)
{
    return 6 * (int64_t)params->room + 2 * (int64_t)params->grid + 2 * TREE_LEVELS + 32;
}

INLINE tree_slot tree_in(GLOBAL uint32_t *slot, const tree_params *params, GLOBAL const void *table, bool alone)
{
    const int64_t room = params->room;
    tree_slot tree;
    tree.places = slot;
    tree.entries = slot + room;
    tree.sizes = slot + 2 * room;
    tree.belows = slot + 3 * room;
    tree.parents = slot + 4 * room;
    tree.latest = slot + 5 * room;
    tree.keys = (GLOBAL int32_t *)(slot + 6 * room);
    tree.links = slot + 6 * room + params->grid;
    tree.ends = tree.links + params->grid;
    tree.table = (GLOBAL const uint32_t *)table;
    tree.alone = alone;
    return tree;
}

/* Returns what the word held. */
INLINE uint32_t tree_add(const tree_slot *tree, GLOBAL uint32_t *word, uint32_t amount)
{
    return tree->alone ? (*word += amount) - amount : vxm_atomic_add(word, amount);
}

INLINE void tree_raise(const tree_slot *tree, GLOBAL uint32_t *word, uint32_t value)
{
    if (tree->alone)
        *word = value > *word ? value : *word;
    else if (value > vxm_peek(word))
        vxm_atomic_max(word, value);
}

INLINE int tree_cell_at(const tree_params *params, int x, int y, int z)
{
    return params->plane + z * params->z_stride + (y + 1) * params->row + x + 1;
}

INLINE int tree_cell(const tree_slot *tree, const tree_params *params, int voxel)
{
    if (params->cells)
        return (int)tree->table[params->cells + voxel];
    const int line = voxel / params->width;
    return tree_cell_at(params, voxel % params->width, line % params->height, line / params->height);
}

INLINE int32_t tree_key(const tree_step *step, const tree_params *params, uint32_t bits)
{
    const uint32_t size = (bits & ~VXM_SIGN_BIT) + 1;
    const bool negative = bits > VXM_SIGN_BIT;
    const bool counts = (size >= step->lowest) & (size <= TREE_INFINITE_KEY) & (!negative | (params->two_sided != 0));
    return (int32_t)(!counts ? 0 : negative ? 0U - size : size);
}

INLINE uint32_t tree_key_size(int32_t key)
{
    return (uint32_t)(key < 0 ? -key : key);
}

INLINE float tree_height(const tree_step *step, float level)
{
    return vxm_fma(level, step->high, level * step->low);
}

/* How many heights lie strictly below a key that is at most `deepest`. */
INLINE int tree_level(const tree_step *step, uint32_t size)
{
    const float value = vxm_bits_float(size - (size != 0));
    const float nearest = vxm_rint(value * step->inverse);
    return (int)nearest - (value <= tree_height(step, nearest));
}

typedef struct tree_view {
    int32_t up;     /* the way to the highest cell across a face; 0 at a peak */
    uint32_t apart; /* higher neighbours that are not seen to connect with that one */
} tree_view;

/* Along how many axes a neighbour is offset. */
INLINE int tree_axes(int bit)
{
    return (bit / 9 != 1) + (bit / 3 % 3 != 1) + (bit % 3 != 1);
}

INLINE int tree_offset(const tree_params *params, int bit)
{
    return (bit / 9 - 1) * params->plane + (bit / 3 % 3 - 1) * params->row + bit % 3 - 1;
}

/* Of equal keys, the earlier cell is the higher. Free of branches, so that a compiler can vectorise it. */
INLINE tree_view tree_look(GLOBAL const int32_t *key, const tree_params *params, bool corners)
{
    const int32_t flip = *key < 0 ? -1 : 0, own = *key ^ flip; /* flipping reverses the order */
    tree_view view = {0, 0};
    uint32_t higher = 0, reached = 0;
    int32_t best = own - 1;
    UNROLL_ALL
    for (int bit = 0; bit < 27; bit++) {
        const int axes = tree_axes(bit);
        if (axes == 0 || (axes == 3 && !corners))
            continue;
        const int32_t other = (key[tree_offset(params, bit)] ^ flip) - (bit > 13);
        higher |= (uint32_t)(other >= own) << bit;
        const int32_t steepest = -(int32_t)((axes == 1) & (other > best));
        best ^= (best ^ other) & steepest;
        reached ^= (reached ^ 1U << bit) & (uint32_t)steepest;
        view.up ^= (view.up ^ tree_offset(params, bit)) & steepest;
    }
    const uint32_t low_x = 0333333333, low_y = 0077077077; /* the bits that have a next one along x, and along y */
    UNROLL
    for (int spread = 0; spread < 4; spread++) /* across faces, and far enough to go around to the opposite one */
        reached |= higher & ((reached & low_x) << 1 | (reached >> 1 & low_x) | (reached & low_y) << 3 |
                             (reached >> 3 & low_y) | reached << 9 | reached >> 9);
    view.apart = higher & params->neighbours & ~reached;
    return view;
}

INLINE uint32_t tree_bucket(const tree_slot *tree, const tree_params *params, int32_t key, const tree_view *view)
{
    const int level = tree_level(&tree->step, params->kind == TREE_STEPPED ? tree_key_size(key) : 0);
    return key ? 2U * (uint32_t)vxm_most(level, 1) + !view->apart : 0;
}

/* Returns the link of its cell. */
INLINE uint32_t tree_new_peak(const tree_slot *tree, const tree_params *params)
{
    const uint32_t peak = tree_add(tree, &tree->ends[TREE_PEAK_COUNT], 1);
    tree->parents[peak] = peak;
    tree->latest[peak] = TREE_NONE;
    if (params->kind <= TREE_MASS)
        tree->sizes[peak] = tree->belows[peak] = tree->entries[peak] = 0;
    return peak | TREE_FLAG;
}

/* Returns the voxel's bucket. */
INLINE uint32_t tree_link(const tree_slot *tree, const tree_params *params, int voxel)
{
    const int cell = tree_cell(tree, params, voxel);
    uint32_t bucket = 0;
    if (tree->keys[cell]) {
        const tree_view view = tree_look(tree->keys + cell, params, params->corners);
        bucket = tree_bucket(tree, params, tree->keys[cell], &view);
        tree->links[cell] = view.up ? (uint32_t)(cell + view.up) : tree_new_peak(tree, params);
    }
    tree->places[voxel] = bucket;
    return bucket;
}

/* A long path is shortened on the way; for a short one the stores cost more than they save. A stale link still leads to
 * the same peak. */
INLINE uint32_t tree_peak(const tree_slot *tree, int cell)
{
    uint32_t from = (uint32_t)cell, link = vxm_peek(&tree->links[cell]);
    for (int hops = 0; !(link & TREE_FLAG); hops++) {
        const uint32_t next = vxm_peek(&tree->links[link]);
        if (hops >= TREE_SHORT_PATH)
            vxm_poke(&tree->links[from], next);
        from = link;
        link = next;
    }
    vxm_poke(&tree->links[cell], link);
    return link & ~TREE_FLAG;
}

/* Unites a saddle's peaks. Returns a chain, through `belows`, of the last nodes of the roots that this ended, each with
 * TREE_FLAG; it ends in the saddle's own peak. */
INLINE uint32_t tree_join(const tree_slot *tree, const tree_params *params, int cell)
{
    const uint32_t own = tree_peak(tree, cell);
    uint32_t chain = own;
    for (uint32_t rest = tree_look(tree->keys + cell, params, params->corners).apart; rest; rest &= rest - 1) {
        const uint32_t other = tree_peak(tree, cell + tree_offset(params, vxm_lowest_bit(rest)));
        const uint32_t ended = other == own ? 0 : unite(tree->parents, own, other);
        const uint32_t node = ended ? tree->latest[ended] : TREE_NONE;
        if (node != TREE_NONE) {
            tree->belows[node] = chain;
            chain = node | TREE_FLAG;
        }
    }
    return chain;
}

/* Voxels that are yet to be added to a node. Neighbouring entries often share one, which saves atomics. */
typedef struct tree_accumulator {
    uint32_t node, count;
} tree_accumulator;

INLINE void tree_settle(const tree_slot *tree, tree_accumulator *accumulator)
{
    if (accumulator->count)
        tree_add(tree, &tree->sizes[accumulator->node], accumulator->count);
    accumulator->count = 0;
}

/* Counts an entry of the level that stops at `end`, after all of that level's joins. The first entry to reach a root
 * becomes its node; nodes of higher levels lie from `end` on. */
INLINE void tree_gather(const tree_slot *tree, uint32_t place, uint32_t end, tree_accumulator *accumulator)
{
    uint32_t chain = tree->entries[place], peak = chain, count = 1;
    while (peak & TREE_FLAG)
        peak = tree->belows[peak & ~TREE_FLAG];
    GLOBAL uint32_t *latest = &tree->latest[find_root(tree->parents, peak)];
    uint32_t node = vxm_peek(latest);
    if (node >= end) {
        const uint32_t old = node;
        if (tree->alone)
            *latest = place;
        else
            node = vxm_atomic_claim(latest, old, place);
        if (node == old) {
            node = place;
            tree->belows[node] = TREE_NONE;
            if (old != TREE_NONE) {
                tree->belows[old] = chain;
                chain = old | TREE_FLAG;
            }
        }
    }
    while (chain & TREE_FLAG) {
        const uint32_t above = chain & ~TREE_FLAG;
        chain = tree->belows[above];
        count += tree->sizes[above];
        tree->belows[above] = node;
    }
    if (tree->alone || node != accumulator->node)
        tree_settle(tree, accumulator);
    accumulator->node = tree->entries[place] = node;
    accumulator->count += count;
}

/* Once the node below has had its turn: turns a node's size into its sum, and its `below` into its level. The table has
 * the sums of k^H up to each level, as pairs. Returns the sum's bits; 0 if the entry names no node. */
INLINE uint32_t tree_climb(const tree_slot *tree, const tree_params *params, uint32_t node, int level)
{
    if (!tree->sizes[node])
        return 0;
    GLOBAL const vxm_pair *sums = (GLOBAL const vxm_pair *)(tree->table + params->sums);
    const uint32_t below = tree->belows[node];
    const vxm_pair from = sums[below == TREE_NONE ? 0 : tree->belows[below]], to = sums[level];
    const float size = (float)tree->sizes[node], power = params->extent_power;
    const float weight = power == 0.5F ? vxm_sqrt(size) : power == 1 ? size : vxm_powf(size, power);
    const float sum = vxm_fma(weight, (to.high - from.high) + (to.low - from.low),
                              below == TREE_NONE ? 0 : vxm_bits_float(tree->sizes[below]));
    tree->belows[node] = (uint32_t)level;
    return tree->sizes[node] = vxm_float_bits(sum);
}

#endif
