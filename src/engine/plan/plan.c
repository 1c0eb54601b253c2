/* The search for a plan: cuts are tried wherever a pass does not fit or repeats too much work in its halos, and a goal
 * that cannot fit is told the least budget that would do. */
#include "engine/plan/planner.h"

#include <math.h>
#include <string.h>

/* A step that counts as it goes must run exactly once, which only the last pass promises. */
static bool may_cut(const vxm_node *node)
{
    if (vxm_is_source(node))
        return !node->state->ready && node->source.access.seconds_per_byte > 0;
    return !node->state->ready && !node->work.reduce.partial_bytes;
}

static bool is_wasteful(const vxm_plan *plan)
{
    for (int i = 0; i < plan->pass_count; i++) {
        if (plan->passes[i].waste > 1.3 && plan->passes[i].seconds > 0.01)
            return true;
    }
    return false;
}

static double choose_all(planner *p, bool chosen)
{
    for (int i = 0; i < p->plan->list.count; i++)
        p->items[i].chosen = chosen && may_cut(p->plan->list.nodes[i]);
    return vxm_lay_out(p);
}

static bool search_cuts(planner *p)
{
    double least = choose_all(p, false);
    if (isfinite(least) && !is_wasteful(p->plan))
        return true;
    if (isinf(least))
        least = choose_all(p, true);
    bool improved = isfinite(least);
    for (int sweep = 0; sweep < 3 && improved; sweep++) {
        improved = false;
        for (int i = 0; i < p->plan->list.count; i++) {
            if (!may_cut(p->plan->list.nodes[i]))
                continue;
            bool *chosen = &p->items[i].chosen;
            *chosen = !*chosen;
            const double seconds = vxm_lay_out(p);
            if (seconds <= least * (*chosen ? 0.9 : 1.02)) {
                least = seconds;
                improved = true;
            } else {
                *chosen = !*chosen;
            }
        }
    }
    return isfinite(vxm_lay_out(p));
}

/* Volumes on the device leave less room for tiles, which wide halos may miss more than the volumes' transfers. */
static void try_without_device(planner *p)
{
    const double with = p->plan->seconds;
    bool on_device = false, off_device = false;
    for (const vxm_pass *pass = p->plan->passes; pass < p->plan->passes + p->plan->pass_count; pass++) {
        on_device |= pass->stored && pass->stored->state->scratch.place == VXM_ON_DEVICE;
        off_device |= pass->stored && pass->stored->state->scratch.place != VXM_ON_DEVICE;
    }
    if (!on_device || !off_device || !is_wasteful(p->plan))
        return;
    p->best_place = VXM_IN_RAM;
    if (search_cuts(p) && p->plan->seconds < 0.95 * with)
        return;
    p->best_place = VXM_ON_DEVICE;
    search_cuts(p);
}

static bool search(planner *p)
{
    for (p->best_place = p->goal.targets[0].nearest; p->best_place <= VXM_ON_DISK; p->best_place++) {
        if (!search_cuts(p))
            continue;
        try_without_device(p);
        vxm_reduce_traffic(p);
        return true;
    }
    return false;
}

static bool can_fit(planner *p)
{
    for (p->best_place = p->goal.targets[0].nearest; p->best_place <= VXM_ON_DISK; p->best_place++) {
        if (isfinite(choose_all(p, false)) || isfinite(choose_all(p, true)))
            return true;
    }
    return false;
}

/* The least budget, as an option would state it, under which `limit` lets the goal fit. */
static int64_t least_budget(planner *p, int64_t *limit, int64_t held)
{
    int64_t refused = VXM_MAX(*limit + held, 0) / VXM_KIB;
    int64_t enough = (int64_t)1 << 46;
    while (enough - refused > 1) {
        const int64_t middle = refused + (enough - refused) / 2;
        *limit = middle * VXM_KIB - held;
        *(can_fit(p) ? &enough : &refused) = middle;
    }
    return enough * VXM_KIB;
}

static bool has_codec(const planner *p)
{
    bool found = false;
    for (int t = 0; t < p->goal.target_count; t++)
        found |= p->goal.targets[t].stores[0].access.workspace_bytes > 0;
    for (int i = 0; i < p->plan->list.count; i++) {
        const vxm_access *access = &p->plan->list.nodes[i]->source.access;
        found |= access->workspace_bytes || access->sequential;
    }
    return found;
}

