/* The blocks of a level: cutting them from the pieces, and placing them by the poses. */
#include "base/elementary.h"
#include "base/pool.h"
#include "ops/reconstruct/solver/level.h"

#include <math.h>

/* The level's pixels of a piece. */
typedef struct rectangle {
    int first[2], end[2];
} rectangle;

static rectangle rectangle_of(const vxm_piece *piece, const vxm_layer *layer)
{
    rectangle r;
    for (int axis = 0; axis < 2; axis++) {
        r.first[axis] = VXM_MAX(piece->first[axis], 0) / layer->shrink;
        r.end[axis] = (int)VXM_MIN(vxm_divide_up(VXM_MAX(piece->end[axis], 0), layer->shrink), layer->size[axis]);
    }
    return r;
}

/* Pixels that count are in the lattice, so no two of a slice are further apart than its corners. */
void vxm_bound_blocks(const vxm_scene *scene, const vxm_piece_list *pieces, const vxm_level_plan *level,
                      int64_t *blocks, int64_t *filled)
{
    const int64_t *sides = level->lattice.size;
    const double diagonal =
        level->lattice.step * vxm_hypot(vxm_hypot((double)sides[0], (double)sides[1]), (double)sides[2]);
    *blocks = *filled = 0;
    for (int slice = 0; slice < scene->slice_count; slice++) {
        const vxm_stack *stack = &scene->stacks[scene->slices[slice].stack];
        const vxm_layer *layer = &level->layers[scene->slices[slice].stack];
        const bool squares = pieces == &scene->patches && !stack->cells;
        double window[2], count = 1, sum = 0, largest = 0;
        for (int axis = 0; axis < 2; axis++) {
            window[axis] = stack->mask ? (double)stack->size[axis] : diagonal / stack->spacing[axis];
            count *=
                squares ? ceil((window[axis] + scene->patch_size[axis]) / scene->patch_stride[axis]) + 1 : INFINITY;
        }
        for (const vxm_piece *p = pieces->of + pieces->first[slice]; p < pieces->of + pieces->first[slice + 1]; p++) {
            const rectangle r = rectangle_of(p, layer);
            double own = 1;
            for (int axis = 0; axis < 2; axis++)
                own *= ceil(fmin(r.end[axis] - r.first[axis], window[axis] / layer->shrink + 2) / BLOCK_SIDE);
            sum += own;
            largest = fmax(largest, own);
        }
        count = fmin(count, pieces->first[slice + 1] - pieces->first[slice]);
        *blocks += (int64_t)fmin(sum, count * largest);
        *filled += (int64_t)count;
    }
}

typedef struct cutting {
    vxm_solver *solver;
    int zone;
    bool fills; /* otherwise blocks are only counted, into each piece's `end_block` */
} cutting;

/* The distance by steps to four neighbours, from each of the stack's pixels in a superpixel's box to the superpixel. */
static void measure_cell(const vxm_stack *stack, int z, const vxm_piece *piece, int *distances)
{
    const int width = piece->end[0] - piece->first[0], count = width * (piece->end[1] - piece->first[1]);
    const uint32_t *cells = stack->cells + z * vxm_slice_pixels(stack);
    for (int at = 0; at < count; at++) {
        const int x = piece->first[0] + at % width, y = piece->first[1] + at / width;
        const bool own = x >= 0 && y >= 0 && x < stack->size[0] && y < stack->size[1] &&
                         cells[y * stack->size[0] + x] == piece->cell;
        const int left = at % width ? distances[at - 1] : count, above = at >= width ? distances[at - width] : count;
        distances[at] = own ? 0 : VXM_MIN(left, above) + 1;
    }
    for (int at = count - 1; at >= 0; at--) {
        const int right = (at + 1) % width ? distances[at + 1] : count;
        const int below = at + width < count ? distances[at + width] : count;
        distances[at] = VXM_MIN(distances[at], VXM_MIN(right, below) + 1);
    }
}

typedef struct cut_piece {
    const vxm_piece *piece;
    const vxm_stack *stack;
    const vxm_layer *layer;
    int z, zone;
    const int *distances; /* of a superpixel; or NULL */
} cut_piece;

static bool counts(const cut_piece *c, int x, int y)
{
    const vxm_piece *piece = c->piece;
    const int64_t i = vxm_middle_pixel(c->stack, c->layer, 0, x) - piece->first[0];
    const int64_t j = vxm_middle_pixel(c->stack, c->layer, 1, y) - piece->first[1];
    const int64_t width = piece->end[0] - piece->first[0];
    return vxm_zone_at(c->stack, c->layer, x, y, c->z) >= c->zone && i >= 0 && j >= 0 && i < width &&
           j < piece->end[1] - piece->first[1] && (!c->distances || c->distances[j * width + i] <= piece->growth);
}

