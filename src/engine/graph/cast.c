/* Copies and conversions as steps of a pass, and what the user is told of a conversion. */
#include "engine/graph/cast.h"

#include "engine/graph/cast.cl"

#include <inttypes.h>

VXM_DECLARE_KERNEL(cast);
static const vxm_kernel cast_kernel = {VXM_KERNEL(cast, vxm_no_params)};
static const vxm_no_params no_params;

const vxm_work vxm_copy_work = {
    .name = "copy", .kernel = &cast_kernel, .params = &no_params, .cost = 2, .formula.text = "word = in[0];"};

vxm_status vxm_add_copy(vxm_graph *graph, vxm_node *input, const vxm_info *info, vxm_node **node)
{
    if (!vxm_is_source(input))
        return vxm_add_map(graph, &vxm_copy_work, (vxm_node *[]){input, NULL}, info, node);
    return vxm_add_part(graph, input, (int64_t[VXM_AXES]){0}, info, node);
}

static void merge(const vxm_node *node, const uint32_t *partial, void *total)
{
    (void)total;
    const vxm_losses more = {partial[CAST_CLIPPED], partial[CAST_NOT_A_NUMBER], partial[CAST_HAD_VALUES],
                             partial[CAST_HAS_VALUES]};
    vxm_add_losses(node->work.state, &more);
}

vxm_status vxm_add_cast(vxm_graph *graph, vxm_node *input, vxm_type type, vxm_losses *losses, vxm_node **node)
{
    const vxm_work work = {.name = vxm_type_names[type],
                           .kernel = &cast_kernel,
                           .params = &no_params,
                           .cost = 8,
                           .state = losses,
                           .reduce.partial_bytes = CAST_WORDS * sizeof(uint32_t),
                           .reduce.merge = merge};
    vxm_info info = input->info;
    info.type = type;
    return vxm_add_map(graph, &work, (vxm_node *[]){input, NULL}, &info, node);
}

vxm_status vxm_judge_losses(vxm_runtime *runtime, const vxm_losses *losses, const vxm_info *from, vxm_type to)
{
    const char *name = vxm_type_names[to];
    const double exact_up_to = to == VXM_FLOAT16   ? 0x1p11
                               : to == VXM_FLOAT32 ? 0x1p24
                               : to == VXM_FLOAT64 ? 0x1p53
                                                   : 0x1p64;
    if (from->kind == VXM_LABELS && (losses->clipped || losses->largest > exact_up_to))
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "the labels reach %.0f, which %s cannot hold. Choose a wider integer type", losses->largest,
                        name);
    if (losses->clipped)
        VXM_WARN(runtime, "%" PRId64 " voxels lie outside the range of %s and were clipped; a wider --type keeps them",
                 losses->clipped, name);
    if (losses->not_a_number)
        VXM_WARN(runtime, "%" PRId64 " NaN voxels became 0 in %s", losses->not_a_number, name);
    if (losses->largest > 0 && !losses->has_values)
        VXM_WARN(runtime, "the result is all zeros as %s, though it was not as %s; --type float32 keeps its values",
                 name, vxm_type_names[from->type]);
    return VXM_OK;
}
