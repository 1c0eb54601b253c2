/* Cluster extent, mass and stepped TFCE of many maps at once: y picks the map, and a work item takes `run` voxels or
 * entries. TFCE launches once or twice for each level on the way down, and once on the way up. */
#include "ops/stats/cluster/tree_rules.cl"

enum {
    TREE_EMPTY,      /* for each cell; once for many maps */
    TREE_START,      /* for each bucket */
    TREE_KEYS,       /* for each voxel, as are the next five */
    TREE_LINK,       /* TFCE also counts each bucket's voxels */
    TREE_UNITE,      /* at one threshold */
    TREE_SCALE,      /* each cluster's highest key, in `entries` */
    TREE_ACCUMULATE, /* each cluster's size or mass, as 64 bits in `sizes` and `belows` */
    TREE_SORT,       /* TFCE */
    TREE_BOUNDS,     /* for each map, before the sort */
    TREE_JOIN,       /* for each saddle of a level */
    TREE_GATHER,     /* for each entry of a level */
    TREE_CLIMB,      /* for each entry of a level */
    TREE_BEST,       /* for each peak, at one threshold */
    TREE_REPORT,     /* for each value of the result */
    TREE_EXPORT,     /* for each voxel: the map, for the host */
    TREE_IMPORT,     /* for each value of the result: what the host made of it */
    TREE_WHOLE,      /* only the tuned CPU variant: all of the above for whole maps */
};

/* The workspace starts with the most saddles, and the most entries, that any map has at each level. Then come a
 * counter, and for each map its highest key and its highest sum. */
enum { TREE_NEXT_MAP = TREE_BUCKETS, TREE_TOPS, TREE_RUN = 8 };

INLINE GLOBAL uint32_t *tree_top(const vxm_call *call, int map)
{
    return call->partial + TREE_TOPS + 2 * map;
}

INLINE GLOBAL uint32_t *tree_best(const vxm_call *call, int map)
{
    return tree_top(call, map) + 1;
}

INLINE tree_slot tree_of(const vxm_call *call, const tree_params *params, int slot, int map, bool alone)
{
    tree_slot tree = tree_in(call->partial + params->slots + slot * params->slot_words, params, call->table, alone);
    tree.step =
        ((GLOBAL const tree_step *)(tree.table + params->steps))[(params->first_map + map) % params->step_count];
    return tree;
}

INLINE int64_t tree_index(const vxm_window *window, const tree_params *params, int voxel, int map)
{
    if (params->cells)
        return vxm_index(window, voxel, params->first_map + map, 0);
    const int line = voxel / params->width;
    return vxm_index(window, voxel % params->width, line % params->height, line / params->height);
}

INLINE uint32_t tree_input(const vxm_call *call, const tree_params *params, int voxel, int map)
{
    const vxm_window *window = &call->tile.in[0];
    const uint32_t word = vxm_load_word(call->in[0], window->type, tree_index(window, params, voxel, map));
    return vxm_float_bits(vxm_word_float(word, window->type));
}

INLINE void tree_output(const vxm_call *call, const tree_params *params, int voxel, int map, float score)
{
    const bool negative = params->keeps_sign && score > 0 && tree_input(call, params, voxel, map) > VXM_SIGN_BIT;
    const int64_t index = tree_index(&call->tile.out, params, params->column < 0 ? voxel : params->column, map);
    ((GLOBAL float *)call->out)[index] = negative ? -score : score;
}

INLINE int tree_exponent(uint32_t size)
{
    return vxm_most((int)((size - 1) >> 23), 1);
}

/* Mass is in fixed point, with 32 bits for the cluster's own highest value, so that no sum can wrap. */
INLINE void tree_weigh(const tree_slot *tree, const tree_params *params, int voxel, int phase)
{
    const int cell = tree_cell(tree, params, voxel);
    const uint32_t root = find_root(tree->parents, tree_peak(tree, cell)), size = tree_key_size(tree->keys[cell]);
    if (phase == TREE_SCALE) {
        tree_raise(tree, &tree->entries[root], size);
        return;
    }
    uint32_t term = 1;
    if (params->kind == TREE_MASS) {
        const int exponent = tree_exponent(size), shift = tree_exponent(tree->entries[root]) - exponent;
        term = shift < 32 ? (size - 1 - ((uint32_t)(exponent - 1) << 23)) << 8 >> shift : 0;
    }
    if (tree_add(tree, &tree->sizes[root], term) + term < term)
        tree_add(tree, &tree->belows[root], 1);
    tree->places[voxel] = root + 1;
}

INLINE float tree_cluster_score(const tree_slot *tree, const tree_params *params, uint32_t root)
{
    const float sum = (float)((uint64_t)tree->belows[root] << 32 | tree->sizes[root]);
    if (params->kind == TREE_EXTENT || sum == 0)
        return sum;
    const int scale = tree_exponent(tree->entries[root]) - 158;
    return sum * vxm_power_of_two(scale / 2) * vxm_power_of_two(scale - scale / 2); /* infinity counts as 2^128 */
}

