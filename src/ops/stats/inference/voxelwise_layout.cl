/* What a launch of ops/stats/inference/voxelwise.cl is told. */
#ifndef VXM_OPS_STATS_INFERENCE_VOXELWISE_LAYOUT_CL
#define VXM_OPS_STATS_INFERENCE_VOXELWISE_LAYOUT_CL

#include "kernels/elementary.cl"

enum { VOXELWISE_MOST_COLUMNS = 128, VOXELWISE_STEP = 4 /* fixed columns at a time */ };
enum { VOXELWISE_BLOCK = 32 }; /* voxels that a thread of the CPU takes at once */

typedef enum voxelwise_combining {
    VOXELWISE_ALONE,
    VOXELWISE_FISHER,
    VOXELWISE_STOUFFER,
    VOXELWISE_TIPPETT
} voxelwise_combining;

/* A function of x is a cubic for each of 16 equal steps in every octave of |x| + 2^-10. Those for negative x follow. */
#define SPLINE_OFFSET 0x1p-10F
enum { SPLINE_SHIFT = 19, SPLINE_FIRST = 117 << 4, SPLINE_STEPS = 32 << 4, SPLINE_WORDS = 2 * 4 * SPLINE_STEPS };

/* The table starts with these, for each test's partial tests. */
typedef struct voxelwise_part {
    int32_t rank, is_f;
    int32_t first_row; /* in the matrix */
    int32_t curve;     /* in the table */
} voxelwise_part;

typedef struct voxelwise_params {
    int32_t subjects, fixed_rank, width /* that, in whole steps */, columns;
    int32_t tests, parts_each, combining, as_z;
    int32_t rows, triangle_row, has_missing;
    int32_t curve_at, basis_at; /* in the table; the basis goes by rows of `width` */
    int32_t shuffles_at; /* for each row, the subject that gets it: from 1, and negative if its sign is flipped */
    float freedom;       /* of a voxel with all subjects and columns */
} voxelwise_params;

#endif
