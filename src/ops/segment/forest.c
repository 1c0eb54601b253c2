/* Each tree takes a bootstrap sample and grows until its leaves are pure. A node tries the square root of the features,
 * not counting those that are constant in it, and splits where Gini's impurity falls most. */
#include "ops/segment/forest.h"

#include "base/box.h"
#include "base/pool.h"
#include "base/random.h"
#include "device/kernel.cl"

#include <math.h>

enum { FEW_TO_SORT = 48, IN_BAG = UINT8_MAX, SLACK_BYTES = 2048 };
enum { RANDOMISED_DRAWS = 8192, RANDOMISED_JUDGED = 2048 }; /* the most, for one tree and for the score */

typedef struct span {
    uint32_t first, end;
} span;

/* One tree as it grows. Its nodes are also the queue of those still to split. */
typedef struct sapling {
    const vxm_forest *forest;
    uint64_t random;
    const uint32_t *by_class; /* the samples, and where those of each class start among them */
    const int64_t *starts;
    uint16_t *features;       /* in the order last drawn */
    uint32_t *weights;        /* how often each sample was drawn */
    uint32_t *bag;            /* those drawn; a node has a span of them */
    uint64_t *sorted, *spare; /* a value's key, and below it the sample */
    uint32_t count;
    vxm_tree_node *nodes;
    span *spans;
    uint8_t *outcomes; /* for each sample its class, or IN_BAG */
} sapling;

typedef struct census {
    int64_t of[VXM_MOST_CLASSES];
    int64_t all, squares;
} census;

typedef struct split {
    double purity; /* the sum, over both sides, of squares / all */
    vxm_tree_node node;
} split;

static int64_t bag_room(const vxm_forest *forest)
{
    return forest->randomised ? VXM_MIN(forest->samples, RANDOMISED_DRAWS) : forest->samples;
}

static int64_t judged_step(const vxm_forest *forest)
{
    return forest->randomised ? vxm_divide_up(forest->samples, RANDOMISED_JUDGED) : 1;
}

int64_t vxm_forest_bytes(const vxm_forest *forest, int lanes)
{
    const int64_t shared = (forest->features + 2) * (int64_t)sizeof(float) + 1 + forest->classes;
    const int64_t in_bag = sizeof(uint32_t) + 2 * (sizeof(uint64_t) + sizeof(vxm_tree_node) + sizeof(span));
    const int64_t each = forest->samples * (int64_t)(sizeof(uint32_t) + 1) + bag_room(forest) * in_bag +
                         forest->features * (int64_t)sizeof(uint16_t);
    return forest->samples * shared + lanes * each + (int64_t)(lanes + 1) * SLACK_BYTES;
}

static float value_of(const sapling *s, uint32_t sample, uint32_t feature)
{
    return s->forest->values[(int64_t)sample * s->forest->features + feature];
}

static uint32_t draw(sapling *s, int64_t count)
{
    return (uint32_t)((vxm_next_random(&s->random) >> 32) * (uint64_t)count >> 32);
}

static void sort_by_key(uint64_t *items, uint64_t *spare, uint32_t count)
{
    for (uint32_t i = 1; i < count && count <= FEW_TO_SORT; i++) {
        const uint64_t item = items[i];
        uint32_t at = i;
        for (; at > 0 && items[at - 1] > item; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
    for (int shift = 32; shift < 64 && count > FEW_TO_SORT; shift += 8) {
        const uint64_t *from = shift & 8 ? spare : items;
        uint64_t *to = shift & 8 ? items : spare;
        uint32_t starts[257] = {0};
        for (uint32_t i = 0; i < count; i++)
            starts[1 + (from[i] >> shift & 255)]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (uint32_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & 255]++] = from[i];
    }
}

static void count_in(census *c, int label, int64_t weight)
{
    c->squares += weight * (2 * c->of[label] + weight);
    c->of[label] += weight;
    c->all += weight;
}

/* False if the feature is constant here. */
static bool try_feature(sapling *s, span of, const census *whole, uint32_t feature, split *best)
{
    const uint32_t count = of.end - of.first;
    census left = {0}, right = *whole;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t sample = s->bag[of.first + i];
        s->sorted[i] = (uint64_t)vxm_word_key(vxm_float_bits(value_of(s, sample, feature)), VXM_FLOAT32) << 32 | sample;
    }
    sort_by_key(s->sorted, s->spare, count);
    for (uint32_t i = 0; i + 1 < count; i++) {
        const uint32_t sample = (uint32_t)s->sorted[i];
        const float low = value_of(s, sample, feature), high = value_of(s, (uint32_t)s->sorted[i + 1], feature);
        const float middle = low / 2 + high / 2;
        count_in(&left, s->forest->labels[sample], s->weights[sample]);
        count_in(&right, s->forest->labels[sample], -(int64_t)s->weights[sample]);
        const double purity = (double)left.squares / (double)left.all + (double)right.squares / (double)right.all;
        if (low < high && purity > best->purity)
            *best = (split){purity, {feature, low <= middle && middle < high ? middle : low, s->count}};
    }
    return value_of(s, (uint32_t)s->sorted[0], feature) < value_of(s, (uint32_t)s->sorted[count - 1], feature);
}

