/* What the host tells a sweep, and how neighbourhood kernels treat the border. Compiled as C11 and as OpenCL C. */
#ifndef VXM_KERNELS_SWEEP_PARAMS_H
#define VXM_KERNELS_SWEEP_PARAMS_H

#include "device/tile.h"

/* For a b c d: a a|a b c d; b a|a b c d; c b|a b c d; 0 0|a b c d. */
enum { VXM_BORDER_NEAREST, VXM_BORDER_REFLECT, VXM_BORDER_MIRROR, VXM_BORDER_ZERO };

/* Tuned variants take this many outputs along a line at once, and tables of weights are padded to a multiple of it. */
#define VXM_STRIP 16
/* Up to this many taps along x, one kernel does that axis and the one before. */
#define VXM_MOST_FUSED_TAPS 33
/* Up to this many taps, a fold that takes no weights goes tap by tap; beyond, in blocks (kernels/sweep/blocks.cl). */
#define VXM_MOST_DIRECT_TAPS (VXM_STRIP + 1)

/* A sweep folds a window along y or z, and then one along x. No taps skips that axis. */
typedef struct vxm_sweep_params {
    int32_t axis;
    int32_t taps;
    int32_t x_taps;
    int32_t x_weights; /* where they start in the table */
    int32_t border;
    uint32_t flip; /* all ones turns a minimum into a maximum */
    float divisor; /* of a sum; 0 for none */
} vxm_sweep_params;

#endif
