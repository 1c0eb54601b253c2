/* The regions and buffers of a pass. The planner counts, and the pipeline allocates, from the same answers. */
#include "engine/plan/pass.h"

#include "device/cpu.h"
#include "engine/exec/spectrum.h"

#include <string.h>

bool vxm_pass_transfers(const vxm_pass *pass)
{
    return pass->device && pass->device->class != VXM_NATIVE_CPU;
}

void vxm_pass_arrange(vxm_pass *pass)
{
    const vxm_place reachable = vxm_pass_transfers(pass) ? VXM_ON_DEVICE : VXM_IN_RAM;
    pass->parts = 1;
    vxm_pass_fuse(pass);
    for (int i = 0; i < pass->step_count; i++) {
        vxm_step *step = &pass->steps[i];
        const vxm_store *store = step->from ? step->from : step->to;
        step->packed = store && store->is_packed;
        step->in_place =
            pass->device && store && !step->packed && store->place == reachable && store->type == step->node->info.type;
        step->direct = !pass->device && step->from && step->to && step->from->place == VXM_IN_RAM &&
                       step->to->place == VXM_IN_RAM && step->from->type == step->node->info.type &&
                       step->to->type == step->from->type;
        step->in_place |= step->direct;
        step->temporary = -1;
        step->last_use = i;
        if (vxm_has_taps(step))
            memcpy(step->part, step->work->taps->size, sizeof step->part);
        for (int input = 0; input < step->input_count; input++) {
            int *last_use = &pass->steps[step->inputs[input]].last_use;
            *last_use = VXM_MAX(*last_use, VXM_MAX(i, step->fused_into));
        }
    }
    /* A temporary is named by the first step that uses it, and is free again after its holder's last use. */
    for (int i = 0; i < pass->step_count; i++) {
        vxm_step *step = &pass->steps[i];
        if (((step->from || step->to) && !step->packed) || vxm_is_reduction(step->node) || step->fused_into >= 0)
            continue;
        step->temporary = i;
        for (int first = 0; first < i && step->temporary == i; first++) {
            bool free = pass->steps[first].temporary == first;
            for (int other = first; other < i && free; other++)
                free = pass->steps[other].temporary != first || pass->steps[other].last_use < i;
            step->temporary = free ? first : i;
        }
    }
}

int vxm_pass_iterations(const vxm_pass *pass)
{
    return pass->stored && pass->stored->in_body ? pass->stored->loop->most_iterations : 1;
}

int vxm_pass_sweeps(const vxm_pass *pass)
{
    enum { FEW_SWEEPS = 3 };
    if (!pass->stored || !pass->stored->work.schedule.iterates || pass->tiles == vxm_box_frames(&pass->box))
        return 1;
    return VXM_MAX(pass->stored->work.schedule.sweeps, FEW_SWEEPS);
}

static vxm_box step_need(const vxm_step *step, int input, const vxm_box *box, int64_t part, bool largest)
{
    if (step->work != &step->node->work)
        return *box;
    vxm_box wide = *box;
    if (step->work->taps && input == 0) {
        const vxm_box taps = vxm_taps_part(step, part);
        for (int axis = 0; axis < 3; axis++) {
            wide.first[axis] += taps.first[axis];
            wide.end[axis] += taps.end[axis] - 1;
        }
    }
    return vxm_node_need(step->node, input, &wide, largest);
}

vxm_box vxm_step_need(const vxm_step *step, int input, const vxm_box *box, int64_t part)
{
    return step_need(step, input, box, part, false);
}

/* A later step may want only a part of an item. */
static void widen_to_items(const vxm_node *node, vxm_box *region)
{
    for (int axis = 0; axis < 3; axis++) {
        region->first[axis] = node->work.reads.whole[axis] ? 0 : region->first[axis];
        region->end[axis] = node->work.reads.whole[axis] ? node->info.size[axis] : region->end[axis];
    }
}

