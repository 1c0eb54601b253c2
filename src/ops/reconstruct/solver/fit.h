/* From the sums of blocks to the normal equations of a Gauss-Newton step, for a displacement that is linear in up to
 * four terms of position, and a change of gain and offset. */
#ifndef VXM_OPS_RECONSTRUCT_SOLVER_FIT_H
#define VXM_OPS_RECONSTRUCT_SOLVER_FIT_H

#include "math/block_solver.h"
#include "math/pose.h"
#include "ops/reconstruct/solver/model.h"

/* An unknown of the displacement has the index 3 term + axis. */
enum { VXM_FIT_GAIN = 12, VXM_FIT_OFFSET, VXM_FIT_SIZE };

/* Start one as {terms}. */
typedef struct vxm_fit {
    int terms;
    double hessian[VXM_FIT_SIZE][VXM_FIT_SIZE], negative_gradient[VXM_FIT_SIZE];
} vxm_fit;

/* At pixel i, j of a block, term t is of[t][0] + of[t][1] i + of[t][2] j. */
typedef struct vxm_basis {
    double of[4][3];
} vxm_basis;

/* The terms 1 and (position - centre) / radius. */
vxm_basis vxm_affine_basis(const slice_block *block, const vxm_lattice *lattice, const vxm_pivot *pivot);
void vxm_fit_block(vxm_fit *fit, const block_sums *sums, const vxm_basis *basis, double voxel);
/* Lets gain and offset follow the displacement, each with a regulariser, which makes the measure a correlation. */
void vxm_free_intensity(vxm_fit *fit, double gain_regulariser, double offset_regulariser);
/* From the affine basis to the two terms of a twist. */
void vxm_make_rigid(vxm_fit *fit);
/* To those and a third, whose first unknown is a growth along all axes; its other two are unused. */
void vxm_make_similarity(vxm_fit *fit);
void vxm_add_fit(vxm_network *network, int node, const vxm_fit *fit, double weight);

/* As the kernel's, over many blocks. */
typedef struct vxm_agreement {
    double count, z, zz, r, rz, rr;
} vxm_agreement;

void vxm_add_agreement(vxm_agreement *total, const agreement *part);
/* Pearson's, of pixels and prediction. Both are first given a common variance of `floor`, so that flat ones agree. */
double vxm_correlation(const vxm_agreement *sums, double floor);

#endif
