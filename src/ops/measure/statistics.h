/* Reductions over the values of each frame, or of each channel's series. NaN and infinities are left out. */
#ifndef VXM_OPS_MEASURE_STATISTICS_H
#define VXM_OPS_MEASURE_STATISTICS_H

#include "ops/operation.h"

typedef struct vxm_scope {
    vxm_node *image;
    bool series;
    double range[2]; /* only values within it count; infinite for all */
} vxm_scope;

/* Results are kept for each group: a frame, or with `series` a channel. */
int64_t vxm_scope_groups(const vxm_scope *scope);
int64_t vxm_scope_group(const vxm_scope *scope, int64_t frame);

typedef struct vxm_summary {
    int64_t count, not_finite;
    double least, greatest; /* if count > 0 */
    double mean;            /* exact for integers; for floats, known only if `scaled_by` was given */
} vxm_summary;

/* Its summaries are filled when the node has run. The mean of floats needs their extremes from an earlier summary, and
 * is then within 2^-31 of the largest magnitude. */
vxm_status vxm_add_summary(vxm_graph *graph, const vxm_scope *scope, vxm_node *scaled_by, vxm_node **node);
const vxm_summary *vxm_summaries_of(const vxm_node *summary);

/* Bin k holds the values nearest to its centre, first + k * span / divisions; a tie goes to the upper bin. With
 * `by_edges`, that is where the bin starts instead. Each bin may be counted in several equal `parts`; of two, the
 * first holds the centre. */
typedef struct vxm_bins {
    int count;
    double first, span, divisions;
    bool by_edges;
    int parts; /* 0 for one */
} vxm_bins;

static inline double vxm_bin_centre(const vxm_bins *bins, double k)
{
    return bins->first + k * bins->span / bins->divisions;
}

static inline double vxm_bin_edge(const vxm_bins *bins, int k)
{
    return bins->by_edges ? bins->first + k * (bins->span / bins->divisions) : vxm_bin_centre(bins, k - 0.5);
}

typedef struct vxm_histogram {
    vxm_scope scope;
    int most_bins;
    vxm_node *after; /* the summary that `choose` needs */
    void *state;
    vxm_bins (*choose)(void *state, int64_t group);
    vxm_status (*take)(void *state, int64_t group, const vxm_bins *bins, const int64_t *counts);
} vxm_histogram;

vxm_status vxm_add_histogram(vxm_graph *graph, const vxm_histogram *histogram, vxm_node **node);

/* The least key of a value of this type that is above `bound`, or with `or_equal` not below it; past 2^32 - 1 if there
 * is none. Infinities have keys, NaN does not count. */
int64_t vxm_first_key(double bound, bool or_equal, vxm_type type);
double vxm_key_value(uint32_t key, vxm_type type);

/* The grid of a tuned GPU variant that walks its tile as kernels/gather.cl does. */
bool vxm_patch_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid);

#endif
