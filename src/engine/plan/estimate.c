/* The time that a pass takes with its tile size. The rates are round figures for ordinary hardware: they only have to
 * rank the planner's choices, and no result depends on them. */
#include "base/elementary.h"
#include "engine/exec/spectrum.h"
#include "engine/storage/packed.h"

#include <math.h>

#define BUS_RATE 2e10
#define PINNING_RATE 2e9
#define REUSES 32       /* of a small pinned buffer, by jobs that repeat */
#define PAGING_RATE 2e9 /* of new memory, for each of up to eight threads */
#define TILE_SECONDS 1e-4
#define LONG_TILE_SECONDS 0.3
#define LAUNCH_SECONDS 2e-5
#define FFT_COST 250 /* operations for each point of a convolution */
#define FFT_LAUNCHES 10
#define MEMORY_RATE 8e9
#define DISK_RATE 1e9

/* Stretches of consecutive voxels in a box of the store. */
static double rows_of(const vxm_box *box, const vxm_store *store)
{
    if (vxm_side(box, VXM_X) < vxm_side(&store->box, VXM_X))
        return (double)vxm_side(box, VXM_Y) * (double)vxm_side(box, VXM_Z);
    return vxm_side(box, VXM_Y) < vxm_side(&store->box, VXM_Y) ? (double)vxm_side(box, VXM_Z) : 1;
}

/* How many times over the voxels of a step are decoded, because chunks are decoded whole. */
static double overreach(const vxm_pass *pass, const vxm_step *step, const vxm_store *store)
{
    double ratio = 1;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t chunk = store->access.chunk[axis];
        const int64_t side = vxm_side(&step->region, axis);
        const bool aligned = side == pass->tile[axis] && (side % chunk == 0 || chunk % side == 0);
        const int64_t decoded = aligned ? vxm_round_up(side, chunk) : side + chunk - 1;
        ratio *= (double)VXM_MIN(decoded, vxm_side(&store->box, axis)) / (double)side;
    }
    return ratio;
}

static double waiting_seconds(const vxm_step *step, const vxm_access *access)
{
    double chunks = 1;
    for (int axis = 0; axis < 3 && access->latency > 0; axis++)
        chunks *= (double)vxm_divide_up(vxm_side(&step->region, axis), access->chunk[axis]);
    return access->latency > 0 ? access->latency * (1 + chunks / (double)access->at_once) : 0;
}

static double store_seconds(const vxm_pass *pass, const vxm_step *step, const vxm_store *store, int threads)
{
    if (!store || step->in_place || step->packed)
        return 0;
    const bool writing = store == step->to;
    const bool in_memory = store->place == VXM_IN_RAM || store->place == VXM_TO_VISITOR || store->access.is_sparse;
    const double lanes = writing && !in_memory ? 1 : VXM_MIN(threads, 4);
    const double bytes = (double)step->voxels * vxm_type_size(store->type);
    const double rate = in_memory ? MEMORY_RATE : store->place == VXM_ON_DISK ? DISK_RATE : writing ? 2e9 : 4e9;
    const double row_seconds = !store->access.by_rows ? 3e-8 : writing ? 4e-6 : 1e-6;
    const double coders = store->access.sequential && !writing ? 1 : threads;
    return (bytes / rate + rows_of(&step->region, store) * row_seconds) / lanes +
           waiting_seconds(step, &store->access) +
           bytes * overreach(pass, step, store) * store->access.seconds_per_byte / coders;
}

/* Of a kernel's reading or writing the step's values. On the CPU, the buffers of a small tile stay in cache. */
static double memory_seconds(const vxm_pass *pass, const vxm_step *step, double units)
{
    const double bytes = step->fused_into >= 0 ? 0 : (double)step->voxels * vxm_type_size(step->node->info.type);
    if (pass->device->class < VXM_NATIVE_CPU)
        return bytes / (1.5e10 * units);
    const bool cached = !step->in_place && (double)pass->footprint.device_bytes <= (double)VXM_MIB * (12 + 2 * units);
    return bytes / (cached ? 1.2e10 * units : 6e9 * fmin(units, 16));
}

static double units_of(const vxm_device_info *device, int threads)
{
    return device->class == VXM_NATIVE_CPU ? threads : VXM_MAX(device->compute_units, 1);
}

static double operations_a_second(const vxm_device_info *device, int threads)
{
    return (device->class < VXM_NATIVE_CPU ? 1e11 : 2e10) * units_of(device, threads);
}

/* The bytes of a packed step's bricks that are off the device, for each of its voxels. A brick moves whole, even for
 * the one plane of it that a halo needs. */
static double away_bytes(const vxm_pass *pass, const vxm_step *step, vxm_place place)
{
    const vxm_store *store = step->from ? step->from : step->to;
    double bytes = store->expected[place];
    for (int axis = 0; axis < 3 && step->from; axis++) {
        const int64_t brick = vxm_brick_side(axis), side = vxm_side(&step->region, axis), tile = pass->tile[axis];
        const bool aligned = side >= tile && (tile % brick == 0 || brick % tile == 0);
        const int64_t moved = aligned && tile >= brick ? tile + 2 * vxm_round_up(vxm_divide_up(side - tile, 2), brick)
                              : aligned                ? brick + (side - tile) * brick / tile
                                                       : side + brick - 1;
        bytes *= fmax((double)VXM_MIN(moved, vxm_side(&store->box, axis)) / (double)side, 1);
    }
    return bytes;
}