/* With no `regions`, the largest ones go into the steps. */
void vxm_pass_regions(const vxm_pass *pass, const vxm_box *tile, int64_t part, vxm_box *regions)
{
#define REGION(i) (regions ? &regions[i] : &pass->steps[i].region)
    for (int i = 0; i < pass->step_count; i++)
        *REGION(i) = pass->steps[i].to || vxm_is_reduction(pass->steps[i].node) ? *tile : (vxm_box){0};
    for (int i = pass->step_count - 1; i >= 0; i--) {
        const vxm_step *step = &pass->steps[i];
        if (step->work && step->work->schedule.indivisible && !step->to)
            widen_to_items(step->node, REGION(i));
        for (int input = 0; input < step->input_count; input++) {
            const vxm_box need = step_need(step, input, REGION(i), part, !regions);
            *REGION(step->inputs[input]) = vxm_box_union(REGION(step->inputs[input]), &need);
        }
    }
}

static int64_t grid_words(const vxm_step *step)
{
    return vxm_has_taps(step) ? vxm_step_shape(step).floats : 0;
}

static int64_t workspace_bytes(const vxm_pass *pass, bool mirror)
{
    int64_t words = 0;
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        const vxm_work *work = step->work;
        if (!work || !work->workspace.words || (mirror && !work->workspace.mirrored))
            continue;
        int64_t (*size_of)(const vxm_node *, const vxm_box *) = work->workspace.words;
        if (mirror && work->workspace.mirror_words)
            size_of = work->workspace.mirror_words;
        else if (!mirror && work->workspace.cpu_words && !vxm_pass_transfers(pass))
            size_of = work->workspace.cpu_words;
        words = VXM_MAX(words, grid_words(step) + size_of(step->node, &step->region));
    }
    return words * (int64_t)sizeof(uint32_t);
}

static int64_t step_bytes(const vxm_step *step)
{
    return step->voxels * vxm_type_size(step->node->info.type);
}

static vxm_need working_need(const vxm_pass *pass, int index, int ring)
{
    const vxm_step *step = &pass->steps[index];
    vxm_need need = {step_bytes(step), 0, pass->device ? VXM_OF_DEVICE : VXM_OF_HOST};
    if ((step->from || step->to) && !step->packed)
        need.copies = step->in_place ? 0 : ring;
    else
        need.copies = step->temporary == index;
    for (int i = index; i < pass->step_count && step->temporary == index; i++) {
        if (pass->steps[i].temporary == index)
            need.bytes = VXM_MAX(need.bytes, step_bytes(&pass->steps[i]));
    }
    return need;
}

/* A step that only copies on the host both reads and writes, and may convert on either side. */
static int64_t as_stored_bytes(const vxm_step *step)
{
    const vxm_type type = step->node->info.type;
    const int from = step->from && step->from->type != type ? vxm_type_size(step->from->type) : 0;
    const int to = step->to && step->to->type != type ? vxm_type_size(step->to->type) : 0;
    return step->voxels * VXM_MAX(from, to);
}

vxm_need vxm_pass_need(const vxm_pass *pass, int index, vxm_step_role role)
{
    const vxm_step *step = &pass->steps[index];
    const int ring = (int)VXM_MIN(step->to ? pass->tiles : pass->tiles * pass->parts, VXM_RING);
    const bool crosses = (step->from || step->to) && !step->in_place && !step->packed && vxm_pass_transfers(pass);
    const int64_t table = step->work && !vxm_takes_formula(pass, step) ? step->work->constants.bytes : 0;
    const int64_t partial = step->work ? step->work->reduce.partial_bytes : 0;
    switch (role) {
    case VXM_AS_STORED:
        return (vxm_need){as_stored_bytes(step), as_stored_bytes(step) ? 1 + (step->from && step->to) : 0, VXM_OF_HOST};
    case VXM_STAGED:
        return (vxm_need){step_bytes(step), crosses ? ring : 0, VXM_OF_STAGING};
    case VXM_WORKING:
        return working_need(pass, index, ring);
    case VXM_CONSTANTS:
        return (vxm_need){table, table > 0, VXM_OF_DEVICE};
    case VXM_PARTIAL:
        return (vxm_need){partial, partial ? ring : 0, VXM_OF_DEVICE};
    case VXM_PARTIAL_STAGED:
        return (vxm_need){partial, partial && vxm_pass_transfers(pass) ? ring : 0, VXM_OF_HOST};
    case VXM_SPECTRUM: {
        const int64_t bytes = grid_words(step) * (int64_t)sizeof(float);
        return (vxm_need){bytes, bytes > 0, VXM_OF_DEVICE};
    }
    default: {
        const int64_t bytes = index == 0 ? workspace_bytes(pass, role == VXM_MIRROR) : 0;
        return (vxm_need){bytes, bytes > 0, role == VXM_MIRROR ? VXM_OF_HOST : VXM_OF_DEVICE};
    }
    }
}

