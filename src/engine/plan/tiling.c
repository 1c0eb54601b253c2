/* Choosing a pass's tile size. Starting from the whole frame, the axis whose halving adds least work is halved again
 * and again; of the sizes on that path that fit, the one with the least estimated time wins. */
#include "base/elementary.h"
#include "engine/exec/spectrum.h"
#include "engine/storage/packed.h"

#include <math.h>
#include <string.h>

#define MOST_TILE_VOXELS ((int64_t)1 << 30) /* so that kernels can count a tile in 32 bits */
enum { FEWEST_TAPS = 8 };                   /* along an axis of a part */

static bool grids_are_allowed(const vxm_pass *pass)
{
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        const vxm_fft_shape shape = vxm_has_taps(step) ? vxm_step_shape(step) : (vxm_fft_shape){0};
        if (VXM_MAX(VXM_MAX(shape.size[0], shape.size[1]), shape.size[2]) > VXM_LONGEST_FFT ||
            shape.floats > MOST_TILE_VOXELS)
            return false;
    }
    return true;
}

static bool size_is_allowed(const vxm_pass *pass, const int64_t tile[VXM_AXES])
{
    bool any_size = true;
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++)
        any_size &= step->in_place && (!step->work || step->work->schedule.any_tile_size);
    return any_size || tile[0] * tile[1] * tile[2] <= MOST_TILE_VOXELS;
}

static bool try_tile(vxm_pass *pass, const int64_t tile[VXM_AXES], const vxm_footprint *limits, int threads)
{
    vxm_pass_set_tile(pass, tile, threads);
    vxm_pass_estimate(pass, threads);
    const vxm_footprint *held = &pass->footprint;
    return isfinite(pass->seconds) && size_is_allowed(pass, tile) && held->device_bytes <= limits->device_bytes &&
           held->host_bytes <= limits->host_bytes && held->largest_buffer <= limits->largest_buffer &&
           grids_are_allowed(pass);
}

/* A writer's chunks must be filled whole, and so must bricks and a map's grain. */
static int64_t required_multiple(const vxm_pass *pass, int axis)
{
    if (pass->stored && pass->stored->state->scratch.is_packed)
        return vxm_brick_side(axis);
    const vxm_node *result = pass->target ? pass->target->roots[0] : pass->stored;
    const int64_t grain = axis == VXM_Y && result ? VXM_MAX(result->work.reads.grain, 1) : 1;
    for (int i = 0; i < pass->step_count; i++) {
        if (pass->steps[i].to && pass->steps[i].to->writer && pass->steps[i].to->access.chunk[axis] % grain == 0)
            return pass->steps[i].to->access.chunk[axis];
    }
    return grain;
}

static bool stays_whole(const vxm_pass *pass, int axis)
{
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->work && step->work->reads.whole[axis] && !step->space)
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

/* Below a quarter of the taps, nearly all of an FFT would be halo. */
static int64_t least_side(const vxm_pass *pass, int axis)
{
    int64_t least = 1;
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++)
        least = VXM_MAX(least, vxm_has_taps(step) ? step->part[axis] / 4 : 0);
    return VXM_MIN(vxm_round_up(least, required_multiple(pass, axis)), vxm_side(&pass->box, axis));
}

/* A grid costs the same for a tile at the edge, and halos are wide: so such tiles are even, and shrink by less. */
static int64_t next_side(const vxm_pass *pass, int axis, int64_t side)
{
    if (!vxm_fft_steps(pass))
        return halve(pass, axis, side);
    const int64_t whole = vxm_side(&pass->box, axis);
    const int64_t count = vxm_divide_up(whole, side);
    const int64_t even = vxm_round_up(vxm_divide_up(whole, count + 1 + count / 5), required_multiple(pass, axis));
    return VXM_MAX(even < side ? even : halve(pass, axis, side), least_side(pass, axis));
}

/* What a smaller tile costs. Steps that are not halvings differ in what they save, so there it is for each halving of
 * the memory. */
static double price(const vxm_pass *pass, double work_before, int64_t bytes_before)
{
    if (!vxm_fft_steps(pass))
        return pass->work;
    const double halvings = fmax(vxm_log2((double)bytes_before / (double)pass->footprint.device_bytes), 0.01);
    return vxm_pow(pass->work / work_before, 1 / halvings);
}

