/* The operations distance and expand-labels. */
#include "base/elementary.h"
#include "ops/label/labels.h"
#include "ops/mask/nearest.h"
#include "ops/measure/columns.h"
#include "ops/operation.h"

#include <math.h>
#include <string.h>

enum { FINEST, VOXELS, PHYSICAL };

#define EQUAL_SIDES 1e-5 /* headers round them */
#define MOST_SHEAR 0.01  /* a cosine, which changes a distance by at most 1% */

void vxm_relative_sides(const vxm_info *info, bool by_plane, double sides[3])
{
    const int dimensions = info->size[VXM_Z] > 1 && !by_plane ? 3 : 2;
    double finest = INFINITY;
    for (int axis = 0; axis < dimensions; axis++)
        finest = info->voxel_size[axis] > 0 ? fmin(finest, info->voxel_size[axis]) : finest;
    for (int axis = 0; axis < 3; axis++)
        sides[axis] = info->voxel_size[axis] > finest * (1 + EQUAL_SIDES) ? info->voxel_size[axis] / finest : 1;
}

/* Distances are found an axis at a time, which needs right angles. */
static vxm_status check_angles(vxm_graph *graph, const vxm_node *image, const char *to_count)
{
    const double shear = vxm_shear_of(&image->info);
    if (shear <= MOST_SHEAR)
        return VXM_OK;
    return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                    "the axes of %s are sheared by %.1f degrees, and %s needs right angles for true lengths. Resample "
                    "it to an upright grid first, or %s",
                    vxm_node_origin(image), vxm_atan2(shear, sqrt(fmax(1 - shear * shear, 0))) * 180 / M_PI,
                    graph->operation, to_count);
}

vxm_status vxm_distance(vxm_graph *graph, vxm_node *mask, bool by_plane, vxm_node **result)
{
    vxm_metric metric = {"distance", .limit = INFINITY};
    vxm_relative_sides(&mask->info, by_plane, metric.step);
    metric.step[VXM_Z] = by_plane ? 0 : metric.step[VXM_Z];
    return vxm_add_nearest(graph, &metric, mask, result);
}

static vxm_status build_distance(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_node **result)
{
    const vxm_scale scale = vxm_scale_of(&mask->info);
    const int units = vxm_arg_choice(args, "units");
    vxm_metric metric = {"distance", .step = {1, 1, 1}, .limit = INFINITY};
    if (units == PHYSICAL && !scale.unit)
        return vxm_refuse_physical(mask);
    if (units != VOXELS)
        VXM_TRY(check_angles(graph, mask, "count voxels with units=voxels"));
    if (units == PHYSICAL)
        memcpy(metric.step, scale.side, sizeof metric.step);
    if (units == FINEST)
        vxm_relative_sides(&mask->info, false, metric.step);
    return vxm_add_nearest(graph, &metric, mask, result);
}

const vxm_operation vxm_op_distance = {
    .name = "distance",
    .category = VXM_SEGMENTATION,
    .summary = "Give each voxel of a mask its distance to the background",
    .details = "The exact Euclidean distance to the nearest voxel that is 0 or NaN, as float32. By default it follows "
               "the voxel size and is given in lengths of the voxel's finest side, so for cubes it counts voxels. A "
               "sheared grid needs units=voxels. The edge of the image is no background, so a frame without any is "
               "infinite.",
    .example = "distance mask.tif depth.tif --units physical",
    .inputs = vxm_mask_input,
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"units", VXM_CHOICE,
                                   "Lengths of the finest side; voxels, whatever their shape; or the voxel size's unit",
                                   "finest", .choices = (const char *const[]){"finest", "voxels", "physical", NULL}},
                                  {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_distance,
};

static vxm_status build_expand_labels(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    const vxm_arg *radius = vxm_arg_of(args, "radius");
    vxm_numbers typed;
    VXM_TRY(vxm_parse_numbers(graph->runtime, "radius", radius->text, &typed));
    const bool physical = typed.unit[0] || typed.unit[typed.count - 1];
    const bool finest = !physical && typed.count == 1 && vxm_arg_choice(args, "units") == FINEST;
    double sides[3] = {1, 1, 1};
    if (physical || finest)
        VXM_TRY(check_angles(graph, labels, "give the radius in voxels with units=voxels"));
    if (finest)
        vxm_relative_sides(&labels->info, false, sides);
    vxm_metric metric = {"expand-labels", true, .limit = 1};
    for (int axis = 0; axis < 3; axis++)
        metric.step[axis] = radius->value[axis] / sides[axis] >= 1 - 1e-9 ? sides[axis] / radius->value[axis] : 0;
    if (metric.step[VXM_X] + metric.step[VXM_Y] + metric.step[VXM_Z] == 0)
        metric = (vxm_metric){metric.name, true, {1, 1, 1}, 0};
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    return vxm_add_nearest(graph, &metric, labels, result);
}

const vxm_operation vxm_op_expand_labels = {
    .name = "expand-labels",
    .category = VXM_LABEL_TOOLS,
    .summary = "Grow labels into the background, without overlap",
    .details = "Each background voxel takes the nearest label within the radius, by Euclidean distance; a tie goes to "
               "the lowest label. One number is a true distance, in lengths of the voxel's finest side unless it has a "
               "unit. Three are in voxels along each axis; they make an ellipsoid, and weigh the axes alike. The "
               "result is uint32.",
    .example = "expand-labels nuclei.tif cells.tif --radius 3um",
    .inputs = vxm_labels_input,
    .outputs = vxm_labels_output,
    .params = (const vxm_param[]){{"radius", VXM_LENGTHS, "How far to grow; 0 skips the axis", .required = true,
                                   .most = 1e6, .alias = "distance", .shortest = 1 - 1e-9},
                                  {"units", VXM_CHOICE,
                                   "Of a radius that is one bare number: lengths of the finest side, or voxels",
                                   "finest", .choices = (const char *const[]){"finest", "voxels", NULL}},
                                  {0}},
    .revised = true,
    .build = build_expand_labels,
};
