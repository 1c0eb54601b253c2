/* SLIC's first step: the range of each frame, and its voxels as levels within that. */
#include "ops/segment/quantise.cl"
#include "ops/segment/slic.h"

#include <float.h>
#include <math.h>

VXM_DECLARE_KERNEL(quantise);
static const vxm_kernel kernel = {VXM_KERNEL(quantise, vxm_no_params)};

static float nearest_float(double value)
{
    return (float)fmax(fmin(value, FLT_MAX), -FLT_MAX);
}

/* A range of one value, as in a sparse image, still tells it from those below and above. */
static void fill_table(const vxm_node *node, int64_t frame, void *table)
{
    const vxm_levels *range = node->work.after ? vxm_scaling_of(node->work.state, frame) : node->work.state;
    if (range->span == 0) {
        *(quantise_table *)table = (quantise_table){1, nearest_float(range->origin), FLT_MAX, SLIC_TOP_LEVEL / 2.0F};
        return;
    }
    const double scale = ldexp(1, -VXM_MIN(VXM_MAX(ilogb(range->span), -126), 126));
    *(quantise_table *)table = (quantise_table){(float)scale, nearest_float(range->origin * scale),
                                                nearest_float(SLIC_TOP_LEVEL / (range->span * scale)), 0};
}

vxm_status vxm_quantise(vxm_graph *graph, vxm_node *image, vxm_node *whole, const vxm_supervoxel_settings *settings,
                        vxm_node **levels)
{
    static const vxm_no_params no_params;
    vxm_work work = {"quantise",
                     &kernel,
                     &no_params,
                     .cost = 12,
                     .constants.bytes = sizeof(quantise_table),
                     .constants.fill = fill_table};
    if (settings->has_range) {
        vxm_levels *range;
        VXM_NEW(&graph->owner, range, 1);
        *range = (vxm_levels){.origin = settings->range[0], .span = settings->range[1] - settings->range[0]};
        work.state = range;
    } else {
        vxm_scaling *scaling;
        VXM_NEW(&graph->owner, scaling, 1);
        scaling->deciding = settings->deciding;
        VXM_TRY(vxm_add_scaling(graph, image, whole, scaling));
        work.state = scaling;
        work.after = scaling->node;
    }
    const vxm_info info = vxm_info_as(image, VXM_UINT16, VXM_INTENSITIES);
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, levels);
}
