/* The nearest zero or label of each voxel: a map for each axis. */
#include "ops/mask/nearest.h"
#include "ops/operation.h"

#include "kernels/bits.h"
#include "ops/mask/nearest.cl"

#include <math.h>

#define MOST_SQUARED 0x1p59 /* along one axis, so that the kernel's sums fit 64 bits */
enum { LONGEST_HALO = 32, MOST_MULTIPLES = 10000, LONG_LINE = 1 << 16 };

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

static vxm_status along_rows(const vxm_tile_context *context, nearest_params *params, const vxm_box *voxels)
{
    const int32_t *side = params->grid.side;
    params->grid = rows_of(context->node, context->box);
    params->phase = NEAREST_PACK;
    VXM_TRY(vxm_launch_words(context, params, &params->grid, 200));
    params->phase = NEAREST_LINK;
    VXM_TRY(vxm_launch_items(context, params, (int64_t[]){side[VXM_Y], side[VXM_Z], 1}, 40.0 * params->grid.words));
    params->phase = NEAREST_ROWS;
    vxm_tile_context unpacking = *context;
    unpacking.launch.kernel = &rows_kernel;
    return vxm_launch_items(&unpacking, params, (int64_t[]){vxm_side(voxels, VXM_X), side[VXM_Y], side[VXM_Z]}, 40);
}

/* The marks follow the stacks. */
static vxm_status search(const vxm_tile_context *context, nearest_params *params)
{
    const int32_t *side = params->grid.side;
    const int64_t lines = (int64_t)side[VXM_X] * side[3 - params->axis];
    const int64_t strips[] = {side[VXM_X], vxm_divide_up(side[params->axis], NEAREST_STRIP), side[3 - params->axis]};
    params->marks = 1 + 2 * lines * params->size;
    params->phase = NEAREST_SEARCH;
    VXM_TRY(vxm_clear(context, params->marks, lines));
    VXM_TRY(vxm_launch_items(context, params, strips, 100 * NEAREST_STRIP));
    params->phase = NEAREST_LINES;
    return VXM_OK;
}

static vxm_status compute(vxm_tile_context *context)
{
    nearest_params params = *(const nearest_params *)context->node->work.params;
    const vxm_box voxels = voxels_of(context->node, context->box);
    const vxm_window *in = &context->launch.tile.in[0];
    bool *no_zeros = context->node->work.state;
    uint32_t lacking = 0;
    params.first_word = (int32_t)context->box.first[VXM_X];
    params.end_word = (int32_t)context->box.end[VXM_X];
    if (params.axis == VXM_X)
        return along_rows(context, &params, &voxels);
    params.grid = vxm_grid_of(&voxels);
    if (context->on_gpu && !params.labelled && params.weight)
        VXM_TRY(search(context, &params));
    if (no_zeros)
        VXM_TRY(vxm_send(context, 0, 1, &lacking));
    VXM_TRY(vxm_launch_items(context, &params,
                             (int64_t[]){vxm_side(&voxels, VXM_X), vxm_side(&voxels, 3 - params.axis), 1},
                             100.0 * (in->end[params.axis] - in->first[params.axis])));
    if (no_zeros) {
        VXM_TRY(vxm_fetch(context, 0, 1, &lacking));
        *no_zeros |= lacking;
    }
    return VXM_OK;
}

static void conclude(const vxm_node *node)
{
    if (node->work.state && *(const bool *)node->work.state)
        VXM_WARN(node->graph->runtime, "a frame of %s has no zeros, so its distances are infinite. Threshold it first",
                 vxm_node_origin(node));
}

/* Whole weights in the ratios of the squared steps: exactly, if small numbers have them. Returns the length whose
 * square weighs 1; or 0 if no weights are both precise and small enough. */
static double choose_weights(const vxm_metric *m, const int64_t size[3], int64_t weights[3])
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

static vxm_status add_passes(vxm_graph *graph, const vxm_metric *m, vxm_node *image, vxm_node **result)
{
    const int last = image->info.size[VXM_Z] > 1 && m->step[VXM_Z] > 0 ? VXM_Z : VXM_Y;
    int64_t weights[3];
    const double unit = choose_weights(m, image->info.size, weights);
    if (unit == 0)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "%s cannot weigh axes this unequal on an image of %s. Resample it, or work on a part", m->name,
                        vxm_size_text(image->info.size).text);
    /* A voxel exactly at the limit counts, though weights and distances may be rounded. */
    const double squared = m->limit / unit * (m->limit / unit);
    const double limit = fmin(squared * (squared < 0x1p24 ? 1 + 1e-12 : 1 + 0x1p-22), 0x1p62);
    *result = image;
    for (int axis = VXM_X; axis <= last; axis++) {
        const double radius = m->step[axis] > 0 ? m->limit / m->step[axis] + 1 : 0;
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
                         .reads.need = m->labelled ? need_pairs : NULL,
                         .compute = compute,
                         .workspace.words = workspace_words,
                         .conclude = conclude};
        work.reads.whole[axis] = axis == VXM_X || radius > LONGEST_HALO;
        work.reads.halo[axis] = work.reads.whole[axis] ? 0 : (int64_t)radius;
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

static vxm_status exchange_with_x(vxm_graph *graph, int axis, vxm_node *image, vxm_node **result)
{
    extern const vxm_operation vxm_op_transpose;
    const char *const order[] = {"order", axis == VXM_Y ? "y,x,z" : "z,y,x", NULL};
    vxm_args args;
    VXM_TRY(vxm_parse_args(graph->runtime, &vxm_op_transpose, order, &image->info, &args));
    return vxm_op_transpose.build(graph, &args, image, result);
}

/* A line along x takes a few bits for each voxel, and one along y or z many words. So a very long axis becomes x. */
vxm_status vxm_add_nearest(vxm_graph *graph, const vxm_metric *metric, vxm_node *image, vxm_node **result)
{
    const int64_t *size = image->info.size;
    vxm_metric m = *metric;
    int longest = VXM_X;
    for (int axis = VXM_Y; axis <= VXM_Z; axis++)
        longest = size[axis] > size[longest] ? axis : longest;
    /* No step is taken along an axis of one voxel, so its length need not be weighed against the others'. */
    for (int axis = 0; axis < 3 && m.step[longest] > 0; axis++)
        m.step[axis] = size[axis] > 1 || axis == longest ? m.step[axis] : 0;
    const double step = m.step[longest];
    if (longest == VXM_X || size[longest] <= LONG_LINE || step == 0 || m.limit / step < LONGEST_HALO)
        return add_passes(graph, &m, image, result);
    m.step[longest] = m.step[VXM_X];
    m.step[VXM_X] = step;
    VXM_TRY(exchange_with_x(graph, longest, image, result));
    VXM_TRY(add_passes(graph, &m, *result, result));
    VXM_TRY(exchange_with_x(graph, longest, *result, result));
    (*result)->info = vxm_info_as(image, (*result)->info.type, (*result)->info.kind);
    return VXM_OK;
}
