/* A scene at one level of detail, in an in-core job; and the steps of a reconstruction, which all work on that. */
#ifndef VXM_OPS_RECONSTRUCT_SOLVER_LEVEL_H
#define VXM_OPS_RECONSTRUCT_SOLVER_LEVEL_H

#include "ops/reconstruct/solver/scene.h"

enum { VXM_MOST_BLUR = 12, VXM_PATCH_LINKS = 3 };
#define VXM_HELD 1e9          /* the stiffness that holds what must not move */
#define VXM_BRIGHTEST 1000.0F /* scaled pixels are cut here, for the sake of the fixed point */

/* A stack at a level. */
typedef struct vxm_layer {
    int shrink; /* pixels along each side of one of the level's */
    int64_t size[2], first_pixel;
    int first_tap, tap_count;
    double noise;
    double density; /* pixels in a voxel */
} vxm_layer;

/* Where a block lies in its slice, in the level's pixels. */
typedef struct vxm_spot {
    int corner[2];
    float middle[2]; /* of those that count, from the corner */
} vxm_spot;

typedef struct vxm_level_plan {
    vxm_lattice lattice;
    vxm_layer *layers;
    slice_tap *taps;
    int tap_count;
    int blur_radius;
    float blur[VXM_MOST_BLUR + 1]; /* from the middle outwards */
    int64_t margin, guard;         /* as in vxm_block_params */
    int64_t pixels;
    double density; /* of the thinnest stack */
} vxm_level_plan;

typedef struct vxm_solver {
    vxm_scene *scene;
    vxm_in_core *core;
    const vxm_level_plan *level;
    vxm_piece_list *pieces; /* the scene's whole slices, or its patches */
    int most_blocks, block_count;
    slice_block *blocks;
    vxm_spot *spots;
    block_sums *sums;
    vxm_vote *votes;
    double sigma; /* the typical residual */
} vxm_solver;

/* level.c. Pixels are shrunk to about `pixel` millimetres; 0 keeps them, and takes the result's own voxels. */
vxm_status vxm_plan_level(vxm_scene *scene, double pixel, vxm_level_plan *level);
vxm_status vxm_send_pixels(const vxm_solver *solver);
block_params vxm_params_at(const vxm_solver *solver);

/* blocks.c. The most blocks, and pieces with any, that there can be at any poses. */
void vxm_bound_blocks(const vxm_scene *scene, const vxm_piece_list *pieces, const vxm_level_plan *level,
                      int64_t *blocks, int64_t *filled);
/* Makes blocks of the pixels that are at least in `zone`. */
vxm_status vxm_cut_blocks(vxm_solver *solver, int zone);
int vxm_first_block(const vxm_solver *solver, int stack);
vxm_agreement vxm_agreement_of(const vxm_solver *solver, int first_block, int end_block, bool believed);

/* placing.c. Placing sends the poses, gains and weights to the device; moving, only the poses. */
/* From the stack's pixels, as x and y, to the scene. */
vxm_affine vxm_piece_map(const vxm_scene *scene, const vxm_piece *piece);
vxm_status vxm_place_all(const vxm_solver *solver);
vxm_status vxm_move_stacks(const vxm_solver *solver, int first, int end);
vxm_status vxm_compare_stacks(const vxm_solver *solver, int first, int end);

/* The zone of a level's pixel is that of the stack's pixel in its middle. */
static inline int64_t vxm_middle_pixel(const vxm_stack *stack, const vxm_layer *layer, int axis, int64_t pixel)
{
    return VXM_MIN(pixel * layer->shrink + layer->shrink / 2, stack->size[axis] - 1);
}

static inline int vxm_zone_at(const vxm_stack *stack, const vxm_layer *layer, int64_t x, int64_t y, int64_t z)
{
    return stack->zones[(z * stack->size[1] + vxm_middle_pixel(stack, layer, 1, y)) * stack->size[0] +
                        vxm_middle_pixel(stack, layer, 0, x)];
}

