/* Taking an image as labels, and the operations that compare labels with their neighbours. */
#include "ops/label/labels.h"
#include "ops/operation.h"

#include "engine/graph/tile_context.h"
#include "ops/label/compare_labels.cl"
#include "ops/morphology/extreme.h"

VXM_DECLARE_KERNEL(compare_labels);
static const vxm_kernel kernel = {VXM_KERNEL(compare_labels, labels_params)};
static const labels_params interior = {.phase = LABELS_INTERIOR}, edges = {.phase = LABELS_EDGES},
                           unlabelled = {.phase = LABELS_UNLABELLED};

static int64_t one_word(const vxm_node *node, const vxm_box *box)
{
    (void)node, (void)box;
    return 1;
}

static vxm_status check_labels(vxm_tile_context *context)
{
    const vxm_node *image = context->node->inputs[0];
    const bool narrowed = image->source.type == VXM_FLOAT64;
    const labels_params params = {LABELS_CHECK, narrowed ? 0x1p24F : 0x1p32F};
    uint32_t bad = 0;
    VXM_TRY(vxm_send(context, 0, 1, &bad));
    VXM_TRY(vxm_launch_voxels(context, &params, 10));
    VXM_TRY(vxm_fetch(context, 0, 1, &bad));
    if (narrowed && vxm_bits_float(bad) >= params.beyond)
        return VXM_FAIL(
            context->runtime, VXM_ERROR_INPUT,
            "%s holds float64 labels from 16777216 on, which float32 would merge. Convert it with --type uint32 first",
            vxm_node_origin(image));
    if (bad)
        return VXM_FAIL(
            context->runtime, VXM_ERROR_INPUT,
            "%s needs labels, which are whole numbers from 0, but its input (from %s) holds %.9g. Make labels "
            "first, as in 'threshold | label'",
            context->node->graph->operation, vxm_node_origin(image),
            image->info.type == VXM_FLOAT32 ? (double)vxm_bits_float(bad) : (double)(int32_t)bad);
    return VXM_OK;
}

vxm_status vxm_as_labels(vxm_graph *graph, vxm_node *image, vxm_node **labels)
{
    static const vxm_work work = {"check labels", &kernel, .cost = 10, .compute = check_labels,
                                  .workspace.words = one_word};
    const vxm_info info = vxm_info_as(image, VXM_UINT32, VXM_LABELS);
    *labels = image;
    if (image->info.type != VXM_FLOAT32 && !vxm_is_signed_integer(image->info.type))
        return VXM_OK;
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, labels);
}

vxm_status vxm_unlabelled(vxm_graph *graph, vxm_node *mask, vxm_node *labels, vxm_node **result)
{
    static const vxm_work work = {"unlabelled", &kernel, &unlabelled, .cost = 6,
                                  .formula.text = "word = in[0] && !in[1];"};
    return vxm_add_map(graph, &work, (vxm_node *[]){mask, labels, NULL}, &mask->info, result);
}

static vxm_status build_erode_labels(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    static const vxm_work work = {"erode-labels", &kernel, &interior, .cost = 6,
                                  .formula.text = "word = in[0] == in[1] ? in[0] : 0;"};
    const vxm_info info = vxm_info_as(image, VXM_UINT32, VXM_LABELS);
    vxm_node *labels, *least, *greatest;
    VXM_TRY(vxm_as_labels(graph, image, &labels));
    VXM_TRY(vxm_minimum(graph, labels, vxm_arg_neighbourhood(args), &least));
    VXM_TRY(vxm_maximum(graph, labels, vxm_arg_neighbourhood(args), &greatest));
    return vxm_add_map(graph, &work, (vxm_node *[]){least, greatest, NULL}, &info, result);
}

const vxm_operation vxm_op_erode_labels = {
    .name = "erode-labels",
    .category = VXM_LABEL_TOOLS,
    .summary = "Shrink each label, also where it touches another",
    .details =
        "A voxel keeps its label if its whole neighbourhood has that label, and otherwise becomes 0. Labels keep "
        "their numbers, even if they fall apart. The result is uint32.",
    .example = "erode-labels labels.tif cores.tif --radius 2",
    .inputs = vxm_labels_input,
    .outputs = vxm_labels_output,
    .params = (const vxm_param[]){VXM_PARAM_RADIUS, VXM_PARAM_SHAPE, VXM_PARAM_BORDER, {0}},
    .build = build_erode_labels,
};

static vxm_status build_label_edges(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    (void)args;
    static const vxm_work work = {"label-edges", &kernel, &edges, .cost = 30, .reads.halo = {1, 1, 1}};
    const vxm_info info = vxm_info_as(image, VXM_UINT32, VXM_LABELS);
    vxm_node *labels;
    VXM_TRY(vxm_as_labels(graph, image, &labels));
    return vxm_add_map(graph, &work, (vxm_node *[]){labels, NULL}, &info, result);
}

const vxm_operation vxm_op_label_edges = {
    .name = "label-edges",
    .category = VXM_LABEL_TOOLS,
    .summary = "Keep only the outline of each label",
    .details =
        "A voxel keeps its label if a neighbour across a face has another, or is background. The edge of the image "
        "is no outline. The result is uint32.",
    .example = "label-edges labels.tif outlines.tif",
    .inputs = vxm_labels_input,
    .outputs = vxm_labels_output,
    .build = build_label_edges,
};
