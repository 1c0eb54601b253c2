/* From the reduction of each label's extent to the rows of a lookup. */
#include "ops/measure/regions.h"

#include "kernels/per_label.h"
#include "ops/measure/regions.cl"

VXM_DECLARE_KERNEL(regions);
_Static_assert(PER_LABEL_MAXIMA + REGION_MAXIMA + (REGION_WIDE_SUMS + 1) * PER_LABEL_SUM_WORDS <= REGIONS_LONGEST_ROW,
               "a thread's rows must hold the longest");

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{4, 256, 16}, (int64_t)sizeof(uint32_t) * REGIONS_OWN_ROWS * REGIONS_LONGEST_ROW};
}

const vxm_kernel vxm_regions_kernel = {VXM_KERNEL(regions, regions_params), cpu_needs, .gpu_name = "regions_typed"};

typedef struct extents_state {
    vxm_per_label per_label;
    vxm_extents asked;
} extents_state;

static vxm_status compute(vxm_tile_context *context)
{
    const extents_state *own = context->node->work.state;
    regions_params params = {.phase = context->node->input_count > 1 ? REGIONS_FLAGS : REGIONS_EXTENT,
                             .border_axes = own->asked.by_plane || context->node->info.size[VXM_Z] == 1 ? 2 : 3,
                             .uncounted = own->asked.only_flags};
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

static bool decide(void *state, const uint32_t *row, void *converted)
{
    const extents_state *own = state;
    const vxm_extent extent = {row[PER_LABEL_FRAME], row[PER_LABEL_A], row[PER_LABEL_MAXIMA + REGION_FLAG],
                               (int64_t)vxm_per_label_sum(&own->per_label, row, REGION_VOXELS),
                               vxm_per_label_first(row)};
    *(vxm_lookup_row *)converted = (vxm_lookup_row){.frame = extent.frame, .label = extent.label};
    return own->asked.decide(own->asked.state, &extent, converted);
}

static vxm_status end(vxm_node *node)
{
    extents_state *own = node->work.state;
    VXM_TRY(vxm_per_label_merge(node));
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
                     .compute = compute, .after = extents->after, .rows.end = end};
    vxm_per_label_describe(&own->per_label, &work);
    return vxm_add_reduction(graph, &work, (vxm_node *[]){extents->labels, extents->flags, NULL}, node);
}
