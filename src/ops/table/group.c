/* The operation group. */
#include "ops/table/grouping.h"

typedef struct group {
    vxm_table_step step;
    vxm_grouping grouping;
    int key_count;
    int columns[VXM_MOST_KEYS + VXM_MAX_COLUMNS]; /* the keys, and then those that are reduced */
} group;

static vxm_status run_group(vxm_table_step *step, vxm_owner *owner)
{
    group *g = (group *)step;
    vxm_grouping *grouping = &g->grouping;
    double row[VXM_MOST_KEYS + VXM_MAX_COLUMNS] = {0};
    (void)owner;
    VXM_TRY(vxm_start_grouping(step, g->key_count, grouping));
    for (bool found = true; found;) {
        VXM_TRY(vxm_read_table_row(step->inputs, g->columns, g->key_count + grouping->column_count, row, &found));
        VXM_TRY(found ? vxm_add_to_group(grouping, row) : VXM_OK);
    }
    VXM_TRY(vxm_sort_groups(grouping));
    for (bool must_count = !g->key_count; must_count || grouping->next < vxm_keyed_rows(grouping->sorted);
         must_count = false) {
        if (!must_count)
            VXM_TRY(vxm_get_keyed(grouping->sorted, grouping->next, row));
        VXM_TRY(vxm_reduce_group(grouping, row, row + g->key_count));
        VXM_TRY(vxm_put_row(step, row));
    }
    return VXM_OK;
}

static vxm_status add_key(group *g, int column)
{
    for (int i = 0; i < g->key_count; i++) {
        if (g->columns[i] == column)
            return VXM_OK;
    }
    if (g->key_count == VXM_MOST_KEYS - 1)
        return VXM_FAIL(g->step.graph->runtime, VXM_ERROR_USAGE,
                        "--by has more than the limit of %d columns, with t and c", VXM_MOST_KEYS - 1);
    g->columns[g->key_count++] = column;
    VXM_TRY(vxm_add_column(&g->step, "%s", g->step.inputs->names[column]));
    vxm_copy_column_type(&g->step, g->step.inputs, column);
    return VXM_OK;
}

static vxm_status build_group(vxm_graph *graph, const vxm_args *args, vxm_node *unused, vxm_node **result)
{
    const int across = vxm_arg_choice(args, "across"); /* a bit for t, and one for c */
    vxm_items items;
    int frames[2], column;
    group *g;
    (void)unused;
    VXM_NEW(&graph->owner, g, 1);
    g->step = (vxm_table_step){graph, .run = run_group};
    VXM_TRY(vxm_open_step_input(&g->step, 0, args->inputs));
    VXM_TRY(vxm_find_frame_columns(g->step.inputs, frames));
    for (int axis = 0; axis < 2; axis++)
        VXM_TRY(frames[axis] < 0 || across >> axis & 1 ? VXM_OK : add_key(g, frames[axis]));
    g->step.mixes_frames = across;
    VXM_TRY(vxm_split_items(&graph->owner, "by", vxm_arg_of(args, "by")->text, ",", &items));
    for (int i = 0; i < items.count; i++) {
        VXM_TRY(vxm_find_any_column(g->step.inputs, vxm_bare_name(items.of[i]), true, &column));
        VXM_TRY(add_key(g, column));
    }
    VXM_TRY(vxm_add_column(&g->step, vxm_find_name("count", g->step.names) < 0 ? "count" : "rows"));
    VXM_TRY(vxm_parse_statistics(&g->step, vxm_arg_of(args, "reduce")->text, "", &g->grouping));
    for (int i = 0; i < g->grouping.column_count; i++)
        VXM_TRY(vxm_find_column(g->step.inputs, g->grouping.columns[i], true, &g->columns[g->key_count + i]));
    return vxm_add_table_step(&g->step, result);
}

const vxm_operation vxm_op_group = {
    .name = "group",
    .category = VXM_TABLES,
    .summary = "Count the rows of a table that have the same keys, and take statistics of them",
    .details =
        "A row for each group, in the order of the keys: those, count, and the statistics, named as in mean_voxels. t "
        "and c are keys too, so without others each frame is one group; a frame without rows has none. "
        "The statistics leave out NaN, and std divides by the count; sample_std by one less.",
    .example = "group nuclei.csv summary.csv --reduce \"mean(voxels), std(voxels)\"",
    .inputs = (const vxm_param[]){{"table", VXM_TABLE_VALUE, .help = "A CSV file, or a step that makes a table"}, {0}},
    .outputs = vxm_table_output,
    .params = (const vxm_param[]){{"by", VXM_TEXT, .help = "The keys, with commas between"},
                                  VXM_PARAM_REDUCE,
                                  {"across", VXM_CHOICE, "Let a group span the time points, the channels or both",
                                   "none", .choices = (const char *const[]){"none", "t", "c", "both", NULL}},
                                  {0}},
    .effect = VXM_CREATES,
    .build = build_group,
};
