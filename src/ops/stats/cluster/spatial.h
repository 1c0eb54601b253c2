/* What needs a whole map: clusters, TFCE and smoothing, for many maps at once. A NaN is a voxel that takes no part.
 * The support and the scorings are copied. */
#ifndef VXM_OPS_STATS_CLUSTER_SPATIAL_H
#define VXM_OPS_STATS_CLUSTER_SPATIAL_H

#include "engine/graph/graph.h"
#include "ops/stats/cluster/support.h"

typedef enum vxm_inference { VXM_BY_VOXEL, VXM_BY_EXTENT, VXM_BY_MASS, VXM_BY_TFCE, VXM_INFERENCES } vxm_inference;

/* Within these, no sum overflows unless its score does. */
enum { VXM_MOST_HEIGHT_POWER = 8, VXM_MOST_EXTENT_POWER = 4 };

/* How a map becomes a score for each voxel, which is never negative. An infinite value scores infinity, except by
 * extent. A threshold or a power below 0 is refused. */
typedef struct vxm_scoring {
    vxm_inference kind; /* not VXM_BY_VOXEL */
    bool two_sided;     /* negative values variant clusters of their own, and are scored by their size */
    int neighbours;     /* 6, 18 or 26 */
    bool by_plane;      /* none along z; only for vxm_add_image_scores */

    /* Extent and mass: a voxel above the threshold, or at it if `inclusive`, scores its cluster's count or sum. */
    double threshold;
    bool inclusive;

    /* TFCE. Map y is stepped by steps[y % step_count], and the sum includes the step. No steps give the integral.
     * A voxel counts at the heights strictly below it: the multiples of the step, rounded to float32. A step that is
     * not positive and finite gives zeros. */
    double height_power, extent_power;
    int step_count;
    const double *steps;
} vxm_scoring;

/* The scores, as maps. */
vxm_status vxm_add_scores(vxm_graph *graph, const vxm_support *support, const vxm_scoring *scoring, vxm_node *maps,
                          vxm_node **scores);
/* Each map's highest score under each scoring, with the same bits as vxm_add_scores gives it: x runs over scorings. */
vxm_status vxm_add_peaks(vxm_graph *graph, const vxm_support *support, const vxm_scoring *scorings, int count,
                         vxm_node *maps, vxm_node **peaks);
/* The scores of each frame of an image, with the signs of its values. With a `step_count` but no `steps`, the step is
 * the frame's highest finite value, or with `two_sided` its largest in size, divided by that count. */
vxm_status vxm_add_image_scores(vxm_graph *graph, const vxm_scoring *scoring, vxm_node *image, vxm_node **scores);
/* The Gaussian mean over the voxels that take part; the others stay NaN. `sigma` is in voxels. */
vxm_status vxm_add_smoothed_maps(vxm_graph *graph, const vxm_support *support, const double sigma[3], vxm_node *maps,
                                 vxm_node **smoothed);

#endif
