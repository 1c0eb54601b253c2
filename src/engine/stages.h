/* What each of the five stages does to one tile of a pass. engine/pipeline.c decides when. */
#ifndef VXM_ENGINE_STAGES_H
#define VXM_ENGINE_STAGES_H

#include "engine/pass.h"

/* Gets each tile of a job's roots as dense arrays, in order, on one thread. */
typedef struct vxm_visitor {
    vxm_status (*visit)(void *state, const vxm_box *tile, const void *const *values);
    void *state;
} vxm_visitor;

/* A pass with its buffers. */
typedef struct vxm_flow {
    vxm_engine *engine;
    const vxm_pass *pass;
    vxm_device *device;
    const vxm_visitor *visitor; /* or NULL */
    const vxm_store *visited;   /* the visitor's stores, one for each root */
    vxm_losses *losses;         /* of converting the result on the host */
    struct vxm_step_buffers *buffers;
    vxm_box *regions[VXM_STAGES];
} vxm_flow;

/* Takes the buffers for a flow whose other fields are set. The owner gives them back. */
vxm_status vxm_flow_prepare(vxm_owner *owner, vxm_flow *flow);
bool vxm_flow_has_stage(const vxm_flow *flow, vxm_stage stage);
/* Each stage may run on a thread of its own. Tiles that are in flight together must have different slots. */
vxm_status vxm_flow_run_stage(const vxm_flow *flow, vxm_stage stage, const vxm_box *tile, int slot);

#endif
