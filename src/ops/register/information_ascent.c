/* Raises the mutual information of a pose by BFGS, with steps of at most a voxel that are halved until they gain. */
#include "math/algebra.h"
#include "ops/register/information.h"

#include <math.h>
#include <string.h>

enum { MOST_PARAMETERS = 12, MOST_HALVINGS = 5 };
#define LEAST_STEP 2e-3 /* of a voxel */

typedef struct ascent {
    const vxm_aligner *a;
    int size; /* 6 for a twist, or 12 */
    vxm_affine pose;
    vxm_pivot pivot;
    double information, gradient[MOST_PARAMETERS], step[MOST_PARAMETERS];
    double inverse[MOST_PARAMETERS][MOST_PARAMETERS]; /* of the negative Hessian */
    bool is_curved;                                   /* whether that is known */
} ascent;

static vxm_status find_gradient(ascent *s)
{
    double g[MOST_PARAMETERS];
    s->pivot = vxm_trial_pivot(s->a, &s->pose);
    VXM_TRY(vxm_information_gradient(s->a->information, &s->pivot, g));
    memcpy(s->gradient, g, sizeof g);
    for (int axis = 0; axis < 3 && s->size == 6; axis++) {
        const int next = (axis + 1) % 3, last = (axis + 2) % 3;
        s->gradient[3 + axis] = g[3 * (1 + next) + last] - g[3 * (1 + last) + next];
    }
    return VXM_OK;
}

static void update_curvature(ascent *s, const double *earlier_gradient)
{
    double fall[MOST_PARAMETERS], led[MOST_PARAMETERS];
    for (int i = 0; i < s->size; i++)
        fall[i] = earlier_gradient[i] - s->gradient[i];
    const double along = vxm_dot(s->size, fall, s->step);
    if (!(along > 0))
        return;
    for (int i = 0; i < s->size && !s->is_curved; i++)
        s->inverse[i][i] = along / vxm_dot(s->size, fall, fall);
    s->is_curved = true;
    for (int i = 0; i < s->size; i++)
        led[i] = vxm_dot(s->size, s->inverse[i], fall);
    const double gain = 1 + vxm_dot(s->size, fall, led) / along;
    for (int i = 0; i < s->size; i++) {
        for (int j = 0; j < s->size; j++)
            s->inverse[i][j] += (gain * s->step[i] * s->step[j] - led[i] * s->step[j] - s->step[i] * led[j]) / along;
    }
}

/* `moved` is in voxels, and 0 if no step gains. */
static vxm_status take_step(ascent *s, double *moved)
{
    const double voxel = vxm_information_voxel(s->a->information);
    double way[MOST_PARAMETERS];
    for (int i = 0; i < s->size; i++)
        way[i] = s->is_curved ? vxm_dot(s->size, s->inverse[i], s->gradient) : s->gradient[i];
    const double length = vxm_make_unit(s->size, way) / voxel;
    *moved = s->is_curved ? fmin(length, 1) : 0.5;
    for (int halvings = 0; halvings <= MOST_HALVINGS && length > 0; halvings++) {
        vxm_similarity found;
        for (int i = 0; i < s->size; i++)
            s->step[i] = way[i] * *moved * voxel;
        vxm_affine pose = (s->size == 6 ? vxm_pose_of : vxm_affine_step)(&s->pivot, s->step);
        pose = vxm_compose(&pose, &s->pose);
        VXM_TRY(vxm_measure_similarity(s->a->information, &pose, &found));
        if (found.information > s->information) {
            s->pose = pose;
            s->information = found.information;
            return VXM_OK;
        }
        *moved /= 2;
    }
    *moved = 0;
    return VXM_OK;
}

vxm_status vxm_raise_information(const vxm_aligner *a, vxm_alignment_model model, int most_steps, vxm_trial *t)
{
    ascent s = {a, model == VXM_AFFINE ? 12 : 6, .pose = t->pose};
    vxm_similarity start;
    double moved = INFINITY, earlier[MOST_PARAMETERS];
    VXM_TRY(vxm_measure_similarity(a->information, &s.pose, &start));
    s.information = start.information;
    for (int step = 0; step < most_steps && moved > LEAST_STEP && s.information > 0; step++) {
        memcpy(earlier, s.gradient, sizeof earlier);
        VXM_TRY(find_gradient(&s));
        if (step > 0)
            update_curvature(&s, earlier);
        VXM_TRY(take_step(&s, &moved));
    }
    *t = (vxm_trial){s.pose, 1 / fmax(s.information - 1, 1e-9)};
    return VXM_OK;
}
