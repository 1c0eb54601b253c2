/* A slice that fits badly may be caught in a wrong place. It starts again from the pose of the nearest good slice
 * before it in time, and then from that of the nearest after it, and keeps what fits clearly better. */
#include "ops/reconstruct/solver/level.h"

enum { STEPS = 10 };
#define CLEARLY 0.8 /* of the mean squared residual */
#define GOOD 0.7    /* a weight */

static double misfit_of(const vxm_solver *solver, int slice, double *pixels)
{
    const vxm_piece *piece = &solver->pieces->of[slice];
    const vxm_agreement all = vxm_agreement_of(solver, piece->first_block, piece->end_block, false);
    *pixels = all.count;
    return all.count > 0 ? all.rr / all.count : 0;
}

/* The slice whose pose it should try; or -1. */
static int find_guide(const vxm_scene *scene, int index, int direction)
{
    const vxm_slice *slice = &scene->slices[index];
    const vxm_stack *stack = &scene->stacks[slice->stack];
    const int step = direction * VXM_MAX(stack->interleave, 1);
    for (int z = slice->index + step; slice->pixels > 0 && slice->weight < GOOD && z >= 0 && z < stack->size[2];
         z += step) {
        if (scene->slices[stack->first_slice + z].weight >= GOOD)
            return stack->first_slice + z;
    }
    return -1;
}

typedef struct standing {
    vxm_affine pose;
    double misfit, pixels;
} standing;

static vxm_status try_side(const vxm_solver *solver, vxm_movers movers, int direction, standing *before)
{
    const vxm_scene *scene = solver->scene;
    const vxm_stack *last = &scene->stacks[movers.end_stack - 1];
    const int first = scene->stacks[movers.first_stack].first_slice, end = last->first_slice + (int)last->size[2];
    bool any = false;
    for (int i = first; i < end; i++) {
        const int guide = find_guide(scene, i, direction);
        before[i].pose = scene->slices[i].pose;
        before[i].misfit = misfit_of(solver, i, &before[i].pixels);
        scene->slices[i].pose = scene->slices[guide < 0 ? i : guide].pose;
        any |= guide >= 0;
    }
    if (!any)
        return VXM_OK;
    VXM_TRY(vxm_move_stacks(solver, movers.first_stack, movers.end_stack));
    VXM_TRY(vxm_register_bodies(solver, movers, STEPS));
    for (int i = first; i < end; i++) {
        double pixels;
        const double misfit = misfit_of(solver, i, &pixels);
        if (!(misfit < CLEARLY * before[i].misfit && pixels > 0.7 * before[i].pixels))
            scene->slices[i].pose = before[i].pose;
    }
    VXM_TRY(vxm_move_stacks(solver, movers.first_stack, movers.end_stack));
    return vxm_compare_stacks(solver, movers.first_stack, movers.end_stack);
}

vxm_status vxm_rescue_slices(const vxm_solver *solver, vxm_movers movers)
{
    vxm_owner owner = {.runtime = solver->core->runtime};
    standing *before;
    VXM_NEW(&owner, before, solver->scene->slice_count);
    vxm_status status = try_side(solver, movers, -1, before);
    status = status == VXM_OK ? try_side(solver, movers, 1, before) : status;
    vxm_empty(&owner);
    return status;
}
