/* An in-core job is for work that iterates over the same few arrays thousands of times, in no order that tiles could
 * follow. The arrays stay whole on the device. If they are too big for the card, the work runs on the CPU; if for the
 * host too, it is refused. After a device's fault it starts again. */
#ifndef VXM_ENGINE_GRAPH_IN_CORE_H
#define VXM_ENGINE_GRAPH_IN_CORE_H

#include "engine/graph/evaluate.h"

enum { VXM_IN_CORE_ARRAYS = 12 };

typedef struct vxm_in_core {
    vxm_owner owner; /* emptied when a try ends */
    vxm_runtime *runtime;
    vxm_buffer *arrays[VXM_IN_CORE_ARRAYS]; /* their contents are undefined at the start */

    /* The engine's. */
    vxm_device *device;
    struct vxm_record *record;
} vxm_in_core;

typedef struct vxm_in_core_job {
    const char *name;
    int64_t bytes[VXM_IN_CORE_ARRAYS]; /* 0 for an array that is not wanted */
    int64_t host_bytes;                /* the most that is still to be taken on the host */
    const char *or_else;               /* ends a refusal */
    vxm_status (*work)(vxm_in_core *core, void *state);
    void *state;
} vxm_in_core_job;

/* Refuses a job that cannot fit, and otherwise puts its plan into the engine's record. */
vxm_status vxm_plan_in_core(struct vxm_engine *engine, const vxm_in_core_job *job);
vxm_status vxm_run_in_core(struct vxm_engine *engine, const vxm_in_core_job *job);

/* The work items count from 0 along x. Each launch sees all that earlier ones wrote. */
vxm_status vxm_in_core_launch(const vxm_in_core *core, vxm_launch launch, int64_t items);
vxm_status vxm_in_core_launch_box(const vxm_in_core *core, vxm_launch launch, int64_t x, int64_t y, int64_t z);
vxm_status vxm_in_core_send(const vxm_in_core *core, vxm_buffer *to, int64_t offset, const void *from, int64_t bytes);
vxm_status vxm_in_core_fetch(const vxm_in_core *core, const vxm_buffer *from, int64_t offset, void *to, int64_t bytes);

#endif
