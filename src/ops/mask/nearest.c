/* The operations distance and expand-labels: a map for each axis. */
#include "ops/mask/nearest.cl"
#include "ops/label/bits.h"
#include "ops/label/labels.h"
#include "ops/measure/columns.h"

#include <math.h>

#define MOST_SQUARED 0x1p59 /* along one axis, so that the kernel's sums fit 64 bits */
enum { LONGEST_HALO = 32, MOST_MULTIPLES = 10000 };

static vxm_cpu_needs cpu_needs(const void *untyped)
{
    const nearest_params *params = untyped;
    if (params->phase != NEAREST_LINES)
        return (vxm_cpu_needs){{4096, 32, 1}, 0};
    const int64_t words = (int64_t)params->size * 2 * (nearest_columns(params) * (1 + params->labelled) + 1);
    return (vxm_cpu_needs){{512, 1, 1}, words * (int64_t)sizeof(uint32_t)};
}

VXM_DECLARE_KERNEL(nearest);
static const vxm_kernel kernel = {VXM_KERNEL(nearest, nearest_params), .cpu_needs = cpu_needs};
static const vxm_kernel rows_kernel = {VXM_KERNEL(nearest, nearest_params), cpu_needs, "nearest_rows",
                                       vxm_unpacking_grid};

static bool gives_pairs(const vxm_node *node)
{
    const nearest_params *params = node->work.params;
    return params->labelled && !params->last;
}

/* The voxels that a box of the result speaks of. */
static vxm_box voxels_of(const vxm_node *node, vxm_box box)
{
    if (gives_pairs(node)) {
        box.first[VXM_X] /= 2;
        box.end[VXM_X] = (box.end[VXM_X] + 1) / 2;
    }
    return box;
}

static vxm_box need_pairs(const vxm_node *node, int input, const vxm_box *box)
{
    (void)input;
    const int64_t side = vxm_side(box, VXM_X);
    vxm_box need = *box;
    need.first[VXM_X] = 2 * voxels_of(node, *box).first[VXM_X];
    need.end[VXM_X] = need.first[VXM_X] + (gives_pairs(node) ? side + 2 : 2 * side);
    return need;
}

static vxm_bit_grid rows_of(const vxm_node *node, vxm_box box)
{
    box.first[VXM_X] = 0;
    box.end[VXM_X] = node->inputs[0]->info.size[VXM_X];
    return vxm_grid_of(&box);
}

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    const int axis = ((const nearest_params *)node->work.params)->axis;
    const vxm_bit_grid rows = rows_of(node, *box);
    const vxm_box need = vxm_node_need(node, 0, box, true);
    const int64_t columns = gives_pairs(node) ? vxm_side(box, VXM_X) / 2 + 1 : vxm_side(box, VXM_X);
    const int64_t height = vxm_side(&need, VXM_Y), depth = vxm_side(&need, VXM_Z);
    /* As many marks along y as along z, so that the second pass can take over the buffer of the first. */
    return axis == VXM_X ? 3 * vxm_grid_words(&rows) : 1 + columns * (2 * height * depth + VXM_MAX(height, depth));
}

static vxm_status along_rows(const vxm_turn *turn, nearest_params *params, const vxm_box *voxels)
{
    const int32_t *side = params->grid.side;
    params->grid = rows_of(turn->node, turn->box);
    params->phase = NEAREST_PACK;
    VXM_TRY(vxm_launch_words(turn, params, &params->grid, 200));
    params->phase = NEAREST_LINK;
    VXM_TRY(vxm_launch_items(turn, params, (int64_t[]){side[VXM_Y], side[VXM_Z], 1}, 40.0 * params->grid.words));
    params->phase = NEAREST_ROWS;
    vxm_turn unpacking = *turn;
    unpacking.launch.kernel = &rows_kernel;
    return vxm_launch_items(&unpacking, params, (int64_t[]){vxm_side(voxels, VXM_X), side[VXM_Y], side[VXM_Z]}, 40);
}

/* The marks follow the stacks. */
static vxm_status search(const vxm_turn *turn, nearest_params *params)
{
    const int32_t *side = params->grid.side;
    const int64_t lines = (int64_t)side[VXM_X] * side[3 - params->axis];
    const int64_t strips[] = {side[VXM_X], vxm_divide_up(side[params->axis], NEAREST_STRIP), side[3 - params->axis]};
    params->marks = 1 + 2 * lines * params->size;
    params->phase = NEAREST_SEARCH;
    VXM_TRY(vxm_clear(turn, params->marks, lines));
    VXM_TRY(vxm_launch_items(turn, params, strips, 100 * NEAREST_STRIP));
    params->phase = NEAREST_LINES;
    return VXM_OK;
}

