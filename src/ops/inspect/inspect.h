/* Looking at volumes of any type and size on the host: their statistics, their differences, and a picture. */
#ifndef VXM_OPS_INSPECT_INSPECT_H
#define VXM_OPS_INSPECT_INSPECT_H

#include "engine/graph/evaluate.h"

vxm_status vxm_take_totals(vxm_node *node, vxm_totals *totals);

/* The two must have the same size. */
vxm_status vxm_take_difference(vxm_node *a, vxm_node *b, vxm_difference *difference);

/* Three orthogonal views through the middle of the first frame, as a picture that is drawn when it is written. `labels`
 * may be NULL. */
vxm_status vxm_add_preview(vxm_graph *graph, vxm_node *image, vxm_node *labels, vxm_node **picture);

/* Slices of an image along the axes of the world, with another drawn over them: its edges if `threshold` is NaN, and
 * else its values beyond that. */
vxm_status vxm_add_overlay(vxm_graph *graph, vxm_node *image, vxm_node *over, double threshold, vxm_node **picture);

#endif
