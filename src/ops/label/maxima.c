/* Local maxima. A plateau may be of any size, so its candidates are labelled and then judged as one. */
#include "ops/label/maxima.h"
#include "ops/operation.h"

#include "ops/label/components.h"
#include "ops/label/flood_rules.cl"
#include "ops/label/geodesic.h"
#include "ops/label/peak_rules.cl"
#include "ops/mask/threshold.h"
#include "ops/measure/regions.h"
#include "ops/measure/statistics.h"
#include "ops/morphology/extreme.h"
#include "ops/voxel/calc.h"

#include <math.h>

VXM_DECLARE_KERNEL(peaks);
static const vxm_kernel kernel = {VXM_KERNEL(peaks, peaks_params), .gpu_name = "peaks_typed", .takes_epilogue = true};

VXM_DECLARE_KERNEL(screen);
static const vxm_kernel screen_kernel = {VXM_KERNEL(screen, peaks_params), .gpu_name = "screen_rows",
                                         vxm_voxelwise_grid, .takes_epilogue = true};

static void specialise(const vxm_node *node, vxm_kernel *made, vxm_text *definitions)
{
    const peaks_params *params = node->work.params;
    if (node->work.kernel == &kernel)
        made->gpu_name = "peaks_rows";
    made->gpu_grid = vxm_voxelwise_grid;
    vxm_add_text(definitions, "#define VXM_FIX_PARAMS fixed.phase = %d; fixed.screened = %d; fixed.keeps_mask = %d;",
                 params->phase, params->screened, params->keeps_mask);
    for (int axis = 0; axis < 3 && params->phase != PEAKS_EARLIEST; axis++)
        vxm_add_text(definitions, " fixed.halo[%d] = %d;", axis, params->halo[axis]);
    vxm_add_text(definitions, "\n");
}

/* Of a search for the peaks that reach a height. */
static vxm_status new_search(vxm_graph *graph, const vxm_node *image, const int radius[3], double height,
                             peaks_params **params)
{
    const vxm_type type = image->info.type;
    const int64_t least = vxm_first_key(vxm_as_compared(height, type), true, type);
    VXM_NEW(&graph->owner, *params, 1);
    **params = (peaks_params){.least = (uint32_t)VXM_MIN(least, UINT32_MAX), least > UINT32_MAX ? 0 : UINT32_MAX};
    bool has_neighbours = false, is_narrow = true;
    for (int axis = 0; axis < 3; axis++) {
        (*params)->halo[axis] = radius[axis] > 0 && image->info.size[axis] > 1;
        has_neighbours |= (*params)->halo[axis];
        is_narrow &= radius[axis] <= 1;
    }
    (*params)->screened = has_neighbours && is_narrow;
    return VXM_OK;
}

static vxm_status add_screen(vxm_graph *graph, const peaks_params *params, vxm_node *image, vxm_node **result)
{
    const vxm_work work = {
        "maxima",   &screen_kernel,           params,
        .cost = 30, .specialise = specialise, .reads.halo = {params->halo[0], params->halo[1], params->halo[2]}};
    const vxm_info info = vxm_info_as(image, VXM_UINT8, VXM_LABELS);
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}

static vxm_status add_peaks(vxm_graph *graph, const peaks_params *params, vxm_node *image, vxm_node *second,
                            vxm_node **result)
{
    const int64_t steps = 1 + params->settles;
    const vxm_work work = {"maxima",
                           &kernel,
                           params,
                           .cost = 30,
                           .specialise = specialise,
                           .reads.halo = {steps * params->halo[0], steps * params->halo[1], steps * params->halo[2]}};
    const vxm_info info = vxm_info_as(image, VXM_UINT8, VXM_MASK);
    return vxm_add_map(graph, &work, (vxm_node *[]){image, second, NULL}, &info, result);
}

vxm_status vxm_mark_maxima(vxm_graph *graph, vxm_node *image, vxm_node *mask, vxm_node **result)
{
    static const peaks_params params = {PEAKS_STRICT, .halo = {1, 1, 1}, .keeps_mask = true};
    return add_peaks(graph, &params, image, mask, result);
}

static bool is_maximum(void *state, const vxm_extent *extent, vxm_lookup_row *row)
{
    return extent->flag == PLATEAU_ABOVE && vxm_keep_first_voxel(state, extent, row);
}

/* Two marks within each other's radius are equally high, and the later one is dropped. The part of a box that comes
 * before its middle is half a row, half a plane of whole rows, and half a stack of whole planes. */
