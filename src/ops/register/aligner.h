/* What the files of vxm_align share: refining one pose, and searching among many. */
#ifndef VXM_OPS_REGISTER_ALIGNER_H
#define VXM_OPS_REGISTER_ALIGNER_H

#include "math/pose.h"
#include "ops/register/align.h"
#include "ops/register/pyramid.h"

enum { VXM_MOST_ALIGN_STEPS = 40 };
#define VXM_POOR_CORRELATION 0.5
#define VXM_LEAST_OVERLAP 0.3 /* of the smaller image */

typedef struct vxm_trial {
    vxm_affine pose; /* from the fixed image's world to the moving one's frame */
    double misfit;   /* 1 less the correlation, or as information.h has it */
} vxm_trial;

typedef struct vxm_information vxm_information;

typedef struct vxm_aligner {
    vxm_alignment *alignment;
    struct vxm_engine *engine;
    vxm_pyramid moving, fixed;
    bool flat;
    vxm_information *information; /* while poses are judged by that, and not by correlation */
    vxm_in_core *core;
    const vxm_pyramid_level *level; /* of the fixed image */
    vxm_lattice lattice;            /* of the moving one, with its outermost voxels repeated */
    double least_overlap;
    int block_count;
    slice_block *blocks;
    block_sums *sums;
    float *staged;
    vxm_trial whole;           /* the best for the whole images */
    double coarse_correlation; /* at the final pose */
    bool tried_information;
    bool is_distinct;                    /* the information falls steeply to all sides of the pose */
    const vxm_pyramid *without_surround; /* or NULL */
    float surround;                      /* its value; NaN if it cannot be told from a mask any more */
} vxm_aligner;

/* align.c: sends one level of both pyramids to the device; then trials are refined on it. */
vxm_status vxm_enter_level(vxm_aligner *a, int level);
vxm_status vxm_refine_trial(const vxm_aligner *a, vxm_alignment_model model, int most_steps, vxm_trial *t);
/* The fixed image's middle, where the pose puts it. */
vxm_pivot vxm_trial_pivot(const vxm_aligner *a, const vxm_affine *pose);
/* A shift, and then how far each axis's end at the pivot's radius moves. */
vxm_affine vxm_affine_step(const vxm_pivot *pivot, const double step[12]);
/* Scales a pose about the pivot, within the limits for an atlas. */
vxm_affine vxm_grow_pose(const vxm_pivot *pivot, double factor, const vxm_affine *pose);

/* Searches, and ends on the finest level. */
vxm_status vxm_find_pose(vxm_aligner *a, vxm_trial *best);

/* align_contrasts.c: registers by mutual information, if that is asked for or correlation does not suit the images. */
vxm_status vxm_align_contrasts(vxm_owner *owner, vxm_aligner *a);

/* align_search.c: the best of many starts, on the two coarsest levels. */
vxm_status vxm_search_poses(vxm_aligner *a, vxm_trial *best);
vxm_status vxm_search_atlas_poses(vxm_aligner *a, vxm_trial *best);
/* Start 0 is the headers'. The others put the middles together, and from 2 on rotate about them. For an atlas they
 * match the sizes of the bright parts too. */
vxm_affine vxm_start_pose(const vxm_aligner *a, int start);

/* align_masked.c: if an image has one value all around a part, makes that NaN; of two, in that with the smaller part.
 */
bool vxm_leave_out_surround(vxm_aligner *a);
void vxm_restore_surround(vxm_aligner *a);
int64_t vxm_known_voxels(const vxm_pyramid_level *level);

/* shading.c: divides both pyramids by their smooth changes of brightness, for good. */
vxm_status vxm_remove_shading(vxm_owner *owner, const vxm_aligner *a);

#endif
