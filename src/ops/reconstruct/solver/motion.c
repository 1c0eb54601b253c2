/* Rigid registration of stacks, packages and slices, by Gauss-Newton steps through the slice model.
 *
 * Slices that follow each other in time are tied by a regulariser, so that one which shows little goes with its
 * neighbours. It is robust, and weakens with the difference, so that a sudden movement stays sudden. */
#include "base/elementary.h"
#include "base/pool.h"
#include "math/algebra.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

#define DRIFT 0.25      /* the usual movement from one slice to the next */
#define DEPENDENCE 10   /* neighbouring residuals are alike, so this many count as one */
#define GAIN_SPREAD 0.1 /* how far a piece's intensity may plausibly be off, as it is registered */
#define OFFSET_SPREAD 0.02
#define SETTLED 0.01 /* a mean step, in voxels */
enum { GUESSED_INTERLEAVES = 4 };

double vxm_settle_fit(const vxm_solver *solver, vxm_fit *fit, int first_block, int end_block)
{
    const vxm_agreement own = vxm_agreement_of(solver, first_block, end_block, true);
    const double variance = DEPENDENCE * fmax(own.count > 0 ? own.rr / own.count : 0, vxm_square(solver->sigma));
    vxm_free_intensity(fit, variance / vxm_square(GAIN_SPREAD), variance / vxm_square(OFFSET_SPREAD));
    return 1 / variance;
}

static void add_slice(const vxm_solver *solver, int slice, vxm_network *network, int node)
{
    const vxm_piece *piece = &solver->pieces->of[slice];
    const vxm_lattice *lattice = &solver->level->lattice;
    vxm_fit fit = {.terms = 4};
    for (int block = piece->first_block; block < piece->end_block; block++) {
        const vxm_basis basis = vxm_affine_basis(&solver->blocks[block], lattice, &solver->scene->pivot);
        vxm_fit_block(&fit, &solver->sums[block], &basis, lattice->step);
    }
    const double weight = vxm_settle_fit(solver, &fit, piece->first_block, piece->end_block);
    vxm_make_rigid(&fit);
    vxm_add_fit(network, node, &fit, weight);
}

static void tie(const vxm_scene *scene, const vxm_slice *slices, int a, int b, double share, vxm_network *network)
{
    vxm_link *link = &network->links[network->link_count++];
    *link = (vxm_link){a, .b = b};
    vxm_twist_between(&scene->pivot, &slices[b].pose, &slices[a].pose, link->gap);
    link->stiffness[0][0] = link->stiffness[1][1] = share / (DRIFT * DRIFT + vxm_dot(6, link->gap, link->gap) / 6);
}

static void tie_slices(const vxm_scene *scene, const vxm_stack *stack, vxm_network *network)
{
    const int first = stack->interleave ? stack->interleave : 1, last = stack->interleave ? first : GUESSED_INTERLEAVES;
    for (int apart = first; apart <= last; apart++)
        for (int z = 0; z + apart < stack->size[2]; z++)
            tie(scene, scene->slices + stack->first_slice, z, z + apart, stack->interleave ? 1 : 0.4, network);
}

/* Nothing in a lone stack tells how its slices moved out of their planes, which are the scene's. */
static void restrain(const vxm_solver *solver, const vxm_slice *slices, int fold, vxm_network *network)
{
    const double damper = vxm_pow(2 * solver->level->lattice.step, -2);
    for (int64_t node = 0; node < network->node_count; node++) {
        double *hessian = network->hessians + node * 36;
        const bool fixed = fold >= 0 && slices[node].fold != fold;
        for (int64_t i = 0; i < 6; i++) {
            const bool held = fixed || (solver->scene->stack_count == 1 && i >= 2 && i <= 4);
            hessian[7 * i] = 1.01 * hessian[7 * i] + (held ? VXM_HELD : damper);
        }
    }
}

