/* Lets the harness score and smooth maps over a support, which users reach only through a permutation test. */
#include "api/context.h"
#include "ops/stats/cluster/spatial.h"

/* With a `count` of 0, the scores under one scoring; else the peaks. */
VXM_API vxm_status probe_score(vxm_context *context, const vxm_support *support, const vxm_scoring *scorings, int count,
                               vxm_volume *maps, vxm_volume **result)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, result));
    return vxm_end_graph(graph,
                         count ? vxm_add_peaks(graph, support, scorings, count, maps, &graph->result)
                               : vxm_add_scores(graph, support, scorings, maps, &graph->result),
                         result);
}

VXM_API vxm_status probe_smooth(vxm_context *context, const vxm_support *support, const double sigma[3],
                                vxm_volume *maps, vxm_volume **result)
{
    vxm_graph *graph;
    VXM_TRY(vxm_begin_graph(context, &graph, result));
    return vxm_end_graph(graph, vxm_add_smoothed_maps(graph, support, sigma, maps, &graph->result), result);
}
