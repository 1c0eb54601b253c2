/* Noticing a mask that is not marked as one, while it is being interpolated. */
#ifndef VXM_OPS_GEOMETRY_WATCH_H
#define VXM_OPS_GEOMETRY_WATCH_H

#include "engine/graph/graph.h"

/* Makes a step warn at the end if its input held just two values. It must be one launch, with no state of its own. */
vxm_status vxm_watch_for_mask(vxm_graph *graph, vxm_work *work);

#endif