static int64_t store_workspace(const vxm_store *store, int64_t voxels)
{
    return store ? store->access.workspace_bytes + store->access.box_copies * voxels * vxm_type_size(store->type) : 0;
}

/* The libraries' own memory, and a part of the taps on its way. */
static void add_fft(const vxm_pass *pass, const vxm_step *step, int threads, vxm_footprint *sum)
{
    const vxm_fft_shape shape = vxm_step_shape(step);
    const bool on_cpu = !vxm_pass_transfers(pass);
    const int64_t extra = vxm_fft_extra_bytes(&shape, on_cpu);
    sum->device_bytes += on_cpu ? 0 : extra;
    sum->host_bytes += extra * (on_cpu ? threads : 1);
    if (pass->parts > 1)
        sum->host_bytes += step->part[0] * step->part[1] * step->part[2] * (int64_t)sizeof(float);
}

static vxm_footprint footprint_of(const vxm_pass *pass, int threads)
{
    enum { BOOKKEEPING = 1024 }; /* for each step's records and buffer headers */
    enum { KERNEL_TEXT = 256 * 1024, LISTS_OF_TILES = 2 * (sizeof(int64_t) + sizeof(bool)) };
    vxm_footprint sum = {0};
    int64_t workspace = 0;
    for (int i = 0; i < pass->step_count; i++) {
        const vxm_step *step = &pass->steps[i];
        for (vxm_step_role role = 0; role < VXM_ROLES; role++) {
            const vxm_need need = vxm_pass_need(pass, i, role);
            if (need.copies == 0)
                continue;
            if (need.memory == VXM_OF_DEVICE)
                sum.device_bytes += need.bytes * need.copies;
            if (need.memory != VXM_OF_DEVICE || pass->device->shares_host_memory)
                sum.host_bytes += need.bytes * need.copies;
            if (need.memory != VXM_OF_HOST)
                sum.largest_buffer = VXM_MAX(sum.largest_buffer, need.bytes);
            sum.host_bytes += (int64_t)BOOKKEEPING * need.copies;
        }
        sum.host_bytes +=
            BOOKKEEPING + store_workspace(step->from, step->voxels) + store_workspace(step->to, step->voxels);
        if (!step->work)
            continue;
        if (vxm_takes_formula(pass, step) || (step->work->specialise && pass->specialises))
            sum.host_bytes += step->fused_into < 0 ? KERNEL_TEXT : 0;
        if (step->work->taps)
            add_fft(pass, step, threads, &sum);
        sum.host_bytes += step->work->schedule.iterates ? LISTS_OF_TILES * pass->tiles : 0;
        sum.host_bytes += step->work->constants.bytes + step->work->reduce.partial_bytes +
                          step->work->reduce.total_bytes * (step->work->schedule.series ? pass->size[VXM_C] : 1);
        if (!vxm_pass_transfers(pass))
            workspace = VXM_MAX(workspace, vxm_cpu_workspace_bytes(step->work->kernel, step->work->params));
    }
    sum.host_bytes += workspace * threads;
    return sum;
}

void vxm_pass_set_tile(vxm_pass *pass, const int64_t tile[VXM_AXES], int threads)
{
    vxm_box middle;
    for (int axis = 0; axis < VXM_AXES; axis++) {
        middle.first[axis] = (pass->size[axis] - tile[axis]) / 2;
        middle.end[axis] = middle.first[axis] + tile[axis];
    }
    memmove(pass->tile, tile, sizeof pass->tile);
    pass->tiles = vxm_box_pieces(&pass->box, tile);
    vxm_pass_regions(pass, &middle, 0, NULL);
    for (int i = 0; i < pass->step_count; i++)
        pass->steps[i].voxels = vxm_box_voxels(&pass->steps[i].region);
    pass->footprint = footprint_of(pass, threads);
}
