/* From per-label reductions of pairs to compact rows. */
#include "ops/segment/pairing.h"

#include "ops/filter/tv_denoise.h"
#include "ops/measure/pairs.h"

typedef struct pairing_state {
    vxm_per_label per_label;
    vxm_pairing asked;
    double worth[3]; /* of each sum */
} pairing_state;

static vxm_status compute(vxm_tile_context *context)
{
    pairs_params params = {.phase = context->node->input_count > 1 ? PAIRS_OVERLAP : PAIRS_TOUCHING};
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

static bool take_pair(void *state, const uint32_t *row, void *converted)
{
    const pairing_state *own = state;
    double amount = 0;
    for (int sum = 0; sum < own->per_label.sums; sum++)
        amount += own->worth[sum] * (double)(int64_t)vxm_per_label_sum(&own->per_label, row, sum);
    *(vxm_meeting *)converted = (vxm_meeting){row[PER_LABEL_FRAME], row[PER_LABEL_A], row[PER_LABEL_B], (float)amount};
    return true;
}

static vxm_status end(vxm_node *node)
{
    pairing_state *own = node->work.state;
    VXM_TRY(vxm_per_label_merge(node));
    VXM_TRY(vxm_convert_rows(node, sizeof(vxm_meeting), take_pair, own));
    return own->asked.end ? own->asked.end(node, own->asked.state) : VXM_OK;
}

vxm_status vxm_add_meetings(vxm_graph *graph, const vxm_pairing *pairing, vxm_node **node)
{
    const bool touching = !pairing->annotation;
    pairing_state *own;
    VXM_NEW(&graph->owner, own, 1);
    *own = (pairing_state){{.sums = touching ? 3 : 1}, *pairing, {1}};
    if (touching) /* a face's area is the voxel's volume over its side across */
        vxm_closeness(&pairing->labels->info, own->worth);
    vxm_work work = {touching ? "touching" : "strokes",
                     &vxm_pairs_kernel,
                     .cost = touching ? 80 : 40,
                     .reads.halo = {touching, touching, touching},
                     .compute = compute,
                     .rows.end = end};
    vxm_per_label_describe(&own->per_label, &work);
    return vxm_add_reduction(graph, &work, (vxm_node *[]){pairing->labels, pairing->annotation, NULL}, node);
}

vxm_status vxm_rows_of_frame(vxm_table *table, uint32_t frame, int64_t *first, int64_t *end)
{
    VXM_TRY(vxm_table_find(table, (uint32_t[]){frame}, 1, first));
    return vxm_table_find(table, (uint32_t[]){frame + 1}, 1, end);
}

vxm_status vxm_painted_on(vxm_table *strokes, uint32_t frame, uint32_t label, uint32_t *value)
{
    vxm_meeting best = {0}, row;
    int64_t at;
    VXM_TRY(vxm_table_find(strokes, (uint32_t[]){frame, label}, 2, &at));
    for (; at < vxm_table_rows(strokes); at++) {
        VXM_TRY(vxm_table_get(strokes, at, 1, &row));
        if (row.frame != frame || row.label != label)
            break;
        best = row.amount > best.amount ? row : best;
    }
    *value = best.other;
    return VXM_OK;
}
