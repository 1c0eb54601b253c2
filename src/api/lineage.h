/* What a step's result takes over from its inputs. */
#ifndef VXM_API_LINEAGE_H
#define VXM_API_LINEAGE_H

#include "ops/operation.h"

/* Gives the graph's result as much of its first input's metadata as is still true, and the step that input's history.
 */
vxm_status vxm_inherit(vxm_graph *graph, vxm_effect effect);

#endif
