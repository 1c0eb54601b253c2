/* Merging the pieces of a frame that is cut into tiles. One pass sums the pieces into a table, and another finds those
 * that touch, which is the first iteration. Later iterations go through the contacts between pieces that both still
 * wait. */
#include "kernels/lookup.h"
#include "ops/measure/pairs.h"
#include "ops/segment/pieces.h"
#include "ops/segment/slic.h"

enum { ROWS_AT_ONCE = 256 };

typedef union piece_row {
    struct {
        uint64_t voxels, levels;
    } sums;
    struct {
        uint32_t state;
        uint32_t region; /* its founder's label; while the piece waits, the best so far */
        uint32_t mean;   /* of that best */
        uint32_t number; /* of the region that it founded */
    };
} piece_row;

typedef struct contact {
    uint32_t frame, labels[2];
} contact;

/* The rows of the current frames follow each other. */
typedef struct piece_table {
    const vxm_pieces *pieces;
    vxm_table *rows;
    int64_t first_frame, end_frame;
    int64_t *before; /* label L of a frame is in this row plus L */
} piece_table;

typedef struct reduction {
    vxm_per_label per_label;
    piece_table *table;
} reduction;

static piece_table *table_of(const vxm_node *node)
{
    return ((const reduction *)node->work.state)->table;
}

static bool all_unless_merged(const vxm_node *node, int64_t index, vxm_box *box)
{
    (void)box;
    return index == 0 && !table_of(node)->pieces->merged;
}

static vxm_status begin_sums(vxm_node *node)
{
    piece_table *table = table_of(node);
    table->first_frame = table->end_frame = 0;
    return vxm_new_table(node, sizeof(piece_row), &table->rows);
}

/* Frames come in order, and each gets its rows with its first sums. */
static vxm_status take_sums(vxm_node *node, const void *untyped)
{
    piece_table *table = table_of(node);
    const uint32_t *row = untyped, frame = row[PER_LABEL_FRAME];
    if (frame >= table->end_frame) {
        table->first_frame = table->end_frame ? table->first_frame : frame;
        table->end_frame = frame + 1;
        table->before[frame] = vxm_table_rows(table->rows) - 1;
        VXM_TRY(vxm_append_zeros(table->rows, table->pieces->counts[frame]));
    }
    const int64_t index = table->before[frame] + row[PER_LABEL_A];
    piece_row piece;
    VXM_TRY(vxm_table_get(table->rows, index, 1, &piece));
    piece.sums.voxels += (uint64_t)vxm_per_label_sum(node->work.state, row, 0);
    piece.sums.levels += (uint64_t)vxm_per_label_sum(node->work.state, row, 1);
    return vxm_table_set(table->rows, index, 1, &piece);
}

