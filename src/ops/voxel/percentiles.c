/* Exact percentiles by radix selection: each pass narrows the keys that hold a rank by 11 bits. */
#include "ops/voxel/digits.cl"
#include "ops/voxel/levels.h"

#include <float.h>
#include <math.h>

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{4096, 256, 4}, (int64_t)sizeof(uint32_t) * DIGITS_COPIES * DIGITS_PITCH};
}

VXM_DECLARE_KERNEL(digits);
static const vxm_kernel digits_kernel = {VXM_KERNEL(digits, vxm_no_params), cpu_needs, "digits_patches",
                                         vxm_patch_grid};

/* Where the search of one group stands after a radix pass. */
typedef struct search {
    digits_table ranges;
    int64_t count;
    int64_t below[2]; /* voxels under each range */
} search;

typedef struct selection {
    vxm_scope scope;
    double percent[2];
    const search *before; /* by group; NULL in the first radix pass */
    search *after;        /* NULL in the last */
    vxm_levels *levels;
} selection;

typedef struct digits_total {
    int64_t counts[DIGITS_BEYOND];
    uint32_t beyond[2];
} digits_total;

static search search_before(const selection *own, int64_t group)
{
    if (own->before)
        return own->before[group];
    const vxm_type type = own->scope.image->info.type;
    const bool whole = type != VXM_FLOAT32;
    const uint32_t first = vxm_word_key(whole ? (uint32_t)vxm_smallest_integer(type) : vxm_float_bits(-FLT_MAX), type);
    const uint32_t last = vxm_word_key(whole ? (uint32_t)vxm_largest_integer(type) : vxm_float_bits(FLT_MAX), type);
    return (search){
        .ranges = {{first, first}, {last, last}, (uint32_t)VXM_MAX(8 * vxm_type_size(type) - DIGITS_BITS, 0)}};
}

static void fill_table(const vxm_node *node, int64_t frame, void *table)
{
    const selection *own = node->work.state;
    *(digits_table *)table = search_before(own, vxm_scope_group(&own->scope, frame)).ranges;
}

static void merge(const vxm_node *node, const uint32_t *partial, void *untyped)
{
    (void)node;
    digits_total *total = untyped;
    for (int bin = 0; bin < DIGITS_BEYOND; bin++)
        total->counts[bin] += partial[bin];
    for (int range = 0; range < 2; range++)
        total->beyond[range] = VXM_MAX(total->beyond[range], partial[DIGITS_BEYOND + range]);
}

static void add(const vxm_node *node, const void *part, void *untyped)
{
    (void)node;
    const digits_total *other = part;
    digits_total *total = untyped;
    for (int bin = 0; bin < DIGITS_BEYOND; bin++)
        total->counts[bin] += other->counts[bin];
    for (int range = 0; range < 2; range++)
        total->beyond[range] = VXM_MAX(total->beyond[range], other->beyond[range]);
}

/* The bin that holds a rank, or DIGITS_BINS. Adds the voxels of earlier bins to `below`. */
static uint32_t find_bin(const int64_t *counts, int64_t rank, int64_t *below)
{
    uint32_t bin = 0;
    while (bin < DIGITS_BINS && *below + counts[bin] <= rank)
        *below += counts[bin++];
    return bin;
}

static double value_of(uint32_t key, vxm_type type)
{
    const uint32_t word = vxm_key_word(key, type);
    return type == VXM_FLOAT32 ? (double)vxm_bits_float(word) : (double)vxm_word_integer(word, type);
}

/* Narrows one range to the bin of its rank. Returns the percentile, if a bin is one key. */
static double narrow(const selection *own, search *state, int range, const int64_t *counts, uint32_t beyond)
{
    const vxm_type type = own->scope.image->info.type;
    const double place = own->percent[range] / 100 * (double)(state->count - 1);
    const int64_t rank = (int64_t)place;
    digits_table *ranges = &state->ranges;
    int64_t below = state->below[range];
    const uint32_t next_bin = find_bin(counts, VXM_MIN(rank + 1, state->count - 1), &below);
    const uint32_t next = next_bin < DIGITS_BINS ? ranges->first[range] + next_bin : beyond;
    ranges->first[range] += find_bin(counts, rank, &state->below[range]) << ranges->shift;
    ranges->last[range] =
        ranges->first[range] + VXM_MIN(ranges->last[range] - ranges->first[range], (1U << ranges->shift) - 1);
    const double lower = value_of(ranges->first[range], type);
    return lower + (value_of(next, type) - lower) * (place - (double)rank);
}

static vxm_status finish(const vxm_node *node, int64_t frame, const void *untyped)
{
    const selection *own = node->work.state;
    const digits_total *total = untyped;
    const int64_t group = vxm_scope_group(&own->scope, frame);
    search state = search_before(own, group);
    const bool apart = state.ranges.first[0] != state.ranges.first[1];
    double found[2] = {0};
    for (int bin = 0; bin < DIGITS_BINS && !own->before; bin++)
        state.count += total->counts[bin];
    for (int range = 0; range < 2 && state.count; range++)
        found[range] =
            narrow(own, &state, range, total->counts + (range && apart ? DIGITS_BINS : 0), ~total->beyond[range]);
    /* Ranges in which nothing was found keep their width, so their digit keeps its place. */
    if (state.count)
        state.ranges.shift -= VXM_MIN(state.ranges.shift, DIGITS_BITS);
    if (own->after)
        own->after[group] = state;
    else
        own->levels[group] = (vxm_levels){state.count, found[0], found[1] - found[0]};
    return VXM_OK;
}

vxm_status vxm_add_percentiles(vxm_graph *graph, const vxm_scope *scope, const double percent[2], vxm_levels *levels,
                               vxm_node **node)
{
    static const vxm_no_params no_params;
    const search *before = NULL;
    *node = NULL;
    for (int bits = 8 * vxm_type_size(scope->image->info.type); bits > 0; bits -= DIGITS_BITS) {
        selection *own;
        VXM_NEW(&graph->owner, own, 1);
        *own = (selection){*scope, {percent[0], percent[1]}, before, NULL, levels};
        if (bits > DIGITS_BITS)
            VXM_NEW(&graph->owner, own->after, vxm_scope_groups(scope));
        before = own->after;
        const vxm_work work = {"percentiles",
                               &digits_kernel,
                               &no_params,
                               .cost = 30,
                               .state = own,
                               .constants.bytes = sizeof(digits_table),
                               .constants.fill = fill_table,
                               .after = *node,
                               .reduce.partial_bytes = DIGITS_WORDS * sizeof(uint32_t),
                               .reduce.total_bytes = sizeof(digits_total),
                               .schedule.series = scope->series,
                               .reduce.merge = merge,
                               .reduce.add = add,
                               .reduce.finish = finish};
        VXM_TRY(vxm_add_reduction(graph, &work, (vxm_node *[]){scope->image, NULL}, node));
    }
    return VXM_OK;
}