static vxm_status drop_ties(vxm_graph *graph, const int radius[3], vxm_node **marks)
{
    vxm_node *spread = *marks;
    int last = -1;
    for (int axis = 0; axis < 3; axis++) {
        if (radius[axis] == 0 || spread->info.size[axis] == 1)
            continue;
        if (last >= 0) {
            vxm_neighbourhood line = {.border = VXM_BORDER_NEAREST};
            line.radius[last] = radius[last];
            VXM_TRY(vxm_maximum(graph, spread, line, &spread));
        }
        peaks_params *params;
        VXM_NEW(&graph->owner, params, 1);
        params->phase = PEAKS_EARLIEST;
        params->halo[axis] = radius[axis];
        VXM_TRY(add_peaks(graph, params, spread, *marks, marks));
        last = axis;
    }
    return VXM_OK;
}

vxm_status vxm_local_maxima(vxm_graph *graph, vxm_node *image, const int radius[3], double height, vxm_node **result)
{
    vxm_neighbourhood around = {.border = VXM_BORDER_NEAREST};
    vxm_labelling plateaus = {.connectivity = 3};
    peaks_params *params;
    VXM_TRY(new_search(graph, image, radius, height, &params));
    params->phase = PEAKS_PLATEAUS;
    params->settles = true;
    for (int axis = 0; axis < 3; axis++) {
        around.radius[axis] = radius[axis];
        plateaus.apart[axis] = radius[axis] == 0;
    }
    vxm_node *greatest, *statuses, *marks;
    vxm_extents extents = {.decide = is_maximum};
    vxm_lookup lookup = {"local-maxima", VXM_UINT8, VXM_MASK, .marks = true};
    VXM_TRY(params->screened ? add_screen(graph, params, image, &greatest)
                             : vxm_maximum(graph, image, around, &greatest));
    VXM_TRY(add_peaks(graph, params, image, greatest, &statuses));
    VXM_TRY(vxm_calc(graph, "plateaus", vxm_phrase_of("where(a == %d, 0, a)", PLATEAU_ALONE).text,
                     (vxm_node *[VXM_MAX_INPUTS]){statuses}, &extents.flags));
    VXM_TRY(vxm_label(graph, extents.flags, &plateaus, &extents.labels));
    VXM_TRY(vxm_add_extents(graph, &extents, &lookup.after));
    VXM_TRY(vxm_add_lookup(graph, &lookup, extents.labels, NULL, &marks));
    VXM_TRY(vxm_calc(graph, lookup.name, vxm_phrase_of("a == %d or b", PLATEAU_ALONE).text,
                     (vxm_node *[VXM_MAX_INPUTS]){statuses, marks}, result));
    /* Equal neighbours are one plateau already. */
    return radius[VXM_X] > 1 || radius[VXM_Y] > 1 || radius[VXM_Z] > 1 ? drop_ties(graph, radius, result) : VXM_OK;
}

static bool is_summit(void *or_flat, const vxm_extent *extent, vxm_lookup_row *row)
{
    row->value = extent->label;
    return extent->flag != PLATEAU_SPOILT && (or_flat || extent->flag != PLATEAU_INSIDE);
}

/* Integers stop at the least of their type, where no peak can be. */
static vxm_status lower(vxm_graph *graph, vxm_node *image, double by, vxm_node **lowered)
{
    const vxm_type type = image->info.type;
    if (type == VXM_FLOAT32)
        return vxm_calc_of(graph, image, NULL, vxm_phrase_of("a - %.17g", by), lowered);
    return vxm_calc_of(graph, image, NULL,
                       vxm_phrase_of("%s(max(a - %.0f, %.0f))", vxm_type_names[type], floor(fmin(by, UINT32_MAX)),
                                     (double)vxm_smallest_integer(type)),
                       lowered);
}

/* The regional maxima of the reconstruction of the image from its lowered self. */
vxm_status vxm_find_summits(vxm_graph *graph, vxm_node *image, vxm_summits *summits)
{
    const int deep = !summits->by_plane;
    const vxm_neighbourhood around = {{1, 1, deep}, .border = VXM_BORDER_NEAREST};
    const vxm_labelling plateaus = {.connectivity = 3, .apart[VXM_Z] = summits->by_plane};
    vxm_extents extents = {.decide = is_summit, .state = summits->or_flat ? graph : NULL, .only_flags = true};
    vxm_lookup lookup = {"summits", VXM_UINT32, .kind = VXM_LABELS};
    peaks_params *params;
    vxm_node *greatest;
    VXM_NEW(&graph->owner, params, 1);
    *params = (peaks_params){PEAKS_PLATEAUS, {1, 1, deep}, .least = image->info.type == VXM_FLOAT32, UINT32_MAX};
    VXM_TRY(lower(graph, image, summits->prominence, &summits->lowered));
    VXM_TRY(vxm_grey_reconstruct(graph, summits->lowered, image, deep ? 3 : 3 + FLOOD_BY_PLANE, &summits->levelled));
    VXM_TRY(vxm_maximum(graph, summits->levelled, around, &greatest));
    VXM_TRY(add_peaks(graph, params, summits->levelled, greatest, &extents.flags));
    VXM_TRY(vxm_label(graph, extents.flags, &plateaus, &extents.labels));
    VXM_TRY(vxm_add_extents(graph, &extents, &lookup.after));
    return vxm_add_lookup(graph, &lookup, extents.labels, NULL, &summits->labels);
}