/* The same for one cut, anywhere between the least and the greatest value. */
static bool try_random_cut(sapling *s, span of, const census *whole, uint32_t feature, split *best)
{
    const uint32_t count = of.end - of.first, *bag = s->bag + of.first;
    uint32_t *keys = (uint32_t *)s->sorted, least = UINT32_MAX, greatest = 0;
    for (uint32_t i = 0; i < count; i++) {
        keys[i] = vxm_word_key(vxm_float_bits(value_of(s, bag[i], feature) + 0), VXM_FLOAT32);
        least = VXM_MIN(least, keys[i]);
        greatest = VXM_MAX(greatest, keys[i]);
    }
    if (least == greatest)
        return false;
    const float low = vxm_bits_float(vxm_key_word(least, VXM_FLOAT32)),
                high = vxm_bits_float(vxm_key_word(greatest, VXM_FLOAT32));
    const float drawn = low + (high - low) * ((float)draw(s, 1 << 24) * 0x1p-24F), cut = drawn < high ? drawn : low;
    const uint32_t limit = vxm_word_key(vxm_float_bits(cut), VXM_FLOAT32);
    int64_t left[VXM_MOST_CLASSES], all = 0, squares[2] = {0};
    memset(left, 0, (size_t)s->forest->classes * sizeof *left);
    for (uint32_t i = 0; i < count; i++)
        left[s->forest->labels[bag[i]]] += (int64_t)(keys[i] <= limit) * s->weights[bag[i]];
    for (int label = 0; label < s->forest->classes; label++) {
        all += left[label];
        squares[0] += left[label] * left[label];
        squares[1] += (whole->of[label] - left[label]) * (whole->of[label] - left[label]);
    }
    const double purity = (double)squares[0] / (double)all + (double)squares[1] / (double)(whole->all - all);
    if (purity > best->purity)
        *best = (split){purity, {feature, cut, s->count}};
    return true;
}

static vxm_tree_node choose_split(sapling *s, span of)
{
    const vxm_forest *forest = s->forest;
    census whole = {0};
    split best = {.node.feature = VXM_LEAF};
    for (uint32_t i = of.first; i < of.end; i++)
        count_in(&whole, forest->labels[s->bag[i]], s->weights[s->bag[i]]);
    for (int label = 1; label < forest->classes; label++)
        best.node.next = whole.of[label] > whole.of[best.node.next] ? (uint32_t)label : best.node.next;
    int wanted = whole.of[best.node.next] == whole.all ? 0 : (int)sqrt(forest->features);
    for (int i = 0; i < forest->features && wanted > 0; i++) {
        const int other = i + (int)draw(s, forest->features - i);
        const uint16_t feature = s->features[other];
        s->features[other] = s->features[i];
        s->features[i] = feature;
        wanted -= (forest->randomised ? try_random_cut : try_feature)(s, of, &whole, feature, &best);
    }
    return best.node;
}

static void add_children(sapling *s, span of, const vxm_tree_node *node)
{
    uint32_t middle = of.first;
    for (uint32_t i = of.first; i < of.end; i++) {
        const uint32_t sample = s->bag[i];
        const bool goes_left = value_of(s, sample, node->feature) <= node->threshold;
        const uint32_t place = goes_left ? middle : i;
        s->bag[i] = s->bag[place];
        s->bag[place] = sample;
        middle += goes_left;
    }
    s->spans[s->count++] = (span){of.first, middle};
    s->spans[s->count++] = (span){middle, of.end};
}

static void draw_bag(sapling *s)
{
    const vxm_forest *forest = s->forest;
    memset(s->weights, 0, (size_t)forest->samples * sizeof *s->weights);
    for (int64_t i = 0; i < forest->samples && !forest->randomised; i++)
        s->weights[draw(s, forest->samples)]++;
    for (int label = 0; label < forest->classes && forest->randomised; label++) {
        const int64_t count = s->starts[label + 1] - s->starts[label];
        for (int64_t i = 0; i < VXM_MIN(count, RANDOMISED_DRAWS / forest->classes); i++)
            s->weights[s->by_class[s->starts[label] + draw(s, count)]]++;
    }
}

