/* Labels as the nodes of a graph in memory: a row of numbers for each, and an edge for each pair that shares a face. */
#ifndef VXM_OPS_SEGMENT_LABEL_GRAPH_H
#define VXM_OPS_SEGMENT_LABEL_GRAPH_H

#include "math/min_cut.h"
#include "ops/operation.h"

typedef struct vxm_label_graph {
    int32_t count;
    int width;
    uint32_t *labels; /* rising */
    double *values;
    vxm_cut links; /* only with contacts */
} vxm_label_graph;

/* While `node` ends. `contacts` is from vxm_add_meetings, or NULL. The caller then fills the labels and values. */
vxm_status vxm_start_label_graph(vxm_owner *owner, vxm_node *node, const vxm_node *contacts, int64_t count, int width,
                                 vxm_label_graph *graph);
/* Once the labels are filled. */
vxm_status vxm_link_labels(vxm_owner *owner, const vxm_node *contacts, vxm_label_graph *graph);

static inline double *vxm_values_at(const vxm_label_graph *graph, int64_t index)
{
    return graph->values + index * graph->width;
}

#endif
