/* The order in which a stack's slices were taken: those that follow each other in time have moved most alike. */
#include "base/elementary.h"
#include "math/algebra.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

enum { MOST_INTERLEAVE = 8 };
#define CLEARLY 0.05 /* of the logarithm of a squared distance */

/* The square of how differently a piece and its counterpart in another slice have moved; NaN if there is none. */
static double squared_gap(const vxm_solver *solver, const vxm_piece *piece, int slice)
{
    const vxm_scene *scene = solver->scene;
    const vxm_slice *own = &scene->slices[piece->slice], *other = &scene->slices[slice];
    const double x = vxm_piece_middle(piece, 0), y = vxm_piece_middle(piece, 1);
    const int index = solver->pieces == &scene->whole ? slice : vxm_patch_at(scene, slice, x, y);
    double gap[6] = {0}, there[3];
    if (index < 0 || solver->pieces->of[index].end_block == solver->pieces->of[index].first_block)
        return NAN;
    if (solver->pieces == &scene->whole) {
        vxm_twist_between(&scene->pivot, &own->pose, &other->pose, gap);
        return vxm_dot(6, gap, gap);
    }
    const vxm_affine a = vxm_piece_map(scene, piece), b = vxm_piece_map(scene, &solver->pieces->of[index]);
    vxm_move_point(&a, x, y, 0, gap);
    vxm_move_point(&b, x, y, own->index - other->index, there);
    for (int axis = 0; axis < 3; axis++)
        gap[axis] -= there[axis];
    return vxm_dot(3, gap, gap);
}

static double typical_gap(const vxm_solver *solver, const vxm_stack *stack, int apart)
{
    const vxm_piece_list *pieces = solver->pieces;
    const int *first = pieces->first + stack->first_slice;
    double sum = 0, weights = 0;
    for (const vxm_piece *piece = pieces->of + *first; piece < pieces->of + first[stack->size[2] - apart]; piece++) {
        const double weight = vxm_agreement_of(solver, piece->first_block, piece->end_block, false).count;
        const double gap = weight > 0 ? squared_gap(solver, piece, piece->slice + apart) : NAN;
        sum += isnan(gap) ? 0 : weight * vxm_log(gap + 0.01);
        weights += isnan(gap) ? 0 : weight;
    }
    return weights > 0 ? sum / weights : INFINITY;
}

void vxm_find_interleaves(const vxm_solver *solver)
{
    const vxm_scene *scene = solver->scene;
    for (vxm_stack *stack = scene->stacks; stack < scene->stacks + scene->stack_count; stack++) {
        double least = INFINITY;
        for (int apart = 1; apart <= VXM_MIN(MOST_INTERLEAVE, stack->size[2] / 3) && !stack->packages; apart++) {
            const double gap = typical_gap(solver, stack, apart);
            stack->interleave = gap < least - CLEARLY ? apart : stack->interleave;
            least = gap < least - CLEARLY ? gap : least;
        }
    }
}
