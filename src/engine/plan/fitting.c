/* Fitting passes into the budgets: the tables' share, a place for each scratch volume, and what is left for tiles. */
#include "engine/exec/spectrum.h"
#include "engine/plan/planner.h"

#include <math.h>
#include <string.h>

int64_t vxm_device_room(const planner *p)
{
    const int64_t own = p->goal.limits.device_bytes;
    if (p->goal.device->class == VXM_NATIVE_CPU)
        return host_room(p);
    return p->goal.device->shares_host_memory ? VXM_MIN(own, host_room(p) / 2) : own;
}

bool vxm_fits_device(const planner *p, const vxm_node *node, int64_t live)
{
    const vxm_box box = current_box(p, node);
    const int64_t bytes = vxm_box_voxels(&box) * vxm_type_size(node->info.type);
    if (!p->goal.device || p->goal.device->class == VXM_NATIVE_CPU || p->best_place != VXM_ON_DEVICE ||
        node->info.type != vxm_kernel_type(node->info.type))
        return false;
    return bytes <= p->goal.limits.largest_buffer &&
           (double)(live + bytes) <= SCRATCH_SHARE * (double)vxm_device_room(p);
}

/* Gives a batch whose items do not fit the card to the CPU, unless it uses a volume that only the card can reach. */
static bool move_to_host(const planner *p, vxm_pass *pass)
{
    bool batch = false;
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if ((step->from && step->from->place == VXM_ON_DEVICE) || (step->to && step->to->place == VXM_ON_DEVICE))
            return false;
        batch |= step->work && step->work->schedule.indivisible;
    }
    if (!batch || !vxm_pass_transfers(pass))
        return false;
    pass->device = p->goal.cpu;
    vxm_pass_arrange(pass);
    return true;
}

static bool choose_tile(const planner *p, vxm_pass *pass, const vxm_footprint *limits)
{
    if (vxm_pass_choose_tile(pass, limits, p->goal.tile, p->goal.threads))
        return true;
    const vxm_footprint on_host = {limits->host_bytes, limits->host_bytes, limits->host_bytes};
    if (!p->may_use_host || !move_to_host(p, pass) ||
        !vxm_pass_choose_tile(pass, &on_host, p->goal.tile, p->goal.threads))
        return false;
    pass->footprint.device_bytes = 0;
    return true;
}

/* Bytes of new scratch volumes that are not packed, in each place while a pass runs. */
static void count_live(const planner *p, int pass, int before_item, int64_t live[VXM_ON_DISK + 1])
{
    memset(live, 0, (VXM_ON_DISK + 1) * sizeof *live);
    for (int i = 0; i < before_item; i++) {
        const vxm_store *scratch = &p->plan->list.nodes[i]->state->scratch;
        if (is_live(p, i, pass) && !scratch->is_packed)
            live[scratch->place] += vxm_store_bytes(scratch);
    }
}

static int64_t current_bytes(const planner *p, const vxm_node *node)
{
    const vxm_box box = current_box(p, node);
    return vxm_box_voxels(&box) * vxm_type_size(node->info.type);
}

/* The volumes that a loop rotates share a place, which its first state chooses for them all. */
static vxm_place choose_place(const planner *p, int index)
{
    const vxm_node *node = p->plan->list.nodes[index];
    const vxm_loop *loop = node->loop;
    if (is_rotated(node) && node != loop->states[0])
        return loop->states[0]->state->scratch.place;
    const int64_t bytes = current_bytes(p, node);
    const int64_t others = is_rotated(node) ? bytes * loop->state_count : 0;
    int64_t live[VXM_ON_DISK + 1];
    count_live(p, p->items[index].first_pass, index, live);
    vxm_count_arena(p, -1, live);
    if (node->in_body && !loop->end->state->scratch.is_packed)
        live[loop->states[0]->state->scratch.place] += current_bytes(p, loop->end);
    if (vxm_fits_device(p, node, live[VXM_ON_DEVICE] + others))
        return VXM_ON_DEVICE;
    const bool fits_ram = p->best_place <= VXM_IN_RAM &&
                          (double)(live[VXM_IN_RAM] + others + bytes) <= SCRATCH_SHARE * (double)host_room(p);
    return fits_ram || !p->goal.has_disk ? VXM_IN_RAM : VXM_ON_DISK;
}

