/* What changes in a node while jobs run, and lists of nodes. Operations never see either. */
#ifndef VXM_ENGINE_STORAGE_STATE_H
#define VXM_ENGINE_STORAGE_STATE_H

#include "engine/graph/graph.h"

typedef struct vxm_node_state {
    vxm_table *rows;
    vxm_owner tables;
    vxm_store scratch;
    bool ready; /* `scratch` holds its values, or the reduction is done, for the current time points */
    bool kept;  /* and stays so between jobs */
    vxm_node *next_kept;
    int further_handles;    /* beyond the first */
    bool awaited, released; /* see vxm_await_volume; it has no handle left */
    bool ran;               /* in the current job */
    bool remembers_totals;  /* in the cache */
    int index;              /* in the list that was last made of it */
    int64_t visit;          /* of the last search for deferred nodes that met it */
    int64_t tile[3];        /* of a map that ran `once` */

    /* While its frames are shared among parts. */
    struct vxm_shared_node *shared;
    bool pinned; /* its values and tables are those of all parts, and outlast this one's jobs */
} vxm_node_state;

/* Frees a node's scratch volume, kept or not, and its tables, and marks it as not ready. */
void vxm_drop_values(vxm_node *node);
void vxm_drop_tables(vxm_node *node);
vxm_status vxm_take_row(vxm_node *node, const void *row);

/* All that the roots depend on, each once and after its own inputs. With `unready`, a ready node ends the search. */
typedef struct vxm_node_list {
    int count;
    vxm_node *nodes[VXM_MAX_NODES];
} vxm_node_list;
vxm_status vxm_list_nodes(vxm_node *const *roots, int root_count, bool unready, vxm_node_list *list);
vxm_status vxm_list_more_nodes(vxm_node *const *roots, int root_count, bool unready, vxm_node_list *list);
vxm_status vxm_refuse_long_workflow(vxm_runtime *runtime);

static inline int vxm_node_index(const vxm_node *node)
{
    return node->state->index;
}

#endif
