/* Convolution with a small kernel. */
#include "ops/convolve/direct.cl"
#include "kernels/window.h"
#include "ops/convolve/convolution.h"
#include "ops/operation.h"

_Static_assert(DIRECT_ROOM >= DIRECT_PIECE + VXM_LARGEST_DIRECT_KERNEL + 64,
               "a row must hold its halo and whole vectors");

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){{DIRECT_PIECE, 32, 4}, 2 * DIRECT_ROOM * (int64_t)sizeof(float)};
}

static bool gpu_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    (void)params;
    const vxm_window *box = &tile->out;
    const int height = group_limit / 32;
    *grid = (vxm_grid){.groups = {vxm_divide_up(box->end[0] - box->first[0], 32),
                                  vxm_divide_up(box->end[1] - box->first[1], (int64_t)height * DIRECT_ROWS),
                                  box->end[2] - box->first[2]},
                       .group = {32, height, 1}};
    return true;
}

VXM_DECLARE_KERNEL(direct);
static const vxm_kernel kernel = {VXM_KERNEL(direct, direct_params), cpu_needs, "direct_rows", gpu_grid, true};

typedef struct direct_sum {
    vxm_convolution how;
    direct_params params;
    direct_tap taps[VXM_LARGEST_DIRECT_KERNEL];
} direct_sum;

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const direct_sum *own = node->work.state;
    vxm_box wide = *box;
    for (int axis = 0; axis < 3; axis++)
        wide.end[axis] += own->how.taps.size[axis] - 1;
    return vxm_convolution_need(&own->how, node->inputs[input], &wide);
}

enum { LONG_RUN = 8, MOST_SUMS = 40 /* of a work item, for the registers */ };

static bool long_run_grid(const vxm_tile *tile, const void *params, int group_limit, vxm_grid *grid)
{
    const bool fits = vxm_marching_grid(tile, params, group_limit, grid);
    *grid = vxm_grid_of_rows(&tile->out, 32, LONG_RUN, VXM_WINDOW_MARCH, VXM_MIN(group_limit, 128));
    return fits;
}

static void specialise(const vxm_node *node, vxm_kernel *made, vxm_text *definitions)
{
    enum { LONGEST_SIDE = 13 }; /* for the registers */
    const direct_sum *own = node->work.state;
    int low[3], side[3];
    for (int axis = 0; axis < 3; axis++) {
        low[axis] = (int)own->how.offset[axis];
        side[axis] = (int)own->how.taps.size[axis];
        if (side[axis] > LONGEST_SIDE)
            return;
    }
    made->gpu_name = "direct_march";
    const bool is_long = LONG_RUN * VXM_MAX(side[VXM_X], side[VXM_Z]) <= MOST_SUMS;
    made->gpu_grid = is_long ? long_run_grid : vxm_marching_grid;
    vxm_define_window(definitions, low, side, is_long ? LONG_RUN : VXM_WINDOW_RUN, own->how.border);
    vxm_add_text(definitions, "#define EACH_TAP");
    for (int place = 0; place < side[VXM_X] * side[VXM_Y]; place++) {
        const int i = place % side[VXM_X], j = place / side[VXM_X];
        for (const direct_tap *tap = own->taps; tap < own->taps + own->params.count; tap++) {
            if (tap->x == low[VXM_X] + i && tap->y == low[VXM_Y] + j)
                vxm_add_text(definitions, " TAP(%d, %d, %d, %d)", (int)(tap - own->taps), i, j, tap->z - low[VXM_Z]);
        }
    }
    vxm_add_text(definitions, "\n");
}

vxm_status vxm_sum_directly(vxm_graph *graph, const vxm_convolution *how, vxm_node *image, vxm_node **result)
{
    const vxm_info info = vxm_info_as(image, VXM_FLOAT32, VXM_INTENSITIES);
    const int64_t *size = how->taps.size, *offset = how->offset;
    direct_sum *own;
    VXM_NEW(&graph->owner, own, 1);
    own->how = *how;
    own->params = (direct_params){0, how->border, (int32_t)offset[0], (int32_t)size[0]};
    for (int64_t i = 0; i < size[0] * size[1] * size[2]; i++) {
        if (how->taps.weights[i] != 0)
            own->taps[own->params.count++] =
                (direct_tap){(int32_t)(i % size[0] + offset[0]), (int32_t)(i / size[0] % size[1] + offset[1]),
                             (int32_t)(i / size[0] / size[1] + offset[2]), how->taps.weights[i]};
    }
    const vxm_work work = {graph->operation,
                           &kernel,
                           &own->params,
                           .cost = 4.0 * own->params.count + 4,
                           .state = own,
                           .specialise = specialise,
                           .reads.need = need,
                           .constants.bytes = sizeof own->taps,
                           .constants.data = own->taps};
    return vxm_add_map(graph, &work, (vxm_node *[]){image, NULL}, &info, result);
}
