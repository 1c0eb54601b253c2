/* The maximum flow by the method of Boykov and Kolmogorov (2004): a tree grows from each terminal until they meet, the
 * path is saturated, and the nodes that it cut off look for new parents. Queues take the place of recursion. */
#include "math/min_cut.h"

/* A node's parent is the arc that leads there, or one of these. */
enum { NONE = -1, TERMINAL = -2, ORPHAN = -3 };
enum { STEPS_BETWEEN_LOOKS = 1 << 14 };

typedef struct search {
    vxm_cut_node *nodes;
    vxm_arc *arcs;
    int32_t first_active, last_active, first_orphan, last_orphan;
    int64_t augmentations;
} search;

vxm_status vxm_cut_create(vxm_owner *owner, int32_t nodes, int32_t edges, vxm_cut *cut)
{
    *cut = (vxm_cut){owner->runtime, .node_count = nodes};
    VXM_NEW(owner, cut->nodes, nodes);
    VXM_NEW(owner, cut->arcs, 2 * (int64_t)edges);
    for (int32_t i = 0; i < nodes; i++)
        cut->nodes[i].first_arc = NONE;
    return VXM_OK;
}

void vxm_cut_join(vxm_cut *cut, int32_t first, int32_t second)
{
    const int32_t arc = 2 * cut->edge_count++;
    cut->arcs[arc] = (vxm_arc){second, .next = cut->nodes[first].first_arc};
    cut->arcs[arc + 1] = (vxm_arc){first, .next = cut->nodes[second].first_arc};
    cut->nodes[first].first_arc = arc;
    cut->nodes[second].first_arc = arc + 1;
}

/* The arc that carries the flow, if `arc` leads away from the root of this tree. */
static int32_t carrier(int tree, int32_t arc)
{
    return tree == VXM_WITH_SOURCE ? arc : arc ^ 1;
}

/* The last in the queue names itself as the next. */
static void activate(search *s, int32_t node)
{
    if (s->nodes[node].next_active != NONE)
        return;
    s->nodes[node].next_active = node;
    *(s->first_active == NONE ? &s->first_active : &s->nodes[s->last_active].next_active) = node;
    s->last_active = node;
}

static int32_t take_active(search *s)
{
    const int32_t node = s->first_active;
    s->first_active = node == s->last_active ? NONE : s->nodes[node].next_active;
    s->nodes[node].next_active = NONE;
    return node;
}

static void abandon(search *s, int32_t node)
{
    s->nodes[node].parent = ORPHAN;
    s->nodes[node].next_orphan = NONE;
    *(s->first_orphan == NONE ? &s->first_orphan : &s->nodes[s->last_orphan].next_orphan) = node;
    s->last_orphan = node;
}

/* Takes in free neighbours, and shortens the paths of others. Returns an arc from the source's tree to the sink's, or
 * NONE. */
static int32_t grow(search *s, int32_t node)
{
    const vxm_cut_node *own = &s->nodes[node];
    for (int32_t arc = own->first_arc; arc != NONE; arc = s->arcs[arc].next) {
        if (!s->arcs[carrier(own->tree, arc)].capacity)
            continue;
        vxm_cut_node *other = &s->nodes[s->arcs[arc].to];
        if (other->tree && other->tree != own->tree)
            return carrier(own->tree, arc);
        if (!other->tree)
            activate(s, s->arcs[arc].to);
        else if (other->stamp > own->stamp || other->depth <= own->depth)
            continue;
        other->tree = own->tree;
        other->parent = arc ^ 1;
        other->stamp = own->stamp;
        other->depth = own->depth + 1;
    }
    return NONE;
}

static int32_t narrowest(const search *s, int32_t node, int32_t flow)
{
    const vxm_cut_node *at = &s->nodes[node];
    for (; at->parent != TERMINAL; at = &s->nodes[s->arcs[at->parent].to])
        flow = VXM_MIN(flow, s->arcs[carrier(at->tree, at->parent ^ 1)].capacity);
    return (int32_t)VXM_MIN(flow, VXM_MAX(at->possible, -at->possible));
}

/* True if that saturates the arc. */
static bool send(const search *s, int32_t arc, int32_t flow)
{
    s->arcs[arc ^ 1].capacity += flow;
    s->arcs[arc].capacity -= flow;
    return !s->arcs[arc].capacity;
}

