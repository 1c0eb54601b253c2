/* Giving a pass its buffers. */
#include "engine/exec/stages.h"

#include <string.h>

#define LEAST_PINNED_BYTES VXM_MIB /* such a volume has its pages to itself */

static vxm_status take_buffers(vxm_owner *owner, const vxm_flow *flow, int index, vxm_step_role role)
{
    const vxm_need need = vxm_pass_need(flow->pass, index, role);
    vxm_device *device = need.memory == VXM_OF_HOST ? flow->engine->cpu : flow->device;
    vxm_buffer **ring = flow->buffers[index].of[role];
    for (int copy = 0; copy < need.copies; copy++) {
        VXM_TRY(vxm_buffer_take(device, need.memory == VXM_OF_DEVICE ? VXM_DEVICE_MEMORY : VXM_STAGING_MEMORY,
                                need.bytes, &ring[copy]));
        VXM_TRY(vxm_defer(owner, vxm_buffer_give_back, ring[copy]));
    }
    for (int copy = need.copies; copy < VXM_RING; copy++)
        ring[copy] = ring[0];
    return VXM_OK;
}

vxm_status vxm_flow_prepare(vxm_owner *owner, vxm_flow *flow)
{
    const vxm_pass *pass = flow->pass;
    VXM_NEW(owner, flow->buffers, pass->step_count);
    for (int stage = 0; stage < VXM_STAGES; stage++)
        VXM_NEW(owner, flow->regions[stage], pass->step_count);
    for (int i = 0; i < pass->step_count; i++) {
        const vxm_step *step = &pass->steps[i];
        vxm_step_buffers *own = &flow->buffers[i];
        for (vxm_step_role role = 0; role < VXM_ROLES; role++)
            VXM_TRY(take_buffers(owner, flow, i, role));
        if (step->temporary >= 0)
            memmove(own->of[VXM_WORKING], flow->buffers[step->temporary].of[VXM_WORKING], sizeof own->of[VXM_WORKING]);
        VXM_TRY(vxm_specialise(owner, pass, i, &own->specialised));
        own->table_frame = own->spectrum_part = -1;
        if (step->work && step->work->constants.fill)
            VXM_NEW(owner, own->table, step->work->constants.bytes);
        if (step->work && step->work->reduce.partial_bytes) {
            VXM_NEW(owner, own->zeros, step->work->reduce.partial_bytes);
            VXM_NEW(owner, own->totals,
                    step->work->reduce.total_bytes * (step->work->schedule.series ? pass->size[VXM_C] : 1));
        }
    }
    return VXM_OK;
}

vxm_status vxm_flow_pin(vxm_owner *owner, const vxm_flow *flow)
{
    const vxm_pass *pass = flow->pass;
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        const vxm_store *store = step->from ? step->from : step->to;
        if (store == &step->node->state->scratch && store->place == VXM_IN_RAM &&
            vxm_store_bytes(store) >= LEAST_PINNED_BYTES)
            VXM_TRY(vxm_pin(flow->device, owner, store->buffer));
    }
    return VXM_OK;
}
