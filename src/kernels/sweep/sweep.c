/* Turning a separable filter into maps, and the shapes of their work on each kind of device. */
#include "kernels/sweep/sweep.h"

#include "engine/graph/tile_context.h"
#include "kernels/sweep/layout.h"

#include <string.h>

const char *const vxm_border_names[] = {"nearest", "reflect", "mirror", "zero", NULL};

vxm_cpu_needs vxm_sweep_cpu_needs(const void *untyped)
{
    const vxm_sweep_params *params = untyped;
    const int64_t word = sizeof(uint32_t);
    if (params->taps == 0)
        return (vxm_cpu_needs){{VXM_SWEEP_ROW_PIECE, 32, 1},
                               word * (2 * VXM_SWEEP_ROW_PIECE + params->x_taps + VXM_SWEEP_SLACK)};
    /* Long enough that packing the halo costs little beside the folds. */
    const int64_t length = vxm_round_up(VXM_MIN(VXM_MAX(2 * params->taps, 128), 512), VXM_SWEEP_ACCUMULATORS);
    const int64_t rows = 1 + VXM_SWEEP_ACCUMULATORS + length + params->taps;
    return (vxm_cpu_needs){{VXM_SWEEP_COLUMNS, params->axis == VXM_Y ? length : 8, params->axis == VXM_Z ? length : 1},
                           word * rows * VXM_SWEEP_PITCH};
}

/* Groups run along x, then along the sweep's axis, so that strips which share a halo meet in the cache. */
bool vxm_sweep_grid(const vxm_tile *tile, const void *untyped, int group_limit, vxm_grid *grid)
{
    const vxm_sweep_params *params = untyped;
    const vxm_window *box = &tile->out;
    const int across = 3 - params->axis;
    const int width = params->x_taps ? group_limit : VXM_MIN(group_limit, 64);
    const int height = group_limit / width;
    const int span = params->taps && params->x_taps ? (width - params->x_taps + 1) / VXM_STRIP * VXM_STRIP : width;
    const int64_t stride = params->axis == VXM_Y ? tile->in[0].row : tile->in[0].plane;
    if (span <= 0 || stride > INT32_MAX / 4)
        return false;
    *grid = (vxm_grid){{vxm_divide_up(box->end[0] - box->first[0], span),
                        vxm_divide_up(box->end[params->axis] - box->first[params->axis], (int64_t)VXM_STRIP * height),
                        box->end[across] - box->first[across]},
                       {width, height, 1}};
    return true;
}

vxm_cpu_needs vxm_blocks_cpu_needs(const void *untyped)
{
    const vxm_sweep_params *params = untyped;
    const int64_t word = sizeof(uint32_t);
    if (params->taps == 0) {
        const int64_t blocks = (VXM_BLOCK_ROW_PIECE + params->x_taps) / VXM_STRIP + 5;
        return (vxm_cpu_needs){{VXM_BLOCK_ROW_PIECE, 64, 1},
                               word * VXM_BLOCK_LINES * blocks * (VXM_STRIP + VXM_BLOCK_ROWS)};
    }
    const int64_t length = 2048;
    const int64_t rows = VXM_STRIP + VXM_BLOCK_ROWS * (params->taps / VXM_STRIP + 2);
    return (vxm_cpu_needs){{VXM_SWEEP_COLUMNS, params->axis == VXM_Y ? length : 4, params->axis == VXM_Z ? length : 1},
                           word * rows * VXM_SWEEP_PITCH};
}

/* Along the folded axis, strips start at multiples of 16 of the volume's coordinate. */
bool vxm_blocks_grid(const vxm_tile *tile, const void *untyped, int group_limit, vxm_grid *grid)
{
    const vxm_sweep_params *params = untyped;
    const vxm_window *box = &tile->out;
    const int axis = params->axis;
    const int width = params->taps ? 32 : VXM_MIN(group_limit, 128);
    const int height = params->taps ? group_limit / width : 1;
    const int x = params->taps ? box->first[0] : box->first[0] / VXM_STRIP * VXM_STRIP;
    const int at = params->taps ? box->first[axis] / VXM_STRIP * VXM_STRIP : box->first[axis];
    *grid = (vxm_grid){{vxm_divide_up(box->end[0] - x, width),
                        vxm_divide_up(box->end[axis] - at, (int64_t)VXM_STRIP * height),
                        box->end[3 - axis] - box->first[3 - axis]},
                       {width, height, 1}};
    return (axis == VXM_Y ? tile->in[0].row : tile->in[0].plane) <= INT32_MAX / 4;
}

static bool in_blocks(const vxm_sweep *sweep, int axis)
{
    return sweep->block_kernels && sweep->taps[axis] > VXM_MOST_DIRECT_TAPS;
}

/* The axis of a volume that is a single line along y or z; else x. */
static int line_axis(const vxm_info *info)
{
    const int64_t *size = info->size;
    if (size[VXM_X] > 1 || (size[VXM_Y] > 1) == (size[VXM_Z] > 1))
        return VXM_X;
    return size[VXM_Y] > 1 ? VXM_Y : VXM_Z;
}

static void lay_along_x(vxm_window *window, int axis)
{
    int32_t *fields[] = {window->first, window->end, window->size};
    for (int i = 0; i < VXM_COUNT(fields); i++) {
        const int32_t along_x = fields[i][VXM_X];
        fields[i][VXM_X] = fields[i][axis];
        fields[i][axis] = along_x;
    }
    window->row = window->plane = window->size[VXM_X];
}

