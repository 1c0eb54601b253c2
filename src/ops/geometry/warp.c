/* From an affine map to steps: a blur against aliasing, a spline's prefilter, and the sampling itself. */
#include "ops/geometry/warp.h"

#include "base/elementary.h"
#include "engine/graph/cast.h"
#include "engine/graph/sample.h"
#include "ops/filter/gaussian.h"
#include "ops/geometry/rearrange.h"
#include "ops/geometry/warp.cl"
#include "ops/geometry/watch.h"
#include "ops/voxel/calc.h"

#include <math.h>

/* Positions, and the distances between them, then fit 32 bits. */
#define FURTHEST 7e8
/* What the spline's prefilter weighs beyond this radius adds up to less than a float's rounding. */
enum { SPLINE_RADIUS = 14 };

const char *const vxm_interpolation_names[] = {"nearest", "linear", "cubic", NULL};

static vxm_cpu_needs cpu_needs(const void *params)
{
    const bool turns = ((const warp_params *)params)->matrix[4];
    return (vxm_cpu_needs){.piece = {turns ? 1024 : 4096, turns ? 64 : 16, turns ? 4 : 8}};
}

VXM_DECLARE_KERNEL(warp);
static const vxm_kernel warp_kernel = {VXM_KERNEL(warp, warp_params), cpu_needs, .gpu_name = "warp_typed",
                                       .takes_epilogue = true};

static int rows_of(const warp_params *params)
{
    return params->interpolation == WARP_CUBIC ? 1 : 4;
}

/* Where rows of the result cross those of the input, a narrow group touches fewer lines of the cache. */
static bool gpu_grid(const vxm_tile *tile, const void *untyped, int group_limit, vxm_grid *grid)
{
    const warp_params *params = untyped;
    *grid =
        vxm_grid_of_rows(&tile->out, params->matrix[4] || params->matrix[8] ? 16 : 64, rows_of(params), 1, group_limit);
    return true;
}

static void specialise(const vxm_node *node, vxm_kernel *kernel, vxm_text *definitions)
{
    const warp_params *params = node->work.params;
    kernel->gpu_name = "voxelwise";
    kernel->gpu_grid = gpu_grid;
    vxm_add_text(definitions,
                 "#define VXM_VOXELWISE_ROWS %d\n#define VXM_FIX_PARAMS fixed.interpolation = %d; fixed.border = %d; "
                 "fixed.shift = 32 + (fixed.shift & 31);",
                 rows_of(params), params->interpolation, params->border);
    for (int axis = 0; axis < 3; axis++)
        vxm_add_text(definitions, " fixed.taps[%d] = %d;", axis, params->taps[axis]);
    vxm_add_text(definitions, "\n");
}

vxm_warp vxm_warp_of(const vxm_args *args, const vxm_node *image)
{
    const bool given = vxm_arg_of(args, "interpolation")->given;
    const int usual = image->info.kind == VXM_INTENSITIES ? WARP_LINEAR : WARP_NEAREST;
    return (vxm_warp){image->info, VXM_IDENTITY, given ? vxm_arg_choice(args, "interpolation") : usual, VXM_BORDER_ZERO,
                      .by_default = !given};
}

static warp_span footprint_of(const warp_params *params, int axis, const vxm_box *box)
{
    return warp_footprint(params, axis,
                          (int32_t[]){(int32_t)box->first[0], (int32_t)box->first[1], (int32_t)box->first[2]},
                          (int32_t[]){(int32_t)box->end[0], (int32_t)box->end[1], (int32_t)box->end[2]});
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const warp_params *params = node->work.params;
    vxm_box from = *box;
    for (int axis = 0; axis < 3; axis++) {
        const warp_span span = footprint_of(params, axis, box);
        from.first[axis] =
            vxm_folded_start(span.first, span.count, (int)node->inputs[input]->info.size[axis], params->border);
        from.end[axis] = from.first[axis] + span.count;
    }
    return from;
}

/* Whether all positions along an axis are whole but for rounding, which is then removed. */
static bool snap(double row[4], const int64_t size[3])
{
    double error = fabs(row[3] - round(row[3]));
    for (int along = 0; along < 3; along++)
        error += fabs(row[along] - round(row[along])) * (double)size[along];
    for (int column = 0; column < 4 && error < 1e-6; column++)
        row[column] = round(row[column]);
    return error < 1e-6;
}

/* The least and the greatest position along one axis, out to `beyond` steps past the last voxel. */
static void find_extremes(const double row[4], const int64_t size[3], int beyond, double extremes[2])
{
    extremes[0] = extremes[1] = row[3];
    for (int along = 0; along < 3; along++)
        extremes[row[along] > 0] += row[along] * (double)(size[along] - 1 + beyond);
}

