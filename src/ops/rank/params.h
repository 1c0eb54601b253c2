/* What the host tells the kernels that visit every voxel of a neighbourhood. Their table lists it as chords along y.
 * Compiled as C11 and as OpenCL C. */
#ifndef VXM_OPS_RANK_PARAMS_H
#define VXM_OPS_RANK_PARAMS_H

#include "kernels/sweep/params.h"
#include "ops/morphology/params.h"

/* How tuned variants find a median. */
enum {
    VXM_MEDIAN_MERGE,  /* small boxes, from sorted sections that neighbours share */
    VXM_MEDIAN_SORT,   /* few voxels, listed one to a chord */
    VXM_MEDIAN_BISECT, /* by counting what lies below a guess */
    VXM_MEDIAN_SELECT, /* the same bit by bit, in narrow lanes on the CPU */
    VXM_MEDIAN_SLIDE,  /* from a histogram that slides */
};
enum { VXM_MOST_SELECTED = 255 }; /* voxels, so that a byte counts them */

/* What the kernel `local_moments` gives: the mean, the mean less the middle voxel, or the variance. */
enum { VXM_MOMENT_MEAN, VXM_MOMENT_OFFSET, VXM_MOMENT_VARIANCE };

enum {
    VXM_MOST_SORTED = 33,
    VXM_MOST_STAGED_RADIUS = 4, /* up to this, a GPU group holds its neighbourhoods in local memory */
    VXM_STAGED_X = 32,          /* and makes this many outputs */
    VXM_STAGED_Y = 8,
    VXM_STAGED_Z = 4,
    VXM_MERGE_RUN = 64, /* outputs along y for a GPU work item */
    VXM_MOMENT_RUN = 8,
    VXM_SLIDE_RUN = 30, /* outputs along x for a GPU group, whose histograms fill the local memory */
};

typedef struct vxm_rank_params {
    vxm_sweep_params rows; /* only the border counts */
    int32_t radius[3];
    int32_t chords;
    int32_t voxels;
    int32_t rank;       /* that is wanted, from 0 */
    int32_t method;     /* VXM_MEDIAN_ or VXM_MOMENT_ */
    int32_t inputs;     /* how many the kernel has */
    int32_t row_chords; /* along x, after the others in the table, where the GPU slides */
    int32_t slot_bits;  /* of the hash table of a mode on the CPU */
    int32_t piece[3];   /* on the CPU */
    /* The CPU's workspace holds one plane of results, `blocks` copies of a piece with its halo, and then `own_words`.
     */
    int32_t pitch;
    int32_t blocks;
    int32_t own_words;
} vxm_rank_params;

#endif
