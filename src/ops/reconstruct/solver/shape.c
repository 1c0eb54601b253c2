/* The shape that a bending subject is shown in. Patches agree as well in any smoothly bent copy of the volume, so they
 * drift. This finds the quadratic warp of the whole after which the slices and packages are, on average, most rigid. */
#include "math/algebra.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

/* The unknowns are the warp's, a 1 for the displacement that is there, and a rigid motion of the body. */
enum { TERMS = 10, KNOWN = 3 * TERMS, RIGID, SIZE = RIGID + 6 };
_Static_assert(KNOWN <= 3 * VXM_MOST_TERMS, "a node of a network holds them");

typedef struct squares {
    double of[SIZE][SIZE];
} squares;

static void terms_at(const vxm_pivot *pivot, const double place[3], double terms[TERMS])
{
    terms[0] = 1;
    for (int axis = 0; axis < 3; axis++)
        terms[1 + axis] = (place[axis] - pivot->centre[axis]) / pivot->radius;
    for (int axis = 0; axis < 3; axis++) {
        terms[4 + axis] = terms[1 + axis] * terms[1 + axis];
        terms[7 + axis] = terms[1 + axis] * terms[1 + (axis + 1) % 3];
    }
}

static void add_point(squares *sums, const double terms[TERMS], const double place[3], const double rigid[3],
                      double weight)
{
    enum { USED = TERMS + 4 };
    for (int axis = 0; axis < 3; axis++) {
        const int next = (axis + 1) % 3, last = (axis + 2) % 3;
        int at[USED] = {KNOWN, RIGID + axis, RIGID + 3 + next, RIGID + 3 + last};
        double row[USED] = {place[axis] - rigid[axis], 1, terms[1 + last], -terms[1 + next]};
        for (int t = 0; t < TERMS; t++) {
            at[4 + t] = 3 * t + axis;
            row[4 + t] = terms[t];
        }
        for (int i = 0; i < USED; i++)
            for (int j = 0; j < USED; j++)
                sums->of[at[i]][at[j]] += weight * row[i] * row[j];
    }
}

/* Adds what is left of a body's squares after its best rigid motion. */
static void add_body(squares *total, squares *body)
{
    const double regulariser = 1e-6 * body->of[0][0];
    for (int last = SIZE - 1; last >= RIGID && regulariser > 0; last--)
        for (int i = 0; i < last; i++) {
            const double share = body->of[i][last] / (body->of[last][last] + regulariser);
            for (int j = 0; j < last; j++)
                body->of[i][j] -= share * body->of[last][j];
        }
    for (int i = 0; i < RIGID; i++)
        for (int j = 0; j < RIGID; j++)
            total->of[i][j] += body->of[i][j];
}

/* Against where `pose` alone would put the slice. */
static void add_slice(const vxm_solver *solver, int index, const vxm_affine *pose, squares *sums)
{
    const vxm_scene *scene = solver->scene;
    const vxm_slice *slice = &scene->slices[index];
    const vxm_layer *layer = &solver->level->layers[slice->stack];
    const vxm_affine rigid = vxm_compose(pose, &scene->stacks[slice->stack].place);
    const vxm_piece_list *pieces = solver->pieces;
    for (const vxm_piece *piece = pieces->of + pieces->first[index]; piece < pieces->of + pieces->first[index + 1];
         piece++) {
        const vxm_affine map = vxm_piece_map(scene, piece);
        for (int block = piece->first_block; block < piece->end_block; block++) {
            const vxm_spot *spot = &solver->spots[block];
            const double x = vxm_stack_place(layer, spot, 0, spot->middle[0]),
                         y = vxm_stack_place(layer, spot, 1, spot->middle[1]);
            double place[3], unbent[3], terms[TERMS];
            vxm_move_point(&map, x, y, 0, place);
            vxm_move_point(&rigid, x, y, slice->index, unbent);
            terms_at(&scene->pivot, place, terms);
            add_point(sums, terms, place, unbent, solver->sums[block].all.count * piece->share * piece->weight);
        }
    }
}

