/* A level of detail: its lattice, its shrunken pixels, and how each stack's PSF is shared between a blur of the volume
 * and taps. The PSF is a Gaussian with a FWHM of 1.2 pixels in the plane, and of the thickness across it. */
#include "ops/reconstruct/solver/level.h"

#include "base/elementary.h"
#include "base/pool.h"

#include <math.h>

#define FWHM 2.3548
#define VOXEL 0.8             /* of a coarse level, over its pixel */
#define DOUBTFUL 5.0          /* a residual of this many sigmas counts half */
#define TRUSTED 0.3           /* of one stack's coverage is enough to register to */
enum { MOST_SIDE_TAPS = 15 }; /* to each side */

typedef struct comb {
    int count;
    double place[2 * MOST_SIDE_TAPS + 1], weight[2 * MOST_SIDE_TAPS + 1];
} comb;

/* Taps with a given variance, close enough to merge when each is `width` wide. */
static comb comb_of(double variance, double width)
{
    const double sigma = sqrt(fmax(variance, 0));
    if (sigma < 0.4 * width)
        return (comb){1, {0}, {1}};
    if (sigma < 0.8 * width)
        return (comb){2, {-sigma, sigma}, {0.5, 0.5}};
    const double step = fmax(1.6 * width, 3 * sigma / MOST_SIDE_TAPS);
    const int side = (int)fmin(fmax(rint(3 * sigma / step - 0.8), 1), MOST_SIDE_TAPS);
    comb made = {.count = 2 * side + 1};
    double sum = 0, squares = 0;
    for (int i = 0; i < made.count; i++) {
        made.place[i] = (i - side) * step;
        made.weight[i] = vxm_exp(-0.5 * vxm_square(made.place[i] / sigma));
        sum += made.weight[i];
        squares += made.weight[i] * vxm_square(made.place[i]);
    }
    for (int i = 0; i < made.count; i++) {
        made.place[i] *= sigma / sqrt(squares / sum);
        made.weight[i] /= sum;
    }
    return made;
}

/* Shrinking by a tent adds to the variance in the plane. */
static double psf_variance(const vxm_stack *stack, const vxm_layer *layer, int axis)
{
    if (axis == 2)
        return vxm_square(stack->thickness / FWHM);
    return vxm_square(stack->spacing[axis]) * (vxm_square(1.2 / FWHM) + (layer->shrink * layer->shrink - 1) / 6.0);
}

/* `variance` is in square voxels. A narrow Gaussian cannot be sampled, so three weights get its variance. */
static void make_blur(vxm_level_plan *level, double variance)
{
    double sum = 0;
    level->blur_radius = variance < 0.36 ? 1 : (int)fmin(ceil(2.7 * sqrt(variance)), VXM_MOST_BLUR);
    for (int i = -level->blur_radius; i <= level->blur_radius; i++)
        sum += vxm_exp(-0.5 * i * i / variance);
    for (int i = 0; i <= level->blur_radius; i++)
        level->blur[i] = (float)(variance >= 0.36 ? vxm_exp(-0.5 * i * i / variance) / sum
                                 : i              ? variance / 2
                                                  : 1 - variance);
}

/* Lists the stack's taps, if there is a list yet. Returns how far they reach. */
static double add_taps(const vxm_stack *stack, vxm_layer *layer, double blur_variance, vxm_level_plan *level)
{
    const double width = sqrt(blur_variance + vxm_square(level->lattice.step) / 6);
    comb combs[3];
    for (int axis = 0; axis < 3; axis++)
        combs[axis] = comb_of(psf_variance(stack, layer, axis) - blur_variance, width);
    layer->first_tap = level->tap_count;
    layer->tap_count = combs[0].count * combs[1].count * combs[2].count;
    level->tap_count += layer->tap_count;
    for (int tap = 0; tap < layer->tap_count && level->taps; tap++) {
        const int i = tap % combs[0].count, j = tap / combs[0].count % combs[1].count;
        const int k = tap / combs[0].count / combs[1].count;
        level->taps[layer->first_tap + tap] =
            (slice_tap){(float)(combs[0].place[i] / (stack->spacing[0] * layer->shrink)),
                        (float)(combs[1].place[j] / (stack->spacing[1] * layer->shrink)), (float)combs[2].place[k],
                        (float)(combs[0].weight[i] * combs[1].weight[j] * combs[2].weight[k])};
    }
    return vxm_hypot(vxm_hypot(combs[0].place[0], combs[1].place[0]), combs[2].place[0]);
}

static void plan_layer(const vxm_stack *stack, double pixel, vxm_level_plan *level, vxm_layer *layer)
{
    layer->shrink = (int)fmin(fmax(rint(pixel / sqrt(stack->spacing[0] * stack->spacing[1])), 1), 64);
    layer->size[0] = vxm_divide_up(stack->size[0], layer->shrink);
    layer->size[1] = vxm_divide_up(stack->size[1], layer->shrink);
    layer->first_pixel = level->pixels;
    level->pixels += layer->size[0] * layer->size[1] * stack->size[2];
    layer->noise = layer->shrink > 1 ? stack->noise * 2 / (3 * layer->shrink) : stack->noise;
    layer->density = vxm_pow(level->lattice.step, 3) /
                     (stack->spacing[0] * stack->spacing[1] * stack->spacing[2] * layer->shrink * layer->shrink);
    level->density = fmin(level->density, layer->density);
}

static vxm_lattice lattice_for(const vxm_scene *scene, double step)
{
    vxm_lattice lattice = {.step = step};
    for (int axis = 0; axis < 3; axis++) {
        const double extent = (double)(scene->wide.size[axis] - 1) * scene->wide.step;
        lattice.size[axis] = (int64_t)ceil(extent / step - 1e-6) + 1;
        lattice.origin[axis] = scene->wide.origin[axis] + (extent - (double)(lattice.size[axis] - 1) * step) / 2;
    }
    return lattice;
}

