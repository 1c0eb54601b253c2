/* From the table of contacts to the edges between labels. */
#include "ops/segment/label_graph.h"

#include "ops/segment/pairing.h"

#include <inttypes.h>

enum { FURTHER_BYTES = 32 }; /* for each label, that callers take for their own work */

vxm_status vxm_start_label_graph(vxm_owner *owner, vxm_node *node, const vxm_node *contacts, int64_t count, int width,
                                 vxm_label_graph *graph)
{
    const int64_t edges = contacts ? vxm_node_row_count(contacts) : 0;
    const vxm_phrase what = vxm_phrase_of("the graph of %" PRId64 " labels with %" PRId64 " contacts", count, edges);
    const int64_t each = width * (int64_t)sizeof(double) + (int64_t)sizeof(vxm_cut_node) + FURTHER_BYTES;
    if (VXM_MAX(count, edges) > VXM_MOST_CUT_EDGES)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s is past the limit of %d of either; use larger labels",
                        what.text, VXM_MOST_CUT_EDGES);
    VXM_TRY(vxm_claim_room(node, what.text, count * each + edges * 2 * (int64_t)sizeof(vxm_arc), "use larger labels"));
    *graph = (vxm_label_graph){(int32_t)count, .width = width};
    VXM_NEW(owner, graph->labels, count);
    VXM_NEW(owner, graph->values, count * width);
    return VXM_OK;
}

static int32_t place_of(const vxm_label_graph *graph, uint32_t label)
{
    int32_t first = 0;
    for (int32_t end = graph->count; end - first > 1;) {
        const int32_t middle = first + (end - first) / 2;
        *(graph->labels[middle] <= label ? &first : &end) = middle;
    }
    return first;
}

vxm_status vxm_link_labels(vxm_owner *owner, const vxm_node *contacts, vxm_label_graph *graph)
{
    const int32_t edges = (int32_t)vxm_node_row_count(contacts);
    VXM_TRY(vxm_cut_create(owner, graph->count, edges, &graph->links));
    for (int32_t edge = 0; edge < edges; edge++) {
        vxm_meeting row;
        VXM_TRY(vxm_table_get(vxm_node_rows(contacts), edge, 1, &row));
        vxm_cut_join(&graph->links, place_of(graph, row.label), place_of(graph, row.other));
    }
    return VXM_OK;
}
