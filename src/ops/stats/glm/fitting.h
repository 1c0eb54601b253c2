/* What the two ways of fitting share. Both take blocks of voxels, and no voxel's sums depend on its block. */
#ifndef VXM_OPS_STATS_GLM_FITTING_H
#define VXM_OPS_STATS_GLM_FITTING_H

#include "ops/stats/glm/residuals.h"

enum { VXM_FIT_BLOCK = 32 };
#define VXM_PERFECT_SHARE 1e-20 /* of a voxel's sum of squares: smaller residuals are mostly rounding */

typedef double vxm_fit_row[VXM_FIT_BLOCK];

/* One read of the matrix. */
typedef struct vxm_fit_job {
    vxm_residuals *all;
    const vxm_box *box;
    vxm_box strip; /* of all volumes, whose values are loaded */
    char *values;
    float *to; /* may be `values`, so a block loads all before it stores */
    vxm_fit_row *workspaces;
} vxm_fit_job;

/* The block of the strip from `first` on, in all gathered volumes. Past its end come zeros. Returns its voxels. */
int vxm_load_block(const vxm_fit_job *job, int64_t first, vxm_fit_row *rows);
/* Fails with `met_zeros` set if subjects may lack a voxel, while the coverage is not known. */
vxm_status vxm_watch_for_zeros(vxm_residuals *all, vxm_fit_row *rows, int row_count, int voxels);

/* voxelwise_fit.c. The state is a vxm_fit_job. */
int64_t vxm_voxelwise_workspace_rows(const vxm_study *study);
vxm_status vxm_fit_voxelwise_block(void *state, int64_t index, int worker);

#endif
