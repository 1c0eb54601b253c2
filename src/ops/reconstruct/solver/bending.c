/* Registration of patches. Each leaves its slice by an affine map of its plane, so it can follow a subject that bends.
 *
 * Regularisers tie it to the patches beside it, to the one at its place in the next slice in time, and loosely to the
 * slice. They give a patch the context that it lacks, and weaken as they stretch, so that organs may slide. */
#include "base/elementary.h"
#include "base/pool.h"
#include "math/algebra.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

/* The usual distances, in millimetres. */
#define BESIDE 0.55
#define IN_TIME 0.4
#define FROM_SLICE 10.0

typedef struct bending {
    const vxm_solver *solver;
    const vxm_movers *movers;
    const vxm_stack *stack;
    vxm_piece *pieces; /* the stack's */
    int count;
    int *nodes; /* of each; -1 if it has no pixels */
    vxm_network network;
} bending;

/* The means of the products of the terms, under a tent that reaches a stride to each side. */
static void moments_about(const bending *b, double x, double y, double moments[3][3])
{
    double terms[3];
    vxm_bend_terms(b->stack, x, y, terms);
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++)
            moments[row][column] = terms[row] * terms[column];
    for (int axis = 0; axis < 2; axis++)
        moments[1 + axis][1 + axis] += vxm_square(b->solver->scene->patch_stride[axis] * b->stack->spacing[axis]) / 6;
}

static double mean_square(double moments[3][3], const double bend[9])
{
    double sum = 0;
    for (int64_t row = 0; row < 3; row++)
        for (int64_t column = 0; column < 3; column++)
            sum += moments[row][column] * vxm_dot(3, bend + 3 * row, bend + 3 * column);
    return fmax(sum, 0);
}

static void add_data(bending *b, const vxm_piece *piece, int node)
{
    const vxm_solver *solver = b->solver;
    const vxm_layer *layer = &solver->level->layers[b->stack - solver->scene->stacks];
    vxm_fit fit = {.terms = 3};
    for (int block = piece->first_block; block < piece->end_block; block++) {
        const vxm_spot *spot = &solver->spots[block];
        double terms[3];
        vxm_bend_terms(b->stack, vxm_stack_place(layer, spot, 0, 0), vxm_stack_place(layer, spot, 1, 0), terms);
        const vxm_basis basis = {{{1, 0, 0},
                                  {terms[1], layer->shrink * b->stack->spacing[0], 0},
                                  {terms[2], 0, layer->shrink * b->stack->spacing[1]}}};
        vxm_fit_block(&fit, &solver->sums[block], &basis, solver->level->lattice.step);
    }
    vxm_add_fit(&b->network, node, &fit,
                piece->share * vxm_settle_fit(solver, &fit, piece->first_block, piece->end_block));
}

/* The regulariser towards the slice, and one towards where the patch is now, which damps the step. */
static void restrain(bending *b, const vxm_piece *piece, int node, bool fixed)
{
    const double regulariser = vxm_pow(FROM_SLICE, -2), damper = 0.3 * vxm_pow(b->solver->level->lattice.step, -2);
    double moments[3][3], *hessian = b->network.hessians + (int64_t)node * 81;
    moments_about(b, vxm_piece_middle(piece, 0), vxm_piece_middle(piece, 1), moments);
    for (int row = 0; row < 9; row++)
        for (int column = row % 3; column < 9; column += 3) {
            const bool held = fixed || (b->solver->scene->stack_count == 1 && row % 3 == 2);
            hessian[9 * row + column] += moments[row / 3][column / 3] * (held ? VXM_HELD : regulariser + damper);
            b->network.negative_gradients[9 * node + row] -=
                moments[row / 3][column / 3] * regulariser * piece->bend[column];
        }
}

