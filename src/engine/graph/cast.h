/* The engine's own kernel: copying a box, and converting a result on the device so that it crosses the bus in the type
 * that it is stored in. */
#ifndef VXM_ENGINE_GRAPH_CAST_H
#define VXM_ENGINE_GRAPH_CAST_H

#include "engine/graph/graph.h"

extern const vxm_work vxm_copy_work;

/* The same values under another info, which has their size and type. */
vxm_status vxm_add_copy(vxm_graph *graph, vxm_node *input, const vxm_info *info, vxm_node **node);
/* Both types must be ones that kernels take. Adds to `losses` as tiles are written. */
vxm_status vxm_add_cast(vxm_graph *graph, vxm_node *input, vxm_type type, vxm_losses *losses, vxm_node **node);
/* Warns of what a conversion lost. Fails if labels were changed. */
vxm_status vxm_judge_losses(vxm_runtime *runtime, const vxm_losses *losses, const vxm_info *from, vxm_type to);

#endif