/* Packing takes two launches. Bricks off the device move while the kernels wait. */
static double packing_seconds(const vxm_pass *pass, const vxm_step *step, int threads)
{
    const float *expected = (step->from ? step->from : step->to)->expected;
    const double in_ram = away_bytes(pass, step, VXM_IN_RAM), on_disk = away_bytes(pass, step, VXM_ON_DISK);
    const double cost = 6 + 20 * (expected[VXM_ON_DEVICE] + expected[VXM_IN_RAM] + expected[VXM_ON_DISK]);
    const double launch = 3 * LAUNCH_SECONDS + memory_seconds(pass, step, units_of(pass->device, threads)) +
                          (double)step->voxels * cost / operations_a_second(pass->device, threads);
    const double moving =
        (in_ram + on_disk) / BUS_RATE + in_ram / (MEMORY_RATE * VXM_MIN(threads, 4)) + on_disk / DISK_RATE;
    return (step->to ? 2 : 1) * launch + (double)step->voxels * moving;
}

static double kernel_seconds(const vxm_pass *pass, const vxm_step *step, int threads)
{
    const vxm_device_info *device = pass->device;
    const double units = units_of(device, threads), operations = operations_a_second(device, threads);
    double seconds = (double)step->voxels * step->work->cost / operations + memory_seconds(pass, step, units);
    for (int input = 0; input < step->input_count; input++)
        seconds += memory_seconds(pass, &pass->steps[step->inputs[input]], units);
    if (vxm_has_taps(step)) { /* each part needs its spectrum anew */
        const vxm_fft_shape shape = vxm_step_shape(step);
        return seconds + (pass->parts > 1 ? 2 : 1) *
                             (FFT_LAUNCHES * LAUNCH_SECONDS + vxm_fft_points(&shape) * FFT_COST / operations);
    }
    if (step->work->schedule.thread_each && device->class == VXM_NATIVE_CPU) { /* threads wait for the last item */
        double items = 1;
        for (int axis = 0; axis < 3; axis++)
            items *= step->work->reads.whole[axis] ? 1 : (double)vxm_side(&step->region, axis);
        return seconds * (1 + (units - 1) / items);
    }
    /* A short row leaves most of a vector or a group idle. */
    const double idle = step->work->schedule.thread_each ? 0 : 32 / (double)vxm_side(&step->region, VXM_X);
    return LAUNCH_SECONDS * VXM_MAX(step->work->schedule.launches, 1) + seconds * (1 + idle);
}

/* A stream takes only boxes that follow each other, without halos. */
static bool keeps_order(const vxm_pass *pass, const vxm_step *step, const vxm_store *store)
{
    if (!store || !store->access.sequential)
        return true;
    if (step->space)
        return pass->tiles == 1;
    bool whole = true;
    for (int axis = 0; axis < 3; axis++) {
        if (vxm_side(&step->region, axis) != pass->tile[axis] || (!whole && pass->tile[axis] > 1))
            return false;
        whole = whole && pass->tile[axis] == vxm_side(&pass->box, axis);
    }
    return true;
}

static double share_on_seams(const vxm_pass *pass)
{
    double share = 0;
    for (int axis = 0; axis < 3; axis++)
        share += pass->tile[axis] < vxm_side(&pass->box, axis) ? 1 / (double)pass->tile[axis] : 0;
    return share;
}

/* Cutting a frame makes an iteration sweep again, and leaves seams to mend where values depend on the tiles. */
static double seam_factor(const vxm_pass *pass)
{
    const bool is_share = pass->target && pass->target->is_share && pass->target->roots[0]->work.schedule.once;
    if (!is_share && (!pass->stored || !(pass->stored->work.schedule.once || pass->stored->work.schedule.iterates)))
        return 1;
    const double on_faces = share_on_seams(pass);
    if (is_share) /* which has seams anyway, and reads whole chunks to mend them */
        return 1 + 16 * on_faces;
    return on_faces == 0 ? 1 : vxm_pass_sweeps(pass) + 1 + 16 * on_faces;
}

/* Workspaces are sized for the worst case, and those that the host mirrors are seldom more than begun. */
static double paged_bytes(const vxm_pass *pass)
{
    const int64_t mirror = vxm_pass_need(pass, 0, VXM_MIRROR).bytes;
    const int64_t workspace =
        mirror && pass->device->shares_host_memory ? vxm_pass_need(pass, 0, VXM_WORKSPACE).bytes : 0;
    return (double)(pass->footprint.host_bytes - mirror - VXM_MIN(mirror, workspace));
}

