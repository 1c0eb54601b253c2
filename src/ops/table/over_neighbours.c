/* The operation over-neighbours. Each row finds its edges, each edge finds the neighbour's row, and their values make
 * the row's group. */
#include "ops/table/edges.h"
#include "ops/table/grouping.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The start of what is read of the table and of the edges. The reduced columns follow. */
enum { TIME, CHANNEL, LABEL, NEIGHBOUR, FIRST_VALUE, LONGEST = FIRST_VALUE + VXM_MAX_COLUMNS };
enum { ROWS, EDGES };

typedef struct neighbourhoods {
    vxm_table_step step;
    vxm_grouping grouping;
    int columns[2][LONGEST]; /* -1 for one that is the other input's */
    int passed[VXM_MAX_COLUMNS], passed_count;
    bool both_ways, with_self;
    vxm_keyed sorted[2];
} neighbourhoods;

static vxm_status load(neighbourhoods *n, int input)
{
    const int count = FIRST_VALUE + n->grouping.column_count;
    vxm_keyed *sorted = &n->sorted[input];
    double row[LONGEST];
    VXM_TRY(vxm_start_keyed(n->step.node, FIRST_VALUE, n->grouping.column_count, sorted));
    for (bool found = true; found;) {
        VXM_TRY(vxm_read_table_row(&n->step.inputs[input], n->columns[input], count, row, &found));
        VXM_TRY(found ? vxm_add_keyed(sorted, row) : VXM_OK);
        if (found && input == EDGES && n->both_ways) {
            const double from = row[LABEL];
            row[LABEL] = row[NEIGHBOUR];
            row[NEIGHBOUR] = from;
            VXM_TRY(vxm_add_keyed(sorted, row));
        }
    }
    return vxm_sort_keyed(sorted);
}

/* Either of `own` and `edge` may be NULL. */
static vxm_status add_values(const neighbourhoods *n, double number, const double *own, const double *edge)
{
    double values[1 + VXM_MAX_COLUMNS] = {number};
    for (int i = 0; i < n->grouping.column_count; i++) {
        const double *from = n->columns[ROWS][FIRST_VALUE + i] >= 0 ? own : edge;
        values[1 + i] = from ? from[FIRST_VALUE + i] : NAN;
    }
    return vxm_add_to_group(&n->grouping, values);
}

/* A neighbour that has no row is none. */
static vxm_status follow_edge(const neighbourhoods *n, double number, const double *own, const double *edge)
{
    const double keys[] = {own[TIME], own[CHANNEL], edge[NEIGHBOUR]};
    double other[LONGEST];
    int64_t index;
    bool found, again;
    VXM_TRY(vxm_find_keyed(&n->sorted[ROWS], keys, NEIGHBOUR, &index));
    VXM_TRY(vxm_match_keyed(&n->sorted[ROWS], index, keys, NEIGHBOUR, other, &found));
    VXM_TRY(vxm_match_keyed(&n->sorted[ROWS], index + 1, keys, NEIGHBOUR, other, &again));
    if (again)
        return VXM_FAIL(
            n->step.graph->runtime, VXM_ERROR_INPUT,
            "%s has several rows for label %.15g. Keep one for each label, or tell frames apart by columns t and c",
            n->step.inputs->name, keys[LABEL]);
    return found ? add_values(n, number, other, edge) : VXM_OK;
}

/* Edges that state no channel, or no time, serve them all. */
static vxm_status gather(const neighbourhoods *n, double number, const double *own)
{
    const double keys[] = {n->columns[EDGES][TIME] < 0 ? 0 : own[TIME],
                           n->columns[EDGES][CHANNEL] < 0 ? 0 : own[CHANNEL], own[LABEL]};
    double edge[LONGEST];
    int64_t index;
    VXM_TRY(vxm_find_keyed(&n->sorted[EDGES], keys, NEIGHBOUR, &index));
    for (bool found = true; found; index++) {
        VXM_TRY(vxm_match_keyed(&n->sorted[EDGES], index, keys, NEIGHBOUR, edge, &found));
        VXM_TRY(found ? follow_edge(n, number, own, edge) : VXM_OK);
    }
    return n->with_self ? add_values(n, number, own, NULL) : VXM_OK;
}

static vxm_status run_over_neighbours(vxm_table_step *step, vxm_owner *owner)
{
    neighbourhoods *n = (neighbourhoods *)step;
    vxm_table_source *table = step->inputs;
    double row[LONGEST];
    bool found = true;
    (void)owner;
    VXM_TRY(load(n, ROWS));
    VXM_TRY(load(n, EDGES));
    VXM_TRY(vxm_start_grouping(step, 1, &n->grouping));
    VXM_TRY(vxm_rewind_table(table));
    for (int64_t number = 0; found; number++) {
        VXM_TRY(vxm_read_table_row(table, n->columns[ROWS], FIRST_VALUE + n->grouping.column_count, row, &found));
        VXM_TRY(found ? gather(n, (double)number, row) : VXM_OK);
    }
    vxm_table_clear(n->sorted[EDGES].table);
    VXM_TRY(vxm_sort_groups(&n->grouping));
    VXM_TRY(vxm_rewind_table(table));
    for (int64_t number = 0; number < vxm_keyed_rows(&n->sorted[ROWS]); number++) {
        VXM_TRY(vxm_read_table_row(table, n->passed, n->passed_count, row, &found));
        VXM_TRY(vxm_reduce_group(&n->grouping, (double[]){(double)number}, row + n->passed_count));
        row[n->passed_count] -= n->with_self;
        VXM_TRY(vxm_put_row(step, row));
    }
    return VXM_OK;
}

