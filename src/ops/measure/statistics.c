/* The host's side of the summary and the histogram. */
#include "ops/measure/statistics.h"

#include "ops/measure/histogram.cl"
#include "ops/measure/summary.cl"

#include <float.h>
#include <math.h>

bool vxm_patch_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    const vxm_window *box = &tile->out;
    *grid = (vxm_grid){{vxm_divide_up(box->end[0] - box->first[0], VXM_PATCH_WIDTH),
                        vxm_divide_up(box->end[1] - box->first[1], VXM_PATCH_HEIGHT), box->end[2] - box->first[2]},
                       {32, group_limit / 32, 1}};
    return true;
}

static vxm_cpu_needs histogram_cpu_needs(const void *params)
{
    const int64_t bins = ((const histogram_params *)params)->most_bins;
    return (vxm_cpu_needs){{4096, 256, 4}, (bins + 1) * (int64_t)sizeof(uint32_t)};
}

VXM_DECLARE_KERNEL(summary);
VXM_DECLARE_KERNEL(histogram);
static const vxm_kernel summary_kernel = {VXM_KERNEL(summary, vxm_no_params), NULL, "summary_patches", vxm_patch_grid};
static const vxm_kernel histogram_kernel = {VXM_KERNEL(histogram, histogram_params), histogram_cpu_needs,
                                            "histogram_patches", vxm_patch_grid};

int64_t vxm_scope_groups(const vxm_scope *scope)
{
    return scope->series ? scope->image->info.size[VXM_C] : vxm_info_frames(&scope->image->info);
}

int64_t vxm_scope_group(const vxm_scope *scope, int64_t frame)
{
    return frame % vxm_scope_groups(scope);
}

int64_t vxm_first_key(double bound, bool or_equal, vxm_type type)
{
    if (type != VXM_FLOAT32) {
        const double key = (or_equal ? ceil(bound) : floor(bound) + 1) + (vxm_type_is_signed(type) ? 0x1p31 : 0);
        return (int64_t)fmin(fmax(key, 0), 0x1p32);
    }
    float first = (float)fmin(fmax(bound, -FLT_MAX), FLT_MAX);
    if (first < bound || (first == bound && !or_equal))
        first = nextafterf(first, INFINITY);
    return vxm_word_key(vxm_float_bits(first == 0 ? -0.0F : first), type);
}

double vxm_key_value(uint32_t key, vxm_type type)
{
    const uint32_t word = vxm_key_word(key, type);
    return type == VXM_FLOAT32 ? (double)vxm_bits_float(word) : (double)vxm_word_integer(word, type);
}

static void keys_in_scope(const vxm_scope *scope, uint32_t *lowest, uint32_t *highest)
{
    const int64_t first = vxm_first_key(scope->range[0], true, scope->image->info.type);
    const int64_t end = vxm_first_key(scope->range[1], false, scope->image->info.type);
    *lowest = first < end ? (uint32_t)first : 1;
    *highest = first < end ? (uint32_t)(end - 1) : 0;
}

typedef struct summary_state {
    vxm_scope scope;
    vxm_summary *summaries;
} summary_state;

typedef struct summary_total {
    vxm_wide sum;
    int64_t count, not_finite;
    uint32_t least, greatest;
} summary_total;

const vxm_summary *vxm_summaries_of(const vxm_node *summary)
{
    return ((const summary_state *)summary->work.state)->summaries;
}

/* The power of two that takes a group's floats below 2^30. */
static int shift_of(const vxm_node *node, int64_t group)
{
    const vxm_summary *before = &vxm_summaries_of(node->work.after)[group];
    const double largest = fmax(fabs(before->least), fabs(before->greatest));
    return largest > 0 ? 29 - ilogb(largest) : 0;
}

static void fill_summary_table(const vxm_node *node, int64_t frame, void *untyped)
{
    const summary_state *state = node->work.state;
    summary_table *table = untyped;
    keys_in_scope(&state->scope, &table->lowest, &table->highest);
    const int shift = node->work.after ? shift_of(node, vxm_scope_group(&state->scope, frame)) : 0;
    table->scale[0] = node->work.after ? ldexpf(1, shift / 2) : 0;
    table->scale[1] = ldexpf(1, shift - shift / 2);
}

static void merge_summary(const vxm_node *node, const uint32_t *partial, void *untyped)
{
    (void)node;
    summary_total *total = untyped;
    total->least = VXM_MAX(total->least, partial[SUMMARY_LEAST]);
    total->greatest = VXM_MAX(total->greatest, partial[SUMMARY_GREATEST]);
    total->count += partial[SUMMARY_COUNT];
    total->not_finite += partial[SUMMARY_NOT_FINITE];
    total->sum += (uint64_t)partial[SUMMARY_CARRY] << 32 | partial[SUMMARY_SUM];
}

static void add_summary(const vxm_node *node, const void *part, void *untyped)
{
    (void)node;
    const summary_total *other = part;
    summary_total *total = untyped;
    total->least = VXM_MAX(total->least, other->least);
    total->greatest = VXM_MAX(total->greatest, other->greatest);
    total->count += other->count;
    total->not_finite += other->not_finite;
    total->sum += other->sum;
}

