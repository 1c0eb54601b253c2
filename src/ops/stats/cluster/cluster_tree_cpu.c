/* The cluster tree on the CPU. A thread takes a map through all phases, in a slot that stays in its cache and with no
 * atomics, and looks around a block of cells at a time; limited by mispredicted branches along the links. */
#include "device/simd.h"
#include "ops/stats/cluster/cluster_tree.cl"

enum { BLOCK = 16, SWEEPS = 2 };

/* The end of the voxels, from this one on, that lie side by side in one row. */
INLINE int stretch_end(const tree_slot *tree, const tree_params *params, int voxel)
{
    if (!params->cells)
        return voxel + params->width;
    const uint32_t *cells = tree->table + params->cells;
    int end = voxel + 1;
    while (end + BLOCK <= params->voxels && cells[end + BLOCK - 1] - cells[end - 1] == BLOCK)
        end += BLOCK;
    for (int leap = BLOCK / 2; leap; leap /= 2)
        end += end + leap <= params->voxels && cells[end + leap - 1] - cells[end - 1] == (uint32_t)leap ? leap : 0;
    return end;
}

static uint32_t make_keys(const vxm_call *call, const tree_slot *tree, const tree_params *params, int map)
{
    const vxm_window *window = &call->tile.in[0];
    const tree_params own = *params;
    const tree_step step = tree->step;
    int top = 0;
    for (int voxel = 0, count; voxel < own.voxels; voxel += count) {
        const int64_t index = tree_index(window, &own, voxel, map);
        int32_t *keys = tree->keys + tree_cell(tree, &own, voxel);
        count = stretch_end(tree, &own, voxel) - voxel;
        if (window->type == VXM_FLOAT32)
            memcpy(keys, (const float *)call->in[0] + index, (size_t)count * sizeof *keys);
        for (int i = 0; i < count && window->type != VXM_FLOAT32; i++)
            keys[i] = (int32_t)tree_input(call, &own, voxel + i, map);
        for (int i = 0; i < count; i++) {
            keys[i] = tree_key(&step, &own, (uint32_t)keys[i]);
            top = vxm_most(top, (int)tree_key_size(keys[i]));
        }
    }
    return (uint32_t)top;
}

INLINE void look_around(const tree_slot *tree, const tree_params *params, int cell, bool corners, int32_t *restrict ups,
                        uint32_t *restrict buckets)
{
    const int32_t *keys = tree->keys + cell;
    _Pragma("GCC unroll 1") for (int i = 0; i < BLOCK; i++)
    {
        const tree_view view = tree_look(keys + i, params, corners);
        ups[i] = view.up;
        buckets[i] = tree_bucket(tree, params, keys[i], &view);
    }
}

/* Lists the voxels that take part, as their cells, in `list`. Returns their number. */
static int link_all(const tree_slot *given, const tree_params *params, uint32_t *list)
{
    const tree_slot tree = *given;
    const tree_params own = *params;
    int listed = 0;
    for (int voxel = 0, end = 0, cell = 0, count; voxel < own.voxels; voxel += count, cell += count) {
        if (voxel == end) {
            end = stretch_end(&tree, &own, voxel);
            cell = tree_cell(&tree, &own, voxel);
        }
        count = vxm_least(end - voxel, BLOCK);
        int32_t ups[BLOCK], any = 0;
        uint32_t buckets[BLOCK] = {0};
        for (int i = 0; i < BLOCK; i++)
            any |= tree.keys[cell + i];
        if (any && own.corners)
            look_around(&tree, &own, cell, true, ups, buckets);
        else if (any)
            look_around(&tree, &own, cell, false, ups, buckets);
        memcpy(tree.places + voxel, buckets, sizeof buckets);
        for (int i = 0; i < count && any; i++) {
            const bool peak = (ups[i] == 0) & (buckets[i] != 0);
            tree.links[cell + i] = peak ? tree_new_peak(&tree, &own) : (uint32_t)(cell + i + ups[i]);
            list[listed] = (uint32_t)(voxel + i);
            listed += buckets[i] != 0;
        }
    }
    return listed;
}

/* Sweeps to and fro without branches, after which nearly all links name their peaks. */
static void shorten_links(const tree_slot *tree, const tree_params *params, const uint32_t *list, int listed)
{
    uint32_t *cells = tree->entries, *links = tree->links;
    for (int i = 0; i < listed; i++)
        cells[i] = (uint32_t)tree_cell(tree, params, (int)list[i]);
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        for (int left = listed, way = sweep % 2 ? -1 : 1, i = way < 0 ? listed - 1 : 0; left; left--, i += way) {
            const uint32_t cell = cells[i], link = links[cell];
            links[cell] = links[link ^ ((link ^ cell) & (0U - (link >> 31)))];
        }
    }
}