/* The places of the entries, unlike their counts, depend on scheduling; no score does. */
INLINE void tree_place(const tree_slot *tree, const tree_params *params, int voxel, uint32_t bucket, uint32_t place)
{
    const int cell = tree_cell(tree, params, voxel);
    const uint32_t peak = tree_peak(tree, cell);
    tree->entries[place] = bucket & 1 ? peak : (uint32_t)cell;
    if (params->column < 0)
        tree->places[voxel] = place + 1;
}

INLINE void tree_clear_size(const tree_slot *tree, int place)
{
    if ((uint32_t)place < tree->ends[0])
        tree->sizes[place] = 0;
}

/* Turns the count of each bucket into its start. `widest` may be NULL. */
INLINE void tree_bound(const tree_slot *tree, int levels, GLOBAL uint32_t *widest)
{
    uint32_t total = 0;
    for (int level = 1; level <= levels; level++) {
        const uint32_t saddles = tree->ends[2 * level], all = saddles + tree->ends[2 * level + 1];
        tree->ends[2 * level] = total;
        tree->ends[2 * level + 1] = total + saddles;
        total += all;
        if (widest && all) {
            vxm_atomic_max(&widest[2 * level], saddles);
            vxm_atomic_max(&widest[2 * level + 1], all);
        }
    }
    tree->ends[0] = total;
}

INLINE void tree_report(const vxm_call *call, const tree_slot *tree, const tree_params *params, int voxel, int map)
{
    const uint32_t place = params->column < 0 ? tree->places[voxel] : 0;
    float score = params->column < 0 ? 0 : vxm_bits_float(*tree_best(call, map));
    if (place)
        score = params->kind == TREE_STEPPED ? vxm_bits_float(tree->sizes[tree->entries[place - 1]])
                                             : tree_cluster_score(tree, params, place - 1);
    tree_output(call, params, voxel, map, score * tree->step.unit[0] * tree->step.unit[1]);
}

/* The phases that take each voxel. Returns what the map's highest key or sum must reach. */
INLINE uint32_t tree_take(const vxm_call *call, const tree_slot *tree, const tree_params *params, int phase, int voxel,
                          int map)
{
    if (phase == TREE_KEYS) {
        const int32_t key = tree_key(&tree->step, params, tree_input(call, params, voxel, map));
        tree->keys[tree_cell(tree, params, voxel)] = key;
        return tree_key_size(key);
    }
    if (phase == TREE_BEST)
        return vxm_float_bits(tree_cluster_score(tree, params, (uint32_t)voxel));
    const uint32_t bucket = phase == TREE_LINK ? tree_link(tree, params, voxel) : tree->places[voxel];
    if (phase == TREE_SORT)
        tree_clear_size(tree, voxel);
    if (!bucket)
        return 0;
    if (phase == TREE_LINK && params->kind == TREE_STEPPED)
        tree_add(tree, &tree->ends[bucket], 1);
    if (phase == TREE_SORT)
        tree_place(tree, params, voxel, bucket, tree_add(tree, &tree->ends[bucket], 1));
    if (phase == TREE_UNITE && !(bucket & 1))
        tree_join(tree, params, tree_cell(tree, params, voxel));
    if (phase == TREE_SCALE || phase == TREE_ACCUMULATE)
        tree_weigh(tree, params, voxel, phase);
    return 0;
}

/* Each 32 work items take consecutive indices, `run` times. */
INLINE uint32_t tree_first(const tree_params *params, int item)
{
    return (uint32_t)(item & ~31) * (uint32_t)params->run + (uint32_t)(item & 31);
}

#define TREE_EACH(index, start, end)                                                                                   \
    for (uint32_t index = (start) + tree_first(params, x), left = (uint32_t)params->run; left && (index) < (end);      \
         (index) += 32, left--)

/* Returns the highest sum. Above a map's own top level, its buckets end at 0. */
INLINE uint32_t tree_take_level(const tree_slot *tree, const tree_params *params, int x)
{
    const uint32_t start = tree->ends[2 * params->level - 1];
    const uint32_t end = tree->ends[2 * params->level + (params->phase != TREE_JOIN)];
    tree_accumulator accumulator = {0, 0};
    uint32_t best = 0;
    TREE_EACH(place, start, end)
    {
        if (params->phase == TREE_JOIN)
            tree->entries[place] = tree_join(tree, params, (int)tree->entries[place]);
        else if (params->phase == TREE_GATHER)
            tree_gather(tree, place, end, &accumulator);
        else
            best = (uint32_t)vxm_most((int)best, (int)tree_climb(tree, params, place, params->level));
    }
    tree_settle(tree, &accumulator);
    return best;
}

#ifndef VARIANT

