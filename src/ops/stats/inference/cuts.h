/* The planes, at any tilt, where a subject's field of view ends. */
#ifndef VXM_OPS_STATS_INFERENCE_CUTS_H
#define VXM_OPS_STATS_INFERENCE_CUTS_H

#include <stdbool.h>
#include <stdint.h>

/* Each set has a bit for every voxel of the grid. */
typedef struct vxm_cut_search {
    const int64_t *size;
    const uint64_t *inside; /* the support */
    const uint64_t *filled; /* the subject's voxels that are not 0 */
    const uint64_t *strong; /* those that are not close to 0 either */
    double strong_share;    /* of the filled */
    uint64_t *gaps;
    int32_t *workspace; /* of vxm_cut_workspace(size) values */
} vxm_cut_search;

static inline bool vxm_holds_voxel(const uint64_t *bits, int64_t index)
{
    return bits[index / 64] >> index % 64 & 1;
}

int64_t vxm_cut_workspace(const int64_t *size);
/* Adds the voxels beyond each cut to the gaps. Returns whether the subject is a slab: one cut is most of its side. */
bool vxm_find_cuts(const vxm_cut_search *search);

#endif
