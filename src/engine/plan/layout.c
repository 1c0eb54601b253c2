/* From a choice of cuts to passes. Beside those chosen, a node is cut, that is stored whole,
 * where several passes need it, unless it is chosen to be computed again in each. */
#include "engine/graph/cast.h"
#include "engine/plan/planner.h"

#include <math.h>
#include <string.h>

#define SPECIALISED_VOXELS 0x1p25 /* from which a pass repays compiling kernels for it */

enum { UNUSED = -1, SHARED = -2 };
static int user_of(int index, int input)
{
    return index * VXM_MAX_INPUTS + input;
}

static void use(planner *p, const vxm_node *node, int user, int runs)
{
    vxm_planned_node *used = &p->items[vxm_node_index(node)];
    used->runs = used->user == user && user != SHARED ? used->runs : VXM_MIN(used->runs + runs, VXM_MAX_NODES);
    used->user = used->user == UNUSED || used->user == user ? user : SHARED;
}

/* Every iteration of a loop reads again what comes from outside. The others want far larger tiles than suit the steps
 * before. */
static bool starts_a_pass(const vxm_node *node, int input)
{
    const vxm_node *from = node->inputs[input];
    const bool enters_loop = node->in_body && !(from->in_body && from->loop == node->loop);
    return enters_loop || node->work.schedule.once || node->work.schedule.stores_inputs ||
           (node->work.reads.whole[VXM_Z] && node->inputs[0]->work.reads.whole[VXM_Y]);
}

/* A step that counts must run once, and one with an FFT rounds by its tiles. */
static bool may_repeat(const vxm_node *node)
{
    return !node->work.reduce.partial_bytes && !node->work.taps && !node->loop;
}

static bool is_cut(const planner *p, const vxm_node *node, vxm_planned_node *own)
{
    if (node->state->ready || vxm_is_reduction(node))
        return false;
    const bool to_keep = node == p->goal.targets[0].roots[0] && p->goal.targets[0].keep;
    const bool is_share = node == p->goal.targets[0].roots[0] && p->goal.targets[0].is_share;
    if (own->chosen || to_keep || (node->work.schedule.once && !is_share) || is_rotated(node))
        return true;
    if (vxm_is_source(node)) {
        own->shared = own->user == SHARED || own->runs > 1;
        return own->shared &&
               (node->source.access.seconds_per_byte > 0 || (p->arena_share == 0 && vxm_fits_device(p, node, 0)));
    }
    own->shared = own->user == SHARED && !own->must_stand && may_repeat(node);
    if (own->user == SHARED)
        return !own->shared || !own->repeated;
    return own->runs > 1 && !may_repeat(node);
}

/* False if the repeats would take more steps than there is room for. */
static bool decide_cuts(planner *p)
{
    const vxm_node_list *list = &p->plan->list;
    int64_t steps = 2 * VXM_MAX_ROOTS * (int64_t)p->goal.target_count;
    for (vxm_planned_node *own = p->items; own < p->items + list->count; own++)
        *own = (vxm_planned_node){own->chosen, own->repeated, .user = UNUSED, .extent = own->extent};
    for (int t = 0; t < p->goal.target_count; t++) {
        for (int root = 0; root < p->goal.targets[t].root_count && is_due(p, t); root++)
            use(p, p->goal.targets[t].roots[root], user_of(list->count + t, 0), 1);
    }
    for (int i = list->count - 1; i >= 0; i--) {
        const vxm_node *node = list->nodes[i];
        vxm_planned_node *own = &p->items[i];
        own->cut = is_cut(p, node, own);
        if (own->cut || vxm_is_reduction(node) || own->user == SHARED)
            own->user = user_of(i, 0);
        if (own->cut || vxm_is_reduction(node) || node->input_count == 0 || node->state->ready)
            own->runs = 1;
        steps += own->runs * (1 + node->input_count) + own->cut;
        for (int input = 0; input < node->input_count && !node->state->ready; input++) {
            const bool starts = starts_a_pass(node, input);
            p->items[vxm_node_index(node->inputs[input])].must_stand |= starts;
            use(p, node->inputs[input],
                starts                  ? SHARED
                : needs_other_box(node) ? user_of(i, input)
                                        : own->user,
                own->runs);
        }
    }
    return steps <= p->step_room;
}

