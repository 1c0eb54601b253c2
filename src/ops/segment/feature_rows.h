/* The features of voxels, as ops/segment/feature_rows.cl lays them out. First come the bank's plain features; and then
 * for each scale and each channel, the rows of a scale. */
#ifndef VXM_OPS_SEGMENT_FEATURE_ROWS_H
#define VXM_OPS_SEGMENT_FEATURE_ROWS_H

#include "kernels/stacked.h"
#include "ops/segment/bank.h"

int vxm_voxel_feature_count(const vxm_feature_bank *bank);
vxm_status vxm_add_feature_rows(vxm_graph *graph, const vxm_feature_bank *bank, vxm_node **rows);
/* From an image that has a channel for each feature, as the operation features gives it. */
vxm_status vxm_rows_of_channels(vxm_graph *graph, vxm_node *features, vxm_node **rows);
/* The reverse, as float32 with this info. With a `divisor` the rows are of uint8, and are divided by it. */
vxm_status vxm_channels_of_rows(vxm_graph *graph, vxm_node *rows, int divisor, const vxm_info *info, vxm_node **result);

#endif
