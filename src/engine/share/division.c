/* Which volumes go through the shared folder: those that several passes need, and those that cannot be computed for a
 * box from a box not much larger. */
#include "engine/share/division.h"

#include "base/checksum.h"
#include "engine/engine.h"

#include <string.h>

enum { UNUSED = -1, SEVERAL = -2, MUST_STAND = -3 };
enum { CHEAP = 150 }; /* operations for a voxel, which take about as long as a float's way through the folder */

static bool is_given(const vxm_node *node)
{
    return vxm_is_source(node) || node->state->kept;
}

static bool has_whole_lines(const vxm_node *node)
{
    const bool *whole = node->work.reads.whole;
    const int64_t *size = node->info.size;
    return (whole[VXM_X] && size[VXM_X] > 1) || (whole[VXM_Y] && size[VXM_Y] > 1) || (whole[VXM_Z] && size[VXM_Z] > 1);
}

/* Each iteration reads what enters a loop. A part could not tell which box of a transformed input it needs. */
static bool needs_input_stored(const vxm_node *node, const vxm_node *input)
{
    const bool stays_in_loop = input->in_body && input->loop == node->loop;
    if (node->in_body)
        return !stays_in_loop;
    return (node->work.reads.need && !node->work.reads.nearby) || node->work.reads.ignores;
}

/* Floats do not pack, so those that a little work makes of small integers are made again by each pass. */
static bool is_cheaper_to_repeat(const vxm_node *node)
{
    double cost = 0;
    for (; node->info.type == VXM_FLOAT32; node = node->inputs[0]) {
        const bool is_local = !node->work.taps && !node->loop && !has_whole_lines(node) && !node->work.schedule.once &&
                              !node->work.reduce.partial_bytes && (!node->work.reads.need || node->work.reads.nearby);
        if (is_given(node) || node->input_count != 1 || !is_local)
            return false;
        cost += node->work.cost;
    }
    return cost > 0 && cost <= CHEAP && vxm_type_size(node->info.type) <= 2;
}

static bool must_be_stored(const vxm_node *node, int user)
{
    if (node->loop || node->work.schedule.once || user == MUST_STAND)
        return true;
    return user != UNUSED && (has_whole_lines(node) || (user == SEVERAL && !is_cheaper_to_repeat(node)));
}

static void use(int *users, const vxm_node *node, int user)
{
    int *own = &users[vxm_node_index(node)];
    *own = *own == UNUSED || *own == user ? user : VXM_MIN(VXM_MIN(*own, user), SEVERAL);
}

static void choose_passes(vxm_division *division, int *users)
{
    for (int i = division->count - 1; i >= 0; i--) {
        vxm_shared_node *own = &division->nodes[i];
        const vxm_node *node = own->node;
        if (is_given(node))
            continue;
        if (vxm_is_reduction(node))
            own->has_pass = !node->work.schedule.no_tiles;
        else if (node->in_body)
            own->has_pass = own->stored = vxm_ends_loop(own);
        else
            own->has_pass = own->stored = must_be_stored(node, users[i]);
        const int user = own->has_pass ? i : users[i];
        for (int input = 0; input < node->input_count && !node->work.schedule.no_tiles; input++)
            use(users, node->inputs[input], needs_input_stored(node, node->inputs[input]) ? MUST_STAND : user);
    }
}

/* Recurses no deeper than VXM_MAX_NODES. NOLINTNEXTLINE(misc-no-recursion) */
static vxm_status visit_from(vxm_node *node, bool is_root, int64_t mark, vxm_shared_visitor visit, void *state)
{
    vxm_shared_node *own = node->state->shared;
    if (node->state->visit == mark)
        return VXM_OK;
    node->state->visit = mark;
    const bool is_computed = is_root || !(is_given(node) || own->stored || vxm_is_reduction(node));
    for (int i = 0; i < node->input_count && is_computed; i++)
        VXM_TRY(visit_from(node->inputs[i], false, mark, visit, state));
    if (is_computed && node->work.after)
        VXM_TRY(visit_from(node->work.after, false, mark, visit, state));
    return visit(state, own, is_computed);
}