static vxm_step *add_step(planner *p, vxm_pass *pass, vxm_node *node, int space)
{
    p->items[vxm_node_index(node)].step = pass->step_count;
    p->step_count++;
    pass->steps[pass->step_count] = (vxm_step){.node = node, .space = space};
    return &pass->steps[pass->step_count++];
}

/* The step that gives a node's values in this pass, adding what it needs first. No deeper than VXM_MAX_NODES. */
static int step_for(planner *p, vxm_pass *pass, vxm_node *node, int space) /* NOLINT(misc-no-recursion) */
{
    const int index = vxm_node_index(node);
    const vxm_planned_node *own = &p->items[index];
    if (own->step < pass->step_count && pass->steps[own->step].node == node && pass->steps[own->step].space == space)
        return own->step;
    const bool in_scratch = node->state->ready || (own->cut && node != pass->stored);
    if (in_scratch || vxm_is_source(node)) {
        add_step(p, pass, node, space)->from = in_scratch ? &node->state->scratch : &node->source;
        p->plan->last_pass[index] = in_scratch ? p->plan->pass_count - 1 : p->plan->last_pass[index];
        return own->step;
    }
    int inputs[VXM_MAX_INPUTS] = {0};
    for (int input = 0; input < node->input_count; input++)
        inputs[input] = step_for(p, pass, node->inputs[input], needs_other_box(node) ? ++p->space_count : space);
    vxm_step *step = add_step(p, pass, node, space);
    step->work = &node->work;
    step->input_count = node->input_count;
    memcpy(step->inputs, inputs, sizeof inputs);
    return own->step;
}

/* The result leaves through a step of its own if it is a leaf, or may be wanted over more than the tile. */
static void add_export(planner *p, vxm_pass *pass, vxm_node *node, const vxm_store *to, bool through_copy)
{
    const int source = step_for(p, pass, node, 0);
    if (through_copy || pass->steps[source].to) {
        vxm_step *copy = add_step(p, pass, node, 0);
        *copy = (vxm_step){.node = node, .work = &vxm_copy_work, .input_count = 1, .inputs = {source}, .to = to};
        p->items[vxm_node_index(node)].step = source;
    } else {
        pass->steps[source].to = to;
    }
}

static vxm_pass *add_pass(planner *p, const vxm_node *node, const vxm_box *box)
{
    vxm_pass *pass = &p->plan->passes[p->plan->pass_count++];
    *pass = (vxm_pass){.steps = p->steps + p->step_count, .box = *box};
    memcpy(pass->size, node->info.size, sizeof pass->size);
    return pass;
}

static bool is_pointwise(const vxm_work *work)
{
    bool reads_around = work->reads.need;
    for (int axis = 0; axis < 3; axis++)
        reads_around |= work->reads.halo[axis] || work->reads.whole[axis];
    return !reads_around;
}

static void add_last_pass(planner *p, vxm_target *target)
{
    const vxm_box box = box_due(p, target);
    vxm_pass *pass = add_pass(p, target->roots[0], &box);
    pass->target = target;
    for (int root = 0; root < target->root_count; root++)
        step_for(p, pass, target->roots[root], 0);
    p->step_count += target->root_count; /* room for copies */
}

static void add_passes(planner *p)
{
    vxm_plan *plan = p->plan;
    plan->pass_count = p->step_count = p->space_count = 0;
    for (int i = 0; i < plan->list.count; i++) {
        vxm_node *node = plan->list.nodes[i];
        const vxm_box box = current_box(p, node);
        vxm_pass *last = &plan->passes[VXM_MAX(plan->pass_count - 1, 0)];
        plan->last_pass[i] = -1;
        if (p->items[i].cut) {
            p->items[i].first_pass = plan->last_pass[i] = plan->pass_count;
            vxm_pass *pass = add_pass(p, node, &box);
            pass->stored = node;
            step_for(p, pass, node, 0);
            p->step_count++; /* room for a copy, once the places are known */
        } else if (vxm_is_reduction(node) && !node->state->ready) {
            /* A reduction over all of its input rides on the pass that stores that. */
            const bool rides = plan->pass_count && !last->reduced && node->input_count == 1 &&
                               last->stored == node->inputs[0] && !last->stored->loop && !last->stored->work.taps &&
                               is_pointwise(&node->work) && !node->work.reduce.next_box &&
                               !node->work.schedule.no_tiles;
            vxm_pass *pass = rides ? last : add_pass(p, node, &box);
            pass->reduced = node;
            step_for(p, pass, node, 0);
        }
    }
    for (int t = 0; t < p->goal.target_count; t++) {
        if (is_due(p, t) && !p->goal.targets[t].keep && !p->goal.targets[t].csv &&
            !vxm_is_reduction(p->goal.targets[t].roots[0]))
            add_last_pass(p, &p->goal.targets[t]);
    }
}