static bool shrink(vxm_pass *pass, int64_t tile[VXM_AXES], const vxm_footprint *limits, int threads)
{
    const double work = pass->work;
    const int64_t bytes = pass->footprint.device_bytes;
    int best_axis = -1;
    double least = INFINITY;
    for (int axis = VXM_Z; axis >= VXM_X; axis--) {
        int64_t smaller[VXM_AXES];
        memcpy(smaller, tile, sizeof smaller);
        smaller[axis] = next_side(pass, axis, tile[axis]);
        if (smaller[axis] >= tile[axis] || stays_whole(pass, axis))
            continue;
        try_tile(pass, smaller, limits, threads);
        if (price(pass, work, bytes) < least * 0.995) {
            least = price(pass, work, bytes);
            best_axis = axis;
        }
    }
    if (best_axis >= 0)
        tile[best_axis] = next_side(pass, best_axis, tile[best_axis]);
    return best_axis >= 0;
}

static bool only_copies_a_stream(const vxm_pass *pass)
{
    bool stream = false;
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->work == &step->node->work && !step->work->reduce.partial_bytes)
            return false;
        stream |= (step->from && step->from->access.sequential) || (step->to && step->to->access.sequential);
    }
    return stream;
}

/* A plain copy into RAM takes interleaved channels together, so that the file is read once. */
static int64_t channels_of_tile(const vxm_pass *pass)
{
    const vxm_store *from = pass->steps->from, *to = pass->steps->to;
    const bool together = !pass->device && pass->step_count == 1 && from && from->reader &&
                          from->reader->read_channels && to && to->place == VXM_IN_RAM;
    return together ? vxm_side(&pass->box, VXM_C) : 1;
}

static bool choose_tile(vxm_pass *pass, const vxm_footprint *limits, const int64_t asked[3], int threads)
{
    const bool obey = asked[0] && !only_copies_a_stream(pass);
    int64_t tile[VXM_AXES] = {1, 1, 1, channels_of_tile(pass), 1};
    for (int axis = 0; axis < 3; axis++) {
        const int64_t side = vxm_side(&pass->box, axis);
        tile[axis] = obey && !stays_whole(pass, axis)
                         ? VXM_MIN(vxm_round_up(asked[axis], required_multiple(pass, axis)), side)
                         : side;
    }
    if (vxm_fft_steps(pass) && !obey &&
        !try_tile(pass, (int64_t[]){least_side(pass, 0), least_side(pass, 1), least_side(pass, 2), 1, 1}, limits,
                  threads) &&
        isfinite(pass->seconds))
        return false;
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

static void set_part(vxm_pass *pass, vxm_step *step, const int64_t part[VXM_AXES])
{
    const vxm_box all = vxm_box_of(step->work->taps->size);
    memmove(step->part, part, sizeof step->part);
    pass->parts = vxm_box_pieces(&all, part);
}

static bool halve_part(vxm_pass *pass, vxm_step *step)
{
    int longest = VXM_Z;
    for (int axis = VXM_Y; axis >= VXM_X; axis--)
        longest = step->part[axis] > step->part[longest] ? axis : longest;
    if (step->part[longest] < 2 * FEWEST_TAPS - 1)
        return false;
    step->part[longest] = vxm_divide_up(step->part[longest], 2);
    set_part(pass, step, step->part);
    return true;
}

/* Taps are split only in a pass that stores their sum and has no others, and for as long as that saves time. */
bool vxm_pass_choose_tile(vxm_pass *pass, const vxm_footprint *limits, const int64_t asked[3], int threads)
{
    vxm_step *step = &pass->steps[pass->step_count - 1];
    if (!vxm_has_taps(step) || step->node != pass->stored || vxm_fft_steps(pass) > 1)
        return choose_tile(pass, limits, asked, threads);
    int64_t best[VXM_AXES] = {0};
    double least = INFINITY;
    do {
        if (!choose_tile(pass, limits, asked, threads))
            continue;
        if (pass->seconds >= least)
            break;
        least = pass->seconds;
        memcpy(best, step->part, sizeof best);
    } while (halve_part(pass, step));
    if (best[0])
        set_part(pass, step, best);
    return best[0] && choose_tile(pass, limits, asked, threads);
}
