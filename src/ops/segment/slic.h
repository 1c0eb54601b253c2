/* The steps of SLIC (Achanta et al., 2012). */
#ifndef VXM_OPS_SEGMENT_SLIC_H
#define VXM_OPS_SEGMENT_SLIC_H

#include "ops/segment/supervoxels.h"

/* uint16, with the highest value for NaN. Without a range in the settings, the percentiles of each frame give it, or of
 * `whole` unless that is NULL. */
vxm_status vxm_quantise(vxm_graph *graph, vxm_node *image, vxm_node *whole, const vxm_supervoxel_settings *settings,
                        vxm_node **levels);
/* uint8: 0 at NaN, and otherwise equal in two neighbours only if they have the same centre. */
vxm_status vxm_cluster(vxm_graph *graph, vxm_node *levels, const vxm_supervoxel_settings *settings,
                       vxm_node **clusters);
/* Labels the connected pieces of the clusters, and merges those under half a cell into their neighbours. */
vxm_status vxm_merge_pieces(vxm_graph *graph, vxm_node *clusters, vxm_node *levels, int64_t cell_voxels,
                            vxm_node **labels);

/* For rows of up to 64 bytes. */
static inline vxm_status vxm_append_zeros(vxm_table *table, int64_t count)
{
    static const char zeros[64][64];
    for (; count > 0; count -= VXM_COUNT(zeros))
        VXM_TRY(vxm_table_append(table, VXM_MIN(count, VXM_COUNT(zeros)), zeros));
    return VXM_OK;
}

#endif
