/* What each of the five stages does to one tile of a pass. engine/exec/pipeline.c decides when. */
#ifndef VXM_ENGINE_EXEC_STAGES_H
#define VXM_ENGINE_EXEC_STAGES_H

#include "engine/exec/specialise.h"

typedef struct vxm_step_buffers {
    vxm_buffer *of[VXM_ROLES][VXM_RING];
    int64_t table_frame;          /* that the device's table is for; -1 before the first */
    int64_t spectrum_part;        /* likewise */
    vxm_specialised *specialised; /* or NULL */
    char *table;
    char *zeros;
    char *totals;
} vxm_step_buffers;

enum { VXM_TILE_CHANGED = 1, VXM_TILE_UNSETTLED = 2 };

/* A pass with its buffers. */
typedef struct vxm_flow {
    vxm_engine *engine;
    const vxm_pass *pass;
    vxm_device *device;
    /* In an iteration, the tiles that are to run, and for each of those those flags; else NULL. */
    int64_t *awake, awake_count;
    uint8_t *changed;
    bool on_callers_thread; /* all its stages, so that only they can notice a cancellation */
    vxm_step_buffers *buffers;
    vxm_box *regions[VXM_STAGES];
} vxm_flow;

/* Takes the buffers for a flow whose other fields are set. The owner gives them back. */
vxm_status vxm_flow_prepare(vxm_owner *owner, vxm_flow *flow);
/* For a pass that is run many times: pins the scratch volumes in RAM that it moves, so that they need no staging. */
vxm_status vxm_flow_pin(vxm_owner *owner, const vxm_flow *flow);
bool vxm_flow_has_stage(const vxm_flow *flow, vxm_stage stage);
/* Each stage may run on a thread of its own. Tiles, and within each the parts of its taps, are numbered in turn, and
 * VXM_RING may be in flight. */
vxm_status vxm_flow_run_stage(const vxm_flow *flow, vxm_stage stage, const vxm_box *tile, int64_t number);

#endif
