/* Tells labels from intensities by which values meet between neighbouring voxels. */
#ifndef VXM_ENGINE_EXEC_PATCHES_H
#define VXM_ENGINE_EXEC_PATCHES_H

#include <stdbool.h>
#include <stdint.h>

enum { VXM_PATCH_SLOTS = 1 << 13 };

typedef enum vxm_look { VXM_LOOKS_LIKE_INTENSITIES, VXM_LOOKS_UNCLEAR, VXM_LOOKS_LIKE_LABELS } vxm_look;

typedef struct vxm_patch_step {
    float size;
    int32_t count;
} vxm_patch_step;

/* The voxels of one value, their neighbours that are not background, and those of them that have the same value. */
typedef struct vxm_patch_level {
    double value;
    int32_t voxels, neighbours, equal;
    vxm_patch_step nearest[2]; /* the smallest step down to a neighbour, and up */
} vxm_patch_level;

/* Counts over the boxes of a sample. Starts as zeros. Neighbours are those within a plane. */
typedef struct vxm_patches {
    int64_t voxels;                          /* that are not background */
    int64_t accompanied;                     /* those with the same value beside them, diagonals included */
    int64_t edges;                           /* pairs of unequal neighbours */
    int64_t contacts;                        /* edges of which neither side is background */
    int64_t steps[4];                        /* contacts that differ by 1, 2, 3 and 4 */
    int64_t crossings;                       /* squares of 2x2 voxels with a contact on each side */
    double sum, squares;                     /* of the values at contacts */
    double step_sum;                         /* of the differences there */
    int level_count;                         /* at most half of the slots */
    vxm_patch_level levels[VXM_PATCH_SLOTS]; /* a hash table */
} vxm_patches;

/* `values` are whole numbers or NaN, with x fastest. It stops after their first rows if those are noise. */
void vxm_count_patches(vxm_patches *p, const double *values, int64_t width, int64_t height, int64_t depth);
/* Whether they are so plainly those of an image that more boxes would change nothing. */
bool vxm_patches_are_noise(const vxm_patches *p);
vxm_look vxm_judge_patches(const vxm_patches *p);

#endif
