/* From the tally of each label's extent to the rows of a lookup. */
#include "ops/measure/regions.h"

#include "ops/measure/regions.cl"
#include "ops/measure/tally.h"

VXM_DECLARE_KERNEL(regions);
const vxm_kernel vxm_regions_kernel = {VXM_KERNEL(regions, regions_params), .gpu_name = "regions_typed"};

typedef struct extents_state {
    vxm_tally tally;
    vxm_extents asked;
} extents_state;

static vxm_status compute(vxm_turn *turn)
{
    const extents_state *own = turn->node->work.state;
    regions_params params = {.phase = turn->node->input_count > 1 ? REGIONS_FLAGS : REGIONS_EXTENT,
                             .border_axes = own->asked.by_plane || turn->node->info.size[VXM_Z] == 1 ? 2 : 3};
    return vxm_tally_tile(turn, &params.layout, turn->node->work.cost);
}

static bool decide(void *state, const uint32_t *row, void *converted)
{
    const extents_state *own = state;
    const vxm_extent extent = {row[TALLY_FRAME], row[TALLY_A], row[TALLY_MAXIMA + REGION_FLAG],
                               (int64_t)vxm_tally_sum(&own->tally, row, REGION_VOXELS), vxm_tally_first(row)};
    *(vxm_lookup_row *)converted = (vxm_lookup_row){.frame = extent.frame, .label = extent.label};
    return own->asked.decide(own->asked.state, &extent, converted);
}

static vxm_status end(vxm_node *node)
{
    extents_state *own = node->work.state;
    VXM_TRY(vxm_tally_merge(node));
    VXM_TRY(vxm_convert_rows(node, sizeof(vxm_lookup_row), decide, own));
    return own->asked.end ? own->asked.end(node) : VXM_OK;
}

bool vxm_keep_first_voxel(void *state, const vxm_extent *extent, vxm_lookup_row *row)
{
    (void)state;
    row->value = (uint32_t)extent->first;
    row->high = (uint32_t)(extent->first >> 32);
    return true;
}

vxm_status vxm_add_extents(vxm_graph *graph, const vxm_extents *extents, vxm_node **node)
{
    extents_state *own;
    VXM_NEW(&graph->owner, own, 1);
    *own = (extents_state){{.maxima = 1, .sums = 1}, *extents};
    vxm_work work = {"extents",          &vxm_regions_kernel,     .cost = 40,
                     .compute = compute, .after = extents->after, .end = end};
    vxm_tally_describe(&own->tally, &work);
    return vxm_add_reduction(graph, &work, (vxm_node *[]){extents->labels, extents->flags, NULL}, node);
}
