/* resample and affine: onto a finer or coarser grid, or onto another image's by way of the world. */
#include "base/world.h"
#include "engine/graph/evaluate.h"
#include "ops/geometry/foreign_matrix.h"
#include "ops/geometry/warp.h"
#include "ops/operation.h"

#include <math.h>

static bool knows_voxel_size(const vxm_info *info)
{
    return info->voxel_size[VXM_X] > 0 && info->voxel_size[VXM_Y] > 0 &&
           (info->voxel_size[VXM_Z] > 0 || info->size[VXM_Z] == 1);
}

vxm_status vxm_warp_through_world(vxm_graph *graph, const vxm_node *image, const vxm_node *like,
                                  const vxm_affine *transform, vxm_warp *warp)
{
    const vxm_info grid = vxm_in_unit_of(graph, like, image);
    const vxm_affine to_world = vxm_world_of(&grid);
    vxm_affine from_world = vxm_world_of(&image->info);
    if (!vxm_invert(&from_world, &from_world))
        return VXM_FAIL(
            graph->runtime, VXM_ERROR_INPUT,
            "the voxel-to-world matrix of %s is singular, so it has no place in the world. Repair its header",
            vxm_node_origin(image));
    warp->grid = like->info;
    warp->grid.unit = like->info.unit ? like->info.unit : image->info.unit;
    warp->to_input = vxm_compose(transform, &to_world);
    warp->to_input = vxm_compose(&from_world, &warp->to_input);
    return VXM_OK;
}

/* The two grids share the outer corner of their first voxels. */
static void set_step(vxm_affine *to_input, int axis, double step)
{
    to_input->m[axis][axis] = step;
    to_input->m[axis][3] = (step - 1) / 2;
}

/* Whether the field of one holds that of the other, to half a voxel. */
static bool holds_field(const vxm_info *outer, const vxm_info *inner)
{
    const vxm_affine a = vxm_world_of(outer), b = vxm_world_of(inner);
    bool holds = true;
    for (int axis = 0; axis < 3; axis++) {
        const double first = (b.m[axis][3] - a.m[axis][3]) / a.m[axis][axis];
        const double last = first + (double)(inner->size[axis] - 1) * b.m[axis][axis] / a.m[axis][axis];
        holds &= first > -1 && last < (double)outer->size[axis];
    }
    return holds;
}

/* A part of an image without a place, or a padded one, has its origin as seen from that image's first voxel. */
static bool is_part_or_padded(const vxm_info *placed, const vxm_info *whole)
{
    vxm_info part = *placed;
    double origin[3];
    if (whole->unit)
        vxm_info_set_unit(&part, whole->unit);
    return part.origin_only && vxm_origin_of(&part, origin) && (origin[0] != 0 || origin[1] != 0 || origin[2] != 0) &&
           (holds_field(whole, &part) || holds_field(&part, whole));
}

static vxm_status match_grid(vxm_graph *graph, const vxm_node *image, const vxm_node *like, vxm_warp *warp)
{
    const vxm_info *own = &image->info;
    warp->grid = like->info;
    if (vxm_info_placement(own) && vxm_info_placement(&like->info))
        return vxm_warp_through_world(graph, image, like, &VXM_IDENTITY, warp);
    const bool sized = knows_voxel_size(own) && knows_voxel_size(&like->info);
    if (own->voxel_size[VXM_X] > 0 && like->info.voxel_size[VXM_X] > 0 &&
        (is_part_or_padded(own, &like->info) || is_part_or_padded(&like->info, own))) {
        graph->revised = true;
        return vxm_warp_through_world(graph, image, like, &VXM_IDENTITY, warp);
    }
    const vxm_info grid = sized ? vxm_in_unit_of(graph, like, image) : like->info;
    if (sized && !like->info.unit)
        warp->grid.unit = own->unit;
    if (sized)
        VXM_WARN(graph->runtime,
                 "%s states no place in the world; taking both images to start at one corner, with the same axes",
                 vxm_node_origin(vxm_info_placement(own) ? like : image));
    else
        VXM_WARN(graph->runtime, "%s states no voxel size; taking both images to cover the same field",
                 vxm_node_origin(knows_voxel_size(own) ? like : image));
    for (int axis = 0; axis < 3; axis++) {
        const bool known = sized && grid.voxel_size[axis] > 0 && own->voxel_size[axis] > 0;
        set_step(&warp->to_input, axis,
                 known ? grid.voxel_size[axis] / own->voxel_size[axis]
                       : (double)own->size[axis] / (double)grid.size[axis]);
    }
    return VXM_OK;
}

static vxm_status scale_grid(vxm_graph *graph, const vxm_node *image, const vxm_arg *scale, vxm_warp *warp)
{
    const vxm_info *own = &image->info;
    const int axes = own->size[VXM_Z] == 1 ? 2 : 3;
    const double finest = fmin(fmin(own->voxel_size[VXM_X], own->voxel_size[VXM_Y]), own->voxel_size[axes - 1]);
    if (!scale->given && !knows_voxel_size(own))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "isotropic needs the voxel size, which %s does not state. State it, as in --voxel-size "
                        "0.2,0.2,1um, or use scale",
                        vxm_node_origin(image));
    for (int axis = 0; axis < axes; axis++) {
        const double factor = scale->given ? scale->value[axis] : own->voxel_size[axis] / finest;
        const double side = fmin(fmax(rint((double)own->size[axis] * factor), 1), 0x1p62);
        warp->grid.size[axis] = (int64_t)side;
        set_step(&warp->to_input, axis, scale->given ? (double)own->size[axis] / side : 1 / factor);
    }
    vxm_regrid(&warp->grid, &warp->to_input);
    for (int axis = 0; axis < axes && !scale->given; axis++)
        warp->grid.voxel_size[axis] = finest;
    return VXM_OK;
}

