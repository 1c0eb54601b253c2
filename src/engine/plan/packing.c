/* Which scratch volumes are packed, and the size of their arena. How well a volume packs is known only once it is
 * computed. So the time is estimated from a guess, and memory is set aside for the worst case as far as it goes. */
#include "engine/plan/planner.h"
#include "engine/storage/packed.h"

#include <math.h>

#define LEAST_ARENA_BYTES VXM_MIB
#define SPARE 1.5 /* RAM that the arena gets before other volumes do, over what it is expected to need */

static bool is_to_keep(const planner *p, const vxm_node *node)
{
    return p->goal.targets[0].keep && node == p->goal.targets[0].roots[0];
}

/* The volumes that a loop rotates have one type and shape, and must be alike in this too. */
bool vxm_may_pack(const planner *p, const vxm_node *node)
{
    const vxm_node *stored = is_rotated(node) ? node->loop->end : node;
    const vxm_box box = current_box(p, node);
    const vxm_type type = node->info.type;
    for (int axis = 0; axis < 3; axis++) {
        if (p->goal.tile[axis] % vxm_brick_side(axis) && p->goal.tile[axis] < vxm_side(&box, axis))
            return false;
    }
    return p->arena_share > 0 && type == vxm_kernel_type(type) && type != VXM_FLOAT32 && vxm_suits_bricks(&box) &&
           !is_to_keep(p, stored) && !stored->work.reads.grain && !stored->work.taps &&
           !(is_rotated(node) && node->loop->states[0]->state->ready);
}

static double expected_bytes_a_voxel(const vxm_node *node)
{
    const vxm_node *stored = is_rotated(node) ? node->loop->end : node;
    const vxm_info *info = &stored->info;
    const double as_image = 0.7 * vxm_type_size(info->type);
    while (stored->info.kind == VXM_LABELS && stored->input_count && !(stored->work.schedule.packed_bytes > 0))
        stored = stored->inputs[0];
    if (stored->work.schedule.packed_bytes > 0)
        return fmin(as_image, stored->work.schedule.packed_bytes);
    return fmin(as_image, info->kind == VXM_MASK ? 0.15 : info->kind == VXM_LABELS ? 0.3 : as_image);
}

static double expected_bytes(const vxm_node *node)
{
    return expected_bytes_a_voxel(node) * (double)vxm_box_voxels(&node->state->scratch.box);
}

static double most_bytes(const vxm_node *node)
{
    return (double)vxm_most_packed_bytes(&node->state->scratch.box, node->info.type);
}

static double live_bytes(const planner *p, int pass, int before_item, double (*bytes_of)(const vxm_node *))
{
    double bytes = 0;
    for (int i = 0; i < before_item; i++) {
        const vxm_node *node = p->plan->list.nodes[i];
        bytes += is_live(p, i, pass) && node->state->scratch.is_packed ? bytes_of(node) : 0;
    }
    return bytes;
}

static double peak_bytes(const planner *p, double (*bytes_of)(const vxm_node *))
{
    double peak = 0;
    for (int pass = 0; pass < p->plan->pass_count; pass++)
        peak = fmax(peak, live_bytes(p, pass, p->plan->list.count, bytes_of));
    return peak;
}

static double device_bytes(const vxm_arena_layout *arena)
{
    return (double)(arena->device_slabs * vxm_slab_bytes(arena));
}

static double ram_bytes(const vxm_arena_layout *arena)
{
    return (double)(arena->ram_slabs * vxm_slab_bytes(arena));
}

/* Of the host's share for scratch volumes. The CPU's own pages are in RAM already, so it gets no further ones. */
static void give_ram(planner *p, double wanted, int64_t others)
{
    vxm_arena_layout *arena = &p->plan->arena;
    const double room = SCRATCH_SHARE * (double)host_room(p) - (double)others -
                        (p->goal.device->shares_host_memory ? device_bytes(arena) : 0);
    const double slab = (double)vxm_slab_bytes(arena);
    if (p->goal.device->class != VXM_NATIVE_CPU)
        arena->ram_slabs = (int64_t)fmax(fmin(ceil(wanted / slab), room / slab), (double)arena->ram_slabs);
}