/* The first of the highest voxels of each summit, which are those that the reconstruction did not raise. */
static vxm_status mark_prominent(vxm_graph *graph, vxm_node *image, vxm_summits summits, vxm_node **marks)
{
    vxm_extents tops = {.decide = vxm_keep_first_voxel, .only_flags = true};
    vxm_lookup lookup = {"local-maxima", VXM_UINT8, VXM_MASK, .marks = true};
    VXM_TRY(vxm_find_summits(graph, image, &summits));
    VXM_TRY(vxm_calc(graph, "tops", "where(b == c, a, 0)",
                     (vxm_node *[VXM_MAX_INPUTS]){summits.labels, summits.lowered, summits.levelled}, &tops.labels));
    VXM_TRY(vxm_add_extents(graph, &tops, &lookup.after));
    return vxm_add_lookup(graph, &lookup, tops.labels, NULL, marks);
}

static vxm_status mark_strict(vxm_graph *graph, vxm_node *image, double height, vxm_node **marks)
{
    peaks_params *params;
    VXM_TRY(new_search(graph, image, (int[]){1, 1, 1}, height, &params));
    params->phase = PEAKS_STRICT;
    VXM_TRY(add_screen(graph, params, image, marks));
    params->screened = true;
    return add_peaks(graph, params, image, *marks, marks);
}

static vxm_status build_local_maxima(vxm_graph *graph, const vxm_args *args, vxm_node *image, vxm_node **result)
{
    const double *given = vxm_arg_of(args, "radius")->value, height = vxm_arg_or(args, "min-height", -INFINITY);
    const int radius[] = {(int)given[0], (int)given[1], (int)given[2]};
    const vxm_summits summits = {vxm_arg_or(args, "prominence", 0), .by_plane = !radius[VXM_Z]};
    vxm_node *peaks;
    const bool strict = vxm_arg_choice(args, "strict");
    if (strict && (summits.prominence != 0 || radius[VXM_X] != 1 || radius[VXM_Y] != 1 || radius[VXM_Z] != 1))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "--strict goes with neither --prominence nor --radius");
    if (strict)
        return mark_strict(graph, image, height, result);
    if (summits.prominence == 0)
        return vxm_local_maxima(graph, image, radius, height, result);
    if ((!radius[VXM_X] && image->info.size[VXM_X] > 1) || (!radius[VXM_Y] && image->info.size[VXM_Y] > 1))
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "with --prominence, --radius may be 0 only along z. Transpose the image first");
    VXM_TRY(mark_prominent(graph, image, summits, result));
    if (isinf(height) && radius[VXM_X] <= 1 && radius[VXM_Y] <= 1 && radius[VXM_Z] <= 1)
        return VXM_OK;
    VXM_TRY(vxm_local_maxima(graph, image, radius, height, &peaks));
    return vxm_calc_of(graph, *result, peaks, vxm_phrase_of("a and b"), result);
}

const vxm_operation vxm_op_local_maxima = {
    .name = "local-maxima",
    .category = VXM_SEGMENTATION,
    .summary = "Mark one voxel of each peak",
    .details =
        "A peak is a voxel, or a connected plateau of equal ones, that is above all its neighbours and has nothing "
        "higher within the radius. Its first voxel is marked, in a uint8 mask, unless that of an equal peak comes "
        "before it within the radius. So no two marks are that near. Voxels on the edge qualify; a flat "
        "image has no peaks. NaN is passed over. With a prominence, as in ImageJ's Find Maxima, a peak must also rise "
        "more than that above the "
        "lowest point of every way to a higher one; of equal peaks with no such dip between them, the first is marked. "
        "The highest must rise that far above the lowest voxel.",
    .example = "local-maxima blurred.tif spots.tif --radius 3 --min-height 200",
    .inputs = vxm_image_input,
    .outputs = vxm_mask_output,
    .params =
        (const vxm_param[]){{"radius", VXM_WHOLE_LENGTHS, "Of the box in which a peak is the highest; 0 skips the axis",
                             "1", .most = VXM_MAX_RADIUS},
                            {"min-height", VXM_NUMBER, .help = "The lowest value that a peak may have"},
                            {"prominence", VXM_NUMBER, "How far a peak must stand out; by default 0", .most = 1e38},
                            {"strict", VXM_SWITCH,
                             "Leave out plateaus, which is quicker; not with radius or prominence",
                             .default_value = "no"},
                            {0}},
    .revised = true,
    .build = build_local_maxima,
};
