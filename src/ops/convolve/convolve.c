/* convolve and correlate. */
#include "ops/convolve/convolution.h"
#include "ops/filter/gaussian.h"
#include "ops/operation.h"

typedef struct request {
    vxm_graph *graph;
    vxm_node *kernel;
    int border;
    bool flips;
} request;

static vxm_status build_channel(void *state, int64_t channel, vxm_node *image, vxm_node **result)
{
    const request *asked = state;
    vxm_graph *graph = asked->graph;
    vxm_pattern kernel;
    bool any = false;
    VXM_TRY(vxm_read_pattern(graph, &graph->owner, "the kernel", asked->kernel, channel, &kernel));
    for (int64_t i = 0; i < vxm_pattern_voxels(&kernel); i++)
        any |= kernel.values[i] != 0;
    if (!any)
        VXM_WARN(graph->runtime, "the kernel (from %s) is all zeros, and so is the result",
                 vxm_node_origin(asked->kernel));
    if (asked->flips)
        vxm_flip_pattern(&kernel);
    const vxm_convolution how = vxm_correlation_with(&kernel, asked->border);
    return (vxm_pattern_voxels(&kernel) <= VXM_LARGEST_DIRECT_KERNEL ? vxm_sum_directly
                                                                     : vxm_sum_by_fft)(graph, &how, image, result);
}

static vxm_status build(vxm_graph *graph, const vxm_args *args, bool flips, vxm_node *image, vxm_node **result)
{
    request asked = {graph, args->inputs[1].node, vxm_arg_choice(args, "border"), flips};
    const int64_t kernels = args->inputs[1].node->info.size[VXM_C];
    VXM_TRY(vxm_check_patterns(image, "channels in the kernel", kernels, true));
    vxm_warn_of_labels(graph, image);
    if (image->info.size[VXM_Z] == 1 && args->inputs[1].node->info.size[VXM_Z] > 1)
        VXM_WARN(graph->runtime, "%s has one plane and the kernel several; the border stands in for the others",
                 vxm_node_origin(image));
    return vxm_each_channel(graph, image, (int)kernels, build_channel, &asked, result);
}

static vxm_status build_convolve(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return build(graph, args, true, image, result);
}

static vxm_status build_correlate(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    return build(graph, args, false, image, result);
}

const vxm_operation vxm_op_convolve = {
    .name = "convolve",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Convolve with a kernel of any size, as scipy.ndimage does",
    .details =
        "One bright voxel becomes the kernel, with the kernel's voxel at half its size, rounded down, in its place. "
        "The kernel is not scaled, and may have one channel or one for each of the image's. The result is float32. "
        "A kernel of up to 128 voxels is summed directly, with the same bits everywhere. A larger one goes by FFT, "
        "whose results agree to about 1e-6 of the brightest values; there NaN, infinity and values past 1e24 "
        "give NaN within the kernel's box, and no further.",
    .example = "convolve in.tif kernel.tif out.tif",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE,
                                  {"kernel", VXM_IMAGE_VALUE,
                                   "The weights, with one channel or one for each of the image's", .role = VXM_PATTERN},
                                  {0}},
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){VXM_PARAM_BORDER, {0}},
    .build = build_convolve,
};

const vxm_operation vxm_op_correlate = {
    .name = "correlate",
    .category = VXM_LINEAR_FILTERS,
    .summary = "Sum each neighbourhood with a kernel's weights as they stand, as CLIJ2's convolve does",
    .details = "This is convolve with the kernel turned round, centred as in scipy.ndimage.correlate.",
    .example = "correlate in.tif kernel.tif out.tif",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE,
                                  {"kernel", VXM_IMAGE_VALUE,
                                   "The weights, with one channel or one for each of the image's", .role = VXM_PATTERN},
                                  {0}},
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){VXM_PARAM_BORDER, {0}},
    .build = build_correlate,
};
