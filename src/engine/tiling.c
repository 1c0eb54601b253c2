/* Choosing a pass's tile size. Starting from the whole frame, the axis whose halving adds least work is halved again
 * and again; of the sizes on that path that fit, the one with the least estimated time wins. The rates are round
 * figures for ordinary hardware: they only have to rank the choices, and no result depends on them. */
#include "engine/pass.h"

#include <math.h>
#include <string.h>

#define MOST_TILE_VOXELS ((int64_t)1 << 30) /* so that kernels can count a tile in 32 bits */
#define BUS_RATE 2e10
#define PINNING_RATE 2e9
#define PAGING_RATE 4e9
#define TILE_SECONDS 1e-4
#define LONG_TILE_SECONDS 0.3
#define LAUNCH_SECONDS 2e-5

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

static double store_seconds(const vxm_pass *pass, const vxm_step *step, const vxm_store *store, int threads)
{
    if (!store || step->in_place)
        return 0;
    const bool writing = store == step->to;
    const bool in_memory = store->place == VXM_IN_RAM || store->place == VXM_TO_VISITOR;
    const double lanes = writing && !in_memory ? 1 : VXM_MIN(threads, 4);
    const double bytes = (double)step->voxels * vxm_type_size(store->type);
    const double rate = in_memory ? 8e9 : store->place == VXM_ON_DISK ? 1e9 : writing ? 2e9 : 4e9;
    const double row_seconds = !store->access.by_rows ? 3e-8 : writing ? 4e-6 : 1e-6;
    const double coders = store->access.sequential && !writing ? 1 : threads;
    return (bytes / rate + rows_of(&step->region, store) * row_seconds) / lanes +
           bytes * overreach(pass, step, store) * store->access.seconds_per_byte / coders;
}

/* Of a kernel's reading or writing the step's values. On the CPU, the buffers of a small tile stay in cache. */
static double memory_seconds(const vxm_pass *pass, const vxm_step *step, double units)
{
    const double bytes = (double)step->voxels * vxm_type_size(step->node->info.type);
    if (pass->device->class < VXM_NATIVE_CPU)
        return bytes / (1.5e10 * units);
    const bool cached = !step->in_place && (double)pass->footprint.device_bytes <= (double)VXM_MIB * (12 + 2 * units);
    return bytes / (cached ? 1.2e10 * units : 6e9 * fmin(units, 8));
}

static double kernel_seconds(const vxm_pass *pass, const vxm_step *step, int threads)
{
    const vxm_device_info *device = pass->device;
    const double units = device->class == VXM_NATIVE_CPU ? threads : VXM_MAX(device->compute_units, 1);
    const double operations = (device->class < VXM_NATIVE_CPU ? 1e11 : 2e10) * units;
    double seconds = (double)step->voxels * step->work->cost / operations + memory_seconds(pass, step, units);
    for (int input = 0; input < step->input_count; input++)
        seconds += memory_seconds(pass, &pass->steps[step->inputs[input]], units);
    /* A short row leaves most of a vector or a group idle. */
    return LAUNCH_SECONDS + seconds * (1 + 32 / (double)vxm_side(&step->region, VXM_X));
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

/* Cutting a frame makes an iteration sweep again, and leaves seams to mend where values depend on the tiles. */
static double seam_factor(const vxm_pass *pass)
{
    if (!pass->stored || !(pass->stored->work.once || pass->stored->work.iterates))
        return 1;
    double on_faces = 0;
    for (int axis = 0; axis < 3; axis++)
        on_faces += pass->tile[axis] < vxm_side(&pass->box, axis) ? 1 / (double)pass->tile[axis] : 0;
    return on_faces == 0 ? 1 : (pass->stored->work.iterates ? 4 : 2) + 16 * on_faces;
}

static void estimate(vxm_pass *pass, int threads)
{
    double stages[VXM_STAGES] = {0};
    double allocation = 0;
    const double tile_voxels = (double)(pass->tile[0] * pass->tile[1] * pass->tile[2]);
    pass->waste = 1;
    for (int i = 0; i < pass->step_count; i++) {
        const vxm_step *step = &pass->steps[i];
        const vxm_need staged = vxm_pass_need(pass, i, VXM_STAGED);
        const bool in_order = keeps_order(pass, step, step->from) && keeps_order(pass, step, step->to);
        stages[VXM_READ] += store_seconds(pass, step, step->from, threads);
        stages[VXM_WRITE] += in_order ? store_seconds(pass, step, step->to, threads) : INFINITY;
        stages[VXM_COMPUTE] += step->work ? kernel_seconds(pass, step, threads) : 0;
        stages[step->from ? VXM_UPLOAD : VXM_DOWNLOAD] += staged.copies ? (double)staged.bytes / BUS_RATE : 0;
        allocation += (double)staged.bytes * staged.copies / PINNING_RATE;
        pass->waste = fmax(pass->waste,
                           (double)step->voxels / tile_voxels * (step->from ? overreach(pass, step, step->from) : 1));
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
    const double whole_tiles = (double)vxm_box_voxels(&pass->box) / tile_voxels;
    const double seams = seam_factor(pass);
    pass->work = whole_tiles * sum * seams;
    pass->seconds = isinf(sum) ? sum
                               : sum + (whole_tiles - 1) * steady + (double)pass->tiles * TILE_SECONDS + allocation +
                                     (double)pass->footprint.host_bytes / PAGING_RATE;
    pass->seconds *= seams;
    /* Progress and recovery go by tiles, which is worth a little time. */
    pass->seconds *= 1 + 0.02 * log2(fmax(sum / LONG_TILE_SECONDS, 1));
}

static bool try_tile(vxm_pass *pass, const int64_t tile[VXM_AXES], const vxm_footprint *limits, int threads)
{
    vxm_pass_set_tile(pass, tile, threads);
    estimate(pass, threads);
    const vxm_footprint *held = &pass->footprint;
    return isfinite(pass->seconds) && tile[0] * tile[1] * tile[2] <= MOST_TILE_VOXELS &&
           held->device_bytes <= limits->device_bytes && held->host_bytes <= limits->host_bytes &&
           held->largest_buffer <= limits->largest_buffer;
}

/* A writer's chunks must be filled whole. */
static int64_t required_multiple(const vxm_pass *pass, int axis)
{
    for (int i = 0; i < pass->step_count; i++) {
        if (pass->steps[i].to && pass->steps[i].to->writer)
            return pass->steps[i].to->access.chunk[axis];
    }
    return 1;
}

static bool stays_whole(const vxm_pass *pass, int axis)
{
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->work && step->work->whole[axis] && !step->space)
            return true;
    }
    return false;
}