static vxm_status compute(vxm_turn *turn)
{
    nearest_params params = *(const nearest_params *)turn->node->work.params;
    const vxm_box voxels = voxels_of(turn->node, turn->box);
    const vxm_window *in = &turn->launch.tile.in[0];
    bool *no_zeros = turn->node->work.state;
    uint32_t lacking = 0;
    params.first_word = (int32_t)turn->box.first[VXM_X];
    params.end_word = (int32_t)turn->box.end[VXM_X];
    if (params.axis == VXM_X)
        return along_rows(turn, &params, &voxels);
    params.grid = vxm_grid_of(&voxels);
    if (turn->on_gpu && !params.labelled && params.weight)
        VXM_TRY(search(turn, &params));
    if (no_zeros)
        VXM_TRY(vxm_send(turn, 0, 1, &lacking));
    VXM_TRY(vxm_launch_items(turn, &params,
                             (int64_t[]){vxm_side(&voxels, VXM_X), vxm_side(&voxels, 3 - params.axis), 1},
                             100.0 * (in->end[params.axis] - in->first[params.axis])));
    if (no_zeros) {
        VXM_TRY(vxm_fetch(turn, 0, 1, &lacking));
        *no_zeros |= lacking;
    }
    return VXM_OK;
}

static void conclude(const vxm_node *node)
{
    if (node->work.state && *(const bool *)node->work.state)
        VXM_WARN(node->graph->host, "a frame of %s has no zeros, so its distances are infinite. Threshold it first",
                 vxm_node_origin(node));
}

typedef struct metric {
    const char *name;
    bool labelled;
    double step[3]; /* the length of one along each axis; 0 allows none */
    double limit;
} metric;

/* Whole weights in the ratios of the squared steps: exactly, if small numbers have them. Returns the length whose
 * square weighs 1; or 0 if no weights are both precise and small enough. */
static double choose_weights(const metric *m, const int64_t size[3], int64_t weights[3])
{
    double least = INFINITY, most = INFINITY;
    for (int axis = 0; axis < 3; axis++)
        least = m->step[axis] > 0 ? fmin(least, m->step[axis]) : least;
    double ratios[3];
    for (int axis = 0; axis < 3; axis++) {
        ratios[axis] = m->step[axis] / least * (m->step[axis] / least);
        most = fmin(most, MOST_SQUARED / (ratios[axis] * (double)size[axis] * (double)size[axis]));
    }
    double scale = 0;
    for (int multiple = 1; multiple <= fmin(most, MOST_MULTIPLES) && scale == 0; multiple++) {
        bool whole = true;
        for (int axis = 0; axis < 3; axis++)
            whole &= fabs(ratios[axis] * multiple - round(ratios[axis] * multiple)) <= 1e-12 * ratios[axis] * multiple;
        scale = whole ? multiple : 0;
    }
    if (scale == 0 && most < 0x1p20)
        return 0;
    scale = scale ? scale : fmin(most, 0x1p40);
    for (int axis = 0; axis < 3; axis++)
        weights[axis] = ratios[axis] > 0 ? (int64_t)(float)fmax(round(ratios[axis] * scale), 1) : 0;
    return least / sqrt(scale);
}