int vxm_passes_together(const vxm_plan *plan, int first)
{
    const vxm_node *node = plan->passes[first].stored;
    int count = 1;
    while (node && node->in_body && plan->passes[first + count - 1].stored != node->loop->end)
        count++;
    return count;
}

/* Whatever a loop's passes use is there from the first to the last. */
static void stretch_over_loops(planner *p)
{
    vxm_plan *plan = p->plan;
    for (int first = 0, last; first < plan->pass_count; first = last + 1) {
        last = first + vxm_passes_together(plan, first) - 1;
        for (int i = 0; i < plan->list.count && last > first; i++) {
            if (first <= plan->last_pass[i] && plan->last_pass[i] < last)
                plan->last_pass[i] = last;
            if (first < p->items[i].first_pass && p->items[i].first_pass <= last)
                p->items[i].first_pass = first;
        }
    }
}

static bool needs_device(const vxm_pass *pass)
{
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        if (step->work || step->from->place == VXM_ON_DEVICE)
            return true;
    }
    return pass->stored && pass->stored->state->scratch.place == VXM_ON_DEVICE;
}

static int find_step(const vxm_pass *pass, const vxm_node *node)
{
    int index = 0;
    while (pass->steps[index].node != node || pass->steps[index].space)
        index++;
    return index;
}

/* All frames count, also those of later batches. */
static bool is_large(const vxm_pass *pass)
{
    const vxm_box frame = vxm_box_frame(&pass->box, 0);
    const bool whole = vxm_box_voxels(&frame) == pass->size[VXM_X] * pass->size[VXM_Y] * pass->size[VXM_Z];
    double voxels = (double)vxm_box_voxels(&frame);
    for (const vxm_step *step = pass->steps; step < pass->steps + pass->step_count; step++) {
        const vxm_info *info = &step->node->info;
        if (whole && step->work)
            voxels = fmax(voxels, (double)vxm_info_voxels(info) / (double)vxm_info_frames(info));
    }
    return voxels * (double)pass->size[VXM_C] * (double)pass->size[VXM_T] >= SPECIALISED_VOXELS;
}

static void add_exports(planner *p, vxm_pass *pass)
{
    pass->device = needs_device(pass) ? p->goal.device : NULL;
    pass->specialises =
        vxm_pass_transfers(pass) && !p->goal.variants.plain && (p->goal.variants.always_specialise || is_large(pass));
    const int count = pass->stored ? 1 : pass->target ? pass->target->root_count : 0;
    for (int i = 0; i < count; i++) {
        vxm_node *node = pass->stored ? pass->stored : pass->target->roots[i];
        const int source = p->items[vxm_node_index(node)].step = find_step(pass, node);
        const bool through_copy = pass->device && (pass->steps[source].from || count > 1);
        add_export(p, pass, node, pass->stored ? &node->state->scratch : &pass->target->stores[i], through_copy);
    }
    vxm_pass_arrange(pass);
}

double vxm_lay_out(planner *p)
{
    vxm_plan *plan = p->plan;
    plan->table_bytes = vxm_table_share(p);
    if (!decide_cuts(p))
        return plan->seconds = INFINITY;
    add_passes(p);
    stretch_over_loops(p);
    vxm_place_scratch(p);
    for (int i = 0; i < plan->pass_count; i++)
        add_exports(p, &plan->passes[i]);
    plan->seconds = 0;
    plan->peak = (vxm_footprint){0};
    plan->disk_bytes = plan->most_disk_bytes = plan->dense_disk_bytes = 0;
    for (int first = 0; first < plan->pass_count; first += vxm_passes_together(plan, first)) {
        if (!vxm_choose_tiles(p, first, vxm_passes_together(plan, first)))
            return plan->seconds = INFINITY;
    }
    if (plan->disk_bytes && !p->goal.has_disk)
        plan->seconds = INFINITY;
    return plan->seconds;
}