/* Such a line lies in memory as one along x does, for which the kernels are made. */
static vxm_status sweep_as_row(vxm_tile_context *context)
{
    const int axis = line_axis(&context->node->info);
    lay_along_x(&context->launch.tile.in[0], axis);
    lay_along_x(&context->launch.tile.out, axis);
    return vxm_launch_voxels(context, context->node->work.params, context->node->work.cost);
}

/* Sweeps along `axis` (y or z) if `columns`, and then along x if `rows`. */
static vxm_status add_sweep(vxm_graph *graph, const vxm_sweep *sweep, int axis, bool columns, bool rows,
                            const vxm_info *info, vxm_node **image)
{
    vxm_sweep_params *params;
    VXM_NEW(&graph->owner, params, 1);
    const bool last = rows || (!sweep->taps[VXM_X] && (axis == VXM_Y || !sweep->taps[VXM_Y]));
    *params = (vxm_sweep_params){.axis = axis,
                                 .taps = columns ? sweep->taps[axis] : 0,
                                 .x_taps = rows ? sweep->taps[VXM_X] : 0,
                                 .border = sweep->border,
                                 .flip = sweep->flip,
                                 .divisor = last ? sweep->divisor : 0};
    params->x_weights = (int32_t)vxm_round_up(params->taps, VXM_STRIP);
    enum { COLUMNS, ROWS, BOTH, SHORT };
    const bool few_taps = VXM_MAX(params->taps, params->x_taps) <= VXM_STRIP + 1;
    const int variant = !rows ? COLUMNS : !columns ? ROWS : few_taps ? SHORT : BOTH;
    vxm_work work = {.name = sweep->name,
                     .kernel = &sweep->kernels[variant],
                     .params = params,
                     .cost = 8 + params->taps + params->x_taps,
                     .reads.halo = {params->x_taps / 2}};
    work.reads.halo[axis] = params->taps / 2;
    if (in_blocks(sweep, columns ? axis : VXM_X)) {
        work.kernel = &sweep->block_kernels[rows];
        work.cost = 24 + (params->taps + params->x_taps) / 32.0;
    }
    if (sweep->weights[columns ? axis : VXM_X]) {
        float *table;
        const int64_t count = params->x_weights + vxm_round_up(params->x_taps, VXM_STRIP);
        VXM_NEW(&graph->owner, table, count);
        if (columns)
            memcpy(table, sweep->weights[axis], (size_t)params->taps * sizeof *table);
        if (rows)
            memcpy(table + params->x_weights, sweep->weights[VXM_X], (size_t)params->x_taps * sizeof *table);
        work.constants.data = table;
        work.constants.bytes = count * (int64_t)sizeof *table;
    }
    return vxm_add_map(graph, &work, (vxm_node *[]){*image, NULL}, info, image);
}

/* One map for each axis, in the usual order. Kernels see the line as x, and either other axis as y. */
static vxm_status add_line_sweeps(vxm_graph *graph, const vxm_sweep *sweep, const vxm_info *info, vxm_node **image)
{
    const int line = line_axis(info);
    for (int axis = VXM_Z; axis >= VXM_X; axis--) {
        const int seen_as = axis == line ? VXM_X : VXM_Y;
        vxm_sweep one = *sweep;
        if (!sweep->taps[axis])
            continue;
        memset(one.taps, 0, sizeof one.taps);
        one.taps[seen_as] = sweep->taps[axis];
        one.weights[seen_as] = sweep->weights[axis];
        for (int later = 0; later < axis; later++)
            one.divisor = sweep->taps[later] ? 0 : one.divisor;
        VXM_TRY(add_sweep(graph, &one, VXM_Y, axis != line, axis == line, info, image));
        vxm_work *work = &(*image)->work;
        memset(work->reads.halo, 0, sizeof work->reads.halo);
        work->reads.halo[axis] = sweep->taps[axis] / 2;
        work->compute = sweep_as_row;
    }
    return VXM_OK;
}

vxm_status vxm_add_sweeps(vxm_graph *graph, const vxm_sweep *sweep, vxm_node *image, const vxm_info *info,
                          vxm_node **result)
{
    static const float one = 1;
    vxm_sweep own = *sweep;
    if (!own.taps[VXM_X] && !own.taps[VXM_Y] && !own.taps[VXM_Z]) {
        own.taps[VXM_X] = 1;
        own.weights[VXM_X] = &one;
    }
    /* z goes first: a slab's halo along z is then read, but never computed. */
    const int last = own.taps[VXM_Y] ? VXM_Y : VXM_Z;
    const bool fused = own.taps[last] && own.taps[VXM_X] && own.taps[VXM_X] <= VXM_MOST_FUSED_TAPS &&
                       !in_blocks(&own, last) && !in_blocks(&own, VXM_X);
    *result = image;
    if (line_axis(info) != VXM_X)
        return add_line_sweeps(graph, &own, info, result);
    for (int axis = VXM_Z; axis >= VXM_Y; axis--) {
        if (own.taps[axis])
            VXM_TRY(add_sweep(graph, &own, axis, true, fused && axis == last, info, result));
    }
    return own.taps[VXM_X] && !fused ? add_sweep(graph, &own, VXM_Y, false, true, info, result) : VXM_OK;
}
