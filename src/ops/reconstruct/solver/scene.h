/* Slice-to-volume and patch-to-volume reconstruction, from stacks that are in memory. Lengths are in millimetres.
 *
 * Fill in the first part of a scene, list its slices, initialise it, and then run it. */
#ifndef VXM_OPS_RECONSTRUCT_SOLVER_SCENE_H
#define VXM_OPS_RECONSTRUCT_SOLVER_SCENE_H

#include "ops/reconstruct/solver/fit.h"

/* Pixels near the mask are used too, or the rim of the result would be guessed. */
enum { VXM_FAR, VXM_NEAR, VXM_INSIDE };

typedef struct vxm_mask {
    int64_t size[3];
    vxm_affine from_world;
    const uint8_t *voxels;
} vxm_mask;

/* A stack, with its slices along z. */
typedef struct vxm_stack {
    const char *name;
    int64_t size[3];
    vxm_affine world;
    const float *pixels;   /* those that are not finite are left out */
    const uint32_t *cells; /* superpixels, numbered from 1 in each slice; or NULL */
    const vxm_mask *mask;  /* its own; or NULL */
    double thickness;
    int packages; /* 0 if unknown */

    /* By the initialisation. */
    int first_slice;
    double spacing[3];
    vxm_affine place; /* from its indices to the scene's frame */
    uint8_t *zones;
    int64_t inside;    /* pixels */
    double scale;      /* pixels are divided by it */
    double noise;      /* the standard deviation, after that */
    double steadiness; /* the correlation of neighbouring slices */
    double middle[3];  /* of the pixels inside, in the world */

    /* By the run. */
    int interleave;   /* slices this far apart follow each other in time; 0 until that is known */
    double log_gain;  /* of all its slices */
    double precision; /* below 1 if it is noisier than the others */
    double moved;     /* by the last step of registration, on average */
    int64_t bias_size[3];
    float *bias; /* a logarithm too, on a coarse grid */
} vxm_stack;

typedef struct vxm_slice {
    int stack, index;
    bool excluded; /* by the user */
    int fold;
    vxm_affine pose; /* from where its header puts it to where it was, in the scene's frame */
    double pixels;   /* how many were compared with the volume */
    double weight, correlation, log_gain;
    double check; /* the last correlation with a volume that it had no part in */
} vxm_slice;

/* A slice, or a patch of one. */
typedef struct vxm_piece {
    int slice;
    int first[2], end[2]; /* pixels; a square patch may overhang */
    uint32_t cell;        /* of a superpixel; else 0 */
    int growth;           /* pixels by which that is dilated */
    int first_block, end_block;
    double bend[9]; /* its shift from the slice, for each of the terms 1, x and y of vxm_bend_terms */
    double share;   /* 1 over the number of pieces that a pixel is in */
    double weight, log_gain;
} vxm_piece;

typedef struct vxm_piece_list {
    vxm_piece *of;
    int *first; /* of each slice, and the end of the last */
} vxm_piece_list;

typedef enum vxm_motion { VXM_NO_MOTION, VXM_STACK_MOTION, VXM_SLICE_MOTION } vxm_motion;

typedef struct vxm_scene {
    vxm_graph *graph; /* whose memory the results take */
    vxm_owner *owner;
    vxm_stack *stacks;
    int stack_count;
    const vxm_mask *mask; /* for all stacks; or NULL */
    int least_stacks;     /* without masks, the region is where so many stacks overlap, or all if there are fewer */
    int template_stack;   /* -1 lets the initialisation choose */
    double resolution;    /* 0 for the template's finest spacing */
    double dilation;
    vxm_motion motion;
    int iterations, steps, last_steps;
    double smoothing, last_smoothing, edge; /* 1 is usual */
    bool matches_intensity;
    double bias_sigma; /* 0 for no correction */
    bool by_patches;
    int patch_size[2], patch_stride[2]; /* of superpixels, the stride is their spacing */
    double cell_growth;                 /* of a superpixel on each side, over its longer side */

    /* By the initialisation. */
    int slice_count;
    vxm_slice *slices;
    vxm_piece_list whole, patches;
    vxm_affine frame; /* rigid, from the scene's coordinates to the world */
    vxm_pivot pivot;
    vxm_lattice grid;   /* of the result */
    vxm_lattice wide;   /* that, with all around it in which pixels count */
    uint8_t *region;    /* zones on `wide`; NULL if each stack has its own mask */
    double least, most; /* of the scaled pixels */

    /* By the run. */
    float *volume, *coverage; /* on the grid, in the inputs' units and in stacks */
    int64_t wanted, gaps;     /* voxels of the region, and those of them that no slice covers */
    double unit;              /* the value in `volume` of a scaled pixel of 1 */
    double residual;          /* the typical one, in the inputs' units */
    bool checked;             /* the slices' `check` is known */
} vxm_scene;

/* Makes `slices`, of which some may then be excluded. */
vxm_status vxm_list_slices(vxm_scene *scene);
/* Chooses the template and the grid. */
vxm_status vxm_initialise_scene(vxm_scene *scene);
/* Refuses a scene that does not fit the budget. Unless it is a dry run, it then makes `volume` and `coverage`. */
vxm_status vxm_run_scene(vxm_scene *scene, bool dry_run);
/* Of the slices of some stacks. The numbers are means over their pixels. */
typedef struct vxm_standing {
    int used, rejected;
    double weight, correlation, check;
} vxm_standing;
vxm_standing vxm_standing_of(const vxm_scene *scene, int first_stack, int end_stack);
/* Warns of what was lost, and refuses a result that collapsed. */
vxm_status vxm_judge_scene(const vxm_scene *scene);

/* ---- Within reconstruction ---- */

#define VXM_RIM 3.0   /* how far beyond the result's region pixels are used */
#define VXM_FLAT 0.01 /* differences of scaled pixels below this mean nothing */

static inline int64_t vxm_slice_pixels(const vxm_stack *stack)
{
    return stack->size[0] * stack->size[1];
}

static inline double vxm_piece_middle(const vxm_piece *piece, int axis)
{
    return (piece->first[axis] + piece->end[axis] - 1) / 2.0;
}

/* region.c: marks the pixels that are inside by their headers; then makes the grid and the regions. */
vxm_status vxm_mark_inside(vxm_scene *scene);
vxm_status vxm_lay_grid(vxm_scene *scene);
vxm_status vxm_draw_regions(vxm_scene *scene);
/* With one region for all: marks the pixels that are in it by the present poses. */
vxm_status vxm_mark_by_poses(vxm_scene *scene);
/* Gives `zone` to the VXM_FAR voxels within `radius` of any other. */
vxm_status vxm_widen(vxm_runtime *runtime, uint8_t *zones, const int64_t size[3], const double step[3], double radius,
                     uint8_t zone);

/* pieces.c */
vxm_status vxm_cut_pieces(vxm_scene *scene);
/* The patch whose middle is nearest a pixel, or that has it; -1 outside the slice. */
int vxm_patch_at(const vxm_scene *scene, int slice, double x, double y);
void vxm_bend_terms(const vxm_stack *stack, double x, double y, double terms[3]);

/* The value below which lies `share` of the weight; NaN if there is none. It sorts them. */
typedef struct vxm_vote {
    float value, weight;
} vxm_vote;
double vxm_quantile(vxm_vote *votes, int64_t count, double share);

#endif