static void send_through_tree(search *s, int32_t node, int32_t flow)
{
    const int tree = s->nodes[node].tree;
    for (int32_t up; (up = s->nodes[node].parent) != TERMINAL; node = s->arcs[up].to) {
        if (send(s, carrier(tree, up ^ 1), flow))
            abandon(s, node);
    }
    s->nodes[node].possible += tree == VXM_WITH_SOURCE ? -flow : flow;
    if (!s->nodes[node].possible)
        abandon(s, node);
}

static void augment(search *s, int32_t bridge)
{
    const int32_t from = s->arcs[bridge ^ 1].to, to = s->arcs[bridge].to;
    const int32_t flow = narrowest(s, from, narrowest(s, to, s->arcs[bridge].capacity));
    s->augmentations++;
    send(s, bridge, flow);
    send_through_tree(s, from, flow);
    send_through_tree(s, to, flow);
}

/* How far a node is from its terminal, which is noted along the way; INT32_MAX if the way ends at an orphan. */
static int32_t depth_of(const search *s, int32_t node)
{
    int32_t steps = 0;
    vxm_cut_node *at = &s->nodes[node];
    for (; at->parent >= 0 && at->stamp != s->augmentations; steps++)
        at = &s->nodes[s->arcs[at->parent].to];
    if (at->parent == ORPHAN)
        return INT32_MAX;
    if (at->parent == TERMINAL) {
        at->stamp = s->augmentations;
        at->depth = 1;
    }
    const int32_t depth = steps + at->depth;
    at = &s->nodes[node];
    for (int32_t step = 0; step < steps; step++, at = &s->nodes[s->arcs[at->parent].to]) {
        at->stamp = s->augmentations;
        at->depth = depth - step;
    }
    return depth;
}

static void set_free(search *s, int32_t node)
{
    vxm_cut_node *own = &s->nodes[node];
    for (int32_t arc = own->first_arc; arc != NONE; arc = s->arcs[arc].next) {
        const int32_t other = s->arcs[arc].to;
        if (s->nodes[other].tree != own->tree)
            continue;
        if (s->arcs[carrier(own->tree, arc ^ 1)].capacity)
            activate(s, other);
        if (s->nodes[other].parent == (arc ^ 1))
            abandon(s, other);
    }
    own->tree = VXM_IN_NO_TREE;
}

static void adopt(search *s, int32_t node)
{
    vxm_cut_node *own = &s->nodes[node];
    int32_t best = NONE, least = INT32_MAX;
    for (int32_t arc = own->first_arc; arc != NONE; arc = s->arcs[arc].next) {
        const int32_t other = s->arcs[arc].to;
        if (!s->arcs[carrier(own->tree, arc ^ 1)].capacity || s->nodes[other].tree != own->tree)
            continue;
        const int32_t depth = depth_of(s, other);
        best = depth < least ? arc : best;
        least = VXM_MIN(depth, least);
    }
    if (best == NONE) {
        set_free(s, node);
        return;
    }
    own->parent = best;
    own->stamp = s->augmentations;
    own->depth = least + 1;
}

vxm_status vxm_cut_find(const vxm_cut *cut)
{
    search s = {cut->nodes, cut->arcs, NONE, NONE, NONE, NONE, 0};
    for (int32_t i = 0; i < cut->node_count; i++) {
        vxm_cut_node *node = &s.nodes[i];
        const int tree = node->possible > 0 ? VXM_WITH_SOURCE : node->possible < 0 ? VXM_WITH_SINK : VXM_IN_NO_TREE;
        *node = (vxm_cut_node){node->possible, 0, node->first_arc, TERMINAL, 1, NONE, NONE, tree};
        if (tree)
            activate(&s, i);
    }
    for (int64_t step = 0; s.first_active != NONE; step++) {
        const int32_t node = take_active(&s);
        for (int32_t bridge; s.nodes[node].tree && (bridge = grow(&s, node)) != NONE;) {
            augment(&s, bridge);
            while (s.first_orphan != NONE) {
                const int32_t orphan = s.first_orphan;
                s.first_orphan = s.nodes[orphan].next_orphan;
                adopt(&s, orphan);
            }
        }
        if (step % STEPS_BETWEEN_LOOKS == 0)
            VXM_TRY(vxm_repeat_progress(cut->runtime));
    }
    return VXM_OK;
}
