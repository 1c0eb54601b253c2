/* Registration across contrasts, by normalised mutual information (Studholme, Hill and Hawkes 1999). */
#ifndef VXM_OPS_REGISTER_INFORMATION_H
#define VXM_OPS_REGISTER_INFORMATION_H

#include "ops/register/aligner.h"

/* How well one image's intensities tell the other's at a pose. All are 0 where they hardly overlap. */
typedef struct vxm_similarity {
    double information; /* (H(A) + H(B)) / H(A, B), from 1 to 2 */
    double correlation;
    double ratio; /* the correlation ratio, which allows any curve; the greater of its two directions */
    double lesser_ratio;
} vxm_similarity;

/* The most that it takes beside a copy of the moving image. */
int64_t vxm_information_bytes(const vxm_lattice *fixed);
vxm_status vxm_new_information(vxm_owner *owner, const vxm_aligner *a, vxm_information **made);
/* Runs work that calls the functions below, as an in-core job. It may be started again, and must not change the images.
 */
vxm_status vxm_run_with_information(vxm_aligner *a, vxm_status (*work)(vxm_aligner *, void *), void *state);
vxm_status vxm_sample_level(vxm_information *m, int level);
vxm_status vxm_measure_similarity(vxm_information *m, const vxm_affine *pose, vxm_similarity *found);
/* At the pose last measured: the correlation away from the objects' outlines, which agree in any contrast. */
double vxm_interior_correlation(const vxm_information *m);
/* The gradient of the information at the pose last measured, by the twelve lengths of vxm_affine_step. */
vxm_status vxm_information_gradient(vxm_information *m, const vxm_pivot *pivot, double gradient[12]);
double vxm_information_voxel(const vxm_information *m);

/* information_ascent.c: the trial's misfit becomes 1 / (information - 1). */
vxm_status vxm_raise_information(const vxm_aligner *a, vxm_alignment_model model, int most_steps, vxm_trial *t);

#endif
