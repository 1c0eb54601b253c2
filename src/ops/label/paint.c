/* The operation paint: a table's column as a map. The table is CSV text, or the rows that an earlier step computes. */
#include "device/kernel.cl"
#include "kernels/lookup.h"
#include "ops/label/labels.h"
#include "ops/table/source.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CHANNEL, TIME, LABEL, VALUE, ROLES };
enum { BLOCK_ROWS = 2048, FLOAT32_WHOLE = 1 << 24 };

typedef struct painting {
    vxm_table_source table;
    int columns[ROLES]; /* -1 for a channel or time that the table does not state */
    int64_t size[2];    /* the result's channels and time points */
    vxm_type type;      /* of the result */
    bool any_rows;
    bool lists;              /* it only says which labels stay, so they may be repeated */
    bool fractions, rounded; /* a value was no whole number; a value did not fit float32 */
    vxm_lookup_row repeated[2];
} painting;

/* Its channel and time point are within `size`, and 0 if the table does not state them. */
static vxm_status next_row(painting *p, double values[ROLES], bool *found)
{
    VXM_TRY(vxm_read_table_row(&p->table, p->columns, ROLES, values, found));
    for (int role = 0; role <= LABEL && *found; role++)
        VXM_TRY(vxm_check_index(&p->table, p->columns[role], values[role],
                                role == LABEL ? UINT32_MAX : (double)p->size[role] - 1, "for these labels"));
    return VXM_OK;
}

static int compare_rows(const void *first, const void *second)
{
    const vxm_lookup_row *a = first, *b = second;
    if (a->frame != b->frame)
        return a->frame < b->frame ? -1 : 1;
    return (a->label > b->label) - (a->label < b->label);
}

static vxm_status word_of(painting *p, double value, uint32_t *word)
{
    if (p->type != VXM_FLOAT32) {
        *word = fabs(value) <= UINT32_MAX ? (uint32_t)(int64_t)value : 0;
        return VXM_OK;
    }
    if (fabs(value) > FLT_MAX && !isinf(value))
        return VXM_FAIL(p->table.runtime, VXM_ERROR_INPUT,
                        "%s, line %" PRId64 ": %s is %g, but float32 ends at %g. Scale the column down", p->table.name,
                        p->table.row, p->table.names[p->columns[VALUE]], value, FLT_MAX);
    *word = vxm_float_word((float)value);
    p->fractions |= !isnan(value) && value != floor(value);
    p->rounded |= !isnan(value) && (float)value != value;
    return VXM_OK;
}

/* Each block is put in order, so that a table sorted by another column needs few merges. `high` holds the line. */
static vxm_status load_rows(painting *p, vxm_table *table)
{
    vxm_lookup_row block[BLOCK_ROWS];
    VXM_TRY(vxm_rewind_table(&p->table));
    for (bool found = true; found;) {
        bool in_order = true;
        int count = 0;
        while (found && count < BLOCK_ROWS) {
            double values[ROLES];
            VXM_TRY(next_row(p, values, &found));
            if (!found || values[LABEL] == 0)
                continue;
            uint32_t word;
            VXM_TRY(word_of(p, values[VALUE], &word));
            block[count] = (vxm_lookup_row){(uint32_t)(values[TIME] * (double)p->size[CHANNEL] + values[CHANNEL]),
                                            (uint32_t)values[LABEL], word, (uint32_t)p->table.row};
            in_order &= count == 0 || compare_rows(&block[count - 1], &block[count]) < 0;
            count++;
            p->any_rows = true;
        }
        if (!in_order)
            qsort(block, (size_t)count, sizeof *block, compare_rows);
        VXM_TRY(vxm_table_append(table, count, block));
    }
    return VXM_OK;
}

static void note_repeat(const void *state, void *row, const void *other)
{
    vxm_lookup_row *repeated = ((painting *)state)->repeated;
    if (!repeated[0].label) {
        repeated[0] = *(const vxm_lookup_row *)row;
        repeated[1] = *(const vxm_lookup_row *)other;
    }
}

/* A table that states no channel, or no time, serves them all. */
static vxm_status spread_rows(const painting *p, vxm_node *result)
{
    vxm_lookup_row block[BLOCK_ROWS];
    vxm_table *stated = vxm_node_rows(result);
    VXM_TRY(vxm_replace_rows(result, sizeof *block));
    for (int64_t frame = 0; frame < p->size[CHANNEL] * p->size[TIME]; frame++) {
        const int64_t channel = frame % p->size[CHANNEL];
        const int64_t source = (p->columns[TIME] < 0 ? 0 : frame - channel) + (p->columns[CHANNEL] < 0 ? 0 : channel);
        int64_t first, end;
        VXM_TRY(vxm_table_find(stated, (uint32_t[]){(uint32_t)source}, 1, &first));
        VXM_TRY(vxm_table_find(stated, (uint32_t[]){(uint32_t)source + 1}, 1, &end));
        for (; first < end; first += BLOCK_ROWS) {
            const int64_t count = VXM_MIN(end - first, BLOCK_ROWS);
            VXM_TRY(vxm_table_get(stated, first, count, block));
            for (int i = 0; i < count; i++)
                block[i].frame = (uint32_t)frame;
            VXM_TRY(vxm_table_append(vxm_node_rows(result), count, block));
        }
    }
    vxm_table_clear(stated);
    return VXM_OK;
}

