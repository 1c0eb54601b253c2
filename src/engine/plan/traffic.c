/* The search for a plan that moves less. Where scratch volumes would leave the device, or a source cross the bus for
 * several passes, it tries packing them and computing them again: from a few starts, one change at a time. */
#include "engine/plan/planner.h"

/* Whether a volume is stored further away than the best place, or crosses the bus for more than one pass. */
static bool has_needless_traffic(const planner *p)
{
    const vxm_plan *plan = p->plan;
    if (!p->goal.device)
        return false;
    const bool on_cpu = p->goal.device->class == VXM_NATIVE_CPU;
    for (int i = 0; i < plan->list.count; i++) {
        const vxm_node *node = plan->list.nodes[i];
        if (p->items[i].cut ? node->state->scratch.place > (on_cpu ? VXM_IN_RAM : VXM_ON_DEVICE)
                            : !on_cpu && p->items[i].shared)
            return true;
    }
    return false;
}

/* Changes one choice, and takes that back unless the time falls below `factor` times the least so far. */
static bool try_change(planner *p, bool *choice, double factor, double *least)
{
    *choice = !*choice;
    const double seconds = vxm_lay_out(p);
    if (!(seconds < factor * *least)) {
        *choice = !*choice;
        return false;
    }
    *least = seconds;
    return true;
}

/* Tries to do without each scratch volume in turn, and to pack each source that several passes read. */
static double drop_volumes(planner *p)
{
    double least = vxm_lay_out(p);
    for (int sweep = 0, changes = 1; sweep < 2 && changes; sweep++) {
        changes = 0;
        for (int i = p->plan->list.count - 1; i >= 0; i--) {
            const vxm_node *node = p->plan->list.nodes[i];
            vxm_planned_node *own = &p->items[i];
            if (own->chosen)
                changes += try_change(p, &own->chosen, 1, &least);
            else if (own->shared && vxm_is_source(node) && vxm_may_pack(p, node))
                changes += try_change(p, &own->chosen, 0.95, &least);
            if (own->shared && !vxm_is_source(node) && !own->chosen)
                changes += try_change(p, &own->repeated, own->repeated ? 1 : 0.99, &least);
        }
    }
    return least;
}

/* Packs the sources that several passes read, and computes from them again all that does not pack well. No single
 * change leads there, since a source and what is made of it would both want the room. False if there is no such source.
 */
static bool start_from_sources(planner *p)
{
    bool found = false;
    for (int i = 0; i < p->plan->list.count; i++)
        p->items[i].repeated = p->plan->list.nodes[i]->info.kind == VXM_INTENSITIES;
    vxm_lay_out(p);
    for (int i = 0; i < p->plan->list.count; i++) {
        const vxm_node *node = p->plan->list.nodes[i];
        const bool packs = vxm_is_source(node) && p->items[i].shared && vxm_may_pack(p, node);
        p->items[i].chosen |= packs;
        found |= packs;
    }
    return found;
}

typedef struct choices {
    double arena_share;
    vxm_place best_place;
    bool chosen[VXM_MAX_NODES], repeated[VXM_MAX_NODES];
} choices;

static void save_choices(const planner *p, choices *saved)
{
    saved->arena_share = p->arena_share;
    saved->best_place = p->best_place;
    for (int i = 0; i < p->plan->list.count; i++) {
        saved->chosen[i] = p->items[i].chosen;
        saved->repeated[i] = p->items[i].repeated;
    }
}

static void restore_choices(planner *p, const choices *saved)
{
    p->arena_share = saved->arena_share;
    p->best_place = saved->best_place;
    for (int i = 0; i < p->plan->list.count; i++) {
        p->items[i].chosen = saved->chosen[i];
        p->items[i].repeated = saved->repeated[i];
    }
}

/* Starts from a plan that fits, so that whether a job is refused never depends on how well its volumes may pack. */
void vxm_reduce_traffic(planner *p)
{
    static const struct {
        double arena_share;
        bool from_sources;
    } starts[] = {{0, false}, {SCRATCH_SHARE, false}, {SCRATCH_SHARE, true}, {0.4, false}};
    double least = p->plan->seconds;
    choices first = {0}, best;
    if (!has_needless_traffic(p) && !(p->goal.variants.always_pack && p->goal.device))
        return;
    save_choices(p, &first);
    best = first;
    for (int i = 0; i < (p->goal.may_pack ? VXM_COUNT(starts) : 1); i++) {
        restore_choices(p, &first);
        p->arena_share = starts[i].arena_share;
        p->best_place = p->arena_share > 0 ? p->goal.targets[0].nearest : p->best_place;
        const bool forced = p->goal.variants.always_pack && p->arena_share > 0;
        if (starts[i].from_sources && (forced || !start_from_sources(p)))
            continue;
        const double seconds = forced ? 1e-6 * vxm_lay_out(p) : drop_volumes(p);
        if (seconds < 0.97 * least) {
            least = seconds;
            save_choices(p, &best);
        }
    }
    restore_choices(p, &best);
    vxm_lay_out(p);
}
