/* The steps of growth within a tile: by launches over all of it, or along a list while the frontier is thin. */
#include "ops/label/growth.h"

#include "ops/label/frontier.h"
#include "ops/label/grow.cl"

#include <string.h>

/* A tile takes this many steps in a sweep, which is enough for most nuclei. It is even, so that each sweep starts with
 * 26 neighbours. */
enum { STEPS = 16 };
/* A step by faces, which must not overflow its list, reaches at most this many voxels for each of the frontier. */
enum { FACES = 6, LISTS = 3 };

VXM_DECLARE_KERNEL(grow);
static const vxm_kernel kernel = {VXM_KERNEL(grow, grow_params)};

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    return vxm_field_words(node, box, GROW_PLANES);
}

static int64_t cpu_workspace_words(const vxm_node *node, const vxm_box *box)
{
    const vxm_bit_grid grid = vxm_grid_of(box);
    return workspace_words(node, box) +
           (vxm_is_whole_frame(node, box) ? 3 * LISTS * FACES * vxm_thin_frontier(&grid) : 0);
}

static vxm_status take_step(const vxm_tile_context *context, grow_params *params, int phase)
{
    const int64_t words = vxm_grid_words(&params->field.grid);
    const uint32_t step = params->field.step += phase != GROW_START;
    params->phase = phase;
    params->after = FIELD_HEADER_WORDS + (1 + step % 2) * words;
    params->before = FIELD_HEADER_WORDS + (2 - step % 2) * words;
    return vxm_launch_words(context, params, &params->field.grid, 400);
}

/* `labelled` has the voxels of earlier steps, and `reached` those of the current one too. */
typedef struct walk {
    vxm_call call;
    const vxm_field *field;
    const uint32_t *mask;
    uint32_t *labelled, *reached;
} walk;

/* Those that do not fit `to` are counted but not listed. */
static void spread(const walk *w, const vxm_frontier *from, int phase, vxm_frontier *to)
{
    const vxm_bit_grid *grid = &w->field->grid;
    for (const vxm_voxel *own = from->voxels; own < from->voxels + from->count; own++) {
        const uint32_t label = *vxm_field_at(&w->call, w->field, own->x, own->y, own->z);
        for (int near = 0; near < 27; near++) {
            const bool by_face = (near % 3 != 1) + (near / 3 % 3 != 1) + (near / 9 != 1) == 1;
            vxm_voxel next;
            if ((phase == GROW_BY_FACES && !by_face) || !vxm_neighbour(grid, *own, near, &next))
                continue;
            const int64_t at = vxm_word_at(grid, next.x / 32, next.y, next.z);
            const uint32_t bit = 1U << next.x % 32;
            if (!(w->mask[at] & ~w->labelled[at] & bit))
                continue;
            uint32_t *theirs = vxm_field_at(&w->call, w->field, next.x, next.y, next.z);
            *theirs = VXM_MAX(*theirs, label);
            if (!(w->reached[at] & bit) && to->count++ < to->room)
                to->voxels[to->count - 1] = next;
            w->reached[at] |= bit;
        }
    }
}

static void end_step(const walk *w, const vxm_frontier *reached)
{
    const vxm_bit_grid *grid = &w->field->grid;
    if (reached->count > reached->room) {
        memcpy(w->labelled, w->reached, (size_t)vxm_grid_words(grid) * sizeof(uint32_t));
        return;
    }
    for (const vxm_voxel *own = reached->voxels; own < reached->voxels + reached->count; own++)
        w->labelled[vxm_word_at(grid, own->x / 32, own->y, own->z)] |= 1U << own->x % 32;
}

/* Starts and ends after a step with 26 neighbours, when only the voxels that it reached have any that are open. */
static vxm_status follow_frontier(const vxm_tile_context *context, const grow_params *params)
{
    const vxm_bit_grid *grid = &params->field.grid;
    const int64_t thin = vxm_thin_frontier(grid), room = FACES * thin;
    const vxm_call call = vxm_call_on_host(context);
    const walk w = {call, &params->field, call.partial + FIELD_HEADER_WORDS, call.partial + params->after,
                    call.partial + params->before};
    vxm_voxel *lists = (vxm_voxel *)(call.partial + workspace_words(context->node, &context->box));
    vxm_frontier last = {lists, 0, room}, by_faces = {lists + room, 0, room}, next = {lists + 2 * room, 0, room};
    if (!vxm_list_bits(grid, w.labelled, w.reached, thin, &last))
        return VXM_OK;
    memcpy(w.reached, w.labelled, (size_t)vxm_grid_words(grid) * sizeof(uint32_t));
    for (int64_t pairs = 1; last.count > 0 && last.count <= thin; pairs++) {
        by_faces.count = next.count = 0;
        spread(&w, &last, GROW_BY_FACES, &by_faces);
        end_step(&w, &by_faces);
        spread(&w, &last, GROW_ALL_AROUND, &next);
        spread(&w, &by_faces, GROW_ALL_AROUND, &next);
        end_step(&w, &next);
        const vxm_frontier spare = last;
        last = next;
        next = spare;
        if (pairs % 64 == 0)
            VXM_TRY(vxm_check_tile_cancelled(context));
    }
    return VXM_OK;
}

static vxm_status grow_tile(vxm_tile_context *context)
{
    grow_params params = {0};
    const vxm_field *field = &params.field;
    VXM_TRY(vxm_field_open(context, GROW_PLANES, &params.field));
    VXM_TRY(take_step(context, &params, GROW_START));
    /* When a step with 26 neighbours reaches nothing, no later one will. */
    uint32_t busy = 0;
    while (busy + 1 >= field->step && (field->in_result || field->step < STEPS)) {
        VXM_TRY(take_step(context, &params, GROW_ALL_AROUND));
        if (vxm_runs_on_host(context) && field->step > 1 && field->step % VXM_FRONTIER_INTERVAL == 1)
            VXM_TRY(follow_frontier(context, &params));
        VXM_TRY(take_step(context, &params, GROW_BY_FACES));
        VXM_TRY(vxm_field_last_busy(context, &busy));
    }
    context->is_settled = busy + 1 < field->step;
    return vxm_field_close(context, field);
}

_Static_assert((int)STEPS <= (int)VXM_FRONTIER_INTERVAL, "only a whole frame has room for lists");

const vxm_work vxm_growth_work = {"grow",
                                  &kernel,
                                  .cost = 100,
                                  .reads.halo = {STEPS, STEPS, STEPS},
                                  .compute = grow_tile,
                                  .workspace.words = workspace_words,
                                  .workspace.cpu_words = cpu_workspace_words,
                                  .schedule = {.iterates = true, .any_tile_size = true}};