static void add_package(const vxm_solver *solver, const vxm_stack *stack, int package, squares *slices,
                        squares *packages)
{
    const vxm_slice *own = solver->scene->slices + stack->first_slice;
    const int apart = VXM_MAX(stack->interleave, 1);
    squares whole = {0};
    int largest = package;
    for (int z = package; z < stack->size[2]; z += apart)
        largest = own[z].pixels * own[z].weight > own[largest].pixels * own[largest].weight ? z : largest;
    for (int z = package; z < stack->size[2]; z += apart) {
        squares one = {0};
        add_slice(solver, stack->first_slice + z, &own[z].pose, &one);
        add_body(slices, &one);
        add_slice(solver, stack->first_slice + z, &own[largest].pose, &whole);
    }
    add_body(packages, &whole);
}

/* A patch takes the warp at its middle, and its slopes there. */
static void warp_piece(const vxm_scene *scene, const double *warp, vxm_piece *piece)
{
    const vxm_stack *stack = &scene->stacks[scene->slices[piece->slice].stack];
    const vxm_affine map = vxm_piece_map(scene, piece);
    const double x = vxm_piece_middle(piece, 0), y = vxm_piece_middle(piece, 1);
    double shifts[3][3] = {{0}}, own[3];
    for (int point = 0; point < 3; point++) {
        double place[3], terms[TERMS];
        vxm_move_point(&map, x + (point == 1) / stack->spacing[0], y + (point == 2) / stack->spacing[1], 0, place);
        terms_at(&scene->pivot, place, terms);
        for (int i = 0; i < KNOWN; i++)
            shifts[point][i % 3] += warp[i] * terms[i / 3];
    }
    vxm_bend_terms(stack, x, y, own);
    for (int axis = 0; axis < 3; axis++) {
        const double across = shifts[1][axis] - shifts[0][axis], down = shifts[2][axis] - shifts[0][axis];
        piece->bend[axis] += shifts[0][axis] - across * own[1] - down * own[2];
        piece->bend[3 + axis] += across;
        piece->bend[6 + axis] += down;
    }
}

/* Packages tell of the shape across slices too, but they also move; they count for less as that outweighs the bending.
 */
vxm_status vxm_straighten(const vxm_solver *solver, vxm_owner *owner)
{
    const vxm_scene *scene = solver->scene;
    squares slices = {0}, packages = {0};
    vxm_network network;
    double regulariser = 0; /* keeps out what no body tells of, such as a rigid motion */
    for (const vxm_stack *stack = scene->stacks; stack < scene->stacks + scene->stack_count; stack++)
        for (int package = 0; package < VXM_MAX(stack->interleave, 1); package++)
            add_package(solver, stack, package, &slices, &packages);
    if (!(packages.of[KNOWN][KNOWN] > 0))
        return VXM_OK;
    const double share = fmin(2 * slices.of[KNOWN][KNOWN] / packages.of[KNOWN][KNOWN], 1);
    for (int i = 0; i < scene->slice_count; i++)
        regulariser += 0.003 * scene->slices[i].pixels;
    VXM_TRY(vxm_new_network(owner, TERMS, 1, 0, &network));
    for (int i = 0; i < KNOWN; i++) {
        for (int j = 0; j < KNOWN; j++)
            network.hessians[i * KNOWN + j] = share * packages.of[i][j] + (1 - share) * slices.of[i][j];
        network.negative_gradients[i] = -(share * packages.of[i][KNOWN] + (1 - share) * slices.of[i][KNOWN]);
        network.hessians[i * KNOWN + i] += regulariser;
    }
    VXM_TRY(vxm_solve_network(owner, &network));
    for (vxm_piece *piece = solver->pieces->of; piece < solver->pieces->of + solver->pieces->first[scene->slice_count];
         piece++) {
        if (piece->end_block > piece->first_block)
            warp_piece(scene, network.steps, piece);
    }
    return VXM_OK;
}
