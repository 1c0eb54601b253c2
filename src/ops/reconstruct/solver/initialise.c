/* What is learnt of the stacks before any registration: their brightness, noise and steadiness, and so the template. */
#include "base/elementary.h"
#include "base/pool.h"
#include "base/random.h"
#include "math/algebra.h"
#include "ops/reconstruct/solver/scene.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 20000 };
#define BRIGHT 0.99 /* the quantile that is scaled to 1 */

static int compare_votes(const void *first, const void *second)
{
    const vxm_vote *a = first, *b = second;
    if (a->value != b->value)
        return (a->value > b->value) - (a->value < b->value);
    return (a->weight > b->weight) - (a->weight < b->weight);
}

double vxm_quantile(vxm_vote *votes, int64_t count, double share)
{
    double all = 0, below = 0;
    qsort(votes, (size_t)count, sizeof *votes, compare_votes);
    for (int64_t i = 0; i < count; i++)
        all += votes[i].weight;
    for (int64_t i = 0; i < count && all > 0; i++) {
        below += votes[i].weight;
        if (below >= share * all)
            return votes[i].value;
    }
    return NAN;
}

typedef struct initialisation {
    vxm_scene *scene;
    vxm_vote *votes; /* MOST_SAMPLES each of values and of noise, for each stack */
    double (*ranges)[2];
} initialisation;

typedef struct sampling {
    vxm_vote *values, *wiggles;
    int value_count, wiggle_count;
    vxm_agreement neighbours;
} sampling;

/* Noise is judged by the diagonal Haar wavelet, in which smooth anatomy cancels. */
static void sample_pixel(const vxm_stack *stack, int64_t x, int64_t y, int64_t z, sampling *s)
{
    const int64_t row = stack->size[0], plane = vxm_slice_pixels(stack), at = z * plane + y * row + x;
    const float *pixel = stack->pixels + at;
    s->values[s->value_count++] = (vxm_vote){fabsf(*pixel), (float)(*pixel != 0)};
    if (x + 1 < row && y + 1 < stack->size[1]) {
        const float wiggle = fabsf((pixel[0] - pixel[1]) - (pixel[row] - pixel[row + 1])) / 2;
        if (isfinite(wiggle))
            s->wiggles[s->wiggle_count++] = (vxm_vote){wiggle, (float)(*pixel != 0)};
    }
    if (z + 1 < stack->size[2] && isfinite(pixel[plane])) {
        const double own = *pixel, rest = pixel[plane] - own;
        vxm_agreement *sums = &s->neighbours;
        *sums = (vxm_agreement){sums->count + 1, sums->z + own,         sums->zz + own * own,
                                sums->r + rest,  sums->rz + rest * own, sums->rr + rest * rest};
    }
}

static vxm_status initialise_stack(void *state, int64_t index, int worker)
{
    (void)worker;
    const initialisation *all = state;
    vxm_stack *stack = &all->scene->stacks[index];
    sampling s = {.values = all->votes + 2 * index * MOST_SAMPLES};
    s.wiggles = s.values + MOST_SAMPLES;
    const uint64_t stride = (uint64_t)vxm_divide_up(VXM_MAX(stack->inside, 1), MOST_SAMPLES);
    double sum[3] = {0}, *range = all->ranges[index];
    uint64_t seen = 0, next = 0, taken = 0;
    for (int64_t z = 0, at = 0; z < stack->size[2]; z++)
        for (int64_t y = 0; y < stack->size[1]; y++)
            for (int64_t x = 0; x < stack->size[0]; x++, at++) {
                if (stack->zones[at] != VXM_INSIDE)
                    continue;
                sum[0] += (double)x, sum[1] += (double)y, sum[2] += (double)z;
                range[0] = VXM_MIN(range[0], stack->pixels[at]);
                range[1] = VXM_MAX(range[1], stack->pixels[at]);
                if (seen++ != next)
                    continue;
                sample_pixel(stack, x, y, z, &s);
                taken++;
                next = taken * stride + vxm_scramble(taken) % stride;
            }
    const double count = (double)VXM_MAX(stack->inside, 1), brightest = fmax(-range[0], range[1]);
    const double bright = vxm_quantile(s.values, s.value_count, BRIGHT);
    vxm_move_point(&stack->world, sum[0] / count, sum[1] / count, sum[2] / count, stack->middle);
    stack->scale = bright > 0 ? bright : brightest;
    stack->noise = fmax(vxm_quantile(s.wiggles, s.wiggle_count, 0.5), 0) / 0.6745;
    stack->steadiness = vxm_correlation(&s.neighbours, 1e-4 * stack->scale * stack->scale);
    return VXM_OK;
}