static uint32_t enhance(const tree_slot *given, const tree_params *params, const uint32_t *list, int listed, int levels)
{
    tree_slot tree = *given;
    const tree_params own = *params;
    tree_accumulator accumulator = {0, 0};
    uint32_t best = 0;
    tree.alone = true;
    shorten_links(&tree, &own, list, listed);
    for (int i = 0; i < listed; i++)
        tree.ends[tree.places[list[i]]]++;
    tree_bound(&tree, levels, NULL);
    for (int i = 0; i < listed; i++)
        tree_place(&tree, &own, (int)list[i], tree.places[list[i]], tree.ends[tree.places[list[i]]]++);
    memset(tree.sizes, 0, (size_t)listed * sizeof *tree.sizes);
    for (int level = levels; level > 0; level--) {
        const uint32_t start = tree.ends[2 * level - 1], saddles = tree.ends[2 * level], end = tree.ends[2 * level + 1];
        for (uint32_t place = start; place < saddles; place++)
            tree.entries[place] = tree_join(&tree, &own, (int)tree.entries[place]);
        for (uint32_t place = start; place < end; place++)
            tree_gather(&tree, place, end, &accumulator);
        tree_settle(&tree, &accumulator);
    }
    for (int level = 1; level <= levels; level++) {
        for (uint32_t place = tree.ends[2 * level - 1], end = tree.ends[2 * level + 1]; place < end; place++)
            tree_raise(&tree, &best, tree_climb(&tree, &own, place, level));
    }
    return best;
}

static uint32_t weigh(const tree_slot *tree, const tree_params *params, const uint32_t *list, int listed)
{
    uint32_t best = 0;
    for (int i = 0; i < listed; i++) {
        if (!(tree->places[list[i]] & 1))
            tree_join(tree, params, tree_cell(tree, params, (int)list[i]));
    }
    for (int phase = params->kind == TREE_MASS ? TREE_SCALE : TREE_ACCUMULATE; phase <= TREE_ACCUMULATE; phase++) {
        for (int i = 0; i < listed; i++)
            tree_weigh(tree, params, (int)list[i], phase);
    }
    for (uint32_t peak = 0; peak < tree->ends[TREE_PEAK_COUNT]; peak++)
        tree_raise(tree, &best, vxm_float_bits(tree_cluster_score(tree, params, peak)));
    return best;
}

static void report(const vxm_call *call, const tree_slot *given, const tree_params *params, int map)
{
    const vxm_call local = *call;
    const tree_slot tree = *given;
    const tree_params own = *params;
    for (int voxel = 0; voxel < (own.column < 0 ? own.voxels : 1); voxel++)
        tree_report(&local, &tree, &own, voxel, map);
}

static void score_map(const vxm_call *call, const tree_params *params, int slot, int map)
{
    const tree_slot tree = tree_of(call, params, slot, map, true);
    uint32_t *list = tree.places + tree_slot_words(params);
    const uint32_t top = *tree_top(call, map) = make_keys(call, &tree, params, map);
    if (top > tree.step.deepest)
        return;
    memset(tree.ends, 0, (TREE_BUCKETS + 1) * sizeof *tree.ends);
    const int listed = link_all(&tree, params, list);
    *tree_best(call, map) = params->kind == TREE_STEPPED
                                ? enhance(&tree, params, list, listed, tree_level(&tree.step, top))
                                : weigh(&tree, params, list, listed);
    report(call, &tree, params, map);
}

/* In TREE_WHOLE, y picks a slot, which is longer by a list of voxels. */
static void cluster_tree_tuned(const vxm_call *call, const void *params, void *workspace)
{
    const tree_params *own = params;
    if (own->phase != TREE_WHOLE) {
        cluster_tree_plain(call, params, workspace);
        return;
    }
    const int slot = call->tile.out.first[1];
    memset(tree_of(call, own, slot, 0, true).keys, 0, (size_t)own->grid * sizeof(int32_t));
    for (uint32_t map; (map = vxm_atomic_add(&call->partial[TREE_NEXT_MAP], 1)) < (uint32_t)own->maps;)
        score_map(call, own, slot, (int)map);
}

VXM_CPU_VARIANTS(cluster_tree);
