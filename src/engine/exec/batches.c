/* How many time points a job takes at a time, and the goal that the planner is given for one such batch. */
#include "engine/exec/run.h"

#include <math.h>
#include <string.h>

#define BATCH_BYTES (256 * VXM_MIB)

/* Every volume must have all of them, or one that serves all. */
bool vxm_mixes_frames(const vxm_node *node, int axis, int64_t all)
{
    const int64_t own = node->info.size[axis];
    bool mixes =
        (axis == VXM_T ? node->work.schedule.series : node->work.schedule.all_channels) || (own != 1 && own != all);
    for (int i = 0; i < node->input_count; i++)
        mixes |= node->inputs[i]->info.size[axis] != 1 && node->inputs[i]->info.size[axis] != own;
    return mixes;
}

void vxm_choose_batch(vxm_run *run)
{
    const int64_t budget = VXM_MIN(run->engine->record.host_budget, run->device_budget);
    int64_t each = 1;
    bool together = run->is_shared;
    run->times = (vxm_span){run->targets[0].box.first[VXM_T], 0, 0};
    for (vxm_target *target = run->targets; target < run->targets + run->target_count; target++) {
        run->times.first = VXM_MIN(run->times.first, target->box.first[VXM_T]);
        run->times.end = VXM_MAX(run->times.end, target->box.end[VXM_T]);
        run->times.all = VXM_MAX(run->times.all, target->roots[0]->info.size[VXM_T]);
        together |= target->keep || (vxm_writer_of(target) && vxm_writer_of(target)->channels_slowest);
    }
    for (int i = 0; i < run->all->count; i++) {
        const vxm_info *info = &run->all->nodes[i]->info;
        together |= vxm_mixes_frames(run->all->nodes[i], VXM_T, run->times.all);
        each = VXM_MAX(each, vxm_info_voxels(info) / info->size[VXM_T] * (int64_t)sizeof(float));
    }
    run->batch_size = together ? run->times.all : VXM_MAX(VXM_MIN(BATCH_BYTES, budget / 8) / each, 1);
    run->times.all = together ? 0 : run->times.all;
}

/* What earlier dry runs would have kept. */
static void add_promised(const vxm_engine *engine, vxm_footprint *held)
{
    for (const vxm_node *node = engine->kept; node; node = node->state->next_kept) {
        const vxm_store *store = &node->state->scratch;
        const int64_t bytes = store->buffer || store->place == VXM_ON_DISK ? 0 : vxm_store_bytes(store);
        held->device_bytes += store->place == VXM_ON_DEVICE ? bytes : 0;
        held->host_bytes += store->place == VXM_IN_RAM || engine->chosen.shares_host_memory ? bytes : 0;
    }
}

static vxm_footprint count_held(const vxm_run *run)
{
    const vxm_engine *engine = run->engine;
    const bool apart = run->needs_device && engine->device && engine->device != engine->cpu;
    vxm_footprint held = {apart ? engine->device->in_use[VXM_DEVICE_MEMORY] : 0, run->host_bytes_before, 0};
    for (int i = 0; i < run->all->count; i++) {
        const vxm_node *node = run->all->nodes[i];
        if (node->state->ready && !node->state->kept && !vxm_is_reduction(node) &&
            node->state->scratch.place == VXM_IN_RAM)
            held.host_bytes += vxm_store_bytes(&node->state->scratch);
    }
    add_promised(engine, &held);
    return held;
}

static vxm_status plan_within(vxm_run *run, vxm_owner *owner, const vxm_span *batch, const vxm_footprint *held,
                              vxm_plan **plan)
{
    vxm_engine *engine = run->engine;
    const vxm_goal goal = {.target_count = run->target_count,
                           .targets = run->targets,
                           .batch = *batch,
                           .channels = run->channels,
                           .by_boxes = run->by_boxes,
                           .device = run->needs_device ? &engine->chosen : NULL,
                           .cpu = &engine->cpu->info,
                           .limits = {run->device_budget - held->device_bytes,
                                      engine->record.host_budget - held->host_bytes, engine->chosen.largest_buffer},
                           .tile = engine->settings.tile,
                           .threads = run->runtime->threads,
                           .variants = engine->settings.variants,
                           .has_disk = !run->scratch_disk.in_memory,
                           .may_pack = !run->unpacked};
    return vxm_plan_goal(owner, &goal, held, plan);
}

double vxm_estimate_run(vxm_run *run)
{
    vxm_owner owner = {.runtime = run->runtime};
    vxm_plan *plan;
    run->device_budget = vxm_engine_device_budget(run->engine);
    run->host_bytes_before = vxm_engine_host_in_use(run->engine);
    vxm_choose_batch(run);
    const vxm_footprint held = count_held(run);
    const vxm_span batch = {run->times.first, VXM_MIN(run->times.first + run->batch_size, run->times.end),
                            run->times.all};
    const double seconds = plan_within(run, &owner, &batch, &held, &plan) == VXM_OK ? plan->seconds : INFINITY;
    vxm_empty(&owner);
    if (run->runtime->status == VXM_ERROR_SPACE)
        vxm_clear_error(run->runtime);
    return seconds * (double)vxm_divide_up(run->times.end - run->times.first, run->batch_size);
}

vxm_status vxm_plan_batch(vxm_run *run, vxm_owner *owner, const vxm_span *batch, vxm_plan **plan)
{
    vxm_engine *engine = run->engine;
    vxm_record *record = &engine->record;
    const vxm_footprint held = count_held(run);
    const bool on_host = !run->needs_device || engine->chosen.shares_host_memory;
    record->device_budget = VXM_MIN(run->device_budget, on_host ? record->host_budget : INT64_MAX);
    memcpy(record->device, run->needs_device ? engine->chosen.name : "cpu",
           run->needs_device ? sizeof record->device : sizeof "cpu");
    VXM_TRY(plan_within(run, owner, batch, &held, plan));
    run->planned_device_bytes = held.device_bytes + (*plan)->peak.device_bytes;
    run->planned_host_bytes = held.host_bytes + (*plan)->peak.host_bytes;
    for (int i = 0; i < (*plan)->list.count; i++)
        (*plan)->list.nodes[i]->state->ran |= !(*plan)->list.nodes[i]->state->kept;
    if (!run->dry_run)
        vxm_engine_claim(engine, run->planned_host_bytes, run->planned_device_bytes);
    if (batch->first == run->times.first)
        vxm_record_plan(run, *plan, &held);
    return run->started ? VXM_OK : vxm_check_disks(run, *plan);
}
