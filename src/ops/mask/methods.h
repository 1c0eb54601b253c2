/* Automatic thresholds from a histogram that has voxels in at least two bins. Each returns a position in bins. */
#ifndef VXM_OPS_MASK_METHODS_H
#define VXM_OPS_MASK_METHODS_H

#include <stdint.h>

/* The bins from `first` to `last`, both of which hold voxels. */
typedef struct vxm_counts {
    const int64_t *of;
    int first, last;
} vxm_counts;

double vxm_otsu(vxm_counts counts);
double vxm_yen(vxm_counts counts);
double vxm_li(vxm_counts counts);
double vxm_triangle(vxm_counts counts);
double vxm_isodata(vxm_counts counts);

#endif