static double volume_inside(const vxm_stack *stack)
{
    return stack->scale > 0 ? (double)stack->inside * stack->spacing[0] * stack->spacing[1] * stack->spacing[2] : 0;
}

/* A mask that has the axes of a stack, in any order, and is coarsest across its slices, was most likely drawn on it. It
 * is right for no other if the subject moved. */
static bool shares_axes(const vxm_stack *stack, const vxm_mask *mask)
{
    const vxm_affine between = vxm_compose(&mask->from_world, &stack->world);
    double mask_steps[3];
    for (int axis = 0; axis < 3; axis++) {
        const double along = fmax(fmax(fabs(between.m[0][axis]), fabs(between.m[1][axis])), fabs(between.m[2][axis]));
        if (along < 0.9999 * vxm_step_length(&between, axis))
            return false;
        mask_steps[axis] = vxm_step_length(&stack->world, axis) / along;
    }
    return mask_steps[2] > 0.99 * fmax(mask_steps[0], mask_steps[1]);
}

/* The steadiest of those that show nearly as much as any. Close calls go to the first, so rounding cannot decide. */
static int choose_template(const vxm_scene *scene, double most_volume)
{
    int best = 0;
    double best_merit = -INFINITY;
    for (int i = 0; i < scene->stack_count; i++) {
        const vxm_stack *stack = &scene->stacks[i];
        const double merit = stack->steadiness + 2 * (volume_inside(stack) > 0.7 * most_volume) +
                             4 * (scene->mask && shares_axes(stack, scene->mask));
        if (volume_inside(stack) > 0 && merit > best_merit + 1e-3) {
            best = i;
            best_merit = merit;
        }
    }
    return best;
}

static bool has_usable_pixel(const vxm_scene *scene, const vxm_stack *stack)
{
    const int64_t plane = vxm_slice_pixels(stack);
    for (int64_t i = 0; i < plane * stack->size[2]; i++) {
        if (isfinite(stack->pixels[i]) && !scene->slices[stack->first_slice + i / plane].excluded)
            return true;
    }
    return false;
}

/* Without masks, only the headers say where a stack belongs. */
static vxm_status check_overlap(const vxm_scene *scene)
{
    for (const vxm_stack *stack = scene->stacks; stack < scene->stacks + scene->stack_count; stack++) {
        if (!stack->inside && has_usable_pixel(scene, stack))
            return VXM_FAIL(scene->owner->runtime, VXM_ERROR_INPUT,
                            "%s and the other stacks have no place in common, by their headers. Leave out any that "
                            "shows something else, or give a mask for each",
                            stack->name);
    }
    return VXM_OK;
}

