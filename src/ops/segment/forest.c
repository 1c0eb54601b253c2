/* Each tree takes a bootstrap sample and grows until its leaves are pure. A node tries the square root of the features,
 * not counting those that are constant in it, and splits where Gini's impurity falls most. */
#include "ops/segment/forest.h"

#include "base/pool.h"
#include "base/random.h"
#include "device/kernel.cl"

#include <math.h>

enum { FEW_TO_SORT = 48, IN_BAG = UINT8_MAX, SLACK_BYTES = 2048 };

typedef struct span {
    uint32_t first, end;
} span;

/* One tree as it grows. Its nodes are also the queue of those still to split. */
typedef struct sapling {
    const vxm_forest *forest;
    uint64_t random;
    uint8_t features[VXM_MOST_FEATURES]; /* in the order last drawn */
    uint32_t *weights;                   /* how often each sample was drawn */
    uint32_t *bag;                       /* those drawn; a node has a span of them */
    uint64_t *sorted, *spare;            /* a value's key, and below it the sample */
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

int64_t vxm_forest_bytes(const vxm_forest *forest, int lanes)
{
    const int64_t shared = forest->features * (int64_t)sizeof(float) + 1 + forest->classes;
    const int64_t each = 2 * (sizeof(uint32_t) + sizeof(uint64_t) + sizeof(vxm_tree_node) + sizeof(span)) + 1;
    return forest->samples * (shared + lanes * each) + (int64_t)(lanes + 1) * SLACK_BYTES;
}

vxm_status vxm_forest_prepare(vxm_owner *owner, vxm_forest *forest)
{
    VXM_NEW(owner, forest->values, forest->samples * forest->features);
    VXM_NEW(owner, forest->labels, forest->samples);
    return VXM_OK;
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
    const float *values = s->forest->values + feature * s->forest->samples;
    const uint32_t count = of.end - of.first;
    census left = {0}, right = *whole;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t sample = s->bag[of.first + i];
        s->sorted[i] = (uint64_t)vxm_word_key(vxm_float_bits(values[sample]), VXM_FLOAT32) << 32 | sample;
    }
    sort_by_key(s->sorted, s->spare, count);
    for (uint32_t i = 0; i + 1 < count; i++) {
        const uint32_t sample = (uint32_t)s->sorted[i];
        const float low = values[sample], high = values[(uint32_t)s->sorted[i + 1]], middle = low / 2 + high / 2;
        count_in(&left, s->forest->labels[sample], s->weights[sample]);
        count_in(&right, s->forest->labels[sample], -(int64_t)s->weights[sample]);
        const double purity = (double)left.squares / (double)left.all + (double)right.squares / (double)right.all;
        if (low < high && purity > best->purity)
            *best = (split){purity, {feature, low <= middle && middle < high ? middle : low, s->count}};
    }
    return values[(uint32_t)s->sorted[0]] < values[(uint32_t)s->sorted[count - 1]];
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
        const uint8_t feature = s->features[other];
        s->features[other] = s->features[i];
        s->features[i] = feature;
        wanted -= try_feature(s, of, &whole, feature, &best);
    }
    return best.node;
}

static void add_children(sapling *s, span of, const vxm_tree_node *node)
{
    const float *values = s->forest->values + node->feature * s->forest->samples;
    uint32_t middle = of.first;
    for (uint32_t i = of.first; i < of.end; i++) {
        const uint32_t sample = s->bag[i];
        if (values[sample] <= node->threshold) {
            s->bag[i] = s->bag[middle];
            s->bag[middle++] = sample;
        }
    }
    s->spans[s->count++] = (span){of.first, middle};
    s->spans[s->count++] = (span){middle, of.end};
}

static vxm_status grow_tree(void *saplings, int64_t lane, int worker)
{
    (void)worker;
    sapling *s = (sapling *)saplings + lane;
    const vxm_forest *forest = s->forest;
    const int64_t samples = forest->samples;
    for (int i = 0; i < forest->features; i++)
        s->features[i] = (uint8_t)i;
    memset(s->weights, 0, (size_t)samples * sizeof *s->weights);
    for (int64_t i = 0; i < samples; i++)
        s->weights[draw(s, samples)]++;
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
    for (int64_t i = 0; i < samples; i++)
        s->outcomes[i] = s->weights[i] ? IN_BAG : (uint8_t)vxm_tree_class(s->nodes, forest->values + i, samples);
    return VXM_OK;
}

static vxm_status plant(vxm_owner *owner, const vxm_forest *forest, sapling *s)
{
    s->forest = forest;
    VXM_NEW(owner, s->weights, forest->samples);
    VXM_NEW(owner, s->bag, forest->samples);
    VXM_NEW(owner, s->sorted, forest->samples);
    VXM_NEW(owner, s->spare, forest->samples);
    VXM_NEW(owner, s->nodes, 2 * forest->samples);
    VXM_NEW(owner, s->spans, 2 * forest->samples);
    VXM_NEW(owner, s->outcomes, forest->samples);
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

vxm_status vxm_forest_grow(vxm_owner *owner, const vxm_forest *forest, vxm_model_writer *writer, double *score)
{
    uint64_t seeds = forest->seed;
    sapling *saplings;
    uint8_t *votes;
    VXM_NEW(owner, saplings, forest->lanes);
    VXM_NEW(owner, votes, forest->samples * forest->classes);
    for (int lane = 0; lane < forest->lanes; lane++)
        VXM_TRY(plant(owner, forest, &saplings[lane]));
    for (int first = 0; first < forest->trees; first += forest->lanes) {
        const int count = VXM_MIN(forest->lanes, forest->trees - first);
        for (int lane = 0; lane < count; lane++)
            saplings[lane].random = vxm_next_random(&seeds);
        VXM_TRY(vxm_repeat_progress(owner->runtime));
        VXM_TRY(vxm_parallel(owner->runtime, count, grow_tree, saplings));
        for (const sapling *s = saplings; s < saplings + count; s++) {
            VXM_TRY(vxm_model_add_tree(writer, s->nodes, s->count));
            for (int64_t i = 0; i < forest->samples; i++) {
                if (s->outcomes[i] != IN_BAG)
                    votes[i * forest->classes + s->outcomes[i]]++;
            }
        }
    }
    *score = out_of_bag_score(forest, votes);
    return VXM_OK;
}