static vxm_status find_columns(neighbourhoods *n)
{
    const vxm_table_source *inputs = n->step.inputs;
    int *rows = n->columns[ROWS], *edges = n->columns[EDGES];
    VXM_TRY(vxm_find_frame_columns(&inputs[ROWS], rows));
    VXM_TRY(vxm_find_frame_columns(&inputs[EDGES], edges));
    VXM_TRY(vxm_find_column(&inputs[ROWS], "label", true, &rows[LABEL]));
    VXM_TRY(vxm_find_edge_columns(&inputs[EDGES], &edges[LABEL], &n->both_ways));
    rows[NEIGHBOUR] = -1;
    for (int axis = TIME; axis <= CHANNEL; axis++) {
        if (edges[axis] >= 0 && rows[axis] < 0)
            return VXM_FAIL(inputs->runtime, VXM_ERROR_INPUT,
                            "%s has a column %c, but %s has none, so its frames cannot be told apart",
                            inputs[EDGES].name, "tc"[axis], inputs[ROWS].name);
    }
    for (int i = FIRST_VALUE; i < FIRST_VALUE + n->grouping.column_count; i++) {
        const char *name = n->grouping.columns[i - FIRST_VALUE];
        edges[i] = -1;
        VXM_TRY(vxm_find_column(&inputs[ROWS], name, false, &rows[i]));
        if (rows[i] < 0 && vxm_find_name(name, inputs[EDGES].names) < 0) {
            vxm_refuse_column(&inputs[strncmp(name, "distance", 8) == 0 || strncmp(name, "contact", 7) == 0], name);
            return vxm_prefix_error(inputs->runtime, "--reduce needs a column of the table or of the edges; ");
        }
        VXM_TRY(rows[i] < 0 ? vxm_find_column(&inputs[EDGES], name, true, &edges[i]) : VXM_OK);
    }
    return VXM_OK;
}

static vxm_status build_over_neighbours(vxm_graph *graph, const vxm_args *args, vxm_node *unused, vxm_node **result)
{
    const char *prefix = vxm_arg_of(args, "prefix")->text;
    neighbourhoods *n;
    (void)unused;
    VXM_NEW(&graph->owner, n, 1);
    n->step = (vxm_table_step){graph, .run = run_over_neighbours};
    n->with_self = vxm_arg_choice(args, "with-self");
    for (int input = ROWS; input <= EDGES; input++)
        VXM_TRY(vxm_open_step_input(&n->step, input, &args->inputs[input]));
    VXM_TRY(vxm_pass_columns(&n->step, n->step.inputs, n->passed));
    n->passed_count = n->step.count;
    VXM_TRY(vxm_add_column(&n->step, "%scount", prefix));
    VXM_TRY(vxm_parse_statistics(&n->step, vxm_arg_of(args, "reduce")->text, prefix, &n->grouping));
    VXM_TRY(find_columns(n));
    return vxm_add_table_step(&n->step, result);
}

const vxm_operation vxm_op_over_neighbours = {
    .name = "over-neighbours",
    .alias = "over-neighbors",
    .category = VXM_TABLES,
    .summary = "Add to each label's row the number of its neighbours, and statistics of them",
    .details = "A reduced column is the table's, and then holds each neighbour's own value; or else it is one of the "
               "edges, such as their distance. The new columns are neighbour_count and, for example, "
               "neighbour_mean_voxels. A neighbour that has no row in the table does not count. The statistics leave "
               "out NaN, and are NaN where there is nothing else; std divides by the count.",
    .example = "over-neighbours nuclei.csv edges.csv context.csv --reduce \"mean(voxels)\"",
    .inputs = (const vxm_param[]){{"table", VXM_TABLE_VALUE, .help = "A row for each label, as measure gives"},
                                  {"edges", VXM_TABLE_VALUE,
                                   .help = "As neighbours gives them; or pairs that count both ways, as touching does"},
                                  {0}},
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){
            VXM_PARAM_REDUCE,
            {"with-self", VXM_SWITCH, "A label's own value is in the statistics too", .default_value = "no"},
            {"prefix", VXM_TEXT, "For the names of the new columns", .default_value = "neighbour_"},
            {0}},
    .effect = VXM_CREATES,
    .build = build_over_neighbours,
};