/* A pixel of a block, as a place among the stack's own pixels. */
static inline double vxm_stack_place(const vxm_layer *layer, const vxm_spot *spot, int axis, double pixel)
{
    return (spot->corner[axis] + pixel + 0.5) * layer->shrink - 0.5;
}

/* volume.c. Afterwards VXM_BLURRED and VXM_COVERAGE are ready for comparing. */
typedef struct vxm_descent {
    int steps;
    bool warm;    /* it goes on from the last estimate */
    int left_out; /* a fold, or -1 */
    int first_stack, end_stack;
    double smoothing;
} vxm_descent;
vxm_status vxm_clear_volumes(const vxm_solver *solver);
vxm_status vxm_descend(const vxm_solver *solver, vxm_descent descent);
/* The weights of all blocks, spread into VXM_COVERAGE. */
vxm_status vxm_cover(const vxm_solver *solver);

/* result.c */
int64_t vxm_finishing_bytes(const vxm_scene *scene, const vxm_level_plan *level);
vxm_status vxm_finish_volume(vxm_solver *solver);

/* motion.c and bending.c: steps towards the current volume. Registering leaves the sums of the poses that it ends at.
 */
typedef enum vxm_bodies { VXM_STACKS, VXM_PACKAGES, VXM_SLICES, VXM_PATCHES } vxm_bodies;
typedef struct vxm_movers {
    vxm_bodies bodies;
    int first_stack, end_stack;
    int fold; /* only its slices move; or -1 */
} vxm_movers;
/* `moved` gets the mean length of the stack's steps. */
vxm_status vxm_step_slices(const vxm_solver *solver, const vxm_movers *movers, int stack, vxm_owner *owner,
                           double *moved);
vxm_status vxm_step_patches(const vxm_solver *solver, const vxm_movers *movers, int stack, vxm_owner *owner,
                            double *moved);
vxm_status vxm_register_bodies(const vxm_solver *solver, vxm_movers movers, int most_steps);
/* Of a piece's blocks, with its intensity set free; and how far to believe it. */
double vxm_settle_fit(const vxm_solver *solver, vxm_fit *fit, int first_block, int end_block);
/* Moves all slices together, so that the template's are on average where its header has them. */
void vxm_anchor(vxm_scene *scene);
/* interleave.c: of the stacks whose packages the user did not give. */
void vxm_find_interleaves(const vxm_solver *solver);
/* rescue.c: after the slices were registered. */
vxm_status vxm_rescue_slices(const vxm_solver *solver, vxm_movers movers);
/* shape.c: bends all patches together. */
vxm_status vxm_straighten(const vxm_solver *solver, vxm_owner *owner);
/* search.c: each stack to the current volume, from several starts. `far` asks for rotations of any size, and tells
 * whether they were tried. */
vxm_status vxm_search_stacks(const vxm_solver *solver, bool *far);

/* intensity.c and weights.c: from the sums of all blocks. */
vxm_status vxm_make_bias_fields(vxm_scene *scene);
double vxm_log_gain_at(const vxm_scene *scene, const vxm_piece *piece, double x, double y);
int64_t vxm_bias_nodes(const vxm_stack *stack);
int64_t vxm_matching_bytes(const vxm_scene *scene, int64_t blocks);
vxm_status vxm_match_intensities(vxm_solver *solver);
/* Over all pixels, by their weights. */
double vxm_mean_log_gain(const vxm_scene *scene, bool with_scales);
/* Makes that 0, or the gains would drift one way and the volume the other. The volume must then be made anew. */
void vxm_centre_gains(vxm_scene *scene);
/* `left_out` says that the volumes were made without the slices that were compared with them. */
void vxm_weigh_pieces(vxm_solver *solver, bool left_out);
double vxm_least_sigma(const vxm_solver *solver);

#endif
