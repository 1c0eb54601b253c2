/* Maxima, for operations that start from them. */
#ifndef VXM_OPS_LABEL_MAXIMA_H
#define VXM_OPS_LABEL_MAXIMA_H

#include "ops/operation.h"

/* A uint8 mask of 0 and 1, with 3 at those of its voxels where the image is above all 26 neighbours. As one volume,
 * both come from one pass over what the image is made of. */
vxm_status vxm_mark_maxima(vxm_graph *graph, vxm_node *image, vxm_node *mask, vxm_node **result);
/* A mask of the first voxel of each peak that reaches `height`, as the operation local-maxima gives it. */
vxm_status vxm_local_maxima(vxm_graph *graph, vxm_node *image, const int radius[3], double height, vxm_node **result);

/* The tops of the peaks that stand out by more than the prominence, down to that depth. */
typedef struct vxm_summits {
    double prominence;
    bool by_plane;
    bool or_flat; /* a frame that has no dip that deep is one summit */
    /* The results: the summits, whose numbers have gaps; the image less the prominence; and the reconstruction from
     * that. */
    vxm_node *labels, *lowered, *levelled;
} vxm_summits;
vxm_status vxm_find_summits(vxm_graph *graph, vxm_node *image, vxm_summits *summits);

#endif