/* The voxels of a step that a tile needs at the least: its own number, or the lines that a projection reduces to it. */
static double least_voxels(const vxm_pass *pass, const vxm_step *step)
{
    double voxels = (double)pass->tile[VXM_C];
    for (int axis = 0; axis < 3; axis++)
        voxels *= (double)(pass->size[axis] == 1 ? vxm_side(&step->region, axis) : pass->tile[axis]);
    return voxels;
}

void vxm_pass_estimate(vxm_pass *pass, int threads)
{
    double stages[VXM_STAGES] = {0};
    double allocation = 0;
    const double tile_voxels = (double)(pass->tile[0] * pass->tile[1] * pass->tile[2] * pass->tile[VXM_C]);
    pass->waste = 1;
    for (int i = 0; i < pass->step_count; i++) {
        const vxm_step *step = &pass->steps[i];
        const vxm_need staged = vxm_pass_need(pass, i, VXM_STAGED);
        const bool in_order = keeps_order(pass, step, step->from) && keeps_order(pass, step, step->to);
        stages[VXM_READ] += store_seconds(pass, step, step->from, threads);
        stages[VXM_WRITE] += in_order ? store_seconds(pass, step, step->to, threads) : INFINITY;
        stages[VXM_COMPUTE] += step->work ? kernel_seconds(pass, step, threads) : 0;
        stages[VXM_COMPUTE] += step->packed ? packing_seconds(pass, step, threads) : 0;
        stages[step->from ? VXM_UPLOAD : VXM_DOWNLOAD] += staged.copies ? (double)staged.bytes / BUS_RATE : 0;
        const bool reused = staged.copies && pass->device->repeats_job && staged.bytes <= 8 * VXM_MIB;
        allocation += (double)staged.bytes * staged.copies / PINNING_RATE / (reused ? REUSES : 1);
        pass->waste = fmax(pass->waste, (double)step->voxels / least_voxels(pass, step) *
                                            (step->from ? overreach(pass, step, step->from) : 1));
    }
    double sum = 0;
    double slowest = 0;
    for (int stage = 0; stage < VXM_STAGES; stage++) {
        sum += stages[stage];
        slowest = fmax(slowest, stages[stage]);
    }
    /* Stages overlap, but not perfectly, and not for the first tile. */
    const double overlap = vxm_pass_transfers(pass) ? 0.75 : 0.25;
    const double steady = isinf(sum) ? sum : sum - overlap * (sum - slowest);
    const double trips = (double)pass->tiles * (double)pass->parts;
    const double whole_tiles = vxm_fft_steps(pass) ? trips : (double)vxm_box_voxels(&pass->box) / tile_voxels;
    const double seams = seam_factor(pass);
    pass->work = whole_tiles * sum * seams;
    pass->seconds = isinf(sum) ? sum
                               : (sum + (whole_tiles - 1) * steady + trips * TILE_SECONDS) * vxm_pass_iterations(pass) +
                                     allocation + paged_bytes(pass) / (PAGING_RATE * VXM_MIN(threads, 8));
    pass->seconds *= seams;
    if (seams > 1 && pass->stored)
        pass->seconds += pass->stored->work.schedule.seam_seconds * (double)vxm_box_voxels(&pass->box) *
                         fmin(16 * share_on_seams(pass), 1);
    /* Progress and recovery go by tiles, which is worth a little time. */
    pass->seconds *= 1 + 0.02 * vxm_log2(fmax(sum / LONG_TILE_SECONDS, 1));
}

/* Halos stop at the volume's faces, which a region in the middle of it does not show. */
static double voxels_of_all_tiles(const vxm_pass *pass, const vxm_step *step)
{
    double voxels =
        (double)vxm_box_frames(&pass->box) * (double)vxm_box_frames(&step->region) / (double)pass->tile[VXM_C];
    for (int axis = 0; axis < 3; axis++) {
        const int64_t whole = vxm_side(&pass->box, axis), tiles = vxm_divide_up(whole, pass->tile[axis]);
        const int64_t side = vxm_side(&step->region, axis), halos = side - pass->tile[axis];
        const bool in_step = step->space == 0 && step->node->info.size[axis] == pass->size[axis] && halos >= 0;
        voxels *= in_step ? (double)(whole + (tiles - 1) * halos) : (double)(side * whole) / (double)pass->tile[axis];
    }
    return voxels * (step->from ? (double)pass->parts : 1);
}

void vxm_pass_traffic(const vxm_pass *pass, double times, int64_t bytes[VXM_STAGES])
{
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        const double voxels = times * voxels_of_all_tiles(pass, step);
        for (int leaving = 0; leaving < 2; leaving++) {
            const vxm_store *store = leaving ? step->to : step->from;
            if (!store || step->in_place)
                continue;
            const double each = step->packed ? away_bytes(pass, step, VXM_IN_RAM) + away_bytes(pass, step, VXM_ON_DISK)
                                             : (double)vxm_type_size(step->node->info.type);
            bytes[leaving ? VXM_WRITE : VXM_READ] += step->packed ? 0 : llround(voxels * each);
            bytes[leaving ? VXM_DOWNLOAD : VXM_UPLOAD] += vxm_pass_transfers(pass) ? llround(voxels * each) : 0;
        }
    }
}