static vxm_status add_nearest(vxm_graph *graph, const metric *m, vxm_node *image, vxm_node **result)
{
    const int last = image->info.size[VXM_Z] > 1 && m->step[VXM_Z] > 0 ? VXM_Z : VXM_Y;
    int64_t weights[3];
    const double unit = choose_weights(m, image->info.size, weights);
    if (unit == 0)
        return VXM_FAIL(graph->host, VXM_ERROR_USAGE,
                        "%s cannot weigh axes this unequal on an image of %s. Resample it, or work on a part", m->name,
                        vxm_size_text(image->info.size).text);
    /* A voxel exactly at the limit counts, though weights and distances may be rounded. */
    const double squared = m->limit / unit * (m->limit / unit);
    const double limit = fmin(squared * (squared < 0x1p24 ? 1 + 1e-12 : 1 + 0x1p-22), 0x1p62);
    *result = image;
    for (int axis = VXM_X; axis <= last; axis++) {
        const double reach = m->step[axis] > 0 ? m->limit / m->step[axis] + 1 : 0;
        vxm_info info =
            vxm_info_as(image, m->labelled ? VXM_UINT32 : VXM_FLOAT32, m->labelled ? VXM_LABELS : VXM_INTENSITIES);
        nearest_params *params;
        VXM_NEW(&graph->owner, params, 1);
        *params = (nearest_params){.weight = weights[axis],
                                   (int64_t)limit,
                                   .phase = axis == VXM_X ? NEAREST_PACK : NEAREST_LINES,
                                   axis,
                                   (int32_t)info.size[axis],
                                   m->labelled,
                                   axis == last,
                                   (float)unit};
        vxm_work work = {m->name,
                         &kernel,
                         params,
                         .cost = 30,
                         .need = m->labelled ? need_pairs : NULL,
                         .compute = compute,
                         .workspace_words = workspace_words,
                         .conclude = conclude};
        work.whole[axis] = axis == VXM_X || reach > LONGEST_HALO;
        work.halo[axis] = work.whole[axis] ? 0 : (int64_t)reach;
        info.size[VXM_X] *= m->labelled && axis < last ? 2 : 1;
        if (!m->labelled && axis == last) {
            bool *no_zeros;
            VXM_NEW(&graph->owner, no_zeros, 1);
            work.state = no_zeros;
        }
        VXM_TRY(vxm_add_map(graph, &work, (vxm_node *[]){*result, NULL}, &info, result));
    }
    return VXM_OK;
}

static bool has_cubes(const vxm_info *info)
{
    const double *side = info->voxel_size;
    for (int axis = VXM_Y; axis <= VXM_Z; axis++) {
        if (info->size[axis] > 1 && side[axis] > 0 && side[VXM_X] > 0 && fabs(side[axis] / side[VXM_X] - 1) > 1e-3)
            return false;
    }
    return true;
}

static vxm_status build_distance(vxm_graph *graph, const vxm_args *args, vxm_node *mask, vxm_node **result)
{
    const vxm_scale scale = vxm_scale_of(&mask->info);
    const double *side = mask->info.voxel_size;
    const bool physical = vxm_arg_choice(args, "units") == 1;
    metric m = {"distance", .limit = INFINITY};
    if (physical && !scale.unit)
        return vxm_refuse_physical(mask);
    if (!physical && !has_cubes(&mask->info))
        VXM_WARN(graph->host,
                 "distances are in voxels, but those are %g x %g x %g, not cubes; units=physical gives true lengths",
                 side[VXM_X], side[VXM_Y], side[VXM_Z]);
    for (int axis = 0; axis < scale.dimensions; axis++)
        m.step[axis] = physical ? scale.side[axis] : 1;
    return add_nearest(graph, &m, mask, result);
}

const vxm_operation vxm_op_distance = {
    .name = "distance",
    .summary = "Give each voxel of a mask its distance to the background",
    .details =
        "The exact Euclidean distance to the nearest voxel that is 0 or NaN, as float32. The edge of the image is no "
        "background, so a frame without any is infinite.",
    .example = "distance mask.tif depth.tif --units physical",
    .usage = "MASK OUT",
    .params = (const vxm_param[]){VXM_PARAM_UNITS("Count voxels, or use the voxel size and its unit"), {0}},
    .effect = VXM_DERIVES,
    .build = build_distance,
};

static vxm_status build_expand_labels(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    const vxm_arg *radius = vxm_arg_of(args, "radius");
    metric m = {"expand-labels", true, .limit = 1};
    for (int axis = 0; axis < 3; axis++)
        m.step[axis] = radius->value[axis] >= 1 - 1e-9 ? 1 / radius->value[axis] : 0;
    if (m.step[VXM_X] + m.step[VXM_Y] + m.step[VXM_Z] == 0)
        m = (metric){m.name, true, {1, 1, 1}, 0};
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    return add_nearest(graph, &m, labels, result);
}

const vxm_operation vxm_op_expand_labels = {
    .name = "expand-labels",
    .summary = "Grow labels into the background, without overlap",
    .details =
        "Each background voxel takes the nearest label within the radius, by Euclidean distance; a tie goes to the "
        "lowest label. Unequal radii make an ellipsoid and weigh the axes alike, so a radius with a unit gives true "
        "distances on any voxels. The result is uint32.",
    .example = "expand-labels nuclei.tif cells.tif --radius 3um",
    .usage = "LABELS OUT",
    .params = (const vxm_param[]){{"radius", VXM_LENGTHS, "How far to grow; 0 skips the axis", .required = true,
                                   .most = 1e6, .alias = "distance"},
                                  {0}},
    .build = build_expand_labels,
};