static vxm_status grow_tree(void *saplings, int64_t lane, int worker)
{
    (void)worker;
    sapling *s = (sapling *)saplings + lane;
    const vxm_forest *forest = s->forest;
    const int64_t samples = forest->samples;
    for (int i = 0; i < forest->features; i++)
        s->features[i] = (uint16_t)i;
    draw_bag(s);
    s->count = 1;
    s->spans[0] = (span){0};
    for (uint32_t i = 0; i < samples; i++) {
        if (s->weights[i])
            s->bag[s->spans[0].end++] = i;
    }
    for (uint32_t i = 0; i < s->count; i++) {
        s->nodes[i] = choose_split(s, s->spans[i]);
        if (s->nodes[i].feature != VXM_LEAF)
            add_children(s, s->spans[i], &s->nodes[i]);
    }
    for (int64_t i = 0; i < samples; i += judged_step(forest))
        s->outcomes[i] =
            s->weights[i] ? IN_BAG : (uint8_t)vxm_tree_class(s->nodes, forest->values + i * forest->features);
    return VXM_OK;
}

static vxm_status plant(vxm_owner *owner, const sapling *pattern, sapling *s)
{
    const vxm_forest *forest = pattern->forest;
    *s = *pattern;
    VXM_NEW(owner, s->features, forest->features);
    VXM_NEW(owner, s->weights, forest->samples);
    VXM_NEW(owner, s->bag, bag_room(forest));
    VXM_NEW(owner, s->sorted, bag_room(forest));
    VXM_NEW(owner, s->spare, bag_room(forest));
    VXM_NEW(owner, s->nodes, 2 * bag_room(forest));
    VXM_NEW(owner, s->spans, 2 * bag_room(forest));
    VXM_NEW(owner, s->outcomes, forest->samples);
    return VXM_OK;
}

static vxm_status list_by_class(vxm_owner *owner, sapling *pattern)
{
    const vxm_forest *forest = pattern->forest;
    uint32_t *by_class;
    int64_t *starts;
    VXM_NEW(owner, by_class, forest->samples);
    VXM_NEW(owner, starts, forest->classes + 2);
    for (int64_t i = 0; i < forest->samples; i++)
        starts[forest->labels[i] + 2]++;
    for (int label = 2; label < forest->classes + 2; label++)
        starts[label] += starts[label - 1];
    for (uint32_t i = 0; i < forest->samples; i++)
        by_class[starts[forest->labels[i] + 1]++] = i;
    pattern->by_class = by_class;
    pattern->starts = starts;
    return VXM_OK;
}

static vxm_status harvest(const sapling *s, vxm_owner *keeper, const vxm_tree_node **tree, uint8_t *votes)
{
    uint32_t *words;
    VXM_NEW(keeper, words, 1 + s->count * (int64_t)(sizeof *s->nodes / sizeof *words));
    words[0] = s->count;
    *tree = memcpy(words + 1, s->nodes, s->count * sizeof *s->nodes);
    for (int64_t i = 0; i < s->forest->samples; i += judged_step(s->forest)) {
        if (s->outcomes[i] != IN_BAG)
            votes[i * s->forest->classes + s->outcomes[i]]++;
    }
    return VXM_OK;
}

static double out_of_bag_score(const vxm_forest *forest, const uint8_t *votes)
{
    int64_t judged = 0, right = 0;
    for (int64_t i = 0; i < forest->samples; i++, votes += forest->classes) {
        const int label = vxm_most_voted(votes, forest->classes);
        judged += votes[label] > 0;
        right += votes[label] > 0 && label == forest->labels[i];
    }
    return (double)right / (double)VXM_MAX(judged, 1);
}

vxm_status vxm_forest_grow(vxm_owner *owner, const vxm_forest *forest, vxm_owner *keeper, const vxm_tree_node **trees,
                           double *score)
{
    uint64_t seeds = forest->seed;
    sapling pattern = {.forest = forest}, *saplings;
    uint8_t *votes;
    VXM_NEW(owner, saplings, forest->lanes);
    VXM_NEW(owner, votes, forest->samples * forest->classes);
    VXM_TRY(list_by_class(owner, &pattern));
    for (int lane = 0; lane < forest->lanes; lane++)
        VXM_TRY(plant(owner, &pattern, &saplings[lane]));
    for (int first = 0; first < forest->trees; first += forest->lanes) {
        const int count = VXM_MIN(forest->lanes, forest->trees - first);
        for (int lane = 0; lane < count; lane++)
            saplings[lane].random = vxm_next_random(&seeds);
        VXM_TRY(vxm_repeat_progress(owner->runtime));
        VXM_TRY(vxm_parallel(owner->runtime, count, grow_tree, saplings));
        for (int lane = 0; lane < count; lane++)
            VXM_TRY(harvest(&saplings[lane], keeper, &trees[first + lane], votes));
    }
    *score = out_of_bag_score(forest, votes);
    return VXM_OK;
}
