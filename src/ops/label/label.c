/* The operations label and fill-holes. */
#include "ops/label/components.h"
#include "ops/measure/regions.h"
#include "ops/operation.h"

const char *const vxm_connectivity_names[] = {"6", "18", "26", "4", "8", NULL};

int vxm_arg_connectivity(const vxm_args *args)
{
    static const int connectivities[] = {1, 2, 3, 1, 3};
    return connectivities[vxm_arg_choice(args, "connectivity")];
}

bool vxm_arg_by_plane(const vxm_args *args)
{
    static const bool by_plane[] = {false, false, false, true, true};
    return by_plane[vxm_arg_choice(args, "connectivity")];
}

static vxm_status build_label(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_node **result)
{
    const vxm_labelling how = {vxm_arg_connectivity(args), .apart[VXM_Z] = vxm_arg_by_plane(args)};
    return vxm_label(graph, mask, &how, result);
}

const vxm_operation vxm_op_label = {
    .name = "label",
    .category = VXM_SEGMENTATION,
    .summary = "Give each connected object a number",
    .details =
        "Every voxel that is neither 0 nor NaN is foreground. The result is uint32, numbered from 1 in the order "
        "of the objects' first voxels, x fastest, as in scipy.ndimage. With connectivity 4 or 8, no object spans two "
        "planes, and the numbers run on from plane to plane.",
    .example = "label mask.tif labels.tif",
    .inputs = vxm_mask_input,
    .outputs = vxm_labels_output,
    .params = (const vxm_param[]){VXM_PARAM_CONNECTIVITY("26"), {0}},
    .revised = true,
    .build = build_label,
};

static bool is_outside(void *state, const vxm_extent *extent, vxm_lookup_row *row)
{
    (void)state, (void)row;
    return extent->flag;
}

static vxm_status build_fill_holes(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_node **result)
{
    const bool by_plane = vxm_arg_by_plane(args);
    const vxm_labelling how = {vxm_arg_connectivity(args), .apart[VXM_Z] = by_plane, .background = true};
    vxm_extents gaps = {.decide = is_outside, .only_flags = true, .by_plane = by_plane};
    vxm_lookup fill = {"fill-holes", VXM_UINT8, VXM_MASK, .background = 1, .missing = 1};
    VXM_TRY(vxm_label(graph, mask, &how, &gaps.labels));
    VXM_TRY(vxm_add_extents(graph, &gaps, &fill.after));
    return vxm_add_lookup(graph, &fill, gaps.labels, NULL, result);
}

const vxm_operation vxm_op_fill_holes = {
    .name = "fill-holes",
    .category = VXM_SEGMENTATION,
    .summary = "Fill the background that is enclosed by a mask",
    .details =
        "A hole is background that is not connected to the edge of the image; the connectivity is the background's. "
        "An image of one plane is filled in 2D, and so is each plane of a stack with connectivity 4 or 8. The result "
        "is a uint8 mask.",
    .example = "fill-holes mask.tif filled.tif",
    .inputs = vxm_mask_input,
    .outputs = vxm_mask_output,
    .params = (const vxm_param[]){VXM_PARAM_CONNECTIVITY("6"), {0}},
    .revised = true,
    .build = build_fill_holes,
};
