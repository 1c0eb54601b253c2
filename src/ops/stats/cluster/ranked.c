/* TFCE for any number of levels, on the host and in double precision: the voxels are sorted by value, and each is a
 * level of its own in the cluster tree. That gives the exact integral, or the stepped sum of a very tall map. */
#include "base/elementary.h"
#include "ops/stats/cluster/clusters.h"

#include <math.h>

/* These take the place of words. An item is a key's size above a voxel. */
typedef uint64_t __attribute__((may_alias)) item;
typedef double __attribute__((may_alias)) total;

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, CHECKED = 1 << 20 };

int64_t vxm_ranked_words(const tree_params *params)
{
    return tree_slot_words(params) + 2 * (int64_t)params->room;
}

/* By radix, in three passes that overwrite `from`. */
static void sort_items(item *from, item *to, uint32_t count)
{
    for (int shift = 32; shift < 64; shift += DIGIT_BITS) {
        uint32_t starts[DIGITS + 1] = {0};
        for (uint32_t i = 0; i < count; i++)
            starts[(from[i] >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (uint32_t i = 0; i < count; i++)
            to[starts[(from[i] >> shift) % DIGITS]++] = from[i];
        item *filled = to;
        to = from;
        from = filled;
    }
}

static double raised(double x, double power)
{
    return power == 0.5 ? sqrt(x) : power == 1 ? x : power == 3 ? x * x * x : vxm_pow(x, power);
}

/* The sum of (k step)^H step up to the height x, less a constant, by Euler and Maclaurin. */
static double smooth_sum(double x, double step, double power)
{
    return vxm_pow(x, power) * (x / (power + 1) + step / 2 + step * step * power / (12 * x));
}

/* The integral of h^H from 0 to the item's value, or its sum over the steps below that. */
static double area_under(const vxm_scoring_rule *rule, double step, item of)
{
    const double power = rule->scoring.height_power, value = vxm_bits_float((uint32_t)(of >> 32) - 1);
    if (rule->params.kind == TREE_RANKED)
        return raised(value, power + 1) / (power + 1);
    double level = rint(value / step);
    level -= value <= (float)fmin(level * step, 0x1.fffffep127);
    if (level <= TREE_LEVELS)
        return vxm_pow(step, power + 1) * rule->sums[(int)fmax(level, 0)];
    const double height = isinf(level) ? value : level * step;
    return vxm_pow(step, power + 1) * rule->sums[TREE_LEVELS] - smooth_sum(TREE_LEVELS * step, step, power) +
           smooth_sum(height, step, power);
}

/* Returns how many voxels take part. Their places then hold their peaks, or with TREE_FLAG a saddle's cell. */
static uint32_t rank_voxels(const tree_slot *tree, const tree_params *params, item *items)
{
    item *unsorted = (item *)tree->sizes;
    uint32_t count = 0;
    memset(tree->keys, 0, (size_t)params->grid * sizeof *tree->keys);
    tree->ends[TREE_PEAK_COUNT] = 0;
    for (int voxel = 0; voxel < params->voxels; voxel++) {
        const int32_t key = tree_key(&tree->step, params, tree->places[voxel]);
        tree->keys[tree_cell(tree, params, voxel)] = key;
        unsorted[count] = (item)tree_key_size(key) << 32 | (uint32_t)voxel;
        count += key != 0;
    }
    sort_items(unsorted, items, count);
    for (int voxel = 0; voxel < params->voxels; voxel++)
        tree_link(tree, params, voxel);
    for (int voxel = 0; voxel < params->voxels; voxel++) {
        const int cell = tree_cell(tree, params, voxel);
        if (tree->places[voxel])
            tree->places[voxel] = tree->places[voxel] & 1 ? tree_peak(tree, cell) : (uint32_t)cell | TREE_FLAG;
    }
    for (uint32_t place = 0; place < count; place++)
        tree->entries[place] = tree->places[(uint32_t)items[place]];
    return count;
}

static float as_score(double sum)
{
    return sum < 0x1.ffffffp127 ? (float)sum : INFINITY;
}

vxm_status vxm_score_ranked(const vxm_runtime *runtime, const vxm_scorer *scorer, const vxm_scoring_rule *rule,
                            double step, uint32_t *words)
{
    tree_params params = rule->params;
    params.kind = TREE_RANKED;
    tree_slot tree = tree_in(words, &params, scorer->table, true);
    tree.step = vxm_tree_step(rule, step);
    item *items = (item *)(words + tree_slot_words(&params));
    const uint32_t count = rank_voxels(&tree, &params, items);

    memset(tree.sizes, 0, count * sizeof *tree.sizes);
    for (uint32_t place = count; place-- > 0;) {
        tree_accumulator accumulator = {0, 0};
        if (place % CHECKED == 0)
            VXM_TRY(vxm_check_cancelled(runtime));
        if (tree.entries[place] & TREE_FLAG)
            tree.entries[place] = tree_join(&tree, &params, (int)(tree.entries[place] & ~TREE_FLAG));
        tree_gather(&tree, place, place + 1, &accumulator);
        tree_settle(&tree, &accumulator);
    }

    /* The union-find and the grid have served, and make room for each node's sum and area. */
    total *sums = (total *)tree.parents, *areas = (total *)tree.keys;
    uint32_t best = 0;
    memset(tree.places, 0, (size_t)params.voxels * sizeof *tree.places);
    for (uint32_t node = 0; node < count; node++) {
        const uint32_t below = tree.belows[node];
        const double area = areas[node] = area_under(rule, step, items[node]);
        const double gain = !isfinite(area) ? INFINITY : below == TREE_NONE ? area : area - areas[below];
        sums[node] =
            (below == TREE_NONE ? 0 : sums[below]) + raised(tree.sizes[node], rule->scoring.extent_power) * gain;
        const uint32_t score = tree.places[(uint32_t)items[node]] = vxm_float_bits(as_score(sums[node]));
        best = VXM_MAX(best, score);
    }
    if (params.column >= 0)
        words[0] = best;
    return VXM_OK;
}
