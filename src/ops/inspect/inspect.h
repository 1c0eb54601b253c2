/* Looking at volumes of any type and size on the host: their statistics, their differences, and a picture. */
#ifndef VXM_OPS_INSPECT_INSPECT_H
#define VXM_OPS_INSPECT_INSPECT_H

#include "engine/exec/job.h"

/* NaN is left out and counted. The sum is exact before its one rounding, so it does not depend on the tiles. */
typedef struct vxm_totals {
    int64_t count, not_a_number;
    double least, greatest, sum, mean;
} vxm_totals;
vxm_status vxm_take_totals(vxm_node *node, vxm_totals *totals);

/* Values are compared, whatever their types. NaN equals NaN. */
typedef struct vxm_difference {
    int64_t count;
    int64_t first[VXM_AXES]; /* the differing voxel with the lowest index */
    double largest;
    double relative; /* L2 norm of a - b over that of b; infinite if they differ in NaN or infinities */
} vxm_difference;
/* The two must have the same size. */
vxm_status vxm_take_difference(vxm_node *a, vxm_node *b, vxm_difference *difference);

/* Three orthogonal views through the middle of the first frame, as a PNG. `labels` may be NULL. */
vxm_status vxm_write_preview(vxm_commit *commit, vxm_node *image, vxm_node *labels, const char *path, bool force);

#endif
