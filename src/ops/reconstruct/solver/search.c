/* The first registration of each stack, to the template. It starts from the header, and from turns about the middle of
 * the stack's mask; another start must do clearly better than the header's to be taken. */
#include "ops/reconstruct/solver/level.h"

#include <math.h>

enum { STEPS = 12 };
#define CLEARLY 0.85 /* of the misfit */
#define POOR 0.25    /* a misfit that calls for turns of any size */

typedef struct finding {
    vxm_affine pose;
    double misfit, pixels;
} finding;

static void set_pose(vxm_scene *scene, const vxm_scan *scan, const vxm_affine *pose)
{
    for (int z = 0; z < scan->size[2]; z++)
        scene->slices[scan->first_slice + z].pose = *pose;
}

/* Start -1 is the header's. */
static vxm_affine start_of(const vxm_scene *scene, const vxm_scan *scan, int start)
{
    vxm_affine shift = VXM_IDENTITY, from_world;
    double middle[3];
    if (start < 0)
        return shift;
    vxm_invert(&scene->frame, &from_world);
    vxm_move_point(&from_world, scan->middle[0], scan->middle[1], scan->middle[2], middle);
    for (int axis = 0; axis < 3 && scan->mask; axis++)
        shift.m[axis][3] = scene->pivot.centre[axis] - middle[axis];
    const vxm_affine turn = vxm_trial_turn(&scene->pivot, start);
    return vxm_compose(&turn, &shift);
}

/* A pose that leaves much of the stack outside the template is not believed. */
static vxm_status try_start(const vxm_solver *solver, int start, finding *best)
{
    vxm_scene *scene = solver->scene;
    const int end = scene->scan_count;
    for (int i = 0; i < end; i++) {
        const vxm_affine pose = start_of(scene, &scene->scans[i], i == scene->template_scan ? -1 : start);
        set_pose(scene, &scene->scans[i], &pose);
    }
    VXM_TRY(vxm_move_scans(solver, 0, end));
    VXM_TRY(vxm_register_bodies(solver, (vxm_movers){VXM_STACKS, 0, end, -1}, start < 0 ? 2 * STEPS : STEPS));
    for (int i = 0; i < end; i++) {
        const vxm_agreement all =
            vxm_agreement_of(solver, vxm_first_block(solver, i), vxm_first_block(solver, i + 1), false);
        const finding found = {scene->slices[scene->scans[i].first_slice].pose,
                               1 - vxm_correlation(&all, pow(VXM_FLAT, 2)), all.count};
        if (start < 0 || best[i].pixels < 0.5 * found.pixels ||
            (found.misfit < CLEARLY * best[i].misfit - 0.01 && found.pixels > 0.7 * best[i].pixels))
            best[i] = found;
    }
    return VXM_OK;
}

static bool any_is_poor(const vxm_scene *scene, const finding *best)
{
    for (int i = 0; i < scene->scan_count; i++) {
        if (best[i].misfit > POOR && scene->scans[i].inside && i != scene->template_scan)
            return true;
    }
    return false;
}

vxm_status vxm_search_stacks(const vxm_solver *solver, bool *far)
{
    vxm_scene *scene = solver->scene;
    finding *best;
    VXM_NEW(&solver->core->owner, best, scene->scan_count);
    for (int start = -1; start < (*far ? VXM_ALL_TURNS : VXM_NEAR_TURNS); start++) {
        VXM_TRY(try_start(solver, start, best));
        *far |= start == VXM_NEAR_TURNS - 1 && any_is_poor(scene, best);
    }
    best[scene->template_scan].pose = VXM_IDENTITY;
    for (int i = 0; i < scene->scan_count; i++)
        set_pose(scene, &scene->scans[i], &best[i].pose);
    return VXM_OK;
}
