/* Projections, for operations that are built from them. */
#ifndef VXM_OPS_GEOMETRY_PROJECT_H
#define VXM_OPS_GEOMETRY_PROJECT_H

#include "ops/geometry/project.cl"
#include "ops/operation.h"

/* `axis` is x, y, z or PROJECT_TIME, and `method` a PROJECT_ one. */
vxm_status vxm_project(vxm_graph *graph, vxm_node *image, int axis, int method, vxm_node **result);

#endif
