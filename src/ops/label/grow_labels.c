/* The operation grow-labels. */
#include "ops/label/growth.h"
#include "ops/label/labels.h"
#include "ops/voxel/calc.h"

static vxm_status build_grow_labels(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    vxm_node *mask = vxm_arg_of(args, "mask")->node;
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    VXM_TRY(vxm_calc_of(graph, labels, mask, vxm_phrase_of(mask ? "abs(b) > 0 and a == a" : "a == a"), &mask));
    VXM_TRY(vxm_calc_of(graph, labels, mask, vxm_phrase_of("uint32(where(b, a, 0))"), &labels));
    const vxm_info info = vxm_info_as(labels, VXM_UINT32, VXM_LABELS);
    return vxm_add_map(graph, &vxm_growth_work, (vxm_node *[]){mask, labels, NULL}, &info, result);
}

const vxm_operation vxm_op_grow_labels = {
    .name = "grow-labels",
    .category = VXM_LABEL_TOOLS,
    .summary = "Grow labels until they fill a mask, or the whole image",
    .details = "They take steps that alternate 26 and 6 neighbours, as in CLIJ2, and so go round corners; a contested "
               "voxel goes to the highest label. It counts voxels, whatever their size. What lies outside the mask "
               "becomes 0. The result is uint32. For straight distances, use expand-labels.",
    .example = "grow-labels seeds.tif cells.tif --mask tissue.tif",
    .inputs =
        (const vxm_param[]){VXM_INPUT_LABELS, {"mask", VXM_IMAGE_VALUE, "Where they may grow", .named = true}, {0}},
    .outputs = vxm_labels_output,
    .build = build_grow_labels,
};
