/* The operation merge-labels: a union-find in the rows of a lookup, whose `high` is the row of the parent. */
#include "kernels/lookup.h"
#include "ops/label/labels.h"
#include "ops/measure/pairs.h"
#include "ops/table/edges.h"
#include "ops/table/step.h"
#include "ops/voxel/calc.h"

enum { TIME, CHANNEL, FIRST, SECOND, FIELDS };

typedef struct merging {
    vxm_table_source edges;
    int columns[FIELDS];
    int64_t size[2]; /* time points and channels */
} merging;

typedef vxm_status (*edge_taker)(vxm_table *rows, uint32_t frame, const uint32_t ends[2]);

/* Edges that state no channel, or no time, serve them all. An edge to the background is none. */
static vxm_status visit_edges(merging *m, vxm_table *rows, edge_taker take)
{
    const int64_t times = m->columns[TIME] < 0 ? m->size[TIME] : 1,
                  channels = m->columns[CHANNEL] < 0 ? m->size[CHANNEL] : 1;
    double row[FIELDS];
    VXM_TRY(vxm_rewind_table(&m->edges));
    for (bool found = true; found;) {
        VXM_TRY(vxm_read_table_row(&m->edges, m->columns, FIELDS, row, &found));
        for (int i = 0; i < FIELDS && found; i++)
            VXM_TRY(vxm_check_index(&m->edges, m->columns[i], row[i], i < FIRST ? (double)m->size[i] - 1 : UINT32_MAX,
                                    "for these labels"));
        for (int64_t i = 0; i < times * channels && found && row[FIRST] > 0 && row[SECOND] > 0; i++) {
            const int64_t frame =
                ((int64_t)row[TIME] + i / channels) * m->size[CHANNEL] + (int64_t)row[CHANNEL] + i % channels;
            VXM_TRY(take(rows, (uint32_t)frame, (uint32_t[]){(uint32_t)row[FIRST], (uint32_t)row[SECOND]}));
        }
    }
    return VXM_OK;
}

/* A root has no parent, and is the lowest label of its set. */
static vxm_status list_ends(vxm_table *rows, uint32_t frame, const uint32_t ends[2])
{
    return vxm_table_append(
        rows, 2, (vxm_lookup_row[]){{frame, ends[0], ends[0], UINT32_MAX}, {frame, ends[1], ends[1], UINT32_MAX}});
}

/* Halves the path as it goes. */
static vxm_status find_root(vxm_table *rows, int64_t *index, vxm_lookup_row *root)
{
    VXM_TRY(vxm_table_get(rows, *index, 1, root));
    while (root->high != UINT32_MAX) {
        const int64_t child = *index;
        vxm_lookup_row below = *root;
        VXM_TRY(vxm_table_get(rows, *index = root->high, 1, root));
        below.high = root->high;
        VXM_TRY(root->high == UINT32_MAX ? VXM_OK : vxm_table_set(rows, child, 1, &below));
    }
    return VXM_OK;
}

static vxm_status unite(vxm_table *rows, uint32_t frame, const uint32_t ends[2])
{
    vxm_lookup_row roots[2];
    int64_t places[2];
    for (int i = 0; i < 2; i++) {
        VXM_TRY(vxm_table_find(rows, (uint32_t[]){frame, ends[i]}, 2, &places[i]));
        VXM_TRY(find_root(rows, &places[i], &roots[i]));
    }
    const int higher = places[1] > places[0];
    roots[higher].high = (uint32_t)places[!higher];
    return places[0] == places[1] ? VXM_OK : vxm_table_set(rows, places[higher], 1, &roots[higher]);
}

/* A parent comes before its children, and so has its root's label by then. */
static vxm_status fill(vxm_node *result, void *state)
{
    VXM_TRY(visit_edges(state, vxm_node_rows(result), list_ends));
    VXM_TRY(vxm_sort_rows(result, &(vxm_order){.words = 2}));
    vxm_table *rows = vxm_node_rows(result);
    if (vxm_table_rows(rows) >= UINT32_MAX)
        return VXM_FAIL(
            result->graph->runtime, VXM_ERROR_INPUT,
            "merge-labels has more than its limit of 2^32 labels in all frames. Take fewer time points at once");
    VXM_TRY(visit_edges(state, rows, unite));
    for (int64_t i = 0; i < vxm_table_rows(rows); i++) {
        vxm_lookup_row row, parent;
        VXM_TRY(vxm_table_get(rows, i, 1, &row));
        VXM_TRY(vxm_table_get(rows, row.high == UINT32_MAX ? i : row.high, 1, &parent));
        row.value = parent.value;
        VXM_TRY(vxm_table_set(rows, i, 1, &row));
    }
    return VXM_OK;
}

static vxm_status build_merge_labels(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    const vxm_arg *edges = vxm_arg_of(args, "edges");
    vxm_node *touching, *merged;
    merging *m;
    bool both_ways;
    VXM_NEW(&graph->owner, m, 1);
    m->size[TIME] = labels->info.size[VXM_T];
    m->size[CHANNEL] = labels->info.size[VXM_C];
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    if (edges->given) {
        VXM_TRY(vxm_open_table(graph, edges, NULL, &m->edges));
    } else {
        VXM_TRY(vxm_touching(graph, labels, &touching));
        vxm_table_of_step(touching, &m->edges);
    }
    VXM_TRY(vxm_find_frame_columns(&m->edges, m->columns));
    VXM_TRY(vxm_find_edge_columns(&m->edges, &m->columns[FIRST], &both_ways));
    const vxm_lookup lookup = {"merge-labels",         VXM_UINT32,   VXM_LABELS,
                               .after = m->edges.step, .fill = fill, .state = m};
    VXM_TRY(vxm_add_lookup(graph, &lookup, labels, NULL, &merged));
    merged->work.schedule.series = m->edges.file || (m->columns[TIME] < 0 && m->size[TIME] > 1);
    return vxm_calc_of(graph, labels, merged, vxm_phrase_of("where(b > 0, b, a)"), result);
}

const vxm_operation vxm_op_merge_labels = {
    .name = "merge-labels",
    .category = VXM_LABEL_TOOLS,
    .summary = "Merge the labels that touch, or those that a table pairs",
    .details = "Labels that are linked, directly or through others, all get the lowest of their numbers, and the rest "
               "keep theirs; relabel closes the gaps. To merge by a rule, pass the edges of neighbours or touching "
               "through query. The result is uint32.",
    .example = "merge-labels labels.tif merged.tif",
    .inputs =
        (const vxm_param[]){VXM_INPUT_LABELS,
                            {"edges", VXM_TABLE_VALUE,
                             "The pairs, as neighbours or touching gives them; by default all that share a voxel face",
                             .named = true},
                            {0}},
    .outputs = vxm_labels_output,
    .build = build_merge_labels,
};
