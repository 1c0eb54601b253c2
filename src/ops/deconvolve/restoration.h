/* The deconvolution of one channel, and what its methods share. */
#ifndef VXM_OPS_DECONVOLVE_RESTORATION_H
#define VXM_OPS_DECONVOLVE_RESTORATION_H

#include "ops/convolve/convolution.h"
#include "ops/deconvolve/rules.cl"

typedef enum vxm_method { VXM_RL, VXM_RL_FAST, VXM_RL_TV, VXM_RL_WB, VXM_WIENER, VXM_GOLD, VXM_VAN_CITTERT } vxm_method;

typedef struct vxm_recipe {
    vxm_method method;
    int iterations;
    double tolerance; /* 0 never stops early */
    double background, saturation;
    double lambda;             /* of total variation, or of a Wiener filter */
    double alpha, beta, order; /* of the Wiener-Butterworth filter */
    bool wiener_start;
} vxm_recipe;

/* What is known of one frame. The sums are over its measured voxels. */
typedef struct vxm_frame_state {
    double total, measured;
    double negative, at_limit; /* counts of stored values */
    double misfit, sum;        /* of the current iteration; the second is of the new estimate */
    double fit, best_fit;      /* the last iteration's misfit over the total */
    double scale;              /* that gives the last iteration's estimate the data's total */
    int iterations;            /* that are done */
    bool summed, stopped;
} vxm_frame_state;

typedef struct vxm_restoration {
    vxm_graph *graph;
    const vxm_recipe *recipe;
    vxm_node *image;
    vxm_info info;   /* of the result */
    int64_t channel; /* for messages; -1 if the image is all of the input */
    vxm_pattern psf, flipped;
    vxm_node *data_sums; /* the reduction that fills the frames' first sums */
    vxm_frame_state *frames;
    vxm_curve *curves;
    int64_t curve_count;
    vxm_loop loop;
} vxm_restoration;

/* Adds the reduction of the data, and readies the loop but for its states. */
vxm_status vxm_begin_restoration(vxm_restoration *r);

extern const vxm_kernel vxm_rules_kernel;
int64_t vxm_term_count(const vxm_node *node, const vxm_box *box);

/* One node that applies rules. `inputs` gives the place of each of data, estimate and other among the node's, from 1.
 */
typedef struct vxm_rule_step {
    vxm_restoration *of;
    int inputs[3];
} vxm_rule_step;

/* The node takes the data, the estimate and the other, where they are not NULL, after what `sum` sums, if that is not.
 */
typedef struct vxm_rule_inputs {
    const vxm_convolution *sum;
    vxm_node *summed, *data, *estimate, *other;
} vxm_rule_inputs;
vxm_status vxm_add_rule(vxm_restoration *r, vxm_status (*compute)(vxm_tile_context *), vxm_rule_inputs inputs,
                        const vxm_info *info, vxm_node **node);

/* For `compute`. */
vxm_restoration *vxm_restoration_of(const vxm_tile_context *context);
vxm_frame_state *vxm_frame_of(const vxm_tile_context *context);
/* Whether the frame has stopped, while others of the loop go on. */
/* The `take` of all rules: adds what a tile gave to a sum of vxm_apply_rule. */
vxm_status vxm_take_tile_sum(vxm_node *node, const void *row);
bool vxm_has_stopped(const vxm_tile_context *context);
/* A rule that reads all the node's inputs and writes its values, with the frame's limits. */
rules_params vxm_rule(const vxm_tile_context *context, int rule);
/* With `sum`, adds the terms of the pass's tile to it; a frame's first tile sets it. */
vxm_status vxm_apply_rule(const vxm_tile_context *context, rules_params params, double *sum);
/* Gives the estimate as it is. */
vxm_status vxm_pass_on(const vxm_tile_context *context);

/* The data less their background, with the mean where nothing was measured. */
vxm_status vxm_add_filled_data(vxm_restoration *r, vxm_node **node);

/* The methods. */
vxm_status vxm_lucy(vxm_restoration *r, vxm_node **result);
vxm_status vxm_agard(vxm_restoration *r, vxm_node **result);
/* conj(H) / (|H|^2 + lambda), applied to any volume of the image's size. */
vxm_status vxm_wiener(vxm_restoration *r, vxm_node *volume, vxm_node **result);
/* The taps of the Wiener-Butterworth back-projector, which sum to 1. */
vxm_status vxm_back_projector(vxm_restoration *r, vxm_pattern *taps);

#endif