vxm_status vxm_visit_pass(vxm_shared_node *root, bool is_done, vxm_shared_visitor visit, void *state)
{
    return visit_from(root->node, !is_done, ++root->node->graph->engine->visits, visit, state);
}

vxm_status vxm_visit_outputs(const vxm_target *target, vxm_shared_visitor visit, void *state)
{
    for (int i = 0; i < target->root_count; i++) {
        vxm_shared_node *root = target->roots[i]->state->shared;
        VXM_TRY(vxm_visit_pass(root, vxm_is_done_before_outputs(root), visit, state));
    }
    return VXM_OK;
}

static vxm_status note_use(void *number, vxm_shared_node *own, bool is_computed)
{
    own->last_use = is_computed ? own->last_use : VXM_MAX(own->last_use, *(const int *)number);
    return VXM_OK;
}

static void leave_nodes(void *state)
{
    const vxm_division *division = state;
    for (const vxm_shared_node *own = division->nodes; own < division->nodes + division->count; own++) {
        const bool was_pinned = own->node->state->pinned;
        own->node->loop = own->loop;
        own->node->in_body = own->in_body;
        own->node->state->shared = NULL;
        own->node->state->pinned = false;
        if (was_pinned)
            vxm_drop_values(own->node);
    }
}

vxm_status vxm_divide_graph(vxm_owner *owner, const vxm_target *targets, int target_count, int parts,
                            vxm_division **made)
{
    const vxm_target *const end = targets + target_count;
    vxm_node_list *list;
    vxm_division *division;
    int *users;
    VXM_NEW(owner, list, 1);
    VXM_NEW(owner, division, 1);
    for (const vxm_target *target = targets; target < end; target++)
        VXM_TRY(vxm_list_more_nodes(target->roots, target->root_count, true, list));
    VXM_NEW(owner, division->nodes, list->count);
    VXM_NEW(owner, users, list->count);
    VXM_TRY(vxm_defer(owner, leave_nodes, division));
    for (int i = 0; i < list->count; i++) {
        vxm_node *node = list->nodes[i];
        node->state->shared = &division->nodes[division->count++];
        *node->state->shared = (vxm_shared_node){node, i, .last_use = i, .loop = node->loop, node->in_body};
        users[i] = UNUSED;
    }
    for (const vxm_target *target = targets; target < end; target++) {
        for (int i = 0; i < target->root_count; i++)
            use(users, target->roots[i], target->is_drawn ? MUST_STAND : list->count + (int)(target - targets));
    }
    choose_passes(division, users);
    for (vxm_shared_node *own = division->nodes; own < division->nodes + division->count; own++) {
        own->node->loop = NULL;
        own->node->in_body = false;
        if (!own->has_pass)
            continue;
        own->grid = vxm_choose_share_grid(own->node->info.size, &own->node->work.reads, parts);
        VXM_TRY(vxm_visit_pass(own, false, note_use, &own->number));
        for (int i = 0; vxm_ends_loop(own) && i < own->loop->state_count; i++)
            own->loop->states[i]->state->shared->last_use = own->number;
    }
    for (const vxm_target *target = targets; target < end; target++)
        VXM_TRY(vxm_visit_outputs(target, note_use, &division->count));
    *made = division;
    return VXM_OK;
}

uint32_t vxm_division_sum(const vxm_division *division)
{
    uint32_t sum = 0;
    for (const vxm_shared_node *own = division->nodes; own < division->nodes + division->count; own++) {
        if (!own->has_pass)
            continue;
        const int64_t facts[] = {own->number, own->node->info.type, own->node->work.rows.bytes,
                                 own->node->work.reduce.total_bytes};
        sum = vxm_crc32(vxm_crc32(sum, facts, sizeof facts), &own->grid, sizeof own->grid);
    }
    return sum;
}
