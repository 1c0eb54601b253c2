/* Voronoi-Otsu labelling: the maxima of one blur are grown within the Otsu mask of another. */
#include "kernels/sweep/sweep.h"
#include "ops/filter/gaussian.h"
#include "ops/label/components.h"
#include "ops/label/growth.h"
#include "ops/label/labels.h"
#include "ops/label/maxima.h"
#include "ops/mask/threshold.h"
#include "ops/operation.h"

#include <inttypes.h>

static void tell_of_islands(const vxm_node *node)
{
    const int64_t *counts = vxm_component_counts(node);
    int64_t islands = 0;
    for (int64_t frame = 0; frame < vxm_info_frames(&node->info); frame++)
        islands += counts[frame];
    if (islands)
        VXM_WARN(node->graph->runtime,
                 "%" PRId64 " island%s of the mask had no seed, and stayed 0; a smaller --spot-sigma finds more seeds",
                 islands, islands > 1 ? "s" : "");
}

static vxm_status find_seeds(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **mask, vxm_node **seeds)
{
    const vxm_arg *spot = vxm_arg_of(args, "spot-sigma"), *outline = vxm_arg_of(args, "outline-sigma");
    vxm_node *spots, *outlines;
    bool same = true;
    for (int axis = 0; axis < 3; axis++)
        same &= spot->value[axis] == outline->value[axis];
    VXM_TRY(vxm_gaussian(graph, image, spot->value, NULL, VXM_BORDER_NEAREST, &spots));
    outlines = spots;
    if (!same)
        VXM_TRY(vxm_gaussian(graph, image, outline->value, NULL, VXM_BORDER_NEAREST, &outlines));
    VXM_TRY(vxm_otsu_mask(graph, outlines, mask));
    VXM_TRY(vxm_mark_maxima(graph, spots, *mask, mask));
    const vxm_labelling marks = {1, .apart = {true, true, true}, .x_slowest = true, .marked = true};
    return vxm_label(graph, *mask, &marks, seeds);
}

static vxm_status build_voronoi_otsu(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_node *mask, *seeds, *grown, *islands;
    int64_t *counts;
    VXM_NEW(&graph->owner, counts, vxm_info_frames(&image->info));
    VXM_TRY(find_seeds(graph, args, image, &mask, &seeds));
    VXM_TRY(vxm_add_map(graph, &vxm_growth_work, (vxm_node *[]){mask, seeds, NULL}, &seeds->info, &grown));
    VXM_TRY(vxm_unlabelled(graph, mask, grown, &islands));
    VXM_TRY(vxm_count_components(graph, islands, &(vxm_labelling){.connectivity = 3}, counts, &islands));
    islands->work.conclude = tell_of_islands;
    return vxm_relabel(graph, grown, true, islands, result);
}

const vxm_operation vxm_op_voronoi_otsu = {
    .name = "voronoi-otsu",
    .category = VXM_SEGMENTATION,
    .summary = "Label bright round objects, such as nuclei, and split those that touch",
    .details =
        "Seeds are the strict maxima of the image blurred by spot-sigma, and the mask is Otsu's threshold of the "
        "image blurred by outline-sigma. The seeds in the mask grow within it, in steps that alternate 26 and 6 "
        "neighbours; a contested voxel goes to the seed that is last with x slowest, as in clEsperanto. Islands "
        "without a seed stay 0. The result is uint32, numbered in the order of the objects' first voxels.",
    .example = "voronoi-otsu nuclei.tif labels.tif --spot-sigma 4 --outline-sigma 1",
    .inputs = vxm_image_input,
    .outputs = vxm_labels_output,
    .params =
        (const vxm_param[]){
            {"spot-sigma", VXM_LENGTHS, "Larger values split objects less", "2", .most = VXM_MAX_RADIUS / 4.0},
            {"outline-sigma", VXM_LENGTHS, "Larger values give smoother outlines", "2", .most = VXM_MAX_RADIUS / 4.0},
            {0}},
    .revised = true,
    .build = build_voronoi_otsu,
};
