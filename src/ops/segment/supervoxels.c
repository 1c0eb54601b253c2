/* The operation supervoxels: SLIC, or a watershed from every basin. */
#include "ops/segment/supervoxels.h"
#include "ops/operation.h"

#include "ops/filter/derivatives.h"
#include "ops/label/components.h"
#include "ops/label/maxima.h"
#include "ops/label/watershed.h"
#include "ops/segment/slic.h"
#include "ops/voxel/calc.h"

#include <math.h>
#include <string.h>

#define GRID_COMPACTNESS 3.0 /* from which even the whole range hardly moves a boundary */

const char *const vxm_supervoxel_method_names[] = {"slic", "watershed", NULL};
const char *const vxm_boundary_names[] = {"dark", "bright", "edges", NULL};

static void warn_of_settings(vxm_runtime *runtime, const vxm_args *args, const vxm_supervoxel_settings *settings)
{
    static const char *const used_by[VXM_SUPERVOXEL_METHODS][5] = {{"cell-size", "compactness", "iterations", "range"},
                                                                   {"boundaries"}};
    const int other = settings->method == VXM_SLIC ? VXM_WATERSHED : VXM_SLIC;
    for (const char *const *name = used_by[other]; *name; name++) {
        if (vxm_arg_of(args, *name)->given)
            VXM_WARN(runtime, "%s has no effect on the method %s; it is for %s", *name,
                     vxm_supervoxel_method_names[settings->method], vxm_supervoxel_method_names[other]);
    }
    if (settings->method == VXM_SLIC && settings->compactness >= GRID_COMPACTNESS)
        VXM_WARN(runtime,
                 "a compactness of %g gives a plain grid, since intensities are scaled from 0 to 1. SuRVoS's values, "
                 "such as 15 or 20, are on another scale: try 0.05 to 0.5",
                 settings->compactness);
}

vxm_status vxm_arg_supervoxels(vxm_runtime *runtime, const vxm_args *args, vxm_supervoxel_settings *settings)
{
    const vxm_arg *range = vxm_arg_of(args, "range");
    *settings = (vxm_supervoxel_settings){.method = vxm_arg_choice(args, "method"),
                                          .compactness = vxm_arg_of(args, "compactness")->value[0],
                                          .iterations = (int)vxm_arg_of(args, "iterations")->value[0],
                                          .has_range = range->given,
                                          .range = {range->value[0], range->value[1]},
                                          .boundaries = vxm_arg_choice(args, "boundaries")};
    for (int axis = 0; axis < 3; axis++) {
        settings->sigma[axis] = vxm_arg_of(args, "sigma")->value[axis];
        settings->cell[axis] = (int)vxm_arg_of(args, "cell-size")->value[axis];
    }
    warn_of_settings(runtime, args, settings);
    return VXM_OK;
}

static vxm_status calc(vxm_graph *graph, const char *formula, vxm_node *a, vxm_node *b, vxm_node **result)
{
    return vxm_calc(graph, "supervoxels", formula, (vxm_node *[VXM_MAX_INPUTS]){a, b}, result);
}

static vxm_status smooth(vxm_graph *graph, const double sigma[3], vxm_node **image)
{
    int radius = 0;
    for (int axis = 0; axis < 3; axis++)
        radius += vxm_gaussian_radius(*image, sigma, axis);
    return radius ? vxm_gaussian(graph, *image, sigma, NULL, VXM_BORDER_NEAREST, image) : VXM_OK;
}

/* The square of the gradient's magnitude, which orders voxels as that does. */
static vxm_status steepness(vxm_graph *graph, vxm_node **image)
{
    const vxm_differencing how = vxm_central_differencing(*image, VXM_BORDER_NEAREST);
    vxm_node *inputs[VXM_MAX_INPUTS] = {*image};
    int count = 0;
    VXM_TRY(vxm_derivatives(graph, *image, &how, VXM_Z, inputs + 1, &count));
    return vxm_calc(graph, "steepness",
                    count == 3 ? "where(isnan(a), nan, b*b + c*c + d*d)" : "where(isnan(a), nan, b*b + c*c)", inputs,
                    image);
}

static vxm_status apply_mask(vxm_graph *graph, vxm_node *mask, vxm_node **image)
{
    return mask ? calc(graph, "where(b < 0 or b > 0, a, nan)", *image, mask, image) : VXM_OK;
}

/* The whole frames are smoothed as the region is, and masked if the mask is a region of their size too. */
static vxm_status prepare_whole(vxm_graph *graph, vxm_node *mask, const vxm_supervoxel_settings *settings,
                                vxm_node **whole)
{
    *whole = settings->has_range ? NULL : settings->whole;
    if (!*whole)
        return VXM_OK;
    VXM_TRY(smooth(graph, settings->sigma, whole));
    VXM_TRY(mask ? vxm_whole_frames(graph, mask, &mask) : VXM_OK);
    return mask && memcmp(mask->info.size, (*whole)->info.size, 3 * sizeof *mask->info.size) == 0
               ? apply_mask(graph, mask, whole)
               : VXM_OK;
}