vxm_status vxm_step_slices(const vxm_solver *solver, const vxm_movers *movers, int index, vxm_owner *owner,
                           double *moved)
{
    const vxm_scene *scene = solver->scene;
    const vxm_stack *stack = &scene->stacks[index];
    vxm_slice *slices = scene->slices + stack->first_slice;
    const int count = (int)stack->size[2], packages = VXM_MIN(stack->packages ? stack->packages : 2, count);
    const int bodies = movers->bodies == VXM_STACKS ? 1 : movers->bodies == VXM_PACKAGES ? packages : count;
    vxm_network network;
    VXM_TRY(vxm_new_network(owner, 2, bodies, GUESSED_INTERLEAVES * bodies, &network));
    for (int z = 0; z < count; z++)
        add_slice(solver, stack->first_slice + z, &network, z % bodies);
    restrain(solver, slices, movers->fold, &network);
    if (movers->bodies == VXM_SLICES)
        tie_slices(scene, stack, &network);
    VXM_TRY(vxm_solve_network(owner, &network));
    for (int z = 0; z < count; z++) {
        double twist[6];
        memcpy(twist, network.steps + (int64_t)(z % bodies) * 6, sizeof twist);
        const double length = fmin(vxm_make_unit(6, twist), solver->level->lattice.step);
        for (int i = 0; i < 6; i++)
            twist[i] *= length;
        const vxm_affine step = vxm_pose_of(&scene->pivot, twist);
        slices[z].pose = vxm_compose(&step, &slices[z].pose);
        *moved += length / count;
    }
    return VXM_OK;
}

typedef struct stepping {
    const vxm_solver *solver;
    vxm_movers movers;
} stepping;

static vxm_status step_stack(void *state, int64_t index, int worker)
{
    (void)worker;
    const stepping *s = state;
    const int stack = s->movers.first_stack + (int)index;
    vxm_owner owner = {.runtime = s->solver->core->runtime};
    double *moved = &s->solver->scene->stacks[stack].moved;
    *moved = 0;
    const vxm_status status = (s->movers.bodies == VXM_PATCHES ? vxm_step_patches : vxm_step_slices)(
        s->solver, &s->movers, stack, &owner, moved);
    vxm_empty(&owner);
    return status;
}

vxm_status vxm_register_bodies(const vxm_solver *solver, vxm_movers movers, int most_steps)
{
    stepping s = {solver, movers};
    double moved = INFINITY;
    VXM_TRY(vxm_compare_stacks(solver, movers.first_stack, movers.end_stack));
    for (int step = 0; step < most_steps && moved > SETTLED * solver->level->lattice.step; step++) {
        VXM_TRY(vxm_parallel(solver->core->runtime, movers.end_stack - movers.first_stack, step_stack, &s));
        VXM_TRY(vxm_move_stacks(solver, movers.first_stack, movers.end_stack));
        VXM_TRY(vxm_compare_stacks(solver, movers.first_stack, movers.end_stack));
        moved = 0;
        for (int stack = movers.first_stack; stack < movers.end_stack; stack++)
            moved = fmax(moved, solver->scene->stacks[stack].moved);
    }
    return VXM_OK;
}

void vxm_anchor(vxm_scene *scene)
{
    const vxm_stack *stack = &scene->stacks[scene->template_stack];
    const vxm_slice *slices = scene->slices + stack->first_slice;
    double mean[6] = {0}, twist[6], weights = 0;
    for (const vxm_slice *slice = slices; slice < slices + stack->size[2]; slice++) {
        const double weight = slice->pixels * slice->weight;
        vxm_twist_of(&scene->pivot, &slice->pose, twist);
        weights += weight;
        for (int i = 0; i < 6 && weight > 0; i++)
            mean[i] += (twist[i] - mean[i]) * weight / weights;
    }
    vxm_affine back = vxm_pose_of(&scene->pivot, mean);
    vxm_invert(&back, &back);
    for (int i = 0; i < scene->slice_count; i++)
        scene->slices[i].pose = vxm_compose(&back, &scene->slices[i].pose);
}
