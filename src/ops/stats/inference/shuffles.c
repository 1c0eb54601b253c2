/* What is shuffled are units, each a subject or a whole block, and they move within their group. */
#include "ops/stats/inference/shuffles.h"

#include "base/elementary.h"
#include "base/random.h"
#include "ops/stats/inference/tree.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct item {
    int label;
    double value;
    int index;
} item;

static int compare_items(const void *first, const void *second)
{
    const item *a = first, *b = second;
    return a->label != b->label   ? a->label - b->label
           : a->value != b->value ? (a->value > b->value) * 2 - 1
                                  : a->index - b->index;
}

vxm_status vxm_split_labels(vxm_runtime *runtime, int count, const double *values, int64_t stride, double slack,
                            int *labels)
{
    vxm_owner owner = {.runtime = runtime};
    item *items;
    VXM_NEW(&owner, items, count);
    for (int i = 0; i < count; i++)
        items[i] = (item){labels[i], values[i * stride], i};
    qsort(items, (size_t)count, sizeof *items, compare_items);
    for (int first = 0, end = 0; first < count; first = end) {
        int lowest = count;
        for (; end < count && items[end].label == items[first].label && items[end].value <= items[first].value + slack;
             end++)
            lowest = VXM_MIN(lowest, items[end].index);
        for (int i = first; i < end; i++)
            labels[items[i].index] = lowest;
    }
    vxm_empty(&owner);
    return VXM_OK;
}

typedef struct deck {
    const vxm_scheme *scheme;
    int units;
    item *members; /* the subjects that are not fixed, block after block */
    int *starts;   /* of each unit among the members, and then their end */
    int *groups;   /* a label for each unit; a group's units are consecutive */
    int *labels;   /* of the units; no label is in two groups */
    int *sources;  /* the current shuffle: whose rows each unit gets */
    int *marks;    /* and what tells it from others: the label that each unit gets, or whether it is flipped */
    int *order, *spare;
} deck;

static vxm_status label_units(vxm_owner *owner, deck *d)
{
    const int size = d->starts[1];
    double *values;
    VXM_NEW(owner, values, d->scheme->subjects);
    for (int i = 0; i < d->starts[d->units]; i++)
        values[i] = d->scheme->labels[d->members[i].index];
    memcpy(d->labels, d->groups, (size_t)d->units * sizeof *d->labels);
    for (int place = 0; place < size; place++)
        VXM_TRY(vxm_split_labels(owner->runtime, d->units, values + place, size, 0, d->labels));
    return VXM_OK;
}

static vxm_status make_deck(vxm_owner *owner, const vxm_scheme *scheme, deck *d)
{
    int count = 0;
    int **const lists[] = {&d->starts, &d->groups, &d->labels, &d->sources, &d->marks, &d->order, &d->spare};
    *d = (deck){scheme, .units = 0};
    VXM_NEW(owner, d->members, scheme->subjects);
    for (int i = 0; i < VXM_COUNT(lists); i++)
        VXM_NEW(owner, *lists[i], scheme->subjects + 1);
    for (int i = 0; i < scheme->subjects; i++) {
        if (!scheme->fixed || !scheme->fixed[i])
            d->members[count++] = (item){scheme->blocks[i], 0, i};
    }
    qsort(d->members, (size_t)count, sizeof *d->members, compare_items);
    for (int i = 0; i < count; i++) {
        const bool new_block = i == 0 || d->members[i].label != d->members[i - 1].label;
        if (scheme->whole_blocks && !new_block)
            continue;
        d->groups[d->units] = scheme->whole_blocks ? 0 : new_block ? i : d->groups[i - 1];
        d->sources[d->units] = d->units;
        d->starts[d->units++] = i;
    }
    d->starts[d->units] = count;
    if (!scheme->flips)
        VXM_TRY(label_units(owner, d));
    memcpy(d->marks, d->labels, (size_t)d->units * sizeof *d->marks);
    return VXM_OK;
}

/* The multinomial coefficient, grown a unit at a time so that every step is a whole number. */
static vxm_permutation_count count_permutations(const deck *d)
{
    vxm_permutation_count possible = {1, 0};
    memset(d->spare, 0, (size_t)d->units * sizeof *d->spare);
    for (int unit = 0; unit < d->units; unit++) {
        const int places = d->scheme->flips ? 2 : unit - d->groups[unit] + 1;
        const int alike = d->scheme->flips ? 1 : ++d->spare[d->labels[unit]];
        possible.count = possible.count * places / alike;
        possible.digits += vxm_log10((double)places / alike);
    }
    return possible;
}

vxm_status vxm_count_shuffles(vxm_runtime *runtime, const vxm_scheme *scheme, vxm_permutation_count *possible)
{
    vxm_owner owner = {.runtime = runtime};
    deck d;
    if (scheme->tree && !scheme->flips)
        return vxm_count_tree_permutations(runtime, scheme, possible);
    const vxm_status status = make_deck(&owner, scheme, &d);
    if (status == VXM_OK)
        *possible = count_permutations(&d);
    vxm_empty(&owner);
    return status;
}

static void write_row(const deck *d, int32_t *row)
{
    for (int i = 0; i < d->scheme->subjects && d->scheme->fixed; i++)
        row[i] = i + 1;
    for (int unit = 0; unit < d->units; unit++) {
        const item *from = d->members + d->starts[d->sources[unit]];
        const int sign = d->scheme->flips && d->marks[unit] ? -1 : 1;
        for (int i = d->starts[unit]; i < d->starts[unit + 1]; i++)
            row[d->members[i].index] = sign * ((from++)->index + 1);
    }
}