static vxm_status refuse(planner *p, const vxm_footprint *held)
{
    const int64_t plenty = (int64_t)1 << 56;
    const vxm_footprint asked = p->goal.limits;
    vxm_footprint *limits = &p->goal.limits;
    limits->host_bytes = plenty;
    if (!can_fit(p)) {
        limits->device_bytes = plenty;
        if (!can_fit(p))
            return VXM_FAIL(p->runtime, VXM_ERROR_SPACE,
                            "one step of this job needs a larger buffer than the device allows (%s). Use --device cpu",
                            vxm_bytes_text((double)limits->largest_buffer).text);
        limits->device_bytes = asked.device_bytes;
        return VXM_FAIL(p->runtime, VXM_ERROR_SPACE,
                        "this job does not fit in %s of device memory. The least that would do is --device-memory %s",
                        vxm_bytes_text((double)(asked.device_bytes + held->device_bytes)).text,
                        vxm_budget_text(least_budget(p, &limits->device_bytes, held->device_bytes)).text);
    }
    limits->host_bytes = asked.host_bytes;
    const bool has_disk = p->goal.has_disk;
    p->goal.has_disk = true;
    const bool disk_would_help = !has_disk && can_fit(p);
    p->goal.has_disk = has_disk;
    int64_t least = least_budget(p, &limits->host_bytes, held->host_bytes);
    if (has_codec(p)) /* codecs take up to a quarter of the budget, so what they hold grows with it */
        least = least / 3 * 4;
    return VXM_FAIL(
        p->runtime, VXM_ERROR_SPACE, "this job does not fit in %s of memory. The least that would do is --memory %s%s",
        vxm_bytes_text((double)(asked.host_bytes + held->host_bytes)).text, vxm_budget_text(least).text,
        disk_would_help ? "; or give --scratch a folder on a real disk, since the present one is in memory" : "");
}

/* Where the last pass would only copy a scratch volume into the caller's array, that volume is made there. */
static void borrow_result(const planner *p)
{
    const vxm_plan *plan = p->plan;
    const vxm_pass *last = &plan->passes[VXM_MAX(plan->pass_count - 1, 0)];
    if (last->step_count != 2 || !last->target || vxm_pass_transfers(last))
        return;
    const vxm_step *from = &last->steps[0], *copy = &last->steps[1];
    const vxm_planned_node *item = &p->items[vxm_node_index(from->node)];
    if (!copy->work || !copy->work->schedule.copies_whole_frames || !copy->in_place || !from->in_place || !item->cut)
        return;
    const vxm_pass *maker = &plan->passes[item->first_pass];
    if (maker->tiles != vxm_box_frames(&maker->box) || memcmp(&maker->box, &last->box, sizeof last->box) != 0)
        return;
    vxm_store *scratch = &from->node->state->scratch;
    scratch->is_borrowed = true;
    scratch->buffer = copy->to->buffer;
    scratch->box = copy->to->box;
}

vxm_status vxm_plan_goal(vxm_owner *owner, const vxm_goal *goal, const vxm_footprint *held, vxm_plan **plan)
{
    planner p = {.goal = *goal, .runtime = owner->runtime};
    const int64_t before = owner->runtime->bytes;
    VXM_NEW(owner, p.plan, 1);
    for (int t = 0; t < goal->target_count; t++) {
        if (is_due(&p, t))
            VXM_TRY(vxm_list_more_nodes(goal->targets[t].roots, goal->targets[t].root_count, true, &p.plan->list));
    }
    const int count = p.plan->list.count;
    VXM_NEW(owner, p.items, count);
    VXM_NEW(owner, p.plan->last_pass, count);
    VXM_NEW(owner, p.plan->passes, count + goal->target_count);
    /* A node that is not repeated is one step, with a leaf for each input and a copy at most. */
    p.step_room = (VXM_MAX_INPUTS + 2) * (count + VXM_MAX_ROOTS * goal->target_count);
    VXM_NEW(owner, p.steps, p.step_room);
    vxm_find_extents(&p);
    const int64_t own_bytes = owner->runtime->bytes - before;
    vxm_footprint all_held = *held;
    all_held.host_bytes += own_bytes;
    p.goal.limits.host_bytes -= own_bytes;
    if (!search(&p)) {
        p.may_use_host = true;
        if (!search(&p))
            return refuse(&p, &all_held);
    }
    borrow_result(&p);
    p.plan->peak.host_bytes += own_bytes;
    *plan = p.plan;
    return VXM_OK;
}
