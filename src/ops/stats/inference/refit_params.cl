/* What a launch of ops/stats/inference/refit.cl is told. */
#ifndef VXM_OPS_STATS_INFERENCE_REFIT_PARAMS_CL
#define VXM_OPS_STATS_INFERENCE_REFIT_PARAMS_CL

#include "ops/stats/glm/fit.cl"

/* A tile goes in strips of voxels, and each strip through chunks of shuffles. The CPU neither packs nor multiplies in
 * launches of their own: a thread does both for a block of voxels as it judges them. Nor does it screen. */
enum { REFIT_CLEAR, REFIT_PACK, REFIT_GATHER, REFIT_MULTIPLY, REFIT_SCREEN, REFIT_JUDGE };

typedef enum refit_result {
    REFIT_MAXIMA,    /* each shuffle's, as keys in the workspace */
    REFIT_COUNTS,    /* those, and a row for each test: the shuffles that reach the observed statistic */
    REFIT_MAPS,      /* of t or F; these four have a row for each shuffle and test, the test fastest */
    REFIT_Z,         /* of F */
    REFIT_VARIANCES, /* of the residuals, in the square of `unit` */
    REFIT_SMOOTHED   /* t over the variances in the second input */
} refit_result;

enum {
    REFIT_BLOCK = 64, /* lines that are packed together */
    REFIT_STEP = 16,  /* subjects that a GPU's product takes at a time */
    REFIT_GPU_LANES = 4,
    REFIT_ITEM_SHUFFLES = 32,
    REFIT_CPU_ROWS = 6 /* that the CPU's product takes at a time */
};

/* Before they are split, values are scaled so that their low halves are seldom subnormal. */
#define REFIT_ROW_SCALE 0x1p14F
#define REFIT_VOXEL_SCALE 0x1p4F

typedef struct refit_params {
    int64_t maxima_at, bases_at, packed_at, effects_at, products_at, unclear_at; /* in the workspace */
    int32_t family_at, basis_at, rows_at, overlaps_at;                           /* in the table */
    int32_t phase, result;
    int32_t split; /* into halves, for matrix units */
    int32_t subjects, depth /* those, in whole steps */, effects;
    int32_t rank, tests, overlap_words;
    int32_t first_voxel, end_voxel, width; /* of the strip; the last in whole blocks */
    int32_t rows;                          /* that each block has room for among the products */
    int32_t first_shuffle, shuffles;       /* of the chunk, within the table's */
    int32_t first_row, end_row;            /* of the result that this family fills */
    float freedom, per_freedom, unit;
} refit_params;

/* Shuffles whose products a thread holds at once, in whole sets of rows. */
INLINE int refit_cpu_shuffles(int rank)
{
    return REFIT_CPU_ROWS * vxm_least(vxm_most(24 / rank, 1), REFIT_ITEM_SHUFFLES / REFIT_CPU_ROWS);
}

#endif
