/* The rigid motion of each volume of a series, against a reference on its grid. */
#ifndef VXM_OPS_FMRI_TRACKING_H
#define VXM_OPS_FMRI_TRACKING_H

#include "math/pose.h"
#include "ops/operation.h"

/* The centre of the grid in the world, and a typical distance from it. */
vxm_pivot vxm_series_pivot(const vxm_info *info);
/* For a subjob. For each time point: the map from the reference's world to its own, and the share of the reference's
 * variance that it does not explain. Neither image has NaN. A dry run fills in nothing. */
vxm_status vxm_track_motion(vxm_graph *graph, vxm_node *series, vxm_node *reference, bool dry_run, vxm_affine *motion,
                            double *misfits);

#endif