/* Volumes start in the order of the list, so one that fits when it starts fits for good. */
void vxm_place_scratch(planner *p)
{
    const vxm_plan *plan = p->plan;
    vxm_plan_arena(p);
    for (int i = 0; i < plan->list.count; i++) {
        vxm_node *node = plan->list.nodes[i];
        const vxm_box box = current_box(p, node);
        if (p->items[i].cut && !node->state->scratch.is_packed)
            node->state->scratch = vxm_store_of_scratch(p->runtime, choose_place(p, i), node->info.type, &box);
    }
    if (!plan->arena.device_slabs)
        return;
    int64_t in_ram = 0, live[VXM_ON_DISK + 1];
    for (int pass = 0; pass < plan->pass_count; pass++) {
        count_live(p, pass, plan->list.count, live);
        in_ram = VXM_MAX(in_ram, live[VXM_IN_RAM] + (p->goal.device->shares_host_memory ? live[VXM_ON_DEVICE] : 0));
    }
    vxm_finish_arena(p, in_ram);
}

/* A quarter of the budget, unless even a row for every voxel, twice over for sorting, would take less. */
int64_t vxm_table_share(const planner *p)
{
    enum { RECORD_BYTES = 2048 };
    double most = 0;
    p->plan->table_records = 0;
    for (int i = 0; i < p->plan->list.count; i++) {
        const vxm_node *node = p->plan->list.nodes[i];
        const vxm_box box = current_box(p, node);
        most += 2.0 * node->work.rows.bytes * (double)vxm_box_voxels(&box);
        most = node->work.rows.any_number || (node->work.rows.bytes && node->state->shared) ? INFINITY : most;
        p->plan->table_records += node->work.rows.bytes ? RECORD_BYTES : 0;
    }
    return most ? (int64_t)fmax(fmin(most, (double)p->goal.limits.host_bytes / 4),
                                (double)(VXM_LEAST_TABLE_BYTES + p->plan->table_records))
                : 0;
}

static int weight_of(const vxm_pass *pass)
{
    return 1 + 4 * vxm_fft_steps(pass);
}

bool vxm_choose_tiles(planner *p, int first, int count)
{
    vxm_plan *plan = p->plan;
    int64_t live[VXM_ON_DISK + 1];
    int weights = 0;
    count_live(p, first, plan->list.count, live);
    plan->dense_disk_bytes = VXM_MAX(plan->dense_disk_bytes, live[VXM_ON_DISK]);
    vxm_count_arena(p, first, live);
    live[VXM_IN_RAM] += p->goal.device && p->goal.device->shares_host_memory ? live[VXM_ON_DEVICE] : 0;
    vxm_footprint held = {live[VXM_ON_DEVICE], live[VXM_IN_RAM] + plan->table_bytes, 0};
    for (int i = first; i < first + count; i++)
        weights += weight_of(&plan->passes[i]);
    for (int i = first; i < first + count; i++) {
        vxm_pass *pass = &plan->passes[i];
        const int weight = weight_of(pass);
        vxm_footprint limits = p->goal.limits;
        limits.device_bytes -= held.device_bytes;
        limits.host_bytes -= held.host_bytes;
        if (weights > weight) {
            limits.device_bytes -= limits.device_bytes / weights * (weights - weight);
            limits.host_bytes -= limits.host_bytes / weights * (weights - weight);
        }
        weights -= weight;
        if (!choose_tile(p, pass, &limits))
            return false;
        if (vxm_reads_some_boxes(pass))
            pass->seconds *= VXM_SOME_BOXES;
        plan->seconds += pass->seconds;
        if (pass->stored && pass->stored->state->scratch.place == VXM_IN_RAM)
            plan->seconds += (double)vxm_store_bytes(&pass->stored->state->scratch) / 4e9; /* new pages */
        held.device_bytes += pass->footprint.device_bytes;
        held.host_bytes += pass->footprint.host_bytes;
    }
    plan->peak.device_bytes = VXM_MAX(plan->peak.device_bytes, held.device_bytes);
    plan->peak.host_bytes = VXM_MAX(plan->peak.host_bytes, held.host_bytes);
    plan->disk_bytes = VXM_MAX(plan->disk_bytes, live[VXM_ON_DISK]);
    plan->most_disk_bytes = VXM_MAX(plan->most_disk_bytes, live[VXM_ON_DISK] + vxm_most_arena_on_disk(p, first));
    return true;
}