static rectangle tighten(const cut_piece *c, rectangle r)
{
    rectangle tight = {{r.end[0], r.end[1]}, {r.first[0], r.first[1]}};
    for (int y = r.first[1]; y < r.end[1]; y++)
        for (int x = r.first[0]; x < r.end[0]; x++) {
            if (vxm_zone_at(c->stack, c->layer, x, y, c->z) >= c->zone)
                tight = (rectangle){{VXM_MIN(tight.first[0], x), VXM_MIN(tight.first[1], y)},
                                    {VXM_MAX(tight.end[0], x + 1), VXM_MAX(tight.end[1], y + 1)}};
        }
    return tight;
}

/* False if no pixel counts. */
static bool fill_block(const cut_piece *c, const rectangle *r, int x, int y, slice_block *block, vxm_spot *spot)
{
    const vxm_layer *layer = c->layer;
    int count = 0, sums[2] = {0};
    *block = (slice_block){layer->first_pixel + (c->z * layer->size[1] + y) * layer->size[0] + x,
                           (int32_t)layer->size[0], .first_tap = layer->first_tap, .tap_count = layer->tap_count};
    for (int j = 0; j < VXM_MIN(BLOCK_SIDE, r->end[1] - y); j++)
        for (int i = 0; i < VXM_MIN(BLOCK_SIDE, r->end[0] - x); i++) {
            const int used = counts(c, x + i, y + j);
            block->rows[j] |= (uint16_t)(used << i);
            count += used, sums[0] += used * i, sums[1] += used * j;
        }
    if (count)
        *spot = (vxm_spot){{x, y}, {(float)sums[0] / (float)count, (float)sums[1] / (float)count}};
    return count;
}

static vxm_status cut_one(const cutting *all, vxm_piece *piece, vxm_owner *owner)
{
    const vxm_solver *solver = all->solver;
    const vxm_slice *slice = &solver->scene->slices[piece->slice];
    cut_piece c = {
        piece, &solver->scene->stacks[slice->stack], &solver->level->layers[slice->stack], slice->index, all->zone,
        NULL};
    const rectangle r = tighten(&c, rectangle_of(piece, c.layer));
    int next = all->fills ? piece->first_block : 0;
    if (piece->cell && r.first[0] < r.end[0]) {
        int *distances;
        VXM_NEW(owner, distances, (int64_t)(piece->end[0] - piece->first[0]) * (piece->end[1] - piece->first[1]));
        measure_cell(c.stack, c.z, piece, distances);
        c.distances = distances;
    }
    for (int y = r.first[1]; y < r.end[1]; y += BLOCK_SIDE)
        for (int x = r.first[0]; x < r.end[0]; x += BLOCK_SIDE) {
            slice_block block;
            vxm_spot spot;
            if (!fill_block(&c, &r, x, y, &block, &spot))
                continue;
            if (all->fills) {
                solver->blocks[next] = block;
                solver->spots[next] = spot;
            }
            next++;
        }
    piece->end_block = next;
    return VXM_OK;
}

static vxm_status cut_slice(void *state, int64_t slice, int worker)
{
    (void)worker;
    const cutting *all = state;
    const vxm_scene *scene = all->solver->scene;
    const vxm_piece_list *pieces = all->solver->pieces;
    const bool used = !scene->slices[slice].excluded && scene->stacks[scene->slices[slice].stack].inside;
    for (vxm_piece *piece = pieces->of + pieces->first[slice]; piece < pieces->of + pieces->first[slice + 1]; piece++) {
        vxm_owner owner = {.runtime = scene->owner->runtime};
        if (all->fills ? piece->end_block == piece->first_block : !used) {
            piece->end_block = all->fills ? piece->end_block : 0;
            continue;
        }
        const vxm_status status = cut_one(all, piece, &owner);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

vxm_status vxm_cut_blocks(vxm_solver *solver, int zone)
{
    const vxm_scene *scene = solver->scene;
    cutting all = {solver, zone, false};
    VXM_TRY(vxm_parallel(solver->core->runtime, scene->slice_count, cut_slice, &all));
    solver->block_count = 0;
    for (vxm_piece *piece = solver->pieces->of; piece < solver->pieces->of + solver->pieces->first[scene->slice_count];
         piece++) {
        piece->first_block = solver->block_count;
        piece->end_block = solver->block_count += piece->end_block;
    }
    if (solver->block_count > solver->most_blocks)
        return VXM_FAIL(solver->core->runtime, VXM_ERROR_INPUT,
                        "the stacks' voxel-to-world matrices are too sheared to reconstruct. Check their headers");
    all.fills = true;
    return vxm_parallel(solver->core->runtime, scene->slice_count, cut_slice, &all);
}

int vxm_first_block(const vxm_solver *solver, int stack)
{
    const vxm_scene *scene = solver->scene;
    const int *first = solver->pieces->first, end = first[scene->slice_count];
    const int piece = stack < scene->stack_count ? first[scene->stacks[stack].first_slice] : end;
    return piece < end ? solver->pieces->of[piece].first_block : solver->block_count;
}

vxm_agreement vxm_agreement_of(const vxm_solver *solver, int first_block, int end_block, bool believed)
{
    vxm_agreement total = {0};
    for (int block = first_block; block < end_block; block++)
        vxm_add_agreement(&total, believed ? &solver->sums[block].believed : &solver->sums[block].all);
    return total;
}
