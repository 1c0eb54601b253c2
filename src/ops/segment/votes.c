/* From a model's trees to the table of the kernel that votes. */
#include "ops/segment/votes.h"

#include "ops/segment/feature_rows.h"
#include "ops/segment/votes.cl"

#include <math.h>

_Static_assert((int)VOTES_ALL == (int)VXM_VOTED_PROBABILITIES && (int)VOTES_CONFIDENCE == (int)VXM_VOTED_CONFIDENCE,
               "one order");

static vxm_cpu_needs cpu_needs(const void *params)
{
    return (vxm_cpu_needs){{256, 16, 1},
                           (int64_t)sizeof(int16_t) * VOTES_PATCH * ((const votes_params *)params)->features};
}

VXM_DECLARE_KERNEL(votes);
static const vxm_kernel kernel = {VXM_KERNEL(votes, votes_params), cpu_needs, .gpu_name = "votes_typed"};

static int rows_of(const votes_params *params)
{
    return params->phase == VOTES_ALL ? params->classes : 1;
}

static vxm_box need(const vxm_node *node, int input, const vxm_box *box)
{
    const votes_params *params = node->work.params;
    return vxm_box_in_rows(box, rows_of(params), input ? 1 : params->features);
}

static vxm_status compute(vxm_tile_context *context)
{
    const vxm_work *work = &context->node->work;
    return vxm_launch_over_image(*context, rows_of(work->params), work->params, work->cost * rows_of(work->params));
}

/* The greatest key whose value is not above the threshold. */
static uint16_t threshold_key(float threshold)
{
    const int key = isnan(threshold) ? INT16_MAX : feature_key(threshold);
    return (uint16_t)(key - (feature_value(key) > threshold));
}

static vxm_status pack_forest(vxm_graph *graph, const vxm_voting *voting, votes_params *params, vxm_constants *packed)
{
    const vxm_model *model = voting->model;
    int64_t count = 0;
    uint32_t *table, root = 0;
    for (int tree = 0; tree < params->trees; tree++)
        count += vxm_tree_size(model->trees[tree]);
    params->nodes_at = (int32_t)vxm_round_up(params->classes + params->trees, 2);
    VXM_NEW(&graph->owner, table, params->nodes_at + 2 * count);
    *packed = (vxm_constants){(params->nodes_at + 2 * count) * (int64_t)sizeof *table, .data = table};
    for (int i = 0; i < params->classes; i++)
        table[i] = voting->only ? model->classes[i] == voting->only : model->classes[i];
    for (int tree = 0; tree < params->trees; root += vxm_tree_size(model->trees[tree++])) {
        table[params->classes + tree] = root;
        for (uint32_t i = 0; i < vxm_tree_size(model->trees[tree]); i++) {
            const vxm_tree_node *node = &model->trees[tree][i];
            const uint64_t word = node->feature == VXM_LEAF ? node->next
                                                            : (uint64_t)(root + node->next) << 32 |
                                                                  node->feature << 16 | threshold_key(node->threshold);
            memcpy(table + params->nodes_at + 2 * ((int64_t)root + i), &word, sizeof word);
        }
    }
    return VXM_OK;
}

vxm_status vxm_add_votes(vxm_graph *graph, const vxm_voting *voting, int what, const vxm_info *info, vxm_node **result)
{
    const vxm_model_head *head = &voting->model->head;
    vxm_info made = *info;
    votes_params *params;
    vxm_node *rows;
    VXM_NEW(&graph->owner, params, 1);
    *params = (votes_params){what,
                             (int32_t)head->features,
                             (int32_t)head->classes,
                             (int32_t)head->trees,
                             .intensities = voting->bank->channels,
                             voting->mask != NULL};
    const double walks = (double)params->trees * (double)vxm_divide_up(params->classes, 8);
    vxm_work work = {"votes",
                     &kernel,
                     params,
                     .cost = 40 * walks / rows_of(params),
                     .compute = compute,
                     .reads = {.need = need, .nearby = true, .grain = what == VOTES_ALL ? params->classes : 0}};
    VXM_TRY(pack_forest(graph, voting, params, &work.constants));
    VXM_TRY(vxm_add_feature_rows(graph, voting->bank, &rows));
    if (what == VOTES_ALL)
        made = (vxm_info){
            {info->size[VXM_X], info->size[VXM_Y] * params->classes, info->size[VXM_Z], 1, info->size[VXM_T]},
            .type = VXM_UINT8};
    VXM_TRY(vxm_check_size(graph->runtime, VXM_ERROR_INPUT, "the stack of votes", made.size));
    VXM_TRY(vxm_add_map(graph, &work, (vxm_node *[]){rows, voting->mask, NULL}, &made, result));
    return what == VOTES_ALL ? vxm_channels_of_rows(graph, *result, params->trees, info, result) : VXM_OK;
}