static bool serves_all(const painting *p, int role)
{
    return p->columns[role] < 0 && p->size[role] > 1;
}

static vxm_status fill(vxm_node *result, void *state)
{
    painting *p = state;
    const vxm_lookup_row *twice = p->repeated;
    memset(p->repeated, 0, sizeof p->repeated);
    VXM_TRY(load_rows(p, vxm_node_rows(result)));
    VXM_TRY(vxm_sort_rows(result, &(vxm_order){2, note_repeat, p}));
    if (twice->label && !p->lists)
        return VXM_FAIL(p->table.runtime, VXM_ERROR_INPUT,
                        "%s, line %" PRIu32 ": label %" PRIu32 " is on line %" PRIu32
                        " too. Keep one row for each label, or tell frames apart by columns t and c",
                        p->table.name, VXM_MAX(twice[0].high, twice[1].high), twice->label,
                        VXM_MIN(twice[0].high, twice[1].high));
    return serves_all(p, CHANNEL) || serves_all(p, TIME) ? spread_rows(p, result) : VXM_OK;
}

static void conclude(const vxm_node *result, void *state)
{
    const painting *p = state;
    if (p->table.file && !p->any_rows)
        VXM_WARN(result->graph->runtime, "%s has no rows for labels, so every label is %s", p->table.name,
                 p->lists ? "dropped" : "painted NaN");
    if (p->rounded && !p->fractions)
        VXM_WARN(result->graph->runtime, "whole numbers of %s above 16777216 are rounded to float32%s",
                 p->table.names[p->columns[VALUE]],
                 p->table.file ? ", since the column fits no 32-bit integer"
                               : ". To keep them exact, write the table to a file and paint from that");
}

/* The values of a column so far. */
typedef struct range {
    double least, most;
    bool integers; /* all fit uint32, or all int32 */
    bool too_fine; /* for float32 */
} range;

static void widen_range(range *r, double value)
{
    if (isnan(value) || !r->integers)
        return;
    r->least = VXM_MIN(r->least, value);
    r->most = VXM_MAX(r->most, value);
    r->integers = value == floor(value) && r->least >= INT32_MIN && r->most <= (r->least < 0 ? INT32_MAX : UINT32_MAX);
    r->too_fine |= r->integers && (float)value != value;
}

/* Finds the result's type, and the frames that a file adds where the labels have one channel or time point. Reads only
 * as far as these are in doubt. */
static vxm_status read_ahead(painting *p, int64_t stated[2])
{
    range r = {.integers = !p->lists};
    bool adds_frames = false;
    for (int role = CHANNEL; role <= TIME; role++) {
        stated[role] = p->size[role];
        if (p->size[role] == 1 && p->columns[role] >= 0) {
            p->size[role] = VXM_MAX_FRAMES;
            adds_frames = true;
        }
    }
    for (int64_t row = 0; adds_frames || r.integers; row++) {
        double values[ROLES];
        bool more = true;
        if (row == BLOCK_ROWS && !adds_frames && !r.too_fine)
            VXM_TRY(vxm_csv_may_exceed(p->table.file, FLOAT32_WHOLE, &more));
        if (more)
            VXM_TRY(next_row(p, values, &more));
        if (!more)
            break;
        for (int role = CHANNEL; role <= TIME; role++)
            stated[role] = VXM_MAX(stated[role], (int64_t)values[role] + 1);
        if (values[LABEL] != 0)
            widen_range(&r, values[VALUE]);
    }
    if (r.integers && r.too_fine) {
        p->type = r.least < 0 ? VXM_INT32 : VXM_UINT32;
        vxm_notify(p->table.runtime, VXM_NOTE,
                   "painting %s as %s, which keeps it exact; a label without a value gets 0",
                   p->table.names[p->columns[VALUE]], vxm_type_names[p->type]);
    }
    return VXM_OK;
}