static void swap(int *a, int *b)
{
    const int held = *a;
    *a = *b;
    *b = held;
}

static int random_below(uint64_t *state, int count)
{
    return (int)(vxm_next_random(state) % (uint64_t)count);
}

/* ---- Enumeration ---- */

/* The next order in the dictionary's sense; after the last comes the first. */
static void next_order(int *labels, int count)
{
    int tail = count - 1;
    while (tail > 0 && labels[tail - 1] >= labels[tail])
        tail--;
    for (int low = tail, high = count - 1; low < high; low++, high--)
        swap(&labels[low], &labels[high]);
    int larger = tail;
    while (tail > 0 && labels[larger] <= labels[tail - 1])
        larger++;
    if (tail > 0)
        swap(&labels[tail - 1], &labels[larger]);
}

/* Groups turn like the wheels of a counter. Of the permutations that give an order of the labels, one is taken at
 * random. A fixed rule would keep covariates in step with the order of the rows, and can triple the error rate. */
static void next_permutation(deck *d, uint64_t *state)
{
    for (int first = 0, end = 0; first < d->units; first = end) {
        while (end < d->units && d->groups[end] == first)
            end++;
        next_order(d->marks + first, end - first);
        if (memcmp(d->marks + first, d->labels + first, (size_t)(end - first) * sizeof *d->marks) != 0)
            break;
    }
    for (int unit = 0; unit < d->units; unit++) {
        d->spare[unit] = unit;
        d->order[unit] = unit;
        swap(&d->order[unit], &d->order[random_below(state, unit + 1)]);
    }
    for (const int *unit = d->order; unit < d->order + d->units; unit++) {
        int *next = &d->spare[d->marks[*unit]];
        while (d->labels[*next] != d->marks[*unit])
            ++*next;
        d->sources[*unit] = (*next)++;
    }
}

static void next_flips(deck *d)
{
    for (int unit = 0; unit < d->units && !(d->marks[unit] ^= 1); unit++)
        continue;
}

/* ---- Drawing ---- */

/* Fisher and Yates. */
static void draw(deck *d, uint64_t *state)
{
    for (int unit = 0; unit < d->units && !d->scheme->flips; unit++) {
        const int first = d->groups[unit];
        d->sources[unit] = unit;
        swap(&d->sources[unit], &d->sources[first + random_below(state, unit - first + 1)]);
    }
    for (int unit = 0; unit < d->units; unit++)
        d->marks[unit] = d->scheme->flips ? (int)(vxm_next_random(state) >> 63) : d->labels[d->sources[unit]];
}

/* Enters the shuffle in a hash table, which has room to spare. Two that share a fingerprint only cost a draw. */
static bool is_new(const int *marks, int count, uint64_t *seen, uint64_t slots)
{
    uint64_t print = 0;
    for (int unit = 0; unit < count; unit++) {
        print ^= (uint64_t)marks[unit];
        print = vxm_next_random(&print);
    }
    print += !print;
    uint64_t slot = print % slots;
    while (seen[slot] && seen[slot] != print)
        slot = (slot + 1) % slots;
    const bool fresh = !seen[slot];
    seen[slot] = print;
    return fresh;
}

static vxm_status fill_rows(vxm_owner *owner, const vxm_scheme *scheme, int64_t count, uint64_t seed, int32_t *rows)
{
    uint64_t state = vxm_next_random(&seed);
    uint64_t *seen;
    deck d;
    VXM_TRY(make_deck(owner, scheme, &d));
    const bool all = count_permutations(&d).count == (double)count;
    VXM_NEW(owner, seen, all ? 0 : 2 * count);
    for (int64_t made = 0; made < count;) {
        if (all || is_new(d.marks, d.units, seen, 2 * (uint64_t)count))
            write_row(&d, rows + made++ * scheme->subjects);
        if (!all)
            draw(&d, &state);
        else if (scheme->flips)
            next_flips(&d);
        else
            next_permutation(&d, &state);
    }
    return VXM_OK;
}

/* They are drawn even where all are wanted, which takes about count times its logarithm draws. */
static vxm_status fill_from_tree(vxm_owner *owner, const vxm_scheme *scheme, int64_t count, uint64_t seed,
                                 int32_t *rows)
{
    uint64_t state = vxm_next_random(&seed);
    uint64_t *seen;
    int *marks;
    VXM_NEW(owner, seen, 2 * count);
    VXM_NEW(owner, marks, scheme->subjects);
    for (int64_t made = 0; made < count;) {
        int32_t *row = rows + made * scheme->subjects;
        vxm_draw_from_tree(scheme->tree, made ? &state : NULL, row);
        for (int i = 0; i < scheme->subjects; i++)
            marks[i] = scheme->labels[row[i] - 1];
        made += is_new(marks, scheme->subjects, seen, 2 * (uint64_t)count);
    }
    return VXM_OK;
}

vxm_status vxm_make_shuffles(vxm_owner *owner, const vxm_scheme *scheme, int64_t count, int64_t made, uint64_t seed,
                             vxm_shuffles *shuffles)
{
    vxm_owner passing = {.runtime = owner->runtime};
    int32_t *rows;
    VXM_NEW(owner, rows, count * scheme->subjects);
    *shuffles = (vxm_shuffles){count, rows, count - made};
    const vxm_status status =
        (scheme->tree && !scheme->flips ? fill_from_tree : fill_rows)(&passing, scheme, made, seed, rows);
    vxm_empty(&passing);
    return status;
}
