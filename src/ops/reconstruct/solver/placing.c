/* Giving blocks the poses, gains and weights of their pieces, and comparing them with the volume. */
#include "base/elementary.h"
#include "base/pool.h"
#include "math/algebra.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

vxm_affine vxm_piece_map(const vxm_scene *scene, const vxm_piece *piece)
{
    const vxm_slice *slice = &scene->slices[piece->slice];
    const vxm_stack *stack = &scene->stacks[slice->stack];
    vxm_affine map = vxm_compose(&slice->pose, &stack->place);
    double terms[3];
    vxm_bend_terms(stack, 0, 0, terms);
    for (int axis = 0; axis < 3; axis++) {
        const double bend[] = {piece->bend[axis], piece->bend[3 + axis], piece->bend[6 + axis]};
        map.m[axis][0] += bend[1] * stack->spacing[0];
        map.m[axis][1] += bend[2] * stack->spacing[1];
        map.m[axis][3] += map.m[axis][2] * slice->index + vxm_dot(3, bend, terms);
    }
    return map;
}

static void set_gain(const vxm_scene *scene, const vxm_piece *piece, const vxm_layer *layer, const vxm_spot *spot,
                     slice_block *block)
{
    const double last = BLOCK_SIDE - 1;
    double at[4];
    for (int corner = 0; corner < 4; corner++)
        at[corner] = vxm_exp(vxm_log_gain_at(scene, piece, vxm_stack_place(layer, spot, 0, corner & 1 ? last : 0),
                                             vxm_stack_place(layer, spot, 1, corner & 2 ? last : 0)));
    block->gain[0] = (float)at[0];
    block->gain[1] = (float)((at[1] - at[0]) / last);
    block->gain[2] = (float)((at[2] - at[0]) / last);
    block->gain[3] = (float)((at[3] - at[2] - at[1] + at[0]) / (last * last));
}

/* Where square patches overlap, their windows add up to the same everywhere. */
static void set_window(const vxm_solver *solver, const vxm_piece *piece, const vxm_layer *layer, const vxm_spot *spot,
                       slice_block *block)
{
    const vxm_scene *scene = solver->scene;
    for (int64_t axis = 0; axis < 2 && solver->pieces == &scene->patches && !piece->cell; axis++) {
        const int size = scene->patch_size[axis], stride = scene->patch_stride[axis];
        const double middle = vxm_piece_middle(piece, (int)axis) + 0.5;
        block->tent[2 * axis] = (float)(middle / layer->shrink - 0.5 - spot->corner[axis]);
        block->tent[2 * axis + 1] = (float)(stride < size ? layer->shrink / fmax(stride, size / 2.0) : 0);
    }
}

static void place_piece(const vxm_solver *solver, const vxm_piece *piece, bool gains)
{
    const vxm_slice *slice = &solver->scene->slices[piece->slice];
    const vxm_layer *layer = &solver->level->layers[slice->stack];
    const vxm_lattice *lattice = &solver->level->lattice;
    const vxm_affine map = vxm_piece_map(solver->scene, piece);
    double normal[3], origin[3];
    vxm_plane_normal(&map, normal);
    for (int i = piece->first_block; i < piece->end_block; i++) {
        slice_block *block = &solver->blocks[i];
        const vxm_spot *spot = &solver->spots[i];
        vxm_move_point(&map, vxm_stack_place(layer, spot, 0, 0), vxm_stack_place(layer, spot, 1, 0), 0, origin);
        for (int axis = 0; axis < 3; axis++) {
            block->origin[axis] = (float)((origin[axis] - lattice->origin[axis]) / lattice->step);
            block->across[axis] = (float)(map.m[axis][0] * layer->shrink / lattice->step);
            block->down[axis] = (float)(map.m[axis][1] * layer->shrink / lattice->step);
            block->normal[axis] = (float)(normal[axis] / lattice->step);
        }
        if (!gains)
            continue;
        block->fold = slice->fold;
        block->weight = (float)(piece->weight * piece->share * solver->scene->stacks[slice->stack].precision);
        set_gain(solver->scene, piece, layer, spot, block);
        set_window(solver, piece, layer, spot, block);
    }
}

typedef struct placing {
    const vxm_solver *solver;
    int first_slice, end_slice;
    bool gains;
} placing;

enum { SLICES_AT_ONCE = 16 };

static vxm_status place_slices(void *state, int64_t index, int worker)
{
    (void)worker;
    const placing *p = state;
    const vxm_piece_list *pieces = p->solver->pieces;
    const int64_t first = p->first_slice + index * SLICES_AT_ONCE, end = VXM_MIN(first + SLICES_AT_ONCE, p->end_slice);
    for (const vxm_piece *piece = pieces->of + pieces->first[first]; piece < pieces->of + pieces->first[end]; piece++) {
        if (piece->end_block > piece->first_block)
            place_piece(p->solver, piece, p->gains);
    }
    return VXM_OK;
}

static vxm_status place(const vxm_solver *solver, int first, int end, bool gains)
{
    const vxm_stack *last = &solver->scene->stacks[end - 1];
    placing p = {solver, solver->scene->stacks[first].first_slice, last->first_slice + (int)last->size[2], gains};
    VXM_TRY(vxm_parallel(solver->core->runtime, vxm_divide_up(p.end_slice - p.first_slice, SLICES_AT_ONCE),
                         place_slices, &p));
    return vxm_send_blocks(solver->core, solver->blocks, vxm_first_block(solver, first), vxm_first_block(solver, end));
}

vxm_status vxm_place_all(const vxm_solver *solver)
{
    return place(solver, 0, solver->scene->stack_count, true);
}

vxm_status vxm_move_stacks(const vxm_solver *solver, int first, int end)
{
    return place(solver, first, end, false);
}

vxm_status vxm_compare_stacks(const vxm_solver *solver, int first, int end)
{
    return vxm_compare_blocks(solver->core, vxm_params_at(solver),
                              solver->level->tap_count / solver->scene->stack_count, vxm_first_block(solver, first),
                              vxm_first_block(solver, end), solver->sums);
}