static vxm_status build_resample(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *scale = vxm_arg_of(args, "scale");
    const vxm_node *like = vxm_arg_of(args, "like")->node;
    if (scale->given + vxm_arg_choice(args, "isotropic") + (like != NULL) != 1)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "resample needs just one of --scale, --isotropic and --like, as in %s",
                        vxm_example_options(args->operation));
    vxm_warp warp = vxm_warp_of(args, image);
    warp.antialias = vxm_arg_choice(args, "antialias");
    if (vxm_arg_of(args, "border")->given)
        warp.border = vxm_arg_choice(args, "border");
    else if (!like)
        warp.border = VXM_BORDER_NEAREST;
    VXM_TRY(like ? match_grid(graph, image, like, &warp) : scale_grid(graph, image, scale, &warp));
    return vxm_add_warp(graph, warp, image, result);
}

const vxm_operation vxm_op_resample = {
    .name = "resample",
    .category = VXM_GEOMETRY,
    .summary = "Change the voxel size, or take another image's grid",
    .details =
        "With scale, an axis of n voxels gets round(n scale) that cover the same field. With like, the images are "
        "matched by their voxel-to-world matrices and units; if one has no matrix, by their first corners, unless the "
        "other's origin shows it to be a part of that one, or that one padded; if one has "
        "no voxel size, by their fields. Nearest keeps the type. Linear and cubic give float32, as "
        "scipy.ndimage.affine_transform of order 1 and 3 does; a border of zero is its grid-constant. Before shrinking "
        "s times they blur by sigma (s - 1) / 2, as scikit-image does. A NaN spoils its neighbours: with cubic, those "
        "within 16 voxels. An image of one plane is scaled in x and y only.",
    .example = "resample in.tif out.tif --scale 0.5,0.5,1",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE,
                                  {"like", VXM_IMAGE_VALUE, "The image whose grid the result takes", .named = true,
                                   .role = VXM_GRID},
                                  {0}},
    .outputs = vxm_image_output,
    .params =
        (const vxm_param[]){{"scale", VXM_NUMBERS, "How many times as many voxels", .least = 1e-6, .most = 1e6},
                            {"isotropic", VXM_SWITCH, .help = "Make the voxels cubes of their shortest side"},
                            VXM_PARAM_INTERPOLATION,
                            VXM_PARAM_ANTIALIAS,
                            {"border", VXM_CHOICE, "What lies beyond the edge; by default nearest, but zero with like",
                             .choices = vxm_border_names},
                            {0}},
    .effect = VXM_RESAMPLES,
    .build = build_resample,
};

static vxm_status build_affine(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const vxm_arg *given = vxm_arg_of(args, "transform");
    const char *path = given->node ? vxm_node_origin(given->node) : given->text;
    const vxm_node *like = vxm_arg_of(args, "like")->node ? vxm_arg_of(args, "like")->node : image;
    vxm_affine transform;
    VXM_TRY(vxm_matrix_of_arg(graph, given, true, &transform));
    if (vxm_arg_choice(args, "invert") && !vxm_invert(&transform, &transform))
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "the matrix in %s is singular: it flattens space, so it has no inverse. Check it, or leave out "
                        "invert",
                        path);
    if (!vxm_info_placement(&image->info) != !vxm_info_placement(&like->info))
        VXM_WARN(graph->runtime, "%s states no place in the world; taking its first voxel to be at the origin",
                 vxm_node_origin(vxm_info_placement(&image->info) ? like : image));
    vxm_warp warp = vxm_warp_of(args, image);
    warp.antialias = vxm_arg_choice(args, "antialias");
    warp.border = vxm_arg_choice(args, "border");
    VXM_TRY(vxm_warp_through_world(graph, image, like, &transform, &warp));
    return vxm_add_warp(graph, warp, image, result);
}

const vxm_operation vxm_op_affine = {
    .name = "affine",
    .category = VXM_GEOMETRY,
    .summary = "Move, turn, scale or shear an image by a matrix",
    .details =
        "The matrix takes a point (x, y, z, 1) of the result to the point of the input that it shows, both in world "
        "coordinates and the input's unit. An image with no voxel-to-world matrix has the centre of its first voxel at "
        "the origin, and an unknown voxel size is 1. ITK's affine transforms are read too, and FSL's must go through "
        "convert-matrix. The file has four lines of four numbers, of which 0 0 0 1 may be left out; blanks, commas or "
        "semicolons part them, and # starts a comment. Between images of one plane, z is ignored. Interpolation, "
        "types and NaN are as in resample.",
    .example = "affine in.tif out.tif --transform matrix.txt",
    .inputs =
        (const vxm_param[]){VXM_INPUT_IMAGE,
                            {"transform", VXM_TRANSFORM_VALUE,
                             "The 4x4 matrix from output to input: a text file, or what register found", .named = true,
                             .required = true},
                            {"like", VXM_IMAGE_VALUE, "The image whose grid the result takes, instead of the input's",
                             .named = true, .role = VXM_GRID},
                            {0}},
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"invert", VXM_SWITCH, .help = "The matrix goes from input to output"},
                                  VXM_PARAM_INTERPOLATION,
                                  VXM_PARAM_ANTIALIAS,
                                  VXM_PARAM_ZERO_BORDER,
                                  {0}},
    .effect = VXM_RESAMPLES,
    .build = build_affine,
};