static vxm_status add_slic(vxm_graph *graph, vxm_node *image, vxm_node *mask, const vxm_supervoxel_settings *settings,
                           vxm_node **labels)
{
    vxm_node *whole, *levels, *clusters;
    int64_t cell_voxels = 1;
    for (int axis = 0; axis < 3; axis++)
        cell_voxels *= VXM_MIN(settings->cell[axis], image->info.size[axis]);
    VXM_TRY(prepare_whole(graph, mask, settings, &whole));
    if (whole && vxm_info_frames(&whole->info) != vxm_info_frames(&image->info))
        whole = NULL; /* a mask of the region alone has added frames */
    VXM_TRY(vxm_quantise(graph, image, whole, settings, &levels));
    VXM_TRY(vxm_cluster(graph, levels, settings, &clusters));
    return vxm_merge_pieces(graph, clusters, levels, cell_voxels, labels);
}

/* A part of the image that is flat and cut off has no seed. Labelling the basins anew makes it a region too. */
static vxm_status add_watershed(vxm_graph *graph, vxm_node *image, bool dark, vxm_node **labels)
{
    vxm_node *negated, *seeds, *basins;
    VXM_TRY(calc(graph, "-a", image, NULL, &negated));
    VXM_TRY(vxm_local_maxima(graph, dark ? image : negated, (int[]){1, 1, 1}, -INFINITY, &seeds));
    VXM_TRY(vxm_label(graph, seeds, &(vxm_labelling){.connectivity = 1}, &seeds));
    VXM_TRY(vxm_watershed(graph, dark ? negated : image, seeds, NULL, 1, false, &basins));
    VXM_TRY(calc(graph, "where(a > 0 or isnan(b), a, 4294967295)", basins, image, &basins));
    return vxm_label(graph, basins, &(vxm_labelling){.connectivity = 1, .by_value = true}, labels);
}

vxm_status vxm_supervoxels(vxm_graph *graph, vxm_node *image, vxm_node *mask, const vxm_supervoxel_settings *settings,
                           vxm_node **labels)
{
    vxm_info info = image->info;
    if (mask)
        VXM_TRY(vxm_match_size(image, mask, "the mask", &info));
    vxm_warn_of_labels(graph, image);
    VXM_TRY(smooth(graph, settings->sigma, &image));
    if (settings->method == VXM_WATERSHED && settings->boundaries == VXM_EDGE_BOUNDARIES)
        VXM_TRY(steepness(graph, &image));
    VXM_TRY(apply_mask(graph, mask, &image));
    return settings->method == VXM_SLIC
               ? add_slic(graph, image, mask, settings, labels)
               : add_watershed(graph, image, settings->boundaries == VXM_DARK_BOUNDARIES, labels);
}

static vxm_status build_supervoxels(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    vxm_supervoxel_settings settings;
    VXM_TRY(vxm_arg_supervoxels(graph->runtime, args, &settings));
    VXM_TRY(vxm_whole_frames(graph, image, &settings.whole));
    return vxm_supervoxels(graph, image, vxm_arg_of(args, "mask")->node, &settings, result);
}

const vxm_operation vxm_op_supervoxels = {
    .name = "supervoxels",
    .category = VXM_LEARNING,
    .summary = "Divide an image into small regions that follow its boundaries",
    .details =
        "The result is uint32. Each label is one piece, connected across faces, and they are numbered from 1 by their "
        "first voxels. Voxels that are outside the mask or NaN get 0; smoothing comes before the mask, and spreads "
        "NaN. slic gives about one region for each cell. It scales intensities from 0 to 1 over the range, and each "
        "voxel takes the centre of least (intensity difference / compactness)^2 + (distance / longest side of a "
        "cell)^2, as in scikit-image. Distances count the voxel size, so with unequal voxels give the cell size a "
        "unit. Pieces under half a cell join the touching region nearest in mean; where noise leaves none near, some "
        "start regions of their own. SuRVoS's compactness is on another scale. watershed gives a region for each "
        "basin, so sigma sets their size. It is the method for objects that are bounded by membranes.",
    .example = "supervoxels tomogram.tif regions.tif --cell-size 10 --sigma 1",
    .inputs = (const vxm_param[]){VXM_INPUT_IMAGE,
                                  {"mask", VXM_IMAGE_VALUE, "Divide only where this is not 0", .named = true},
                                  {0}},
    .outputs = vxm_labels_output,
    .params = (const vxm_param[]){VXM_PARAM_SUPERVOXEL_METHOD,
                                  VXM_PARAMS_OF_SUPERVOXELS(
                                      "0", "For slic: the intensities that count, instead of percentiles 0.1 to 99.9"),
                                  {0}},
    .build = build_supervoxels,
};
