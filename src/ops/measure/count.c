/* The operation histogram, as a table. */
#include "ops/measure/columns.h"
#include "ops/measure/statistics.h"
#include "ops/operation.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_BINS = 1 << 20 };

typedef struct counting {
    vxm_header header;
    vxm_scope scope;
    int bins;
    const vxm_summary *summaries;
    vxm_node *node;
} counting;

typedef struct bin_row {
    int64_t frame, count;
    double from, to;
} bin_row;

/* As NumPy's. */
static vxm_bins choose_bins(void *state, int64_t frame)
{
    const counting *own = state;
    const vxm_summary *found = &own->summaries[frame];
    const bool stated = isfinite(own->scope.range[0]);
    const double margin = !stated && found->least == found->greatest ? 0.5 : 0;
    const double least = stated ? own->scope.range[0] : found->least - margin;
    const double span = (stated ? own->scope.range[1] : found->greatest + margin) - least;
    return (vxm_bins){own->bins, least, span, own->bins, .by_edges = true};
}

static vxm_status take_counts(void *state, int64_t frame, const vxm_bins *bins, const int64_t *counts)
{
    const counting *own = state;
    for (int bin = 0; bin < bins->count; bin++) {
        const bin_row row = {frame, counts[bin], vxm_bin_edge(bins, bin), vxm_bin_edge(bins, bin + 1)};
        VXM_TRY(vxm_table_append(vxm_node_rows(own->node), 1, &row));
    }
    return VXM_OK;
}

static void row_values(const vxm_node *node, const void *untyped, double *values)
{
    const bin_row *row = untyped;
    values = vxm_frame_values(&node->info, row->frame, values);
    values[0] = row->from;
    values[1] = row->to;
    values[2] = (double)row->count;
}

static void conclude(const vxm_node *node)
{
    int64_t not_finite = 0;
    for (int64_t frame = 0; frame < vxm_info_frames(&node->info); frame++)
        not_finite += vxm_summaries_of(node->work.after)[frame].not_finite;
    if (not_finite)
        VXM_WARN(node->graph->runtime, "%" PRId64 " voxels are NaN or infinite, and are in no bin", not_finite);
}

static vxm_status build_histogram(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *range = vxm_arg_of(args, "range");
    vxm_node *summary;
    counting *own;
    VXM_NEW(&graph->owner, own, 1);
    own->scope = (vxm_scope){
        image, false, {range->given ? range->value[0] : -INFINITY, range->given ? range->value[1] : INFINITY}};
    own->bins = (int)vxm_arg_of(args, "bins")->value[0];
    vxm_header_start(&own->header, &image->info, row_values);
    vxm_header_add(&own->header, "from to count", 0);
    VXM_TRY(vxm_add_summary(graph, &own->scope, NULL, &summary));
    own->summaries = vxm_summaries_of(summary);
    VXM_TRY(vxm_add_histogram(graph, &(vxm_histogram){own->scope, own->bins, summary, own, choose_bins, take_counts},
                              &own->node));
    own->node->work.rows.bytes = sizeof(bin_row);
    vxm_set_columns(own->node, &own->header.columns);
    own->node->work.conclude = conclude;
    *result = own->node;
    return VXM_OK;
}

const vxm_operation vxm_op_histogram = {
    .name = "histogram",
    .category = VXM_MEASUREMENT,
    .summary = "Make a table of how many voxels have each range of values",
    .details =
        "A row for each bin of each frame: from, to and count. Bins are equal and include their lower edge, and the "
        "last its upper edge too, as in NumPy. NaN, infinities and values outside the range are left out.",
    .example = "histogram in.tif counts.csv --bins 4096 --range 0,4096",
    .inputs = vxm_image_input,
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){{"bins", VXM_INTEGER, "How many", "256", .least = 1, .most = MOST_BINS},
                            {"range", VXM_INTERVAL, .help = "By default, each frame's least to its greatest value"},
                            {0}},
    .build = build_histogram,
};
