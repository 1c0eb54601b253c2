/* Each label's exact median, by the two halves of its key: one pass counts the high halves, and a second the low halves
 * of the middle values. */
#include "kernels/lookup.h"
#include "ops/measure/details.cl"
#include "ops/measure/measure.h"
#include "ops/measure/statistics.h"

static vxm_cpu_needs cpu_needs(const void *params)
{
    (void)params;
    return (vxm_cpu_needs){.piece = {4, 256, 16}};
}

VXM_DECLARE_KERNEL(details);
const vxm_kernel vxm_details_kernel = {VXM_KERNEL(details, details_params), cpu_needs, .gpu_name = "details_typed"};

/* A label's two middle values, which are the same one if it has an odd number. */
typedef struct middles {
    uint32_t frame, label;
    uint32_t digits[2];
    int64_t ranks[2]; /* among all that are counted; and once their digits are found, among those with that digit */
} middles;

typedef struct counting {
    vxm_per_label per_label;
    details_params params;
    vxm_type type;
    vxm_table *middles;           /* that the first pass found */
    const struct counting *first; /* in the second */
} counting;

static vxm_status compute(vxm_tile_context *context)
{
    details_params params = ((const counting *)context->node->work.state)->params;
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

/* Goes over the label's rows from `next` on, and past them. `total` gets their count. */
static vxm_status find_digits(const counting *c, vxm_table *rows, int64_t *next, middles *m, int64_t *total)
{
    const int64_t ranks[] = {m->ranks[0], m->ranks[1]};
    uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)];
    for (*total = 0; *next < vxm_table_rows(rows); ++*next) {
        VXM_TRY(vxm_table_get(rows, *next, 1, row));
        if (row[PER_LABEL_FRAME] != m->frame || row[PER_LABEL_A] != m->label)
            break;
        for (int i = 0; i < 2; i++) {
            m->digits[i] = ranks[i] >= *total ? row[PER_LABEL_B] - 1 : m->digits[i];
            m->ranks[i] = ranks[i] >= *total ? ranks[i] - *total : m->ranks[i];
        }
        *total += (int64_t)vxm_per_label_sum(&c->per_label, row, 0);
    }
    return VXM_OK;
}

static vxm_status end_high_halves(vxm_node *node)
{
    counting *c = node->work.state;
    VXM_TRY(vxm_per_label_merge(node));
    vxm_table *rows = vxm_node_rows(node);
    VXM_TRY(vxm_replace_rows(node, sizeof(vxm_lookup_row)));
    VXM_TRY(vxm_new_table(node, sizeof(middles), &c->middles));
    for (int64_t next = 0; next < vxm_table_rows(rows);) {
        uint32_t row[VXM_LONGEST_ROW / sizeof(uint32_t)];
        int64_t ahead = next, total;
        VXM_TRY(vxm_table_get(rows, next, 1, row));
        middles m = {row[PER_LABEL_FRAME], .label = row[PER_LABEL_A]};
        VXM_TRY(find_digits(c, rows, &ahead, &m, &total));
        m.ranks[0] = (total - 1) / 2;
        m.ranks[1] = total / 2;
        VXM_TRY(find_digits(c, rows, &next, &m, &total));
        m.ranks[1] = m.ranks[0] + (total % 2 == 0); /* the second pass counts the two digits one after the other */
        VXM_TRY(vxm_table_append(c->middles, 1, &m));
        VXM_TRY(vxm_table_append(vxm_node_rows(node), 1,
                                 &(vxm_lookup_row){m.frame, m.label, m.digits[0] << 16 | m.digits[1], 0}));
    }
    vxm_table_clear(rows);
    return VXM_OK;
}

static vxm_status end_low_halves(vxm_node *node)
{
    const counting *c = node->work.state;
    VXM_TRY(vxm_per_label_merge(node));
    vxm_table *rows = vxm_node_rows(node);
    VXM_TRY(vxm_replace_rows(node, sizeof(vxm_label_value)));
    for (int64_t index = 0, next = 0, total; index < vxm_table_rows(c->first->middles); index++) {
        middles high;
        VXM_TRY(vxm_table_get(c->first->middles, index, 1, &high));
        middles low = high;
        vxm_label_value median = {high.frame, high.label, .value = 0};
        VXM_TRY(find_digits(c, rows, &next, &low, &total));
        for (int i = 0; i < 2; i++)
            median.value +=
                vxm_key_value((high.digits[i] << c->params.low_bits | (low.digits[i] & 0xffff)) + c->params.lowest,
                              c->type) /
                2;
        VXM_TRY(vxm_table_append(vxm_node_rows(node), 1, &median));
    }
    vxm_table_clear(rows);
    return VXM_OK;
}

static vxm_status add_counting(vxm_graph *graph, vxm_node *const *inputs, vxm_node *after, vxm_node **result)
{
    const vxm_type type = inputs[1]->info.type;
    const uint32_t lowest = vxm_type_size(type) == 4 ? 0 : vxm_word_key((uint32_t)vxm_smallest_integer(type), type);
    counting *c;
    VXM_NEW(&graph->owner, c, 1);
    *c = (counting){{.sums = 1},
                    {.phase = inputs[2] ? DETAILS_LOW_HALF : DETAILS_HIGH_HALF, 4 * vxm_type_size(type), lowest},
                    type,
                    .first = inputs[2] ? after->work.state : NULL};
    vxm_work work = {"median",           &vxm_details_kernel, .cost = 100,
                     .compute = compute, .after = after,      .rows.end = inputs[2] ? end_low_halves : end_high_halves};
    vxm_per_label_describe(&c->per_label, &work);
    c->per_label.slot_bits += inputs[2] ? 6 : 2; /* each label has many keys */
    return vxm_add_reduction(graph, &work, inputs, result);
}

vxm_status vxm_add_medians(vxm_graph *graph, vxm_node *labels, vxm_node *image, vxm_node *after, vxm_node **result)
{
    vxm_lookup lookup = {"median", .type = VXM_UINT32};
    vxm_node *wanted;
    VXM_TRY(add_counting(graph, (vxm_node *[]){labels, image, NULL}, after, &lookup.after));
    VXM_TRY(vxm_add_lookup(graph, &lookup, labels, &lookup.after->info, &wanted));
    return add_counting(graph, (vxm_node *[]){labels, image, wanted, NULL}, lookup.after, result);
}
