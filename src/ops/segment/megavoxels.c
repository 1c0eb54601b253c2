/* The operation megavoxels: k-means of the supervoxels' means, smoothed by alpha-expansion with the distances between
 * the centres as its metric (Boykov, Veksler and Zabih 2001). Energies are in fixed point, so the result is exact. */
#include "base/distance.h"
#include "base/elementary.h"
#include "kernels/lookup.h"
#include "math/k_means.h"
#include "ops/label/components.h"
#include "ops/segment/channels.h"
#include "ops/segment/label_graph.h"
#include "ops/segment/pairing.h"

#include <math.h>

#define ENERGY_UNIT 65536.0
enum { WEIGHT_STEPS = 32 }; /* of an edge's weight by contrast */

typedef struct merging {
    vxm_joint_channels joint;
    vxm_node *contacts;
    double smoothness;
    bool by_contrast;
} merging;

typedef struct expansion {
    vxm_label_graph graph;
    vxm_k_means found;
    uint8_t *weights;
    int64_t *distances; /* between centres, for a weight of 1. Rounding up keeps them a metric. */
} expansion;

static void standardise(const vxm_label_graph *graph)
{
    for (int j = 0; j < graph->width; j++) {
        double mean = 0, variance = 0;
        for (int32_t i = 0; i < graph->count; i++)
            mean += vxm_values_at(graph, i)[j] / graph->count;
        for (int32_t i = 0; i < graph->count; i++)
            variance += vxm_square(vxm_values_at(graph, i)[j] - mean) / graph->count;
        for (int32_t i = 0; i < graph->count; i++)
            vxm_values_at(graph, i)[j] = variance > 1e-20 ? (vxm_values_at(graph, i)[j] - mean) / sqrt(variance) : 0;
    }
}

static double squared_step(const vxm_label_graph *graph, int64_t edge)
{
    const vxm_arc *arcs = &graph->links.arcs[2 * edge];
    return vxm_squared_distance(graph->width, vxm_values_at(graph, arcs[0].to), vxm_values_at(graph, arcs[1].to));
}

static const double *centre_of(const expansion *e, int cluster)
{
    return e->found.centres + (ptrdiff_t)cluster * e->graph.width;
}

static vxm_status weigh(vxm_owner *owner, const merging *m, expansion *e)
{
    const int32_t edges = e->graph.links.edge_count, clusters = e->found.clusters;
    double mean = 0;
    VXM_NEW(owner, e->weights, edges);
    VXM_NEW(owner, e->distances, (int64_t)clusters * clusters);
    for (int32_t edge = 0; edge < edges && m->by_contrast; edge++)
        mean += squared_step(&e->graph, edge) / edges;
    for (int32_t edge = 0; edge < edges; edge++)
        e->weights[edge] =
            (uint8_t)rint(WEIGHT_STEPS * (mean > 0 ? vxm_exp(-squared_step(&e->graph, edge) / (2 * mean)) : 1));
    for (int i = 0; i < clusters * clusters; i++) {
        const double square =
            vxm_squared_distance(e->graph.width, centre_of(e, i / clusters), centre_of(e, i % clusters));
        e->distances[i] = (int64_t)fmin(ceil(ENERGY_UNIT / WEIGHT_STEPS * m->smoothness * sqrt(square)),
                                        floor((double)VXM_MOST_CAPACITY / (2 * WEIGHT_STEPS)));
    }
    return VXM_OK;
}

static int64_t cost_of(const expansion *e, int32_t node, int cluster)
{
    return llrint(ENERGY_UNIT *
                  vxm_squared_distance(e->graph.width, vxm_values_at(&e->graph, node), centre_of(e, cluster)));
}

/* The nodes on the source's side take the cluster alpha. A supply is what a node gains by that, and an arc's capacity
 * what it costs if the node at its head stays. */
static vxm_status expand(const expansion *e, int alpha, bool *changed)
{
    const vxm_cut *cut = &e->graph.links;
    const int64_t *to_alpha = e->distances + (ptrdiff_t)alpha * e->found.clusters;
    uint8_t *members = e->found.members;
    for (int32_t node = 0; node < cut->node_count; node++)
        cut->nodes[node].possible = cost_of(e, node, members[node]) - cost_of(e, node, alpha);
    for (int32_t edge = 0; edge < cut->edge_count; edge++) {
        vxm_arc *arcs = &cut->arcs[2 * (int64_t)edge];
        const int32_t p = arcs[1].to, q = arcs[0].to;
        const int64_t weight = e->weights[edge], now = e->distances[members[p] * e->found.clusters + members[q]];
        cut->nodes[p].possible += weight * (now - to_alpha[members[q]]);
        cut->nodes[q].possible += weight * to_alpha[members[q]];
        arcs[0].capacity = 0;
        arcs[1].capacity = (int32_t)(weight * VXM_MAX(to_alpha[members[p]] + to_alpha[members[q]] - now, 0));
    }
    VXM_TRY(vxm_cut_find(cut));
    *changed = false;
    for (int32_t node = 0; node < cut->node_count; node++) {
        const bool moves = cut->nodes[node].tree == VXM_WITH_SOURCE && members[node] != alpha;
        members[node] = moves ? (uint8_t)alpha : members[node];
        *changed |= moves;
    }
    return VXM_OK;
}

