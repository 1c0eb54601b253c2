/* The operation split: a watershed of a mask's distances, from their summits. */
#include "ops/filter/gaussian.h"
#include "ops/label/flood_rules.cl"
#include "ops/label/labels.h"
#include "ops/label/maxima.h"
#include "ops/label/ridges.cl"
#include "ops/label/watershed.h"
#include "ops/mask/nearest.h"
#include "ops/voxel/calc.h"

#include <math.h>

VXM_DECLARE_KERNEL(ridges);
static const vxm_kernel kernel = {VXM_KERNEL(ridges, ridges_params), .gpu_name = "ridges_typed"};

static vxm_status raise_ridges(vxm_graph *graph, bool by_plane, vxm_node **distances)
{
    const bool deep = !by_plane && (*distances)->info.size[VXM_Z] > 1;
    double sides[3];
    ridges_params *params;
    VXM_NEW(&graph->owner, params, 1);
    vxm_relative_sides(&(*distances)->info, by_plane, sides);
    for (int near = deep ? 0 : 9; near < 13; near++) {
        const int dx = near % 3 - 1, dy = near / 3 % 3 - 1;
        const double x = dx * sides[VXM_X], y = dy * sides[VXM_Y], z = near < 9 ? sides[VXM_Z] : 0;
        params->steps[near] = (float)sqrt(x * x + y * y + z * z);
    }
    params->most = params->steps[deep ? 0 : 9] / 2;
    const vxm_work work = {"ridges", &kernel, params, .cost = deep ? 60 : 20, .reads.halo = {1, 1, deep}};
    return vxm_add_map(graph, &work, (vxm_node *[]){*distances, NULL}, &(*distances)->info, distances);
}

static vxm_status build_split(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_node **result)
{
    const vxm_arg *sigma = vxm_arg_of(args, "sigma");
    vxm_summits summits = {vxm_arg_or(args, "prominence", 0), vxm_arg_choice(args, "by-plane"), .or_flat = true};
    vxm_node *distances, *smooth, *heights, *depths, *basins;
    VXM_TRY(vxm_distance(graph, mask, summits.by_plane, &distances));
    VXM_TRY(raise_ridges(graph, summits.by_plane, &distances));
    smooth = distances;
    if (sigma->given)
        VXM_TRY(vxm_gaussian(
            graph, distances,
            (double[]){sigma->value[VXM_X], sigma->value[VXM_Y], summits.by_plane ? 0 : sigma->value[VXM_Z]}, NULL,
            VXM_BORDER_NEAREST, &smooth));
    /* NaN keeps the objects apart, so that even the smallest has a summit. */
    VXM_TRY(vxm_calc_of(graph, distances, smooth, vxm_phrase_of("where(a > 0, b, nan)"), &heights));
    VXM_TRY(vxm_find_summits(graph, heights, &summits));
    VXM_TRY(vxm_calc_of(graph, heights, NULL, vxm_phrase_of("-a"), &depths));
    VXM_TRY(
        vxm_watershed(graph, depths, summits.labels, NULL, summits.by_plane ? 3 + FLOOD_BY_PLANE : 3, true, &basins));
    return vxm_relabel(graph, basins, true, NULL, result);
}

const vxm_operation vxm_op_split = {
    .name = "split",
    .category = VXM_SEGMENTATION,
    .summary = "Label the objects of a mask, and split those that touch at their necks",
    .details = "As ImageJ's Watershed: each peak of the distance to the background becomes an object, unless the neck "
               "to a higher one is hardly narrower. "
               "Distances follow the voxel size, and are in lengths of its finest side. Every voxel of the mask gets a "
               "label, so there are no lines between them. "
               "The result is uint32, numbered in the order of the first voxels. If rough objects fall apart, raise "
               "the prominence or give a sigma.",
    .example = "split mask.tif labels.tif --prominence 1",
    .inputs = vxm_mask_input,
    .outputs = vxm_labels_output,
    .params = (const vxm_param[]){{"prominence", VXM_NUMBER,
                                   "By how much an object's radius must exceed that of its neck", "0.5", .most = 1e9},
                                  {"sigma", VXM_LENGTHS, "Of a blur of the distances", .most = VXM_LARGEST_SIGMA},
                                  {"by-plane", VXM_SWITCH, "Take each plane alone", .default_value = "no"},
                                  {0}},
    .build = build_split,
};