static void tie(bending *b, int own, int slice, double x, double y, double usual)
{
    const vxm_piece_list *all = b->solver->pieces;
    const int patch = vxm_patch_at(b->solver->scene, slice, x, y), other = patch - (int)(b->pieces - all->of);
    if (patch < 0 || other == own || b->nodes[other] < 0)
        return;
    const vxm_piece *first = &b->pieces[own], *second = &b->pieces[other];
    vxm_link *link = &b->network.links[b->network.link_count++];
    *link = (vxm_link){b->nodes[own], .b = b->nodes[other]};
    for (int i = 0; i < 9; i++)
        link->gap[i] = first->bend[i] - second->bend[i];
    moments_about(b, (vxm_piece_middle(first, 0) + vxm_piece_middle(second, 0)) / 2,
                  (vxm_piece_middle(first, 1) + vxm_piece_middle(second, 1)) / 2, link->stiffness);
    const double stiffness = 1 / (usual * usual + mean_square(link->stiffness, link->gap) / 3);
    for (int i = 0; i < 9; i++)
        link->stiffness[i / 3][i % 3] *= stiffness;
}

static vxm_status add_slice(void *state, int64_t z, int worker)
{
    (void)worker;
    bending *b = state;
    const int slice = b->stack->first_slice + (int)z, *first = b->solver->pieces->first;
    const bool fixed = b->movers->fold >= 0 && b->solver->scene->slices[slice].fold != b->movers->fold;
    for (int i = first[slice] - first[b->stack->first_slice]; i < first[slice + 1] - first[b->stack->first_slice];
         i++) {
        if (b->nodes[i] < 0)
            continue;
        add_data(b, &b->pieces[i], b->nodes[i]);
        restrain(b, &b->pieces[i], b->nodes[i], fixed);
    }
    return VXM_OK;
}

static void tie_patch(bending *b, int index)
{
    const vxm_scene *scene = b->solver->scene;
    const vxm_piece *piece = &b->pieces[index];
    const vxm_slice *slice = &scene->slices[piece->slice];
    const double x = vxm_piece_middle(piece, 0), y = vxm_piece_middle(piece, 1);
    const int apart = b->stack->interleave;
    tie(b, index, piece->slice, x + scene->patch_stride[0], y, BESIDE);
    tie(b, index, piece->slice, x, y + scene->patch_stride[1], BESIDE);
    if (apart && slice->index + apart < b->stack->size[2])
        tie(b, index, piece->slice + apart, x, y, IN_TIME);
}

vxm_status vxm_step_patches(const vxm_solver *solver, const vxm_movers *movers, int stack, vxm_owner *owner,
                            double *moved)
{
    bending b = {solver, movers, .stack = &solver->scene->stacks[stack]};
    const int *first = solver->pieces->first + b.stack->first_slice;
    int nodes = 0;
    b.pieces = solver->pieces->of + *first;
    b.count = first[b.stack->size[2]] - *first;
    VXM_NEW(owner, b.nodes, b.count);
    for (int i = 0; i < b.count; i++)
        b.nodes[i] = b.pieces[i].end_block > b.pieces[i].first_block ? nodes++ : -1;
    VXM_TRY(vxm_new_network(owner, 3, nodes, VXM_PATCH_LINKS * nodes, &b.network));
    VXM_TRY(vxm_parallel(owner->runtime, b.stack->size[2], add_slice, &b));
    for (int i = 0; i < b.count; i++) {
        if (b.nodes[i] >= 0)
            tie_patch(&b, i);
    }
    VXM_TRY(vxm_solve_network(owner, &b.network));
    for (int i = 0; i < b.count; i++) {
        double moments[3][3];
        if (b.nodes[i] < 0)
            continue;
        const double *step = b.network.steps + (int64_t)b.nodes[i] * 9, most = solver->level->lattice.step;
        moments_about(&b, vxm_piece_middle(&b.pieces[i], 0), vxm_piece_middle(&b.pieces[i], 1), moments);
        const double length = sqrt(mean_square(moments, step));
        for (int k = 0; k < 9; k++)
            b.pieces[i].bend[k] += step[k] * most / fmax(length, most);
        *moved += fmin(length, most) / nodes;
    }
    return VXM_OK;
}