void vxm_plan_arena(planner *p)
{
    vxm_plan *plan = p->plan;
    plan->arena = (vxm_arena_layout){0};
    const double room = p->arena_share * (double)(p->arena_share > 0 ? vxm_device_room(p) : 0);
    const bool has_room = room >= LEAST_ARENA_BYTES && p->goal.limits.largest_buffer >= LEAST_ARENA_BYTES;
    for (int i = 0; i < plan->list.count; i++) {
        vxm_node *node = plan->list.nodes[i];
        const vxm_box box = current_box(p, node);
        if (!p->items[i].cut)
            continue;
        node->state->scratch = vxm_store_of_scratch(p->runtime, VXM_ON_DEVICE, node->info.type, &box);
        node->state->scratch.is_packed = has_room && vxm_may_pack(p, node);
    }
    const double most = has_room ? peak_bytes(p, most_bytes) : 0;
    if (most == 0)
        return;
    plan->arena = vxm_lay_out_arena((int64_t)fmin(room, most * 9 / 8), p->goal.limits.largest_buffer);
    give_ram(p, fmin(SPARE * peak_bytes(p, expected_bytes), most) - device_bytes(&plan->arena), 0);
}

/* Each volume takes the nearest pages that the earlier ones leave. Those that a loop rotates share alike. */
static void guess_places(planner *p, int index)
{
    const vxm_plan *plan = p->plan;
    vxm_node *node = plan->list.nodes[index];
    float *expected = node->state->scratch.expected;
    if (is_rotated(node) && node != node->loop->states[0]) {
        for (int place = 0; place <= VXM_ON_DISK; place++)
            expected[place] = node->loop->states[0]->state->scratch.expected[place];
        return;
    }
    double room[] = {device_bytes(&plan->arena), ram_bytes(&plan->arena), INFINITY};
    for (int i = 0; i < index; i++) {
        const vxm_store *other = &plan->list.nodes[i]->state->scratch;
        for (int place = 0; place < VXM_ON_DISK && is_live(p, i, p->items[index].first_pass); place++)
            room[place] -= other->expected[place] * (double)vxm_box_voxels(&other->box);
    }
    const double voxels =
        (double)vxm_box_voxels(&node->state->scratch.box) * (is_rotated(node) ? 1 + node->loop->state_count : 1);
    double rest = expected_bytes_a_voxel(node);
    for (int place = 0; place <= VXM_ON_DISK; place++) {
        const double here = fmin(rest, fmax(room[place], 0) / voxels);
        expected[place] = (float)here;
        rest -= here;
    }
}

void vxm_finish_arena(planner *p, int64_t others_in_ram)
{
    give_ram(p, peak_bytes(p, most_bytes) - device_bytes(&p->plan->arena), others_in_ram);
    for (int i = 0; i < p->plan->list.count; i++) {
        if (p->items[i].cut && p->plan->list.nodes[i]->state->scratch.is_packed)
            guess_places(p, i);
    }
}

static double index_bytes(const vxm_node *node)
{
    return (double)vxm_brick_index_bytes(&node->state->scratch.box);
}

static double expected_on_disk(const vxm_node *node)
{
    return node->state->scratch.expected[VXM_ON_DISK] * (double)vxm_box_voxels(&node->state->scratch.box);
}

/* With a negative pass, it is what the arena holds whenever it has a volume. */
void vxm_count_arena(const planner *p, int pass, int64_t live[VXM_ON_DISK + 1])
{
    const vxm_arena_layout *arena = &p->plan->arena;
    const int count = p->plan->list.count;
    const double indexes = arena->device_slabs && pass >= 0 ? live_bytes(p, pass, count, index_bytes) : 0;
    if (!arena->device_slabs || (pass >= 0 && indexes == 0))
        return;
    const int64_t own = (int64_t)device_bytes(arena) + arena->transfer_bytes + arena->list_bytes;
    live[p->goal.device->class == VXM_NATIVE_CPU ? VXM_IN_RAM : VXM_ON_DEVICE] += own;
    live[VXM_IN_RAM] += (int64_t)(ram_bytes(arena) + indexes) + vxm_packing_host_bytes(arena);
    live[VXM_ON_DISK] += pass >= 0 ? (int64_t)live_bytes(p, pass, count, expected_on_disk) : 0;
}

/* Beyond what is expected there. */
int64_t vxm_most_arena_on_disk(const planner *p, int pass)
{
    const vxm_arena_layout *arena = &p->plan->arena;
    const int count = p->plan->list.count;
    if (!arena->device_slabs)
        return 0;
    return (int64_t)fmax(live_bytes(p, pass, count, most_bytes) - device_bytes(arena) - ram_bytes(arena) -
                             live_bytes(p, pass, count, expected_on_disk),
                         0);
}