static vxm_status settle_template(vxm_scene *scene)
{
    vxm_runtime *runtime = scene->owner->runtime;
    double most_volume = 0;
    for (int i = 0; i < scene->stack_count; i++)
        most_volume = fmax(most_volume, volume_inside(&scene->stacks[i]));
    const bool masked = scene->mask || scene->stacks->mask;
    int64_t inside = 0;
    for (int i = 0; i < scene->stack_count; i++)
        inside += scene->stacks[i].inside;
    VXM_TRY(masked ? VXM_OK : check_overlap(scene));
    if (!inside)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                        masked ? "no pixel of any stack is inside its mask. A mask is matched to the stacks by its "
                                 "place in the world; compare them with 'voxmill info'"
                               : "every pixel of the stacks is NaN or excluded, so there is nothing to reconstruct");
    if (most_volume == 0)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "the stacks are 0 all over %s, so there is nothing to reconstruct",
                        masked ? "the mask" : "their overlap");
    if (scene->template_stack < 0)
        scene->template_stack = choose_template(scene, most_volume);
    const vxm_stack *chosen = &scene->stacks[scene->template_stack];
    if (volume_inside(chosen) == 0)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "the template, %s, shows nothing inside the mask. Choose another",
                        chosen->name);
    vxm_affine from_world;
    scene->frame = vxm_rigid_frame(&chosen->world);
    vxm_invert(&scene->frame, &from_world);
    for (int i = 0; i < scene->stack_count; i++)
        scene->stacks[i].place = vxm_compose(&from_world, &scene->stacks[i].world);
    vxm_move_point(&from_world, chosen->middle[0], chosen->middle[1], chosen->middle[2], scene->pivot.centre);
    scene->pivot.radius = 0.7 * vxm_pow(most_volume * 3 / (4 * M_PI), 1.0 / 3);
    if (scene->resolution == 0)
        scene->resolution = fmin(fmin(chosen->spacing[0], chosen->spacing[1]), chosen->spacing[2]);
    return VXM_OK;
}

static void settle_scales(const initialisation *all)
{
    vxm_scene *scene = all->scene;
    const double common = scene->stacks[scene->template_stack].scale;
    for (int i = 0; i < scene->stack_count; i++) {
        vxm_stack *stack = &scene->stacks[i];
        stack->inside = stack->scale > 0 ? stack->inside : 0;
        stack->scale = scene->matches_intensity && stack->inside ? stack->scale : common;
        stack->noise /= stack->scale;
        scene->least = fmin(scene->least, all->ranges[i][0] / stack->scale);
        scene->most = fmax(scene->most, all->ranges[i][1] / stack->scale);
    }
}

vxm_status vxm_list_slices(vxm_scene *scene)
{
    for (int i = 0; i < scene->stack_count; i++) {
        vxm_stack *stack = &scene->stacks[i];
        stack->spacing[0] = vxm_step_length(&stack->world, 0);
        stack->spacing[1] = vxm_step_length(&stack->world, 1);
        stack->spacing[2] = vxm_plane_spacing(&stack->world);
        stack->first_slice = scene->slice_count;
        scene->slice_count += (int)stack->size[2];
    }
    VXM_NEW(scene->owner, scene->slices, scene->slice_count);
    for (int i = 0; i < scene->stack_count; i++)
        for (int z = 0; z < scene->stacks[i].size[2]; z++)
            scene->slices[scene->stacks[i].first_slice + z] = (vxm_slice){i, z, .pose = VXM_IDENTITY};
    return VXM_OK;
}

static vxm_status initialise_stacks(vxm_scene *scene, vxm_owner *scratch)
{
    initialisation all = {.scene = scene};
    VXM_NEW(scratch, all.votes, (int64_t)scene->stack_count * 2 * MOST_SAMPLES);
    VXM_NEW(scratch, all.ranges, scene->stack_count);
    VXM_TRY(vxm_parallel(scratch->runtime, scene->stack_count, initialise_stack, &all));
    VXM_TRY(settle_template(scene));
    settle_scales(&all);
    return VXM_OK;
}

vxm_status vxm_initialise_scene(vxm_scene *scene)
{
    vxm_owner scratch = {.runtime = scene->owner->runtime};
    VXM_TRY(vxm_mark_inside(scene));
    const vxm_status status = initialise_stacks(scene, &scratch);
    vxm_empty(&scratch);
    VXM_TRY(status);
    return vxm_lay_grid(scene);
}
