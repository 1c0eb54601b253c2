/* Nodes that cannot be built until something has been computed, such as an image that is moved by a transform which a
 * registration has yet to find. The first job that needs such a node runs its subjob, and then builds it. */
#ifndef VXM_ENGINE_GRAPH_DEFERRED_H
#define VXM_ENGINE_GRAPH_DEFERRED_H

#include "engine/graph/graph.h"

/* Work that runs once, before any node that waits for it. It must be its graph's own memory. */
typedef struct vxm_subjob {
    vxm_graph *graph;
    vxm_node *const *inputs; /* all that it may compute, which the graph has taken or made */
    int input_count;
    double share; /* of the progress of the whole job, roughly */
    /* A dry run only plans: it launches no kernel and computes none of the inputs. It may be NULL. After a dry run or
     * a failure it is called again. */
    vxm_status (*run)(void *state, bool dry_run);
    void *state;

    bool done; /* the engine's */
} vxm_subjob;

/* Builds a node's values. It is called at once with `known` false and notices suppressed, for a stand-in that gives the
 * node its info and serves dry runs; and again after the subjob. The values are an image, a table step or a source. */
typedef vxm_status (*vxm_node_builder)(vxm_graph *graph, void *state, bool known, vxm_node **values);

typedef struct vxm_deferred {
    vxm_subjob *subjob;
    vxm_node_builder build;
    void *state;
    vxm_node *stand_in;
    bool resolved;
    vxm_losses losses;
} vxm_deferred;

vxm_status vxm_add_deferred(vxm_graph *graph, vxm_subjob *subjob, vxm_node_builder build, void *state, vxm_node **node);

/* Whether its values can be read now, with no kernel. In a dry run, a deferred node only poses as such a source. */
static inline bool vxm_is_stored(const vxm_node *node)
{
    return vxm_is_source(node) && (!node->deferred || node->deferred->resolved);
}

#endif
