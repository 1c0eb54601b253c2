/* Where the subject is: which pixels are used, and the grid and region of the result. Masks count by their place in the
 * world alone. Without one, the region is where enough stacks overlap. */
#include "base/pool.h"
#include "math/algebra.h"
#include "ops/reconstruct/solver/scene.h"

#include <math.h>
#include <string.h>

#define MANY_VOXELS 2e7
#define MOST_VOXELS 1e9 /* kernels index with 32 bits */

/* Keeps in `zones` only the points that fall into the mask. If it has no voxels, each point outside its grid is counted
 * down by one instead. `to_world` places the points. They are nudged, so that one on the border of two voxels goes the
 * same way however the mask is stored. */
static void keep_within(const vxm_mask *mask, vxm_affine to_world, const int64_t size[3], int64_t z, uint8_t *zones)
{
    for (int axis = 0; axis < 3; axis++)
        to_world.m[axis][3] += (double[]){1.1e-3, 1.7e-3, 2.3e-3}[axis];
    const vxm_affine to_mask = vxm_compose(&mask->from_world, &to_world);
    const double sides[] = {(double)mask->size[0], (double)mask->size[1], (double)mask->size[2]};
    for (int64_t y = 0; y < size[1]; y++)
        for (int64_t x = 0; x < size[0]; x++, zones++) {
            double at[3];
            if (!*zones)
                continue;
            vxm_move_point(&to_mask, (double)x, (double)y, (double)z, at);
            const double i = at[0] + 0.5, j = at[1] + 0.5, k = at[2] + 0.5;
            if (!(i >= 0 && j >= 0 && k >= 0 && i < sides[0] && j < sides[1] && k < sides[2]) ||
                (mask->voxels && !mask->voxels[((int64_t)k * mask->size[1] + (int64_t)j) * mask->size[0] + (int64_t)i]))
                *zones = mask->voxels ? VXM_FAR : (uint8_t)(*zones - 1);
        }
}

static void keep_in_region(const vxm_scene *scene, const vxm_affine *to_world, const int64_t size[3], int64_t z,
                           uint8_t *zones)
{
    if (scene->mask) {
        keep_within(scene->mask, *to_world, size, z, zones);
        return;
    }
    const int64_t count = size[0] * size[1];
    const uint8_t fatal_misses = (uint8_t)(VXM_MAX(scene->stack_count - scene->least_stacks, 0) + 1);
    for (int64_t i = 0; i < count; i++)
        zones[i] = zones[i] ? fatal_misses : 0;
    for (int i = 0; i < scene->stack_count; i++) {
        const vxm_stack *stack = &scene->stacks[i];
        vxm_mask field = {.size = {stack->size[0], stack->size[1], stack->size[2]}};
        vxm_invert(&stack->world, &field.from_world);
        keep_within(&field, *to_world, size, z, zones);
    }
    for (int64_t i = 0; i < count; i++)
        zones[i] = zones[i] ? VXM_INSIDE : VXM_FAR;
}

static uint8_t *mark_finite(const vxm_stack *stack, int64_t z)
{
    const int64_t plane = vxm_slice_pixels(stack);
    uint8_t *zones = stack->zones + z * plane;
    const float *pixels = stack->pixels + z * plane;
    for (int64_t i = 0; i < plane; i++)
        zones[i] = isfinite(pixels[i]) ? VXM_INSIDE : VXM_FAR;
    return zones;
}

static vxm_status mark_slice_inside(void *state, int64_t index, int worker)
{
    (void)worker;
    const vxm_scene *scene = state;
    vxm_slice *slice = &scene->slices[index];
    const vxm_stack *stack = &scene->stacks[slice->stack];
    if (slice->excluded)
        return VXM_OK;
    uint8_t *zones = mark_finite(stack, slice->index);
    if (stack->mask)
        keep_within(stack->mask, stack->world, stack->size, slice->index, zones);
    else
        keep_in_region(scene, &stack->world, stack->size, slice->index, zones);
    int64_t inside = 0;
    for (int64_t i = 0; i < vxm_slice_pixels(stack); i++)
        inside += zones[i] == VXM_INSIDE;
    slice->pixels = (double)inside;
    return VXM_OK;
}

