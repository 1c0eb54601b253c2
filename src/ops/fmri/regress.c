/* The nodes of regress.cl. */
#include "base/random.h"
#include "kernels/stacked.h"
#include "ops/fmri/glm.h"

#define NOISE_SIGMAS 2.5
enum { INTERLEAVED = 32 }; /* voxels whose workspaces a GPU keeps side by side */

static vxm_cpu_needs cpu_needs(const void *params)
{
    return (vxm_cpu_needs){{256, 4, 1},
                           (int64_t)((const regress_params *)params)->words * VXM_MOST_LANES * (int64_t)sizeof(float)};
}

VXM_DECLARE_KERNEL(regress);
static const vxm_kernel kernel = {VXM_KERNEL(regress, regress_params), cpu_needs, .gpu_name = "regress_typed"};

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const regress_params *params = node->work.params;
    const int64_t height = node->info.size[VXM_Y] / params->rows;
    vxm_box from = vxm_box_in_rows(box, params->rows, (int)(node->inputs[input]->info.size[VXM_Y] / height));
    if (input == 0 && !params->stacked && params->phase != REGRESS_RESIDUAL) {
        from.first[VXM_T] = 0;
        from.end[VXM_T] = params->times;
    }
    return from;
}

static int64_t gpu_words(const vxm_node *node, const vxm_box *box)
{
    const regress_params *params = node->work.params;
    const int64_t voxels =
        vxm_side(box, VXM_X) * vxm_divide_up(vxm_side(box, VXM_Y), params->rows) * vxm_side(box, VXM_Z);
    return vxm_round_up(voxels, INTERLEAVED) * params->words;
}

static int64_t no_words(const vxm_node *node, const vxm_box *box)
{
    (void)node, (void)box;
    return 0;
}

static vxm_status compute(vxm_tile_context *context)
{
    regress_params params = *(const regress_params *)context->node->work.params;
    params.time = (int32_t)context->frame;
    return vxm_launch_over_image(*context, params.rows, &params, context->node->work.cost * params.rows);
}

/* The runs, and then the time points of each in an order that depends on the seed and the shuffle alone. */
static void fill_order(const vxm_node *node, int64_t shuffle, void *data)
{
    const vxm_glm *glm = node->work.state;
    const regress_run *runs = memcpy(data, glm->table, (size_t)glm->run_count * sizeof *runs);
    int32_t *order = (int32_t *)(runs + glm->run_count);
    uint64_t random = vxm_scramble(vxm_scramble(glm->seed) + (uint64_t)shuffle);
    for (const regress_run *run = runs; run < runs + glm->run_count; run++)
        for (int t = 0; t < run->length; t++) {
            const int other = run->first + (int)(vxm_next_random(&random) % (uint64_t)(t + 1));
            order[run->first + t] = other < run->first + t ? order[other] : 0;
            order[other] = run->first + t;
        }
}

static int rows_of(const regress_params *p)
{
    switch (p->phase) {
    case REGRESS_NOISE:
        return p->order + 1;
    case REGRESS_FIT:
        return REGRESS_AR + p->order + REGRESS_TEST_ROWS * p->tests;
    case REGRESS_STATISTICS:
        return p->tests;
    case REGRESS_PROJECT:
        return p->filter - p->coefficients;
    default:
        return p->phase == REGRESS_RESIDUAL ? 1 : p->times;
    }
}

vxm_status vxm_add_regression(vxm_graph *graph, const vxm_glm *glm, int phase, vxm_node *series, vxm_node *scale,
                              vxm_node *third, vxm_node **result)
{
    regress_params *p;
    VXM_NEW(&graph->owner, p, 1);
    *p = glm->params;
    p->phase = phase;
    p->stacked = series->info.size[VXM_Y] != scale->info.size[VXM_Y];
    p->tests = glm->test_count + (phase == REGRESS_FIT ? glm->task.count : 0);
    p->rows = rows_of(p);
    vxm_info info =
        phase == REGRESS_RESIDUAL ? vxm_info_of_maps(series, p->times) : vxm_stacked_info(&scale->info, p->rows);
    const double columns = (double)(p->filter - p->coefficients) / p->runs;
    vxm_work work = {"glm",
                     &kernel,
                     p,
                     p->times * (2 * columns + 4 * p->order + 8) / p->rows,
                     (void *)glm,
                     compute,
                     .reads = {.need = need, .grain = p->rows},
                     .workspace = {.words = gpu_words, .cpu_words = no_words},
                     .constants = {glm->table_words * (int64_t)sizeof(float), .data = glm->table}};
    if (phase == REGRESS_COLOUR) {
        p->weights = p->runs * (int32_t)(sizeof(regress_run) / sizeof(float));
        work.constants = (vxm_constants){(p->weights + p->times) * (int64_t)sizeof(float), .fill = fill_order};
        work.cost = 4.0 * p->order + 8;
        info.size[VXM_T] = glm->shuffles - 1;
    } else if (phase == REGRESS_RESIDUAL) {
        p->words = 0;
        work.cost = 4 * columns;
    } else if (p->stacked) {
        info.size[VXM_T] = series->info.size[VXM_T];
    }
    work.schedule.stores_inputs = phase == REGRESS_COLOUR || phase == REGRESS_RESIDUAL || !p->stacked;
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_INPUT, "the model's state", info.size));
    return vxm_add_map(graph, &work, (vxm_node *[]){series, scale, third, NULL}, &info, result);
}

vxm_status vxm_add_noise_model(vxm_graph *graph, const vxm_glm *glm, vxm_node *series, vxm_node *scale,
                               vxm_node **noise)
{
    *noise = NULL;
    if (!glm->params.order)
        return VXM_OK;
    VXM_TRY(vxm_add_regression(graph, glm, REGRESS_NOISE, series, scale, NULL, noise));
    return vxm_smooth_stacked(graph, *noise, glm->params.order + 1, glm->noise_smoothing, NOISE_SIGMAS, noise);
}
