/* The host's side of ops/stats/inference/exceedance.cl. */
#include "ops/stats/inference/exceedance.h"

#include "engine/graph/tile_context.h"
#include "ops/stats/inference/exceedance.cl"

#include <math.h>

enum { COST = 8 }; /* of one value */

typedef struct exceedances {
    vxm_refit refit;
    vxm_inference kind;
    exceedance_params params;
    uint32_t *maxima; /* keys, for each shuffle and test */
} exceedances;

static int64_t workspace_words(const vxm_node *node, const vxm_box *box)
{
    (void)box;
    return node->inputs[0]->info.size[VXM_Y];
}

/* A tile that is done again changes no maximum. */
static vxm_status compute(vxm_tile_context *context)
{
    const exceedances *all = context->node->work.state;
    const vxm_family *family = all->refit.families;
    const int64_t start = vxm_batch_start(&all->refit, family, context->frame);
    exceedance_params params = all->params;
    params.first_voxel = (int32_t)context->box.first[VXM_X];
    params.end_voxel = (int32_t)context->box.end[VXM_X];
    params.shuffles = (int32_t)VXM_MIN(params.shuffles, family->end - start);
    const int64_t maps = (int64_t)params.shuffles * params.tests;
    const int64_t items[] = {vxm_divide_up(vxm_side(&context->box, VXM_X), EXCEEDANCE_VOXELS), params.tests, 1};
    uint32_t *maxima = all->maxima + start * params.tests;
    VXM_TRY(vxm_send(context, 0, maps, maxima));
    VXM_TRY(vxm_launch_items(context, &params, items, (double)COST * EXCEEDANCE_VOXELS * params.shuffles));
    VXM_TRY(vxm_fetch(context, 0, maps, context->mirror));
    memcpy(maxima, context->mirror, (size_t)maps * sizeof *maxima);
    return VXM_OK;
}

static void hand_out_maxima(const vxm_refit *refit, int64_t batch)
{
    const exceedances *all = (const exceedances *)refit;
    const vxm_family *family = refit->families;
    const int64_t end = VXM_MIN(vxm_batch_start(refit, family, batch + 1), family->end);
    for (int64_t map = vxm_batch_start(refit, family, batch) * family->test_count; map < end * family->test_count;
         map++) {
        const float highest = vxm_bits_float(vxm_key_word(all->maxima[map], VXM_FLOAT32));
        family->tests[map % family->test_count]->maxima[all->kind][map / family->test_count] =
            highest > -INFINITY ? highest : 0;
    }
}

/* An item walks down the maps, so the CPU's pieces are narrow enough for those lines to stay in its cache. */
static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){.piece = {512, 1, 1}};
}

VXM_DECLARE_KERNEL(exceedance);

vxm_status vxm_add_exceedance(vxm_graph *graph, const vxm_refit *refit, vxm_inference kind, vxm_node *maps,
                              vxm_node *observed, vxm_node **counts)
{
    static const vxm_kernel kernel = {VXM_KERNEL(exceedance, exceedance_params), .cpu_needs = cpu_needs};
    const vxm_family *family = refit->families;
    exceedances *all;
    VXM_NEW(&graph->owner, all, 1);
    *all = (exceedances){*refit, kind,
                         .params = {.tests = family->test_count,
                                    .shuffles = (int32_t)vxm_batch_size(refit, family),
                                    .two_sided = family->tests[0]->two_sided,
                                    .scores = kind != VXM_BY_VOXEL}};
    all->refit.hand_out = hand_out_maxima;
    VXM_NEW(&graph->owner, all->maxima, family->shuffles->count * family->test_count);
    const vxm_work work = {.name = "counts",
                           .kernel = &kernel,
                           .params = &all->params,
                           .cost = (double)COST * all->params.shuffles,
                           .state = all,
                           .reads.whole = {false, true},
                           .compute = compute,
                           .workspace.words = workspace_words,
                           .workspace.mirrored = true,
                           .workspace.mirror_words = workspace_words};
    const vxm_info info = {{maps->info.size[VXM_X], family->test_count, 1, 1, refit->batches}, .type = VXM_UINT32};
    return vxm_add_map(graph, &work, (vxm_node *[]){maps, observed, NULL}, &info, counts);
}

typedef struct counting {
    const vxm_refit *refit;
    vxm_inference kind;
} counting;

/* The engine visits each tile once, whatever it has to compute again. */
static vxm_status add_tile(void *state, const vxm_box *tile, const void *const *values)
{
    const counting *job = state;
    const vxm_refit *refit = job->refit;
    const int64_t width = vxm_side(tile, VXM_X);
    const uint32_t *from = values[0];
    const vxm_study *study = refit->residuals->study;
    for (const vxm_family *family = refit->families; family < refit->families + refit->family_count; family++) {
        for (int t = 0; t < family->test_count && study->uncorrected; t++, from += width) {
            uint32_t *to = family->tests[t]->counts[job->kind] + tile->first[VXM_X];
            for (int64_t x = 0; x < width; x++)
                to[x] += from[x];
        }
    }
    if (tile->end[VXM_X] < study->support.count)
        return VXM_OK;
    refit->hand_out(refit, tile->first[VXM_T]);
    return vxm_end_batch(refit, &job->kind, 1, tile->first[VXM_T]);
}

vxm_status vxm_count_exceedances(vxm_multi_stage *job, vxm_inference kind, vxm_node *counts)
{
    counting state = {counts->work.state, kind};
    return vxm_stage_visit(job, counts, &(vxm_visitor){add_tile, &state});
}
