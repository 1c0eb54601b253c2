/* What operations on labels share. */
#ifndef VXM_OPS_LABEL_LABELS_H
#define VXM_OPS_LABEL_LABELS_H

#include "ops/operation.h"

/* The image itself if its type is unsigned; else as uint32, and then the job fails at a negative or fractional value.
 */
vxm_status vxm_as_labels(vxm_graph *graph, vxm_node *image, vxm_node **labels);
/* 1 where the mask is set and the labels are not. */
vxm_status vxm_unlabelled(vxm_graph *graph, vxm_node *mask, vxm_node *labels, vxm_node **result);
/* Numbers the labels from 1: in the order of their first voxels, or else of their values. It runs after `after`, which
 * may be NULL. */
vxm_status vxm_relabel(vxm_graph *graph, vxm_node *labels, bool by_position, vxm_node *after, vxm_node **result);
/* The labels that have a row in a table; the others become 0. */
vxm_status vxm_keep_listed(vxm_graph *graph, vxm_node *labels, const vxm_arg *table, vxm_node **result);

#endif
