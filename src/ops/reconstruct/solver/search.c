/* The first registration of each stack, to the template. It starts from the header, and from rotations about the middle
 * of the stack's mask; another start must do clearly better than the header's to be taken. */
#include "base/elementary.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

enum { STEPS = 12 };
#define CLEARLY 0.85 /* of the misfit */
#define POOR 0.25    /* a misfit that calls for rotations of any size */

typedef struct finding {
    vxm_affine pose;
    double misfit, pixels;
} finding;

static void set_pose(vxm_scene *scene, const vxm_stack *stack, const vxm_affine *pose)
{
    for (int z = 0; z < stack->size[2]; z++)
        scene->slices[stack->first_slice + z].pose = *pose;
}

/* Start -1 is the header's. */
static vxm_affine start_of(const vxm_scene *scene, const vxm_stack *stack, int start)
{
    vxm_affine shift = VXM_IDENTITY, from_world;
    double middle[3];
    if (start < 0)
        return shift;
    vxm_invert(&scene->frame, &from_world);
    vxm_move_point(&from_world, stack->middle[0], stack->middle[1], stack->middle[2], middle);
    for (int axis = 0; axis < 3 && stack->mask; axis++)
        shift.m[axis][3] = scene->pivot.centre[axis] - middle[axis];
    const vxm_affine rotation = vxm_trial_rotation(&scene->pivot, start);
    return vxm_compose(&rotation, &shift);
}

/* A pose that leaves much of the stack outside the template is not believed. */
static vxm_status try_start(const vxm_solver *solver, int start, finding *best)
{
    vxm_scene *scene = solver->scene;
    const int end = scene->stack_count;
    for (int i = 0; i < end; i++) {
        const vxm_affine pose = start_of(scene, &scene->stacks[i], i == scene->template_stack ? -1 : start);
        set_pose(scene, &scene->stacks[i], &pose);
    }
    VXM_TRY(vxm_move_stacks(solver, 0, end));
    VXM_TRY(vxm_register_bodies(solver, (vxm_movers){VXM_STACKS, 0, end, -1}, start < 0 ? 2 * STEPS : STEPS));
    for (int i = 0; i < end; i++) {
        const vxm_agreement all =
            vxm_agreement_of(solver, vxm_first_block(solver, i), vxm_first_block(solver, i + 1), false);
        const finding found = {scene->slices[scene->stacks[i].first_slice].pose,
                               1 - vxm_correlation(&all, vxm_square(VXM_FLAT)), all.count};
        if (start < 0 || best[i].pixels < 0.5 * found.pixels ||
            (found.misfit < CLEARLY * best[i].misfit - 0.01 && found.pixels > 0.7 * best[i].pixels))
            best[i] = found;
    }
    return VXM_OK;
}

static bool any_is_poor(const vxm_scene *scene, const finding *best)
{
    for (int i = 0; i < scene->stack_count; i++) {
        if (best[i].misfit > POOR && scene->stacks[i].inside && i != scene->template_stack)
            return true;
    }
    return false;
}

vxm_status vxm_search_stacks(const vxm_solver *solver, bool *far)
{
    vxm_scene *scene = solver->scene;
    finding *best;
    VXM_NEW(&solver->core->owner, best, scene->stack_count);
    for (int start = -1; start < (*far ? VXM_ALL_ROTATIONS : VXM_NEAR_ROTATIONS); start++) {
        VXM_TRY(try_start(solver, start, best));
        *far |= start == VXM_NEAR_ROTATIONS - 1 && any_is_poor(scene, best);
    }
    best[scene->template_stack].pose = VXM_IDENTITY;
    for (int i = 0; i < scene->stack_count; i++)
        set_pose(scene, &scene->stacks[i], &best[i].pose);
    return VXM_OK;
}