static vxm_status finish_summary(const vxm_node *node, int64_t frame, const void *untyped)
{
    const summary_state *state = node->work.state;
    const summary_total *total = untyped;
    const vxm_type type = node->info.type;
    const int64_t group = vxm_scope_group(&state->scope, frame);
    vxm_summary *summary = &state->summaries[group];
    *summary = (vxm_summary){.count = total->count, .not_finite = total->not_finite};
    if (total->count == 0)
        return VXM_OK;
    const int64_t bias = type == VXM_FLOAT32 ? SUMMARY_BIAS : vxm_type_is_signed(type) ? VXM_SIGN_BIT : 0;
    const double mean = (double)(total->sum - (vxm_wide)bias * total->count) / (double)total->count;
    summary->least = vxm_key_value(~total->least, type);
    summary->greatest = vxm_key_value(total->greatest, type);
    summary->mean = type != VXM_FLOAT32 ? mean : node->work.after ? ldexp(mean, -shift_of(node, group)) : NAN;
    return VXM_OK;
}

vxm_status vxm_add_summary(vxm_graph *graph, const vxm_scope *scope, vxm_node *scaled_by, vxm_node **node)
{
    static const vxm_no_params no_params;
    summary_state *state;
    VXM_NEW(&graph->owner, state, 1);
    VXM_NEW(&graph->owner, state->summaries, vxm_scope_groups(scope));
    state->scope = *scope;
    const vxm_work work = {scaled_by ? "mean" : "range",
                           &summary_kernel,
                           &no_params,
                           .cost = 12,
                           .state = state,
                           .constants.bytes = sizeof(summary_table),
                           .constants.fill = fill_summary_table,
                           .after = scaled_by,
                           .reduce.partial_bytes = SUMMARY_WORDS * sizeof(uint32_t),
                           .reduce.total_bytes = sizeof(summary_total),
                           .schedule.series = scope->series,
                           .reduce.merge = merge_summary,
                           .reduce.add = add_summary,
                           .reduce.finish = finish_summary};
    return vxm_add_reduction(graph, &work, (vxm_node *[]){scope->image, NULL}, node);
}

static void fill_histogram_table(const vxm_node *node, int64_t frame, void *untyped)
{
    const vxm_histogram *histogram = node->work.state;
    const vxm_bins bins = histogram->choose(histogram->state, vxm_scope_group(&histogram->scope, frame));
    histogram_table *table = untyped;
    uint32_t *edges = (uint32_t *)(table + 1);
    keys_in_scope(&histogram->scope, &table->lowest, &table->highest);
    table->origin = (float)fmax(vxm_bin_edge(&bins, 0), -FLT_MAX);
    const int parts = VXM_MAX(bins.parts, 1);
    table->scale = (float)fmin(parts * bins.divisions / bins.span, FLT_MAX);
    table->bins = 1;
    edges[0] = 0;
    for (; table->bins < parts * bins.count; table->bins++) {
        const int bin = table->bins / parts, part = table->bins % parts;
        const double edge = part ? vxm_bin_centre(&bins, bin - 0.5 + (double)part / parts) : vxm_bin_edge(&bins, bin);
        const int64_t key = vxm_first_key(edge, !(parts == 2 && part), node->info.type);
        if (key > UINT32_MAX)
            break;
        edges[table->bins] = (uint32_t)key;
    }
}

static void merge_histogram(const vxm_node *node, const uint32_t *partial, void *total)
{
    const vxm_histogram *histogram = node->work.state;
    for (int bin = 0; bin < histogram->most_bins; bin++)
        ((int64_t *)total)[bin] += partial[bin];
}

static void add_histogram(const vxm_node *node, const void *other, void *total)
{
    const vxm_histogram *histogram = node->work.state;
    for (int bin = 0; bin < histogram->most_bins; bin++)
        ((int64_t *)total)[bin] += ((const int64_t *)other)[bin];
}

static vxm_status finish_histogram(const vxm_node *node, int64_t frame, const void *total)
{
    const vxm_histogram *histogram = node->work.state;
    const int64_t group = vxm_scope_group(&histogram->scope, frame);
    const vxm_bins bins = histogram->choose(histogram->state, group);
    return histogram->take(histogram->state, group, &bins, total);
}

vxm_status vxm_add_histogram(vxm_graph *graph, const vxm_histogram *histogram, vxm_node **node)
{
    vxm_histogram *state;
    histogram_params *params;
    VXM_NEW(&graph->owner, state, 1);
    VXM_NEW(&graph->owner, params, 1);
    *state = *histogram;
    params->most_bins = histogram->most_bins;
    const int64_t words = histogram->most_bins * (int64_t)sizeof(uint32_t);
    const vxm_work work = {"histogram",
                           &histogram_kernel,
                           params,
                           .cost = 40,
                           .state = state,
                           .constants.bytes = (int64_t)sizeof(histogram_table) + words,
                           .constants.fill = fill_histogram_table,
                           .after = histogram->after,
                           .reduce.partial_bytes = words,
                           .reduce.total_bytes = 2 * words,
                           .schedule.series = histogram->scope.series,
                           .reduce.merge = merge_histogram,
                           .reduce.add = add_histogram,
                           .reduce.finish = finish_histogram};
    return vxm_add_reduction(graph, &work, (vxm_node *[]){histogram->scope.image, NULL}, node);
}
