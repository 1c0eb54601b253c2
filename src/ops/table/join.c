/* The operation join. The other table is sorted by its keys, and each row of the first looks its partners up. */
#include "ops/table/keyed.h"
#include "ops/table/step.h"

#include <math.h>
#include <string.h>

typedef struct join {
    vxm_table_step step;
    int key_count;
    int columns[2][VXM_MOST_KEYS + VXM_MAX_COLUMNS]; /* of each input: its keys, and then those that are passed on */
    int passed[2];
    bool keeps_all;
} join;

static vxm_status join_row(const join *j, const vxm_keyed *others, double *row)
{
    double other[VXM_MOST_KEYS + VXM_MAX_COLUMNS], *joined = row + j->key_count;
    bool matches = true;
    int64_t first, index;
    for (int i = 0; i < j->key_count; i++)
        matches &= !isnan(row[i]);
    VXM_TRY(vxm_find_keyed(others, row, j->key_count, &first));
    for (index = first; matches; index += matches) {
        VXM_TRY(vxm_match_keyed(others, index, row, j->key_count, other, &matches));
        for (int i = 0; i < j->passed[1] && matches; i++)
            joined[j->passed[0] + i] = other[j->key_count + i];
        VXM_TRY(matches ? vxm_put_row(&j->step, joined) : VXM_OK);
    }
    for (int i = 0; i < j->passed[1]; i++)
        joined[j->passed[0] + i] = NAN;
    return index == first && j->keeps_all ? vxm_put_row(&j->step, joined) : VXM_OK;
}

static vxm_status run_join(vxm_table_step *step, vxm_owner *owner)
{
    const join *j = (const join *)step;
    double row[VXM_MOST_KEYS + VXM_MAX_COLUMNS];
    vxm_keyed others;
    (void)owner;
    VXM_TRY(vxm_start_keyed(step->node, j->key_count, j->passed[1], &others));
    for (int side = 1; side >= 0; side--) {
        for (bool found = true; found;) {
            VXM_TRY(
                vxm_read_table_row(&step->inputs[side], j->columns[side], j->key_count + j->passed[side], row, &found));
            if (found)
                VXM_TRY(side ? vxm_add_keyed(&others, row) : join_row(j, &others, row));
        }
        VXM_TRY(side ? vxm_sort_keyed(&others) : VXM_OK);
    }
    vxm_table_clear(others.table);
    return VXM_OK;
}

static bool is_key(const join *j, int side, int column)
{
    for (int i = 0; i < j->key_count; i++) {
        if (j->columns[side][i] == column)
            return true;
    }
    return false;
}

static vxm_status choose_keys(join *j, const char *text)
{
    vxm_table_step *step = &j->step;
    vxm_items items;
    int frames[2][2];
    VXM_TRY(vxm_split_items(&step->graph->owner, "on", text, ",", &items));
    if (items.count > VXM_MOST_KEYS - 2)
        return VXM_FAIL(step->graph->runtime, VXM_ERROR_USAGE, "--on has more than the limit of %d columns",
                        VXM_MOST_KEYS - 2);
    for (; j->key_count < items.count; j->key_count++) {
        char **item = &items.of[j->key_count];
        const char *ours = vxm_take_name(item), *theirs = vxm_bare_name(*item);
        VXM_TRY(vxm_find_any_column(&step->inputs[0], ours ? ours : theirs, true, &j->columns[0][j->key_count]));
        VXM_TRY(vxm_find_any_column(&step->inputs[1], theirs, true, &j->columns[1][j->key_count]));
        const bool texts[] = {vxm_holds_text(&step->inputs[0], j->columns[0][j->key_count]),
                              vxm_holds_text(&step->inputs[1], j->columns[1][j->key_count])};
        if (texts[0] != texts[1] && !vxm_is_empty_column(&step->inputs[texts[0]], j->columns[texts[0]][j->key_count])) {
            vxm_refuse_text(&step->inputs[texts[1]], j->columns[texts[1]][j->key_count]);
            return vxm_prefix_error(step->graph->runtime, "the key of %s is a number; ", step->inputs[texts[0]].name);
        }
    }
    for (int side = 0; side < 2; side++)
        VXM_TRY(vxm_find_frame_columns(&step->inputs[side], frames[side]));
    for (int axis = 0; axis < 2; axis++) {
        const bool named = is_key(j, 1, frames[1][axis]);
        step->mixes_frames |= named;
        if (frames[0][axis] < 0 || frames[1][axis] < 0 || named)
            continue;
        j->columns[0][j->key_count] = frames[0][axis];
        j->columns[1][j->key_count++] = frames[1][axis];
    }
    return VXM_OK;
}

static vxm_status build_join(vxm_graph *graph, const vxm_args *args, vxm_node *unused, vxm_node **result)
{
    const char *prefix = vxm_arg_of(args, "prefix")->text;
    join *j;
    (void)unused;
    VXM_NEW(&graph->owner, j, 1);
    *j = (join){{graph, .run = run_join}, .keeps_all = vxm_arg_choice(args, "keep") == 0};
    for (int side = 0; side < 2; side++)
        VXM_TRY(vxm_open_step_input(&j->step, side, &args->inputs[side]));
    VXM_TRY(choose_keys(j, vxm_arg_of(args, "on")->text));
    VXM_TRY(vxm_pass_columns(&j->step, j->step.inputs, j->columns[0] + j->key_count));
    j->passed[0] = j->step.count;
    const vxm_table_source *other = &j->step.inputs[1];
    for (int column = 0; column < other->columns; column++) {
        const char *name = other->names[column];
        const char *start = prefix;
        if (!*name || is_key(j, 1, column))
            continue;
        if (!prefix || strcmp(name, "t") == 0 || strcmp(name, "c") == 0)
            start = vxm_find_name(name, j->step.inputs->names) >= 0 ? "other_" : "";
        VXM_TRY(vxm_add_column(&j->step, "%s%s", start, name));
        vxm_copy_column_type(&j->step, other, column);
        j->columns[1][j->key_count + j->passed[1]++] = column;
    }
    return vxm_add_table_step(&j->step, result);
}

const vxm_operation vxm_op_join = {
    .name = "join",
    .category = VXM_TABLES,
    .summary = "Add the columns of another table, from the rows that have the same keys",
    .details = "The rows keep their order, and one that has several partners is repeated for each. t and c are keys "
               "too, where both tables have them. NaN matches nothing.",
    .example = "join nuclei.csv classes.csv both.csv --on label",
    .inputs = (const vxm_param[]){{"table", VXM_TABLE_VALUE, .help = "A CSV file, or a step that makes a table"},
                                  {"other", VXM_TABLE_VALUE, .help = "The table whose columns are added"},
                                  {0}},
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){
            {"on", VXM_TEXT, "The keys, with commas between; OURS=THEIRS where their names differ",
             .default_value = "label"},
            {"keep", VXM_CHOICE, "All rows, with NaN for a missing partner; or only those that have one", "all",
             .choices = (const char *const[]){"all", "matched", NULL}},
            {"prefix", VXM_TEXT,
             .help = "For the names of the added columns; by default other_, and only where a name is taken"},
            {0}},
    .effect = VXM_CREATES,
    .build = build_join,
};
