/* Lets the harness minimise a Potts field of its own, which users reach only through predict. */
#include "api/context.h"
#include "math/potts.h"

#include <string.h>

/* A label costs its entry of `costs`. An edge is two nodes and a weight. */
static vxm_status minimise(vxm_owner *owner, const int32_t sizes[3], const uint8_t *costs, const int32_t *edges,
                           uint8_t *labels, int64_t *energy)
{
    vxm_potts field;
    VXM_TRY(vxm_potts_create(owner, sizes[0], sizes[1], sizes[2], &field));
    memcpy(field.votes, costs, (size_t)sizes[0] * (size_t)sizes[2]);
    memcpy(field.labels, labels, (size_t)sizes[0]);
    for (int i = 0; i < VXM_COUNT(field.costs); i++)
        field.costs[i] = i;
    for (int32_t edge = 0; edge < sizes[1]; edge++, edges += 3) {
        vxm_cut_join(&field.cut, edges[0], edges[1]);
        field.weights[edge] = edges[2];
    }
    VXM_TRY(vxm_potts_minimise(&field));
    memcpy(labels, field.labels, (size_t)sizes[0]);
    *energy = vxm_potts_energy(&field);
    return VXM_OK;
}

/* `sizes` counts the nodes, edges and classes. */
VXM_API vxm_status probe_potts(vxm_context *context, const int32_t sizes[3], const uint8_t *costs, const int32_t *edges,
                               uint8_t *labels, int64_t *energy)
{
    vxm_owner owner = {.runtime = vxm_begin_call(context)};
    const vxm_status status = minimise(&owner, sizes, costs, edges, labels, energy);
    vxm_empty(&owner);
    return status;
}