static vxm_status sum_tile(vxm_tile_context *context)
{
    pieces_params params = {.phase = PIECES_REDUCE};
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

/* Whether it still waits. */
static bool settle(piece_row *piece, uint32_t label, uint32_t iteration)
{
    if (piece->region != PIECES_NONE && piece_last_iteration(piece->state))
        piece->state = piece->mean;
    else if (piece->region == PIECES_NONE && piece_last_iteration(piece->state) == iteration)
        *piece = (piece_row){.state = piece_mean(piece->state), .region = label};
    return piece_last_iteration(piece->state);
}

/* Iteration 0 starts from the sums. */
static vxm_status end_iteration(const piece_table *table, uint32_t iteration, bool *waiting)
{
    piece_row rows[ROWS_AT_ONCE];
    *waiting = false;
    for (int64_t frame = table->first_frame; frame < table->end_frame; frame++) {
        const int64_t pieces = table->pieces->counts[frame];
        for (int64_t label = 1; label <= pieces; label += ROWS_AT_ONCE) {
            const int64_t count = VXM_MIN(pieces + 1 - label, ROWS_AT_ONCE);
            VXM_TRY(vxm_table_get(table->rows, table->before[frame] + label, count, rows));
            for (int64_t i = 0; i < count; i++) {
                const uint32_t own = (uint32_t)(label + i);
                if (iteration == 0)
                    rows[i] = (piece_row){.state = piece_state(own, rows[i].sums.voxels, rows[i].sums.levels,
                                                               (uint64_t)table->pieces->cell_voxels),
                                          .region = PIECES_NONE};
                *waiting |= settle(&rows[i], own, iteration);
            }
            VXM_TRY(vxm_table_set(table->rows, table->before[frame] + label, count, rows));
        }
    }
    return VXM_OK;
}

static vxm_status end_sums(vxm_node *node)
{
    bool waiting;
    return end_iteration(table_of(node), 0, &waiting);
}

/* A piece that has a region offers it to one that waits. If both wait, the contact is kept for the next iteration. */
static vxm_status make_offer(const piece_table *table, const contact *between, vxm_table *kept)
{
    const int64_t before = table->before[between->frame];
    piece_row pair[2];
    VXM_TRY(vxm_table_get(table->rows, before + between->labels[0], 1, &pair[0]));
    VXM_TRY(vxm_table_get(table->rows, before + between->labels[1], 1, &pair[1]));
    const bool first_waits = piece_last_iteration(pair[0].state), second_waits = piece_last_iteration(pair[1].state);
    if (first_waits == second_waits)
        return first_waits ? vxm_table_append(kept, 1, between) : VXM_OK;
    piece_row *taker = &pair[second_waits];
    const piece_row *giver = &pair[first_waits];
    const uint32_t gap = piece_gap(taker->state, giver->state);
    const uint32_t least = taker->region == PIECES_NONE ? PIECES_NONE : piece_gap(taker->state, taker->mean);
    if (gap > least || (gap == least && giver->region >= taker->region))
        return VXM_OK;
    taker->region = giver->region;
    taker->mean = giver->state;
    return vxm_table_set(table->rows, before + between->labels[second_waits], 1, taker);
}

static vxm_status begin_contacts(vxm_node *node)
{
    return vxm_replace_rows(node, sizeof(contact));
}

static vxm_status take_contact(vxm_node *node, const void *untyped)
{
    const uint32_t *row = untyped;
    return make_offer(table_of(node), &(contact){row[PER_LABEL_FRAME], {row[PER_LABEL_A], row[PER_LABEL_B]}},
                      vxm_node_rows(node));
}

static vxm_status touch_tile(vxm_tile_context *context)
{
    pairs_params params = {.phase = PAIRS_CONTACT};
    return vxm_per_label_tile(context, &params.layout, context->node->work.cost);
}

static vxm_status next_iteration(vxm_node *node)
{
    vxm_table *contacts = vxm_node_rows(node);
    contact rows[ROWS_AT_ONCE];
    VXM_TRY(begin_contacts(node));
    for (int64_t first = 0; first < vxm_table_rows(contacts); first += ROWS_AT_ONCE) {
        const int64_t count = VXM_MIN(vxm_table_rows(contacts) - first, ROWS_AT_ONCE);
        VXM_TRY(vxm_table_get(contacts, first, count, rows));
        for (int64_t i = 0; i < count; i++)
            VXM_TRY(make_offer(table_of(node), &rows[i], vxm_node_rows(node)));
    }
    vxm_table_clear(contacts);
    return VXM_OK;
}

static vxm_status number_frame(const piece_table *table, int64_t frame, vxm_table *lookup)
{
    const int64_t before = table->before[frame];
    uint32_t numbers = 0;
    for (int64_t label = 1; label <= table->pieces->counts[frame]; label++) {
        piece_row piece, founder;
        VXM_TRY(vxm_table_get(table->rows, before + label, 1, &piece));
        VXM_TRY(vxm_table_get(table->rows, before + piece.region, 1, &founder));
        if (!founder.number) {
            founder.number = ++numbers;
            VXM_TRY(vxm_table_set(table->rows, before + piece.region, 1, &founder));
        }
        VXM_TRY(vxm_table_append(lookup, 1, &(vxm_lookup_row){(uint32_t)frame, (uint32_t)label, founder.number, 0}));
    }
    return VXM_OK;
}

static vxm_status end_contacts(vxm_node *node)
{
    const piece_table *table = table_of(node);
    bool waiting = true;
    for (uint32_t iteration = 1; waiting; iteration++) {
        if (iteration > 1)
            VXM_TRY(next_iteration(node));
        VXM_TRY(end_iteration(table, iteration, &waiting));
    }
    vxm_table_clear(vxm_node_rows(node));
    VXM_TRY(vxm_replace_rows(node, sizeof(vxm_lookup_row)));
    for (int64_t frame = table->first_frame; frame < table->end_frame; frame++)
        VXM_TRY(number_frame(table, frame, vxm_node_rows(node)));
    vxm_table_clear(table->rows);
    return VXM_OK;
}

vxm_status vxm_merge_in_tables(vxm_graph *graph, const vxm_pieces *pieces, vxm_node *labels, vxm_node *levels,
                               vxm_node **node)
{
    piece_table *table;
    reduction *passes;
    VXM_NEW(&graph->owner, table, 1);
    VXM_NEW(&graph->owner, table->before, vxm_info_frames(&labels->info));
    VXM_NEW(&graph->owner, passes, 2);
    table->pieces = pieces;
    passes[0] = (reduction){{.sums = 2}, table};
    passes[1] = (reduction){.table = table};
    vxm_work sums = {"sum pieces",           &vxm_pieces_kernel,       .cost = 60,
                     .compute = sum_tile,    .rows.begin = begin_sums, .rows.end = end_sums,
                     .rows.take = take_sums, .after = pieces->counted, .reduce.next_box = all_unless_merged};
    vxm_work contacts = {"touch pieces",           &vxm_pairs_kernel,         .cost = 80,
                         .reads.halo = {1, 1, 1},  .compute = touch_tile,     .rows.begin = begin_contacts,
                         .rows.end = end_contacts, .rows.take = take_contact, .reduce.next_box = all_unless_merged};
    vxm_per_label_describe(&passes[0].per_label, &sums);
    vxm_per_label_describe(&passes[1].per_label, &contacts);
    VXM_TRY(vxm_add_reduction(graph, &sums, (vxm_node *[]){labels, levels, NULL}, &contacts.after));
    return vxm_add_reduction(graph, &contacts, (vxm_node *[]){labels, NULL}, node);
}