static vxm_status choose_frames(painting *p, const vxm_node *labels, vxm_info *info)
{
    static const char *const words[] = {"channel", "time point"};
    const vxm_reader *whole = labels->source.reader;
    int64_t stated[2];
    memcpy(p->size, &info->size[VXM_C], sizeof p->size);
    for (int role = CHANNEL; role <= TIME && p->lists; role++) { /* labels of one frame stay by a row of any */
        const bool picked = whole && whole->info.size[VXM_C + role] > 1;
        p->columns[role] = p->size[role] == 1 && !picked ? -1 : p->columns[role];
    }
    if (p->table.file)
        VXM_TRY(read_ahead(p, stated));
    else
        memcpy(stated, &p->table.step->info.size[VXM_C], sizeof stated);
    for (int role = CHANNEL; role <= TIME; role++) {
        const int64_t own = info->size[VXM_C + role];
        stated[role] = p->lists && p->columns[role] < 0 ? 1 : stated[role];
        const bool picked = p->table.file && whole && whole->info.size[VXM_C + role] > own;
        if (stated[role] > 1 && stated[role] != own && (own > 1 || picked))
            return VXM_FAIL(p->table.runtime, VXM_ERROR_INPUT,
                            "%s has %" PRId64 " %ss, but the labels have %" PRId64
                            ". Paint the labels that were measured, and select afterwards",
                            p->table.name, stated[role], words[role], own);
        p->size[role] = info->size[VXM_C + role] = VXM_MAX(own, stated[role]);
        if (serves_all(p, role))
            vxm_notify(p->table.runtime, VXM_NOTE, "%s has no column %c, so its rows serve every %s", p->table.name,
                       "ct"[role], words[role]);
    }
    return vxm_check_size(p->table.runtime, VXM_ERROR_INPUT, "the painted map", info->size);
}

/* Without a column, the labels that have a row keep their numbers. */
static vxm_status add_painting(vxm_graph *graph, vxm_node *labels, const vxm_arg *table, const char *column,
                               vxm_node **result)
{
    const char *const wanted[ROLES] = {"c", "t", "label", column ? column : "label"};
    vxm_info info = labels->info;
    painting *p;
    VXM_NEW(&graph->owner, p, 1);
    p->lists = !column;
    p->type = p->lists ? VXM_UINT32 : VXM_FLOAT32;
    VXM_TRY(vxm_open_table(graph, table, p->lists ? NULL : wanted[LABEL], &p->table));
    for (int role = 0; role < ROLES; role++)
        VXM_TRY(vxm_find_column(&p->table, wanted[role], role >= LABEL, &p->columns[role]));
    VXM_TRY(choose_frames(p, labels, &info));
    const uint32_t missing = p->type == VXM_FLOAT32 ? VXM_NAN_BITS : 0;
    const vxm_lookup lookup = {graph->operation,
                               p->type,
                               p->lists ? VXM_LABELS : VXM_INTENSITIES,
                               .missing = missing,
                               .after = p->table.step,
                               .fill = fill,
                               .state = p,
                               .conclude = conclude};
    VXM_TRY(vxm_as_labels(graph, labels, &labels));
    VXM_TRY(vxm_add_lookup(graph, &lookup, labels, &info, result));
    /* Rows that do not come batch by batch would be loaded again for each batch of time points. */
    (*result)->work.schedule.series =
        p->table.file || serves_all(p, TIME) || p->table.step->info.size[VXM_T] > info.size[VXM_T];
    (*result)->work.schedule.all_channels = p->table.step && p->table.step->info.size[VXM_C] > info.size[VXM_C];
    return VXM_OK;
}

vxm_status vxm_keep_listed(vxm_graph *graph, vxm_node *labels, const vxm_arg *table, vxm_node **result)
{
    return add_painting(graph, labels, table, NULL, result);
}

static vxm_status build_paint(vxm_graph *graph, const vxm_args *args, vxm_node *labels, vxm_node **result)
{
    return add_painting(graph, labels, vxm_arg_of(args, "table"), vxm_arg_of(args, "column")->text, result);
}

const vxm_operation vxm_op_paint = {
    .name = "paint",
    .category = VXM_LABEL_TOOLS,
    .summary = "Turn a table's column into a map: each label gets its row's value",
    .details =
        "The table has a column label, and t and c where it has several time points or channels, as measure "
        "writes it; without them its rows serve every frame. Rows may be in any order, with further columns, "
        "quotes, and commas, semicolons or tabs between cells; decimals may take a comma. The result is float32: "
        "0 for the background, and NaN for an empty cell or a label without a row. A file's column of "
        "whole numbers that float32 would round, such as identifiers, is painted as uint32 or int32, with 0 for NaN. "
        "A label may have only one row in each frame.",
    .example = "paint labels.tif sizes.tif --table nuclei.csv --column voxels",
    .inputs = (const vxm_param[]){VXM_INPUT_LABELS,
                                  {"table", VXM_TABLE_VALUE, "A CSV file, or a step that makes a table", .named = true,
                                   .required = true},
                                  {0}},
    .outputs = vxm_image_output,
    .params = (const vxm_param[]){{"column", VXM_TEXT, "The name of the column to paint", .required = true}, {0}},
    .effect = VXM_DERIVES,
    .revised = true,
    .build = build_paint,
};
