/* The table of measure, and the reductions for its further columns. The rows of all are in the order of their frames
 * and labels, and start with those. */
#ifndef VXM_OPS_MEASURE_MEASURE_H
#define VXM_OPS_MEASURE_MEASURE_H

#include "kernels/per_label.h"
#include "ops/measure/columns.h"

/* The columns that an image adds. */
#define VXM_INTENSITY_COLUMNS "mean std min max sum centre_of_mass_x centre_of_mass_y centre_of_mass_z"
enum { VXM_INTENSITY_COLUMN_COUNT = 8 };

/* `labels` comes from vxm_as_labels, and `image` may be NULL. */
vxm_status vxm_measure(vxm_graph *graph, vxm_node *labels, vxm_node *image, vxm_node **result);
const vxm_scale *vxm_scale_of_measure(const vxm_node *measured);
/* Once it has run: the covariance of the positions of a label that it has, on that scale. */
vxm_status vxm_spread_of_label(const vxm_node *measured, uint32_t frame, uint32_t label, double spread[3][3]);

typedef struct vxm_label_value {
    uint32_t frame, label;
    double value;
    double box[3]; /* beside a Feret diameter: the sides of the oriented box, if it was asked for */
} vxm_label_value;

/* Reductions whose rows are vxm_label_value. `after` may be NULL. A label without a finite value has no median. */
vxm_status vxm_add_feret(vxm_graph *graph, vxm_node *labels, vxm_node *measured, bool with_box, vxm_node **result);
vxm_status vxm_add_medians(vxm_graph *graph, vxm_node *labels, vxm_node *image, vxm_node *after, vxm_node **result);

extern const vxm_kernel vxm_details_kernel; /* of those two */

#endif