/* The phases that serve any map, however many levels it has. */
INLINE void tree_move(const vxm_call *call, const tree_slot *tree, const tree_params *params, int index, int map)
{
    if (params->phase == TREE_EMPTY)
        tree->keys[index] = 0;
    if (params->phase == TREE_START) {
        tree->ends[index] = 0;
        if (map == 0)
            call->partial[index] = 0;
        if (index < 2)
            tree_top(call, map)[index] = 0;
    }
    if (params->phase == TREE_EXPORT)
        tree->places[index] = tree_input(call, params, index, map);
    if (params->phase == TREE_IMPORT)
        tree_output(call, params, index, map, vxm_bits_float(tree->places[index]));
}

/* How many indices a phase has that is not of one level. */
INLINE uint32_t tree_span(const tree_params *params)
{
    const int phase = params->phase;
    if (phase == TREE_BOUNDS || ((phase == TREE_REPORT || phase == TREE_IMPORT) && params->column >= 0))
        return 1;
    return (uint32_t)(phase == TREE_EMPTY ? params->grid : phase == TREE_START ? TREE_BUCKETS + 1 : params->voxels);
}

INLINE void cluster_tree_voxel(const vxm_call *call, const tree_params *params, int x, int map, int z)
{
    (void)z;
    const tree_slot tree = tree_of(call, params, map, map, false);
    const int phase = params->phase;
    uint32_t most = 0;
    if (phase <= TREE_START || phase >= TREE_EXPORT) {
        TREE_EACH(index, 0, tree_span(params))
        {
            tree_move(call, &tree, params, (int)index, map);
        }
    } else if (phase >= TREE_JOIN && phase <= TREE_CLIMB) {
        most = tree_take_level(&tree, params, x);
    } else if (phase == TREE_KEYS || *tree_top(call, map) <= tree.step.deepest) {
        const uint32_t span = phase == TREE_BEST ? tree.ends[TREE_PEAK_COUNT] : tree_span(params);
        TREE_EACH(index, 0, span)
        {
            if (phase == TREE_BOUNDS)
                tree_bound(&tree, tree_level(&tree.step, *tree_top(call, map)), call->partial);
            else if (phase == TREE_REPORT)
                tree_report(call, &tree, params, (int)index, map);
            else
                most = (uint32_t)vxm_most((int)most, (int)tree_take(call, &tree, params, phase, (int)index, map));
        }
    }
    if (most)
        tree_raise(&tree, phase == TREE_KEYS ? tree_top(call, map) : tree_best(call, map), most);
}

VXM_PLAIN_KERNEL(cluster_tree, tree_params)

#else

/* TFCE's TREE_LINK and TREE_SORT, with a run of TREE_RUN. A group counts its buckets in local memory, and takes places
 * for each with one atomic; limited by the loads of neighbours and links. */
__kernel void VARIANT(VXM_KERNEL_ARGUMENTS(tree_params))
{
    __local uint32_t counts[TREE_BUCKETS];
    VXM_GATHER_CALL;
    const int map = (int)get_global_id(1), item = (int)get_local_id(0), items = (int)get_local_size(0);
    const tree_slot tree = tree_of(&call, &params, map, map, false);
    const uint32_t top = *tree_top(&call, map), first = tree_first(&params, (int)get_global_id(0));
    const int buckets = top > tree.step.deepest ? 0 : 2 * tree_level(&tree.step, top) + 2;
    const uint32_t end = top > tree.step.deepest ? 0 : (uint32_t)params.voxels;
    const uint32_t linked = params.phase == TREE_LINK ? end : 0, sorted = end - linked;
    uint32_t held[TREE_RUN]; /* a bucket, and above 12 bits the rank in it */
    for (int bucket = item; bucket < buckets; bucket += items)
        counts[bucket] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 1") for (uint32_t voxel = first; voxel < min(linked, first + 32 * TREE_RUN); voxel += 32)
    {
        const uint32_t bucket = tree_link(&tree, &params, (int)voxel);
        if (bucket)
            atomic_inc(&counts[bucket]);
    }
    UNROLL
    for (uint32_t i = 0; i < TREE_RUN; i++)
        held[i] = first + 32 * i < sorted ? tree.places[first + 32 * i] : 0;
    UNROLL
    for (uint32_t i = 0; i < TREE_RUN; i++) {
        if (held[i])
            held[i] |= atomic_inc(&counts[held[i]]) << 12;
        if (sorted)
            tree_clear_size(&tree, (int)(first + 32 * i));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bucket = item; bucket < buckets; bucket += items) {
        if (counts[bucket])
            counts[bucket] = atomic_add(&tree.ends[bucket], counts[bucket]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (uint32_t i = 0; i < TREE_RUN; i++) {
        if (held[i])
            tree_place(&tree, &params, (int)(first + 32 * i), held[i] & 4095, counts[held[i] & 4095] + (held[i] >> 12));
    }
}

#endif
