/* Calling an operation's builders: at once, or when an input that they must read has been computed. */
#ifndef VXM_API_BUILDING_H
#define VXM_API_BUILDING_H

#include "ops/operation.h"

/* Each sets the graph's result. The second adds a further output of the step that made `volume`. */
vxm_status vxm_build_step(vxm_graph *graph, const vxm_args *args);
vxm_status vxm_build_output(vxm_graph *graph, vxm_node *volume, const char *name);

#endif