vxm_status vxm_mark_inside(vxm_scene *scene)
{
    for (vxm_stack *stack = scene->stacks; stack < scene->stacks + scene->stack_count; stack++)
        VXM_NEW(scene->owner, stack->zones, vxm_slice_pixels(stack) * stack->size[2]);
    VXM_TRY(vxm_parallel(scene->owner->runtime, scene->slice_count, mark_slice_inside, scene));
    for (int i = 0; i < scene->slice_count; i++)
        scene->stacks[scene->slices[i].stack].inside += (int64_t)scene->slices[i].pixels;
    return VXM_OK;
}

/* Widens the box to the outer corners of the stack's pixels that are inside. */
static void take_in(const vxm_stack *stack, const double shift[3], double low[3], double high[3])
{
    for (int64_t line = 0; line < stack->size[1] * stack->size[2]; line++) {
        const uint8_t *zones = stack->zones + line * stack->size[0];
        const uint8_t *ends[] = {memchr(zones, VXM_INSIDE, (size_t)stack->size[0]), zones + stack->size[0] - 1};
        while (ends[0] && *ends[1] != VXM_INSIDE)
            ends[1]--;
        const int64_t y = line % stack->size[1], z = line / stack->size[1];
        for (int end = 0; end < 2 && ends[0]; end++) {
            double at[3];
            vxm_move_point(&stack->place, (double)(ends[end] - zones), (double)y, (double)z, at);
            for (int axis = 0; axis < 3; axis++) {
                const double *steps = stack->place.m[axis],
                             half = (fabs(steps[0]) + fabs(steps[1]) + fabs(steps[2])) / 2;
                low[axis] = fmin(low[axis], at[axis] + shift[axis] - half);
                high[axis] = fmax(high[axis], at[axis] + shift[axis] + half);
            }
        }
    }
}

/* A stack with its own mask may end up where its header puts it, or with its middle on the template's. */
static void find_box(const vxm_scene *scene, double low[3], double high[3])
{
    vxm_affine from_world;
    vxm_invert(&scene->frame, &from_world);
    for (const vxm_stack *stack = scene->stacks; stack < scene->stacks + scene->stack_count; stack++) {
        double shift[3];
        vxm_move_point(&from_world, stack->middle[0], stack->middle[1], stack->middle[2], shift);
        for (int axis = 0; axis < 3; axis++)
            shift[axis] = stack->mask && scene->motion ? scene->pivot.centre[axis] - shift[axis] : 0;
        const double distance = sqrt(vxm_dot(3, shift, shift));
        if (stack->inside)
            take_in(stack, shift, low, high);
        if (stack->inside && distance > 0 && distance < scene->pivot.radius)
            take_in(stack, (double[]){0, 0, 0}, low, high);
    }
}

vxm_status vxm_lay_grid(vxm_scene *scene)
{
    double low[3] = {INFINITY, INFINITY, INFINITY}, high[3] = {-INFINITY, -INFINITY, -INFINITY}, sides[3], voxels = 1;
    const double step = scene->resolution, rim = ceil(VXM_RIM / step);
    scene->dilation = scene->mask || scene->stacks->mask ? scene->dilation : 0;
    find_box(scene, low, high);
    for (int axis = 0; axis < 3; axis++) {
        sides[axis] = fmax(ceil((high[axis] - low[axis]) / step - 1e-3), 1) + 2 * ceil(scene->dilation / step);
        voxels *= sides[axis] + 2 * rim;
    }
    if (!(voxels <= MOST_VOXELS))
        return VXM_FAIL(
            scene->owner->runtime, VXM_ERROR_USAGE,
            "at %g mm the volume would have %.0fx%.0fx%.0f voxels, but with its rim the limit is %g. Choose a "
            "coarser --resolution, or a smaller mask",
            step, sides[0], sides[1], sides[2], MOST_VOXELS);
    scene->grid.step = step;
    for (int axis = 0; axis < 3; axis++) {
        scene->grid.size[axis] = (int64_t)sides[axis];
        scene->grid.origin[axis] = (low[axis] + high[axis] - (sides[axis] - 1) * step) / 2;
    }
    if (voxels > MANY_VOXELS && !scene->mask && !scene->stacks->mask && scene->least_stacks < scene->stack_count)
        vxm_notify(scene->owner->runtime, VXM_NOTE,
                   "without masks, the volume holds all that %d stacks cover, in %.0fx%.0fx%.0f voxels. A mask or a "
                   "larger --overlap makes it smaller and faster",
                   scene->least_stacks, sides[0], sides[1], sides[2]);
    scene->wide = vxm_pad_lattice(scene->grid, (int64_t)rim);
    return VXM_OK;
}

