/* How much of each volume a batch needs: what a scratch volume holds of it, and what a reduction covers. */
#include "engine/plan/planner.h"

static vxm_box current_frames(const planner *p, const vxm_node *node)
{
    vxm_box box = vxm_box_of(node->info.size);
    for (int axis = VXM_C; axis <= VXM_T; axis++) {
        const vxm_span *span = axis == VXM_C ? &p->goal.channels : &p->goal.batch;
        if (node->info.size[axis] == span->all) {
            box.first[axis] = span->first;
            box.end[axis] = span->end;
        }
    }
    return box;
}

static void want(planner *p, const vxm_node *node, const vxm_box *box)
{
    vxm_box *extent = &p->items[vxm_node_index(node)].extent;
    *extent = vxm_box_union(extent, box);
}

/* Only a need that shifts and widens is sure to be no larger for a tile than for a box around it. */
static void pass_on_need(planner *p, const vxm_node *node)
{
    vxm_box *own = &p->items[vxm_node_index(node)].extent;
    for (int axis = 0; axis < 3; axis++) {
        const int64_t multiple = node->work.reads.whole[axis] ? node->info.size[axis]
                                 : axis == VXM_Y              ? VXM_MAX(node->work.reads.grain, 1)
                                                              : 1;
        own->first[axis] -= own->first[axis] % multiple;
        own->end[axis] = VXM_MIN(vxm_round_up(own->end[axis], multiple), node->info.size[axis]);
    }
    for (int input = 0; input < node->input_count && !node->state->ready; input++) {
        vxm_box wide = *own;
        for (int axis = 0; axis < 3 && node->work.taps && input == 0; axis++)
            wide.end[axis] += node->work.taps->size[axis] - 1;
        const vxm_box need = needs_other_box(node) || node->work.reads.ignores
                                 ? current_frames(p, node->inputs[input])
                                 : vxm_node_need(node, input, &wide, false);
        want(p, node->inputs[input], &need);
    }
}

void vxm_find_extents(planner *p)
{
    const vxm_node_list *list = &p->plan->list;
    for (int t = 0; t < p->goal.target_count && p->goal.by_boxes; t++) {
        const vxm_box box = box_due(p, &p->goal.targets[t]);
        if (is_due(p, t))
            want(p, p->goal.targets[t].roots[0], &box);
    }
    for (int i = list->count - 1; i >= 0; i--) {
        if (p->goal.by_boxes)
            pass_on_need(p, list->nodes[i]);
        else
            p->items[i].extent = current_frames(p, list->nodes[i]);
    }
}
