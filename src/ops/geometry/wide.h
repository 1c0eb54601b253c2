/* Moving whole voxels of the 64-bit types, which no kernel takes. Such volumes are always sources, and so are the
 * results here: their voxels move on the host as they are read. Sources of any other type will do too. */
#ifndef VXM_OPS_GEOMETRY_WIDE_H
#define VXM_OPS_GEOMETRY_WIDE_H

#include "ops/geometry/rearrange.h"

static inline bool vxm_is_wide(const vxm_node *node)
{
    return vxm_type_size(node->info.type) == 8;
}

vxm_status vxm_rearrange_source(vxm_graph *graph, vxm_node *source, const rearrange_params *moves, const vxm_info *info,
                                vxm_node **result);
/* The info's type must hold the values of all. */
vxm_status vxm_join_sources(vxm_graph *graph, vxm_node *const *sources, int count, int axis, const vxm_info *info,
                            vxm_node **result);
/* Exchanges z, c and t: each axis of the result is the source's that `from` names. It has the stored type, and no
 * geometry. */
vxm_status vxm_rename_axes(vxm_graph *graph, vxm_node *source, const int from[VXM_AXES], vxm_node **result);

#endif
