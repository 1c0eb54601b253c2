/* The operation textures: SuRVoS's descriptors of supervoxels, as a table. */
#include "ops/segment/channels.h"
#include "ops/segment/label_graph.h"
#include "ops/segment/pairing.h"
#include "ops/table/step.h"

#include <math.h>
#include <string.h>

#define RIDGE 1e-5 /* keeps a sigma set's matrix positive */
enum { BY_MEANS, BY_QUANTISED, BY_TEXTONS, BY_COVARIANCE, BY_SIGMA_SET };

typedef struct texturing {
    vxm_table_step step;
    vxm_joint_channels joint;
    int method, width, steps;
    vxm_node *moments, *counts, *contacts; /* the last two may be NULL */
} texturing;

static bool has_clusters(const texturing *t)
{
    return t->method == BY_QUANTISED || t->method == BY_TEXTONS;
}

/* Replaces a covariance by Cholesky's factor times the root of its side, mirrored about the diagonal. */
static void make_sigma_set(int side, double *matrix)
{
    for (int i = 0; i < side; i++) {
        for (int j = 0; j <= i; j++) {
            double rest = side * (matrix[i * side + j] + (i == j ? RIDGE : 0));
            for (int k = 0; k < j; k++)
                rest -= matrix[i * side + k] * matrix[j * side + k];
            matrix[i * side + j] = matrix[j * side + i] = i == j ? sqrt(rest) : rest / matrix[j * side + j];
        }
    }
}

static vxm_status describe_by_moments(const texturing *t, const vxm_label_graph *graph, int32_t index)
{
    const int side = t->joint.count;
    const bool square = t->method >= BY_COVARIANCE;
    double means[VXM_MOST_JOINT_CHANNELS], *own = vxm_values_at(graph, index);
    VXM_TRY(vxm_read_channel_moments(t->moments, index, &graph->labels[index], means, square ? own : NULL));
    if (t->method == BY_SIGMA_SET)
        make_sigma_set(side, own);
    for (int i = 0; i < t->width && !has_clusters(t); i++)
        own[i] += means[square ? i / side : i];
    return VXM_OK;
}

static vxm_status describe_by_clusters(const texturing *t, const vxm_label_graph *graph)
{
    for (int64_t i = 0, index = 0; i < vxm_node_row_count(t->counts); i++) {
        vxm_meeting row;
        VXM_TRY(vxm_table_get(vxm_node_rows(t->counts), i, 1, &row));
        index += graph->labels[index] != row.label;
        vxm_values_at(graph, index)[row.other - 1] = row.amount;
    }
    for (int32_t index = 0; index < graph->count; index++) {
        double *own = vxm_values_at(graph, index), voxels = 0;
        for (int i = 0; i < t->width; i++)
            voxels += own[i];
        for (int i = 0; i < t->width; i++)
            own[i] /= voxels;
    }
    return VXM_OK;
}

/* Searches breadth first. `seen` holds the last label, from 1, whose search reached each. */
static void mean_around(const texturing *t, const vxm_label_graph *graph, int32_t index, int32_t *seen, int32_t *queue,
                        double *means)
{
    const vxm_cut *links = &graph->links;
    int32_t count = 1, taken = 0;
    queue[0] = index;
    seen[index] = index + 1;
    for (int step = 0; step < t->steps; step++) {
        for (const int32_t end = count; taken < end; taken++) {
            for (int32_t arc = links->nodes[queue[taken]].first_arc; arc >= 0; arc = links->arcs[arc].next) {
                const int32_t other = links->arcs[arc].to;
                if (seen[other] != index + 1)
                    queue[count++] = other;
                seen[other] = index + 1;
            }
        }
    }
    for (int i = 0; i < t->width; i++) {
        double sum = 0;
        for (int32_t near = 1; near < count; near++)
            sum += vxm_values_at(graph, queue[near])[i];
        means[i] = count > 1 ? sum / (count - 1) : NAN;
    }
}

static vxm_status run_textures(vxm_table_step *step, vxm_owner *owner)
{
    const texturing *t = (const texturing *)step;
    vxm_label_graph graph;
    int32_t *seen, *queue;
    VXM_TRY(vxm_start_label_graph(owner, step->node, t->contacts, vxm_node_row_count(t->moments) / t->joint.count,
                                  t->width, &graph));
    VXM_NEW(owner, seen, graph.count);
    VXM_NEW(owner, queue, graph.count);
    for (int32_t index = 0; index < graph.count; index++)
        VXM_TRY(describe_by_moments(t, &graph, index));
    VXM_TRY(t->counts ? describe_by_clusters(t, &graph) : VXM_OK);
    VXM_TRY(t->contacts ? vxm_link_labels(owner, t->contacts, &graph) : VXM_OK);
    for (int32_t index = 0; index < graph.count; index++) {
        double row[VXM_MAX_COLUMNS] = {graph.labels[index]};
        memcpy(row + 1, vxm_values_at(&graph, index), (size_t)t->width * sizeof *row);
        if (t->contacts)
            mean_around(t, &graph, index, seen, queue, row + 1 + t->width);
        VXM_TRY(vxm_put_row(step, row));
    }
    return VXM_OK;
}

