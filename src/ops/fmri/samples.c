/* The nodes of samples.cl. Sums over voxels go by fixed chunks, which the host adds in order, so tiles cannot matter.
 */
#include "ops/fmri/samples.h"

#include "engine/graph/evaluate.h"
#include "engine/graph/tile_context.h"
#include "ops/fmri/samples_layout.cl"

VXM_DECLARE_KERNEL(samples);
static const vxm_kernel kernel = {VXM_KERNEL(samples, samples_params)};

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const int phase = ((const samples_params *)node->work.params)->phase;
    vxm_box from = vxm_box_of(node->inputs[input]->info.size);
    const int along = phase == SAMPLES_STANDARDISE ? VXM_X : VXM_Y;
    from.first[along] = phase == SAMPLES_CROSS ? box->first[VXM_Z] * SAMPLES_CHUNK : box->first[VXM_Y];
    from.end[along] = phase == SAMPLES_CROSS ? box->end[VXM_Z] * SAMPLES_CHUNK : box->end[VXM_Y];
    return from;
}

static vxm_status compute(vxm_tile_context *context)
{
    samples_params params = *(const samples_params *)context->node->work.params;
    const vxm_box *box = &context->box;
    const int64_t width = vxm_side(box, VXM_X), rows = vxm_side(box, VXM_Y);
    params.first = (int32_t)box->first[VXM_Y];
    params.end = (int32_t)box->end[VXM_Y];
    params.plane = (int32_t)box->first[VXM_Z];
    if (params.phase == SAMPLES_STANDARDISE)
        return vxm_launch_items(context, &params, (int64_t[]){rows, 1, 1}, context->node->work.cost * (double)width);
    return vxm_launch_items(context, &params,
                            (int64_t[]){width, vxm_divide_up(rows, SAMPLES_ROWS), vxm_side(box, VXM_Z)},
                            context->node->work.cost * SAMPLES_ROWS);
}

static vxm_status add_node(vxm_graph *graph, vxm_work work, samples_params asked, vxm_node *const *inputs,
                           const int64_t size[3], vxm_node **result)
{
    const vxm_info info = {{vxm_round_up(size[0], VXM_MOST_LANES), size[1], size[2], 1, 1}, .type = VXM_FLOAT32};
    samples_params *params;
    VXM_NEW(&graph->owner, params, 1);
    *params = asked;
    work.name = graph->operation;
    work.kernel = &kernel;
    work.params = params;
    work.compute = compute;
    work.reads = (vxm_dependence){.whole = {true, asked.phase == SAMPLES_CROSS}, need};
    return vxm_add_map(graph, &work, inputs, &info, result);
}

vxm_status vxm_add_samples(vxm_graph *graph, vxm_node *series, const vxm_support *support, vxm_node **samples)
{
    const int64_t times = series->info.size[VXM_T];
    VXM_TRY(vxm_gather_series(graph, series, support, &series));
    return add_node(graph, (vxm_work){.cost = 30, .schedule.stores_inputs = true},
                    (samples_params){SAMPLES_STANDARDISE, .depth = (int32_t)times}, (vxm_node *[]){series, NULL},
                    (int64_t[]){times + 1, support->count, 1}, samples);
}

vxm_status vxm_add_mixture(vxm_graph *graph, vxm_node *samples, int columns, bool bends, float **matrix,
                           vxm_node **mixed)
{
    const int64_t depth = samples->info.size[VXM_X], entries = depth * vxm_round_up(columns, VXM_MOST_LANES);
    VXM_NEW(&graph->owner, *matrix, entries);
    return add_node(
        graph,
        (vxm_work){.cost = (double)depth + 30, .constants = {entries * (int64_t)sizeof **matrix, .data = *matrix}},
        (samples_params){bends ? SAMPLES_BEND : SAMPLES_MIX, .depth = (int32_t)depth}, (vxm_node *[]){samples, NULL},
        (int64_t[]){columns, samples->info.size[VXM_Y], 1}, mixed);
}

vxm_status vxm_add_cross_products(vxm_graph *graph, vxm_node *a, vxm_node *b, vxm_node **products)
{
    const int64_t size[] = {a->info.size[VXM_X], b->info.size[VXM_X] + 1,
                            vxm_divide_up(a->info.size[VXM_Y], SAMPLES_CHUNK)};
    return add_node(graph, (vxm_work){.cost = SAMPLES_CHUNK}, (samples_params){.phase = SAMPLES_CROSS},
                    (vxm_node *[]){a, b, NULL}, size, products);
}

static vxm_status add_chunks(void *state, const vxm_box *tile, const void *const *values)
{
    const int64_t area = vxm_side(tile, VXM_X) * vxm_side(tile, VXM_Y);
    const float *next = values[0];
    double *sums = state;
    for (int64_t chunk = 0; chunk < vxm_side(tile, VXM_Z); chunk++)
        for (int64_t i = 0; i < area; i++)
            sums[i] += *next++;
    return VXM_OK;
}

vxm_status vxm_average_products(vxm_node *products, double *means)
{
    const int64_t area = products->info.size[VXM_X] * products->info.size[VXM_Y];
    memset(means, 0, (size_t)area * sizeof *means);
    VXM_TRY(vxm_job_visit(&products, 1, NULL, &(vxm_visitor){add_chunks, means}));
    for (int64_t i = 0; i < area; i++)
        means[i] /= (double)products->inputs[0]->info.size[VXM_Y];
    return VXM_OK;
}
