/* An image in cubic voxels, at resolutions that halve, scaled to a mean of 0 and a variance of 1. */
#ifndef VXM_OPS_REGISTER_PYRAMID_H
#define VXM_OPS_REGISTER_PYRAMID_H

#include "ops/reconstruct/solver/model.h"

enum { VXM_MOST_LEVELS = 12 };

typedef struct vxm_pyramid_level {
    vxm_lattice lattice;
    float *voxels; /* NaN where the image is not finite */
} vxm_pyramid_level;

typedef struct vxm_pyramid {
    vxm_affine frame;                          /* rigid, from the lattices' coordinates to the world */
    vxm_pyramid_level levels[VXM_MOST_LEVELS]; /* the finest first */
    int count;
    double mean, deviation;   /* that were taken out */
    double middle[3], radius; /* of what is brighter than the mean, in the world */
} vxm_pyramid;

/* The finest voxel that keeps the image to about `voxels`. `info` is the image's, perhaps in another unit. */
double vxm_finest_step(const vxm_info *info, double voxels);
vxm_lattice vxm_finest_lattice(const vxm_info *info, double step);
/* Reads the first frame, into `count` levels from `step` on. Refuses an image that is the same everywhere. */
vxm_status vxm_read_pyramid(vxm_graph *graph, vxm_owner *owner, vxm_node *image, const vxm_info *info, double step,
                            int count, vxm_pyramid *pyramid);
/* From the finest. A coarse voxel is NaN if any of its finer ones is. */
void vxm_fill_coarser_levels(const vxm_pyramid *pyramid);

#endif
