/* Floods, for the watershed and for grey reconstruction. flood.cl describes them. */
#ifndef VXM_OPS_LABEL_FLOOD_H
#define VXM_OPS_LABEL_FLOOD_H

#include "engine/graph/tile_context.h"
#include "ops/label/components.h"
#include "ops/label/flood.cl"

static inline int vxm_flood_connectivity(const vxm_args *args, const vxm_node *image)
{
    return vxm_arg_connectivity(args) + (vxm_arg_by_plane(args) && image->info.size[VXM_Z] > 1 ? FLOOD_BY_PLANE : 0);
}

/* Of `asked`, the phase, the connectivity and `dense` count. `start` is a uint32 map that nothing else uses. */
vxm_status vxm_add_flood(vxm_graph *graph, flood_params asked, vxm_node *terms, vxm_node *start, vxm_node **node);
/* On the CPU, in place of FLOOD_START: lowers costs by scans, and flags the voxels that may still have offers. */
vxm_status vxm_scan_costs(const vxm_tile_context *context, const flood_params *params);

#endif
