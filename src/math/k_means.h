/* k-means: Lloyd's iterations from a k-means++ start, with the same bits on every machine. */
#ifndef VXM_MATH_K_MEANS_H
#define VXM_MATH_K_MEANS_H

#include "base/memory.h"

typedef struct vxm_k_means {
    int64_t count; /* of points; at least 1 */
    int dimensions;
    const double *points; /* one after another */
    int clusters;         /* at most 256. Fewer are left if there are fewer different points. */
    uint64_t seed;

    double *centres;
    uint8_t *members; /* the cluster of each point */
} vxm_k_means;

vxm_status vxm_find_clusters(vxm_owner *owner, vxm_k_means *problem);

#endif
