/* A pass: steps that run one after another on each tile, from stores to stores. */
#ifndef VXM_ENGINE_PLAN_PASS_H
#define VXM_ENGINE_PLAN_PASS_H

#include "engine/engine.h"
#include "engine/plan/target.h"

/* Buffers that cross between stages come in pairs, so that one is filled while the other is drained. */
enum { VXM_RING = 2 };

typedef struct vxm_step {
    vxm_node *node;
    const vxm_work *work; /* NULL in a leaf; the engine's own in a copy */
    int space; /* steps that share one have regions around the same box; 0 is the tile's, and each `need` starts another
                */
    int input_count;
    int inputs[VXM_MAX_INPUTS]; /* earlier steps */
    const vxm_store *from;      /* of a leaf */
    const vxm_store *to;        /* where the result leaves the pass; or NULL */
    bool direct;                /* it is copied from RAM to RAM with no buffer between */
    bool in_place;              /* kernels use that store directly */
    bool packed;                /* kernels unpack it from that store into a temporary, or pack it from one */
    int temporary;              /* which of the pass's temporaries holds a result that stays inside; or -1 */
    int last_use;
    int fused_into; /* the step whose kernel computes it too; or -1 */
    /* Of a step with a formula in a pass that specialises, and of all that is fused into it. */
    struct {
        int kernels, inputs, constants;
    } fusion;
    int64_t voxels;         /* the most that any tile needs */
    vxm_box region;         /* as large as any that a tile needs */
    int64_t part[VXM_AXES]; /* how many of its taps it takes at a time */
} vxm_step;

/* What a pass holds at once. */
typedef struct vxm_footprint {
    int64_t device_bytes, host_bytes, largest_buffer;
} vxm_footprint;

typedef struct vxm_pass {
    vxm_step *steps;
    int step_count;
    vxm_node *stored;              /* the node whose scratch volume it fills; or NULL */
    vxm_node *reduced;             /* the reduction that it does; or NULL */
    vxm_target *target;            /* that it fills, instead of either; or NULL */
    const vxm_device_info *device; /* NULL if it only copies on the host */
    bool specialises;              /* it is large enough to repay compiling kernels for it alone, on a GPU */
    vxm_box box;
    int64_t size[VXM_AXES]; /* of the volume that the box is part of */

    int64_t tile[VXM_AXES];
    int64_t tiles;
    int64_t parts; /* of the stored node's taps; each tile goes through the pipeline once for each */
    vxm_footprint footprint;
    double seconds; /* an estimate, to compare plans and to show progress; of all iterations in a loop */
    double work;    /* the time of all stages for all tiles, were none to overlap */
    double waste;   /* the most that any step or read is repeated */
} vxm_pass;

/* Whether the pass's tiles cross a bus. */
bool vxm_pass_transfers(const vxm_pass *pass);
/* engine/plan/fusion.c: sets each step's `fused_into`. */
void vxm_pass_fuse(vxm_pass *pass);
/* Whether the step is computed from its formula, and so needs no table. */
bool vxm_takes_formula(const vxm_pass *pass, const vxm_step *step);
/* Settles which stores are used in place and which steps share a temporary. */
void vxm_pass_arrange(vxm_pass *pass);
/* How often it runs, at most. */
int vxm_pass_iterations(const vxm_pass *pass);
/* How often a map that iterates is likely to run each tile. 1 for any other pass. */
int vxm_pass_sweeps(const vxm_pass *pass);
vxm_box vxm_step_need(const vxm_step *step, int input, const vxm_box *box, int64_t part);
/* The box of each step for one tile. */
void vxm_pass_regions(const vxm_pass *pass, const vxm_box *tile, int64_t part, vxm_box *regions);

/* The buffers of one step, for the pass's tile size. */
typedef enum vxm_step_role {
    VXM_AS_STORED, /* on the host, in the store's type, where that differs */
    VXM_STAGED,    /* on the host, on its way over the bus */
    VXM_WORKING,   /* what kernels use; in a pass without kernels, what is read and written */
    VXM_CONSTANTS,
    VXM_PARTIAL,
    VXM_PARTIAL_STAGED,
    VXM_SPECTRUM,
    VXM_WORKSPACE, /* the first step holds it for all */
    VXM_MIRROR,
    VXM_ROLES
} vxm_step_role;

typedef struct vxm_need {
    int64_t bytes;
    int copies; /* 0 if the step has no such buffer, or shares an earlier step's */
    enum { VXM_OF_HOST, VXM_OF_STAGING, VXM_OF_DEVICE } memory;
} vxm_need;

vxm_need vxm_pass_need(const vxm_pass *pass, int step, vxm_step_role role);
/* Sets the tile size, and all that follows from it but the estimates. */
void vxm_pass_set_tile(vxm_pass *pass, const int64_t tile[VXM_AXES], int threads);

void vxm_pass_estimate(vxm_pass *pass, int threads);
/* Adds the bytes that the pass should read, upload, download and write, `times` over. */
void vxm_pass_traffic(const vxm_pass *pass, double times, int64_t bytes[VXM_STAGES]);

/* Chooses the fastest tile size within the limits, no larger than `asked` if that is set. False if there is none. */
bool vxm_pass_choose_tile(vxm_pass *pass, const vxm_footprint *limits, const int64_t asked[3], int threads);

#endif
