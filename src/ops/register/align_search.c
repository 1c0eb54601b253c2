/* The start of a registration. Many poses are tried on the coarsest level, and the best few on the next. */
#include "math/algebra.h"
#include "ops/register/aligner.h"

#include <math.h>

enum { FINALISTS = 6, FLAT_ROTATIONS = 12, SEARCH_STEPS = 12, FIRST_STEPS = 2, PROMISING = 40, SHIFTS = 27 };
/* An image of this share of the other's radius may show a part of it, as a brain does of a head with its neck. It is
 * then also tried at shifts of that share from the middle. */
#define SMALLER 0.9
#define SHIFT 0.4
#define CLEARLY 0.8     /* another start must have this share of the headers' misfit */
#define SAME_POSE 0.966 /* the cosine of 15 degrees */

vxm_affine vxm_start_pose(const vxm_aligner *a, int start)
{
    vxm_affine pose;
    double middle[3];
    vxm_invert(&a->moving.frame, &pose);
    if (start == 0)
        return pose;
    vxm_pivot pivot = vxm_trial_pivot(a, &pose);
    vxm_move_point(&pose, a->moving.middle[0], a->moving.middle[1], a->moving.middle[2], middle);
    for (int axis = 0; axis < (a->flat ? 2 : 3); axis++) {
        pose.m[axis][3] += middle[axis] - pivot.centre[axis];
        pivot.centre[axis] = middle[axis];
    }
    if (a->alignment->model == VXM_RIGID_TO_ATLAS)
        pose = vxm_grow_pose(&pivot, a->moving.radius / a->fixed.radius, &pose);
    const vxm_affine rotation =
        a->flat ? vxm_pose_of(&pivot, (double[6]){[5] = 2 * M_PI * (start - 1) / FLAT_ROTATIONS * pivot.radius})
                : vxm_trial_rotation(&pivot, start - 1);
    return vxm_compose(&rotation, &pose);
}

/* By misfit. Equal ones keep their order, which qsort promises on no system. */
static void sort_trials(vxm_trial *trials, int count)
{
    for (int i = 1; i < count; i++) {
        const vxm_trial next = trials[i];
        int at = i;
        for (; at > 0 && next.misfit < trials[at - 1].misfit; at--)
            trials[at] = trials[at - 1];
        trials[at] = next;
    }
}

vxm_status vxm_search_poses(vxm_aligner *a, vxm_trial *best)
{
    vxm_trial trials[1 + VXM_ALL_ROTATIONS + SHIFTS];
    int count = 1 + (!a->alignment->searches ? 0 : a->flat ? FLAT_ROTATIONS : VXM_ALL_ROTATIONS);
    for (int i = 0; i < count; i++)
        trials[i].pose = vxm_start_pose(a, i);
    const double larger = fmax(a->moving.radius, a->fixed.radius);
    for (int i = 0; i < SHIFTS && count > 1 && !a->flat && fmin(a->moving.radius, a->fixed.radius) < SMALLER * larger;
         i++) {
        trials[count] = trials[1];
        for (int axis = 0, rest = i; axis < 3; axis++, rest /= 3)
            trials[count].pose.m[axis][3] += (rest % 3 - 1) * SHIFT * larger;
        count++;
    }
    if (a->alignment->rough && !a->information && count > 1 + PROMISING) {
        VXM_TRY(vxm_enter_level(a, a->fixed.count - 1));
        for (int i = 1; i < count; i++)
            VXM_TRY(vxm_refine_trial(a, VXM_RIGID, FIRST_STEPS, &trials[i]));
        sort_trials(trials + 1, count - 1);
        count = 1 + PROMISING;
    }
    for (int pass = 0; pass < 2; pass++) {
        VXM_TRY(vxm_enter_level(a, VXM_MAX(a->fixed.count - 1 - pass, 0)));
        /* Information falls off so fast that a rigid fit of a skewed image does not show the right start. */
        const vxm_alignment_model model = a->information ? a->alignment->model : VXM_RIGID;
        for (int i = 0; i < count; i++)
            VXM_TRY(vxm_refine_trial(a, model, i == 0 || pass ? VXM_MOST_ALIGN_STEPS : SEARCH_STEPS, &trials[i]));
        sort_trials(trials + 1, count - 1);
        count = VXM_MIN(count, 1 + FINALISTS);
    }
    *best = trials[count > 1 && trials[1].misfit < CLEARLY * trials[0].misfit - 1e-3];
    return VXM_OK;
}

/* Of the angle between the rotations of two poses, which may be scaled. */
static double cosine_between(const vxm_affine *a, const vxm_affine *b)
{
    double trace = 0;
    for (int row = 0; row < 3; row++)
        trace += vxm_dot(3, a->m[row], b->m[row]);
    return (trace / (vxm_step_length(a, 0) * vxm_step_length(b, 0)) - 1) / 2;
}

/* Refines the trials, sorts them, and keeps the best that differ from each other. */
static vxm_status keep_distinct(const vxm_aligner *a, int steps, int most, vxm_trial *trials, int *count)
{
    int kept = 0;
    for (int i = 0; i < *count; i++)
        VXM_TRY(vxm_refine_trial(a, VXM_RIGID_TO_ATLAS, steps, &trials[i]));
    sort_trials(trials, *count);
    for (int i = 0; i < *count && kept < most; i++) {
        bool is_new = true;
        for (int earlier = 0; earlier < kept; earlier++)
            is_new &= cosine_between(&trials[i].pose, &trials[earlier].pose) < SAME_POSE;
        if (is_new)
            trials[kept++] = trials[i];
    }
    *count = kept;
    return VXM_OK;
}

/* The header says nothing of an atlas's pose, so it is not preferred. A brain's outline fits about as well at any small
 * rotation, and decides on the coarsest level; so on the next, the best pose is tried 30 degrees to each side too. */
vxm_status vxm_search_atlas_poses(vxm_aligner *a, vxm_trial *best)
{
    vxm_trial trials[1 + VXM_ALL_ROTATIONS];
    int count = VXM_COUNT(trials);
    for (int i = 0; i < count; i++)
        trials[i].pose = vxm_start_pose(a, i);
    VXM_TRY(vxm_enter_level(a, a->fixed.count - 1));
    VXM_TRY(keep_distinct(a, SEARCH_STEPS, FINALISTS, trials, &count));
    VXM_TRY(vxm_enter_level(a, VXM_MAX(a->fixed.count - 2, 0)));
    VXM_TRY(keep_distinct(a, VXM_MOST_ALIGN_STEPS / 2, 1, trials, &count));
    const vxm_pivot pivot = vxm_trial_pivot(a, &trials[0].pose);
    for (; count <= 6; count++) {
        const vxm_affine rotation = vxm_trial_rotation(&pivot, count);
        trials[count].pose = vxm_compose(&rotation, &trials[0].pose);
    }
    VXM_TRY(keep_distinct(a, VXM_MOST_ALIGN_STEPS / 2, 1, trials, &count));
    *best = trials[0];
    return VXM_OK;
}