static vxm_status check_footprint(vxm_graph *graph, const vxm_warp *warp, const vxm_node *image, double *furthest)
{
    bool apart = false;
    *furthest = 0;
    for (int axis = 0; axis < 3; axis++) {
        double ends[2];
        find_extremes(warp->to_input.m[axis], warp->grid.size, 1, ends);
        if (!(ends[0] > -FURTHEST && ends[1] < FURTHEST))
            return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                            "%s would sample %s from %g to %g along %c, past the limit of %g voxels either way. Check "
                            "the units of the images and of any matrix",
                            graph->operation, vxm_node_origin(image), ends[0], ends[1], "xyz"[axis], FURTHEST);
        *furthest = fmax(*furthest, fmax(-ends[0], ends[1]));
        find_extremes(warp->to_input.m[axis], warp->grid.size, 0, ends);
        apart |= ends[1] < -0.5 || ends[0] >= (double)image->info.size[axis] - 0.5;
    }
    if (apart)
        VXM_WARN(graph->runtime,
                 "the result of %s lies wholly outside %s, so it shows only the border. Check the places and units of "
                 "the images, and the direction of any matrix",
                 graph->operation, vxm_node_origin(image));
    return VXM_OK;
}

/* As scikit-image: sigma = (s - 1) / 2, where a step of the output covers s voxels of the input. */
static vxm_status find_blur(vxm_graph *graph, const vxm_warp *warp, const vxm_node *image, double sigma[3], bool *blurs)
{
    for (int axis = 0; axis < 3; axis++) {
        const double *row = warp->to_input.m[axis];
        const double step = vxm_hypot(vxm_hypot(row[0], row[1]), row[2]);
        sigma[axis] = fmax((step - 1) / 2, 0);
        if (sigma[axis] > VXM_LARGEST_SIGMA)
            return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                            "%s would shrink %s by %g along %c, but the limit is %g. Check the units, or set antialias "
                            "to no",
                            graph->operation, vxm_node_origin(image), step, "xyz"[axis], 2 * VXM_LARGEST_SIGMA + 1);
        *blurs |= vxm_gaussian_radius(image, sigma, axis) > 0;
    }
    return VXM_OK;
}

/* The inverse of the cubic B-spline's weights (1 4 1) / 6 is sqrt(3) (sqrt(3) - 2)^|k|. */
static void fill_prefilter(float inverse[2 * SPLINE_RADIUS + 1])
{
    for (int k = 0; k <= 2 * SPLINE_RADIUS; k++)
        inverse[k] = (float)(sqrt(3) * vxm_pow(sqrt(3) - 2, fabs((double)k - SPLINE_RADIUS)));
}

vxm_status vxm_add_mirrored_spline(vxm_graph *graph, vxm_node *image, vxm_node **coefficients)
{
    float inverse[2 * SPLINE_RADIUS + 1];
    vxm_weights weights[3];
    fill_prefilter(inverse);
    for (int axis = 0; axis < 3; axis++)
        weights[axis] = (vxm_weights){image->info.size[axis] > 1 ? VXM_COUNT(inverse) : 0, inverse};
    if (image->info.type == VXM_FLOAT32)
        VXM_TRY(vxm_calc_of(graph, image, NULL, vxm_phrase_of("where(isfinite(a), a, 0)"), &image));
    return vxm_correlate(graph, "spline", image, weights, VXM_BORDER_MIRROR, coefficients);
}

/* The coefficients of a constant border are not constant near the edge, so that is padded. */
static vxm_status add_prefilter(vxm_graph *graph, vxm_warp *warp, const int32_t taps[3], vxm_node **image)
{
    const bool constant = warp->border == VXM_BORDER_NEAREST || warp->border == VXM_BORDER_ZERO;
    float inverse[2 * SPLINE_RADIUS + 1];
    vxm_weights weights[3] = {{0}};
    int margin[3] = {0};
    fill_prefilter(inverse);
    for (int axis = 0; axis < 3; axis++) {
        if (taps[axis] == 1)
            continue;
        weights[axis] = (vxm_weights){VXM_COUNT(inverse), inverse};
        margin[axis] = constant ? SPLINE_RADIUS : 0;
        warp->to_input.m[axis][3] += margin[axis];
    }
    if (constant)
        VXM_TRY(vxm_pad(graph, *image, margin, margin, warp->border, image));
    return vxm_correlate(graph, "spline", *image, weights, warp->border, image);
}

/* Half of the fraction's last bit is added, so that a position that is whole or half but for rounding counts as such.
 */
static void fix_point(const vxm_warp *warp, double furthest, warp_params *params)
{
    params->shift = VXM_MIN(61 - ilogb(furthest + 2 * SPLINE_RADIUS), 52);
    for (int axis = 0; axis < 3; axis++) {
        const double lead = warp->interpolation == WARP_NEAREST ? 0.5 : params->taps[axis] == 4 ? -1 : 0;
        for (int column = 0; column < 4; column++)
            params->matrix[4 * axis + column] =
                llround(ldexp(warp->to_input.m[axis][column] + (column == 3 ? lead : 0), params->shift));
        params->matrix[4 * axis + 3] += (int64_t)1 << (params->shift - WARP_FRACTION_BITS - 1);
    }
}

