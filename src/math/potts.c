/* Alpha-expansion (Boykov, Veksler and Zabih 2001). In each cut, the nodes on the source's side take the label alpha.
 */
#include "math/potts.h"

#include <string.h>

int64_t vxm_potts_bytes(int64_t nodes, int64_t edges, int classes)
{
    return nodes * ((int64_t)sizeof(vxm_cut_node) + classes + 1) +
           edges * (int64_t)(2 * sizeof(vxm_arc) + sizeof(int32_t));
}

vxm_status vxm_potts_create(vxm_owner *owner, int32_t nodes, int32_t edges, int classes, vxm_potts *field)
{
    field->classes = classes;
    VXM_NEW(owner, field->votes, (int64_t)nodes * classes);
    VXM_NEW(owner, field->weights, edges);
    VXM_NEW(owner, field->labels, nodes);
    return vxm_cut_create(owner, nodes, edges, &field->cut);
}

static int32_t cost_of(const vxm_potts *field, int64_t node, int label)
{
    return field->costs[field->votes[node * field->classes + label]];
}

int64_t vxm_potts_energy(const vxm_potts *field)
{
    const vxm_arc *arcs = field->cut.arcs;
    int64_t energy = 0;
    for (int32_t node = 0; node < field->cut.node_count; node++)
        energy += cost_of(field, node, field->labels[node]);
    for (int32_t edge = 0; edge < field->cut.edge_count; edge++, arcs += 2)
        energy += field->labels[arcs[0].to] != field->labels[arcs[1].to] ? field->weights[edge] : 0;
    return energy;
}

/* A supply is what a node gains by changing, and an arc's capacity what it costs if the node at its head stays. Between
 * two other labels the weight is saved only if both change, so each is promised half and pays it back if alone. */
static void pose_edge(const vxm_potts *field, int32_t edge, int alpha)
{
    vxm_arc *arcs = &field->cut.arcs[2 * (int64_t)edge];
    const int32_t weight = field->weights[edge];
    for (int side = 0; side < 2; side++) {
        const int32_t node = arcs[!side].to, half = (weight + side) / 2;
        const int own = field->labels[node], other = field->labels[arcs[side].to];
        arcs[side].capacity = own == alpha || other == alpha ? 0 : own == other ? weight : half;
        field->cut.nodes[node].possible += own == alpha || own == other ? 0 : other == alpha ? weight : half;
    }
}

/* The smallest side of a minimum cut is empty unless a change lowers the energy. */
static vxm_status expand(const vxm_potts *field, int alpha, bool *changed)
{
    const vxm_cut *cut = &field->cut;
    for (int32_t node = 0; node < cut->node_count; node++)
        cut->nodes[node].possible = (int64_t)cost_of(field, node, field->labels[node]) - cost_of(field, node, alpha);
    for (int32_t edge = 0; edge < cut->edge_count; edge++)
        pose_edge(field, edge, alpha);
    VXM_TRY(vxm_cut_find(cut));
    *changed = false;
    for (int32_t node = 0; node < cut->node_count; node++) {
        if (cut->nodes[node].tree == VXM_WITH_SOURCE) {
            field->labels[node] = (uint8_t)alpha;
            *changed = true;
        }
    }
    return VXM_OK;
}

vxm_status vxm_potts_minimise(const vxm_potts *field)
{
    bool changed;
    if (field->classes == 2) {
        memset(field->labels, 0, (size_t)field->cut.node_count);
        return expand(field, 1, &changed);
    }
    for (int alpha = 0, settled = 0; settled < field->classes; alpha = (alpha + 1) % field->classes) {
        VXM_TRY(expand(field, alpha, &changed));
        settled = changed ? 1 : settled + 1;
    }
    return VXM_OK;
}