static vxm_status cluster_labels(vxm_owner *owner, const merging *m, vxm_node *node, expansion *e)
{
    const vxm_label_graph *graph = &e->graph;
    for (int32_t i = 0; i < graph->count; i++)
        VXM_TRY(vxm_read_channel_moments(node, i, &graph->labels[i], vxm_values_at(graph, i), NULL));
    standardise(graph);
    e->found = (vxm_k_means){graph->count, graph->width, graph->values, m->joint.clusters, .seed = m->joint.seed};
    VXM_TRY(vxm_find_clusters(owner, &e->found));
    VXM_TRY(vxm_link_labels(owner, m->contacts, &e->graph));
    VXM_TRY(weigh(owner, m, e));
    for (int alpha = 0, settled = 0; settled < e->found.clusters; alpha = (alpha + 1) % e->found.clusters) {
        bool changed;
        VXM_TRY(expand(e, alpha, &changed));
        settled = changed ? 1 : settled + 1;
    }
    return VXM_OK;
}

static vxm_status make_lookup(vxm_owner *owner, const merging *m, vxm_node *node)
{
    expansion e = {0};
    VXM_TRY(vxm_start_label_graph(owner, node, m->contacts, vxm_node_row_count(node) / m->joint.count, m->joint.count,
                                  &e.graph));
    VXM_TRY(e.graph.count ? cluster_labels(owner, m, node, &e) : VXM_OK);
    VXM_TRY(vxm_replace_rows(node, sizeof(vxm_lookup_row)));
    for (int32_t i = 0; i < e.graph.count; i++)
        VXM_TRY(vxm_table_append(vxm_node_rows(node), 1,
                                 &(vxm_lookup_row){0, e.graph.labels[i], .value = e.found.members[i] + 1U}));
    return VXM_OK;
}

static vxm_status end_means(vxm_node *node, void *state)
{
    vxm_owner owner = {.runtime = node->graph->runtime};
    const vxm_status status = make_lookup(&owner, state, node);
    vxm_empty(&owner);
    return status;
}

static vxm_status build_megavoxels(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    vxm_lookup lookup = {"clusters", VXM_UINT8, .kind = VXM_LABELS};
    vxm_node *clusters;
    merging *m;
    VXM_NEW(&graph->owner, m, 1);
    m->smoothness = vxm_arg_or(args, "smoothness", 0);
    m->by_contrast = vxm_arg_choice(args, "contrast");
    VXM_TRY(vxm_join_channels(graph, args, &m->joint));
    labels = m->joint.labels;
    VXM_TRY(vxm_add_meetings(graph, &(vxm_pairing){.labels = labels}, &m->contacts));
    VXM_TRY(vxm_add_channel_moments(graph, &m->joint, (vxm_moments_request){false, m->contacts, end_means, m},
                                    &lookup.after));
    VXM_TRY(vxm_add_lookup(graph, &lookup, labels, NULL, &clusters));
    return vxm_label(graph, clusters, &(vxm_labelling){.connectivity = 1, .by_value = true}, result);
}

const vxm_operation vxm_op_megavoxels = {
    .name = "megavoxels",
    .category = VXM_LEARNING,
    .summary = "Merge touching supervoxels that look alike, as SuRVoS does",
    .details =
        "k-means clusters the supervoxels by their means of the image's channels, each standardised. A min-cut then "
        "lowers the sum of the squared distances to the centres, plus the smoothness times the distance between the "
        "centres of each two that touch. What is connected across faces and has one centre is a megavoxel. The result "
        "is uint32, numbered by first voxels. It takes one time point, and the graph must fit a fifth of the memory.",
    .example = "megavoxels regions.tif tomogram.tif larger.tif --clusters 4",
    .inputs = (const vxm_param[]){{"labels", VXM_LABELS_VALUE, .help = "The supervoxels"}, VXM_INPUT_IMAGE, {0}},
    .outputs = vxm_labels_output,
    .params =
        (const vxm_param[]){{"smoothness", VXM_NUMBER, "More gives larger megavoxels", "0.1", .most = 1000},
                            {"contrast", VXM_SWITCH,
                             "Weigh a contact by exp(-d^2 / 2m), where d is the step across it and m the mean of d^2",
                             .default_value = "no"},
                            VXM_PARAMS_OF_CLUSTERS,
                            {0}},
    .build = build_megavoxels,
};