static vxm_status watch_a_copy(vxm_graph *graph, vxm_node **image)
{
    vxm_work copy = vxm_copy_work;
    copy.name = graph->operation;
    VXM_TRY(vxm_watch_for_mask(graph, &copy));
    return vxm_add_map(graph, &copy, (vxm_node *[]){*image, NULL}, &(*image)->info, image);
}

static vxm_node *step_after(const vxm_node *first, vxm_node *last)
{
    while (last->inputs[0] != first)
        last = last->inputs[0];
    return last;
}

/* Adds what comes before the sampling, and has the first step of all watch the image's values. */
static vxm_status prepare(vxm_graph *graph, vxm_warp *warp, warp_params *params, vxm_work *work, vxm_node **image)
{
    const bool between = params->taps[0] * params->taps[1] * params->taps[2] > 1;
    const bool spline = between && warp->interpolation == WARP_CUBIC;
    const vxm_kind kind = (*image)->info.kind;
    double sigma[3] = {0};
    bool blurs = false;
    params->interpolation = spline ? WARP_CUBIC : WARP_LINEAR;
    if (warp->antialias)
        VXM_TRY(find_blur(graph, warp, *image, sigma, &blurs));
    if (!between && !blurs)
        return VXM_OK;
    const vxm_node *given = *image;
    if (kind != VXM_INTENSITIES)
        VXM_WARN(graph->runtime, "%s holds %s, and %s makes values between them. Interpolation nearest keeps them",
                 vxm_node_origin(*image), kind == VXM_MASK ? "a mask of two values" : "labels", graph->operation);
    else if (spline && !blurs) /* the prefilter's padding would add a value */
        VXM_TRY(watch_a_copy(graph, image));
    if (blurs)
        VXM_TRY(vxm_gaussian(graph, *image, sigma, NULL,
                             warp->border == VXM_BORDER_ZERO ? VXM_BORDER_NEAREST : warp->border, image));
    if (kind == VXM_INTENSITIES && (blurs || !spline))
        VXM_TRY(vxm_watch_for_mask(graph, blurs ? &step_after(given, *image)->work : work));
    return spline ? add_prefilter(graph, warp, params->taps, image) : VXM_OK;
}

vxm_status vxm_keep_unmarked_labels(vxm_graph *graph, const vxm_node *image, vxm_warp *warp)
{
    bool labels = false;
    VXM_TRY(warp->by_default ? vxm_looks_like_labels(image, &labels) : VXM_OK);
    if (!labels)
        return VXM_OK;
    warp->interpolation = WARP_NEAREST;
    graph->revised = true;
    vxm_notify(graph->runtime, VXM_NOTE,
               "%s has whole numbers that are constant in patches, as labels have, so %s takes the nearest value. If "
               "they are intensities, give --interpolation linear",
               vxm_node_origin(image), graph->operation);
    return VXM_OK;
}

vxm_status vxm_add_warp(vxm_graph *graph, vxm_warp warp, vxm_node *image, vxm_node **result)
{
    VXM_TRY(vxm_keep_unmarked_labels(graph, image, &warp));
    const bool nearest = warp.interpolation == WARP_NEAREST;
    graph->copies_values = nearest;
    vxm_info info = warp.grid;
    info.size[VXM_C] = image->info.size[VXM_C];
    info.size[VXM_T] = image->info.size[VXM_T];
    info.time_step = image->info.time_step;
    info.type = nearest ? image->info.type : VXM_FLOAT32;
    info.kind = nearest ? image->info.kind : VXM_INTENSITIES;
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_USAGE, "the result", info.size));
    for (int i = 0; i < 4 && info.size[VXM_Z] == 1 && image->info.size[VXM_Z] == 1; i++)
        warp.to_input.m[VXM_Z][i] = warp.to_input.m[i % 3][VXM_Z] = 0;
    double furthest;
    VXM_TRY(check_footprint(graph, &warp, image, &furthest));

    warp_params *params;
    VXM_NEW(&graph->owner, params, 1);
    params->border = warp.border;
    for (int axis = 0; axis < 3; axis++)
        params->taps[axis] = snap(warp.to_input.m[axis], info.size) ? 1 : 1 << warp.interpolation;
    vxm_work work = {graph->operation,
                     &warp_kernel,
                     params,
                     .cost = 40 + 12 * params->taps[0] * params->taps[1] * params->taps[2],
                     .specialise = specialise,
                     .reads.need = need};
    if (!nearest)
        VXM_TRY(prepare(graph, &warp, params, &work, &image));
    fix_point(&warp, furthest, params);
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}