static vxm_status name_columns(texturing *t)
{
    static const char *const stems[] = {"mean", "cluster", "texton", "covariance", "sigma"};
    const int side = t->joint.count, columns = t->width * (t->steps ? 2 : 1);
    if (1 + columns > VXM_MAX_COLUMNS)
        return VXM_FAIL(t->step.graph->runtime, VXM_ERROR_USAGE,
                        "the table would have %d columns, but the limit is %d. Use fewer %s", 1 + columns,
                        VXM_MAX_COLUMNS, has_clusters(t) ? "clusters" : "channels");
    VXM_TRY(vxm_add_column(&t->step, "label"));
    for (int column = 0; column < columns; column++) {
        const int i = column % t->width;
        const vxm_phrase which = has_clusters(t)         ? vxm_phrase_of("%d", i + 1)
                                 : t->method == BY_MEANS ? vxm_phrase_of("c%d", i)
                                                         : vxm_phrase_of("c%d_c%d", i / side, i % side);
        VXM_TRY(
            vxm_add_column(&t->step, "%s%s_%s", column < t->width ? "" : "neighbour_", stems[t->method], which.text));
    }
    return VXM_OK;
}

static vxm_status build_textures(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    texturing *t;
    vxm_node *clusters;
    VXM_NEW(&graph->owner, t, 1);
    *t = (texturing){{graph, .run = run_textures},
                     .method = vxm_arg_choice(args, "method"),
                     .steps = vxm_arg_choice(args, "neighbours")};
    VXM_TRY(vxm_join_channels(graph, args, &t->joint));
    labels = t->joint.labels;
    t->width = has_clusters(t) ? t->joint.clusters : t->joint.count * (t->method == BY_MEANS ? 1 : t->joint.count);
    VXM_TRY(name_columns(t));
    VXM_TRY(t->steps ? vxm_add_meetings(graph, &(vxm_pairing){.labels = labels}, &t->contacts) : VXM_OK);
    VXM_TRY(vxm_add_channel_moments(
        graph, &t->joint, (vxm_moments_request){t->method >= BY_COVARIANCE, .after = t->contacts}, &t->moments));
    if (has_clusters(t)) {
        VXM_TRY(vxm_add_voxel_clusters(graph, &t->joint, t->method == BY_TEXTONS, &clusters));
        VXM_TRY(vxm_add_meetings(graph, &(vxm_pairing){labels, .annotation = clusters}, &t->counts));
    }
    t->step.inputs[0].step = t->moments;
    t->step.inputs[1].step = t->counts;
    return vxm_add_table_step(&t->step, result);
}

const vxm_operation vxm_op_textures = {
    .name = "textures",
    .category = VXM_LEARNING,
    .summary = "Make a table that describes each label by all channels of an image together, as SuRVoS does",
    .details =
        "The channels are features, as stack or features gives them, and each is scaled from 0 to 1 over its "
        "percentiles 0.1 and 99.9. quantised is the share of a label's voxels in each cluster that k-means finds in "
        "the standardised channels of up to 32768 voxels; textons is the same in their whitened principal components. "
        "Those clusters belong to this image alone. covariance is the matrix of the K channels over n, with each "
        "row's mean added. sigma-set has instead sqrt(K) times the Cholesky factor of that plus 0.00001 times the "
        "identity, made symmetric. Joined to what painted gives, the table is what fit learns from. It takes one time "
        "point, and must fit a fifth of the memory.",
    .example = "textures regions.tif features.tif textures.csv --method sigma-set --neighbours 1",
    .inputs = (const vxm_param[]){VXM_INPUT_LABELS, VXM_INPUT_IMAGE, {0}},
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){
            {"method", VXM_CHOICE, "The descriptor", "covariance",
             .choices = (const char *const[]){"mean", "quantised", "textons", "covariance", "sigma-set", NULL}},
            {"neighbours", VXM_INTEGER, "Add the mean descriptor of the other labels within so many contacts", "0",
             .most = 2, .alias = "neighbors"},
            VXM_PARAMS_OF_CLUSTERS,
            {0}},
    .build = build_textures,
};
