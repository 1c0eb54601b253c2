/* The launches that smooth the maps of one tile within their support. */
#include "ops/stats/cluster/masked_mean.cl"
#include "engine/graph/tile_context.h"
#include "ops/filter/gaussian.h"
#include "ops/stats/cluster/spatial.h"

#include <inttypes.h>

/* The pairs of the current maps: enough to fill a GPU, or to stay in a CPU's cache. */
enum { GPU_PAIRS = 1 << 24, THREAD_PAIRS = 1 << 18, VECTOR = 8, MOST_PAIRS = 1 << 30 };

VXM_DECLARE_KERNEL(masked_mean);
static const vxm_kernel kernel = {VXM_KERNEL(masked_mean, masked_mean_params)};

typedef struct smoothing {
    masked_mean_params shape;
    int radius[3];
    int64_t centres[3]; /* of the weights in the table */
    int64_t margin;     /* around the grids, for the taps along x */
} smoothing;

static int64_t batch_of(const vxm_node *node, const vxm_box *box, bool on_gpu)
{
    const smoothing *own = node->work.state;
    const int64_t pairs = on_gpu ? GPU_PAIRS : (int64_t)THREAD_PAIRS * node->graph->runtime->threads;
    return VXM_MIN(vxm_divide_up(pairs, own->shape.grid), vxm_side(box, VXM_Y));
}

static int64_t words_for(const smoothing *own, int64_t batch)
{
    return 2 * (2 * batch * own->shape.grid + 3 * own->margin);
}

static int64_t gpu_words(const vxm_node *node, const vxm_box *box)
{
    return words_for(node->work.state, batch_of(node, box, true));
}

static int64_t cpu_words(const vxm_node *node, const vxm_box *box)
{
    return words_for(node->work.state, batch_of(node, box, false));
}

static void swap_grids(masked_mean_params *params)
{
    const int64_t filled = params->to;
    params->to = params->from;
    params->from = filled;
}

/* x comes last, while the ends of the rows are still zeros. */
static vxm_status smooth_batch(const vxm_tile_context *context, const smoothing *own, masked_mean_params params,
                               int64_t maps)
{
    const int64_t pairs[] = {params.row, params.height, params.depth * maps};
    const int64_t voxels[] = {vxm_side(&context->box, VXM_X), maps, 1};
    const int32_t strides[] = {1, params.row, params.row * params.height};
    for (params.phase = MEAN_EMPTY; params.phase <= MEAN_SPREAD; params.phase++)
        VXM_TRY(vxm_launch_items(context, &params, params.phase == MEAN_EMPTY ? pairs : voxels, 20));
    for (int axis = 2; axis >= 0; axis--) {
        if (!own->radius[axis])
            continue;
        swap_grids(&params);
        params.axis = axis;
        params.radius = own->radius[axis];
        params.stride = strides[axis];
        params.weights = own->centres[axis];
        VXM_TRY(vxm_launch_items(context, &params, pairs, 20 + 12 * params.radius));
    }
    swap_grids(&params);
    params.phase = MEAN_DIVIDE;
    return vxm_launch_items(context, &params, voxels, 40);
}

static vxm_status compute(vxm_tile_context *context)
{
    const smoothing *own = context->node->work.state;
    const int64_t batch = batch_of(context->node, &context->box, context->on_gpu), end = context->box.end[VXM_Y];
    masked_mean_params params = own->shape;
    params.to = own->margin;
    params.from = 2 * own->margin + batch * params.grid;
    VXM_TRY(vxm_clear(context, 0, 2 * own->margin));
    VXM_TRY(vxm_clear(context, 2 * (params.from - own->margin), 2 * own->margin));
    for (int64_t y = context->box.first[VXM_Y]; y < end; y += batch) {
        params.first_map = (int32_t)y;
        VXM_TRY(smooth_batch(context, own, params, VXM_MIN(end - y, batch)));
    }
    return VXM_OK;
}

static vxm_status make_table(vxm_graph *graph, const vxm_support *support, const vxm_box *box, const double sigma[3],
                             smoothing *own, vxm_work *work)
{
    const int64_t words = support->count + 2 * ((int64_t)own->radius[0] + own->radius[1] + own->radius[2]) + 3;
    uint32_t *table;
    VXM_NEW(&graph->owner, table, words);
    vxm_support_cells(support, box, 0, own->shape.row, (int64_t)own->shape.row * own->shape.height, table);
    for (int64_t axis = 0, at = support->count; axis < 3; at += 2 * own->radius[axis++] + 1) {
        vxm_weights weights;
        VXM_TRY(vxm_gaussian_weights(graph, sigma[axis], own->radius[axis], 0, &weights));
        own->centres[axis] = at + own->radius[axis];
        for (int tap = 0; tap < weights.taps; tap++)
            table[at + tap] = vxm_float_bits(weights.of[tap]);
    }
    work->constants.data = table;
    work->constants.bytes = words * (int64_t)sizeof *table;
    work->cost = 20 + 4.0 * (double)own->shape.grid * (double)(words - support->count) / (double)support->count;
    return VXM_OK;
}

vxm_status vxm_add_smoothed_maps(vxm_graph *graph, const vxm_support *support, const double sigma[3], vxm_node *maps,
                                 vxm_node **smoothed)
{
    const vxm_box box = vxm_support_box(support);
    smoothing *own;
    VXM_NEW(&graph->owner, own, 1);
    for (int axis = 0; axis < 3; axis++) {
        if (!(sigma[axis] >= 0 && sigma[axis] <= VXM_LARGEST_SIGMA))
            return VXM_FAIL(
                graph->runtime, VXM_ERROR_USAGE,
                "the sigma for smoothing is %g voxels along %c, but must be from 0 to %g. Check it, and the "
                "voxel size",
                sigma[axis], "xyz"[axis], VXM_LARGEST_SIGMA);
        own->radius[axis] = (int)VXM_MIN((int64_t)(4 * sigma[axis] + 0.5), vxm_side(&box, axis) - 1);
    }
    const int64_t row = vxm_round_up(vxm_side(&box, VXM_X) + own->radius[VXM_X], VECTOR);
    const int64_t grid = row * vxm_side(&box, VXM_Y) * vxm_side(&box, VXM_Z);
    if (grid > MOST_PAIRS)
        return VXM_FAIL(graph->runtime, VXM_ERROR_INPUT,
                        "smoothing needs a grid of %" PRId64 " voxels around the mask, past the limit of 2^30. Crop or "
                        "resample the data",
                        grid);
    own->margin = vxm_round_up(own->radius[VXM_X], VECTOR);
    own->shape = (masked_mean_params){.grid = grid,
                                      .row = (int32_t)row,
                                      .height = (int32_t)vxm_side(&box, VXM_Y),
                                      .depth = (int32_t)vxm_side(&box, VXM_Z)};
    vxm_work work = {"masked mean",
                     &kernel,
                     .state = own,
                     .reads.whole = {true},
                     .compute = compute,
                     .workspace.words = gpu_words,
                     .workspace.cpu_words = cpu_words,
                     .schedule.indivisible = true};
    VXM_TRY(make_table(graph, support, &box, sigma, own, &work));
    const vxm_info info = vxm_info_as(maps, VXM_FLOAT32, VXM_INTENSITIES);
    return vxm_add_map(graph, &work, (vxm_node *[]){maps, NULL}, &info, smoothed);
}