static vxm_affine world_of_lattice(const vxm_scene *scene, const vxm_lattice *lattice)
{
    const vxm_affine to_scene = vxm_lattice_map(lattice);
    return vxm_compose(&scene->frame, &to_scene);
}

static vxm_status draw_plane(void *state, int64_t z, int worker)
{
    (void)worker;
    const vxm_scene *scene = state;
    const int64_t plane = scene->wide.size[0] * scene->wide.size[1];
    const vxm_affine to_world = world_of_lattice(scene, &scene->wide);
    memset(scene->region + z * plane, VXM_INSIDE, (size_t)plane);
    keep_in_region(scene, &to_world, scene->wide.size, z, scene->region + z * plane);
    return VXM_OK;
}

static vxm_status widen_own_zones(const vxm_scene *scene, const vxm_stack *stack)
{
    VXM_TRY(vxm_widen(scene->owner->runtime, stack->zones, stack->size, stack->spacing, scene->dilation + VXM_RIM,
                      VXM_NEAR));
    for (int64_t i = 0; i < vxm_slice_pixels(stack) * stack->size[2]; i++)
        stack->zones[i] = isfinite(stack->pixels[i]) ? stack->zones[i] : VXM_FAR;
    return VXM_OK;
}

vxm_status vxm_draw_regions(vxm_scene *scene)
{
    vxm_runtime *runtime = scene->owner->runtime;
    const double steps[] = {scene->wide.step, scene->wide.step, scene->wide.step};
    if (scene->stacks->mask) {
        for (int i = 0; i < scene->stack_count; i++)
            VXM_TRY(widen_own_zones(scene, &scene->stacks[i]));
        return VXM_OK;
    }
    VXM_NEW(scene->owner, scene->region, vxm_lattice_voxels(&scene->wide));
    VXM_TRY(vxm_parallel(runtime, scene->wide.size[2], draw_plane, scene));
    VXM_TRY(vxm_widen(runtime, scene->region, scene->wide.size, steps, scene->dilation, VXM_INSIDE));
    return vxm_widen(runtime, scene->region, scene->wide.size, steps, fmax(VXM_RIM, scene->wide.step), VXM_NEAR);
}

static vxm_status mark_slice_by_pose(void *state, int64_t index, int worker)
{
    (void)worker;
    const vxm_scene *scene = state;
    const vxm_slice *slice = &scene->slices[index];
    const vxm_stack *stack = &scene->stacks[slice->stack];
    const vxm_affine to_scene = vxm_lattice_map(&scene->wide);
    vxm_mask region = {{scene->wide.size[0], scene->wide.size[1], scene->wide.size[2]}, .voxels = scene->region};
    vxm_invert(&to_scene, &region.from_world);
    keep_within(&region, vxm_compose(&slice->pose, &stack->place), stack->size, slice->index,
                mark_finite(stack, slice->index));
    return VXM_OK;
}

vxm_status vxm_mark_by_poses(vxm_scene *scene)
{
    return scene->region ? vxm_parallel(scene->owner->runtime, scene->slice_count, mark_slice_by_pose, scene) : VXM_OK;
}