/* Prefers whole chunks of the input, and multiples of the 16 voxels that tuned kernels take at a time. */
static int64_t halve(const vxm_pass *pass, int axis, int64_t side)
{
    int64_t multiple = side > 32 ? 16 : 1;
    for (int i = 0; i < pass->step_count; i++) {
        const int64_t chunk = pass->steps[i].from ? pass->steps[i].from->access.chunk[axis] : 1;
        multiple = chunk > 1 && chunk < side ? chunk : multiple;
    }
    const int64_t required = required_multiple(pass, axis);
    const int64_t preferred = vxm_round_up(vxm_round_up(vxm_divide_up(side, 2), multiple), required);
    return preferred < side ? preferred : vxm_round_up(vxm_divide_up(side, 2), required);
}

static bool shrink(vxm_pass *pass, int64_t tile[VXM_AXES], const vxm_footprint *limits, int threads)
{
    int best_axis = -1;
    double least = INFINITY;
    for (int axis = VXM_Z; axis >= VXM_X; axis--) {
        int64_t smaller[VXM_AXES];
        memcpy(smaller, tile, sizeof smaller);
        smaller[axis] = halve(pass, axis, tile[axis]);
        if (smaller[axis] >= tile[axis] || stays_whole(pass, axis))
            continue;
        try_tile(pass, smaller, limits, threads);
        if (pass->work < least * 0.995) {
            least = pass->work;
            best_axis = axis;
        }
    }
    if (best_axis >= 0)
        tile[best_axis] = halve(pass, best_axis, tile[best_axis]);
    return best_axis >= 0;
}

static bool only_copies_a_stream(const vxm_pass *pass)
{
    bool stream = false;
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->work == &step->node->work && !step->work->partial_bytes)
            return false;
        stream |= (step->from && step->from->access.sequential) || (step->to && step->to->access.sequential);
    }
    return stream;
}

bool vxm_pass_choose_tile(vxm_pass *pass, const vxm_footprint *limits, const int64_t asked[3], int threads)
{
    const bool obey = asked[0] && !only_copies_a_stream(pass);
    int64_t tile[VXM_AXES] = {1, 1, 1, 1, 1};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t side = vxm_side(&pass->box, axis);
        tile[axis] = obey && !stays_whole(pass, axis)
                         ? VXM_MIN(vxm_round_up(asked[axis], required_multiple(pass, axis)), side)
                         : side;
    }
    int64_t best[VXM_AXES] = {0};
    double least = INFINITY;
    do {
        const bool fits = try_tile(pass, tile, limits, threads);
        if (fits && pass->seconds < least) {
            least = pass->seconds;
            memcpy(best, tile, sizeof best);
        }
        if ((fits && obey) || pass->seconds > 1.5 * least || isinf(pass->seconds))
            break;
    } while (shrink(pass, tile, limits, threads));
    return best[0] && try_tile(pass, best, limits, threads);
}