vxm_status vxm_plan_level(vxm_scene *scene, double pixel, vxm_level_plan *level)
{
    *level = (vxm_level_plan){lattice_for(scene, fmax(scene->grid.step, VOXEL * pixel)), .density = INFINITY};
    const double step = level->lattice.step;
    double variance = vxm_square(step * VXM_MOST_BLUR / 2.7), radius = 0;
    VXM_NEW(scene->owner, level->layers, scene->stack_count);
    for (int i = 0; i < scene->stack_count; i++) {
        plan_layer(&scene->stacks[i], pixel, level, &level->layers[i]);
        for (int axis = 0; axis < (pixel > 0 ? 2 : 3); axis++)
            variance = fmin(variance, psf_variance(&scene->stacks[i], &level->layers[i], axis));
    }
    make_blur(level, variance / (step * step));
    for (int i = 0; i < scene->stack_count; i++)
        radius = fmax(radius, add_taps(&scene->stacks[i], &level->layers[i], variance, level));
    VXM_NEW(scene->owner, level->taps, level->tap_count);
    level->tap_count = 0;
    for (int i = 0; i < scene->stack_count; i++)
        add_taps(&scene->stacks[i], &level->layers[i], variance, level);
    level->margin = (int64_t)ceil(radius / step) + level->blur_radius + 1;
    level->lattice = vxm_pad_lattice(level->lattice, level->margin);
    level->guard = vxm_round_up((level->blur_radius + 1) * level->lattice.size[0] * level->lattice.size[1], 32);
    return VXM_OK;
}

typedef struct shrinking {
    const vxm_stack *stack;
    const vxm_layer *layer;
    float *pixels;
} shrinking;

static float tent_mean(const vxm_stack *stack, const float *slice, int64_t x, int64_t y, int shrink)
{
    const float middle = (float)(shrink - 1) / 2;
    float sum = 0, weights = 0;
    for (int64_t j = VXM_MAX(-shrink / 2, -y); j < VXM_MIN(shrink + shrink / 2, stack->size[1] - y); j++)
        for (int64_t i = VXM_MAX(-shrink / 2, -x); i < VXM_MIN(shrink + shrink / 2, stack->size[0] - x); i++) {
            const float value = slice[(y + j) * stack->size[0] + x + i];
            const float weight =
                ((float)shrink - fabsf((float)i - middle)) * ((float)shrink - fabsf((float)j - middle));
            sum += isfinite(value) ? weight * (value / (float)stack->scale) : 0;
            weights += isfinite(value) ? weight : 0;
        }
    return sum / weights;
}

static vxm_status shrink_slice(void *state, int64_t z, int worker)
{
    (void)worker;
    const shrinking *s = state;
    const vxm_layer *layer = s->layer;
    const float *slice = s->stack->pixels + z * vxm_slice_pixels(s->stack);
    float *pixel = s->pixels + z * layer->size[0] * layer->size[1];
    for (int64_t y = 0; y < layer->size[1]; y++)
        for (int64_t x = 0; x < layer->size[0]; x++, pixel++) {
            const bool used = vxm_zone_at(s->stack, layer, x, y, z);
            const float value =
                used ? tent_mean(s->stack, slice, x * layer->shrink, y * layer->shrink, layer->shrink) : 0;
            *pixel = value > VXM_BRIGHTEST ? VXM_BRIGHTEST : value >= -VXM_BRIGHTEST ? value : -VXM_BRIGHTEST;
        }
    return VXM_OK;
}

static vxm_status send_layer(const vxm_solver *solver, int stack, vxm_owner *owner)
{
    shrinking s = {&solver->scene->stacks[stack], .layer = &solver->level->layers[stack]};
    const int64_t count = s.layer->size[0] * s.layer->size[1] * s.stack->size[2] + BLOCK_SIDE, each = sizeof *s.pixels;
    VXM_NEW(owner, s.pixels, count);
    VXM_TRY(vxm_parallel(owner->runtime, s.stack->size[2], shrink_slice, &s));
    return vxm_in_core_send(solver->core, solver->core->arrays[VXM_PIXELS], s.layer->first_pixel * each, s.pixels,
                            count * each);
}

vxm_status vxm_send_pixels(const vxm_solver *solver)
{
    const vxm_level_plan *level = solver->level;
    for (int i = 0; i < solver->scene->stack_count; i++) {
        vxm_owner owner = {.runtime = solver->core->runtime};
        const vxm_status status = send_layer(solver, i, &owner);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return vxm_in_core_send(solver->core, solver->core->arrays[VXM_TAPS], 0, level->taps,
                            level->tap_count * (int64_t)sizeof *level->taps);
}

/* The unit leaves room for 64 times the pixels that a voxel has if slices lie evenly. */
block_params vxm_params_at(const vxm_solver *solver)
{
    const vxm_level_plan *level = solver->level;
    const vxm_scene *scene = solver->scene;
    block_params params = vxm_block_params(&level->lattice, (double)level->margin - 0.5, level->guard);
    double crowd = 0;
    for (int i = 0; i < scene->stack_count; i++)
        crowd += level->layers[i].density + 1;
    params.limit = (float)fmin(fmax(scene->most - scene->least, 4), VXM_BRIGHTEST);
    params.unit = (float)(0x1p31 / (64 * crowd * params.limit));
    params.doubt = (float)vxm_pow(DOUBTFUL * solver->sigma, -2);
    params.trust = (float)(1 / (TRUSTED * level->density));
    return params;
}
