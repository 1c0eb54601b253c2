/* The features that go by name, which are SuRVoS's. */
#ifndef VXM_OPS_SEGMENT_FILTERS_H
#define VXM_OPS_SEGMENT_FILTERS_H

#include "engine/graph/graph.h"

enum { VXM_FILTER_COUNT = 12 };
extern const char *const vxm_filter_names[];

typedef struct vxm_filter {
    int which;
    const double *sigma; /* along each axis, in voxels; 0 leaves it out */
    bool dark;           /* it answers to dark objects, where that matters */
    bool rooted;         /* a determinant is taken back to the scale of intensities */
    double leak, noise;  /* of the rectifier */
} vxm_filter;

/* Of a levelled image. */
vxm_status vxm_add_filter(vxm_graph *graph, const vxm_filter *filter, vxm_node *image, vxm_node **result);
/* The option scales, as sigmas in voxels. One without a unit is in a voxel's finest side. */
vxm_status vxm_parse_sigmas(vxm_runtime *runtime, const char *text, const vxm_info *info, int most, double (*sigmas)[3],
                            int *count);

#endif
