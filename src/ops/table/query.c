/* The operation query: compute columns, select rows, sort them, and choose the columns to keep. */
#include "ops/table/formula.h"
#include "ops/table/keyed.h"
#include "ops/table/step.h"

#include <string.h>
#include <strings.h>

typedef struct assignment {
    vxm_syntax formula;
    int variable;
} assignment;

/* The variables are the input's columns, and then those that are computed. */
typedef struct query {
    vxm_table_step step;
    const char **variables;
    int variable_count;
    int *read; /* for each of the input's columns: its number if it is needed, else -1 */
    assignment assignments[VXM_MAX_COLUMNS];
    int assignment_count;
    vxm_syntax condition;
    int kept[VXM_MAX_COLUMNS];
    int keys[VXM_MOST_KEYS], key_count; /* none if the rows are not sorted */
    double signs[VXM_MOST_KEYS];
} query;

static vxm_status emit(const query *q, const vxm_keyed *sorted, const double *variables)
{
    double row[VXM_MOST_KEYS + VXM_MAX_COLUMNS];
    for (int i = 0; i < q->key_count; i++)
        row[i] = q->signs[i] * variables[q->keys[i]];
    for (int i = 0; i < q->step.count; i++)
        row[q->key_count + i] = variables[q->kept[i]];
    return q->key_count ? vxm_add_keyed(sorted, row) : vxm_put_row(&q->step, row);
}

static vxm_status run_query(vxm_table_step *step, vxm_owner *owner)
{
    const query *q = (const query *)step;
    double *variables, *values, row[VXM_MOST_KEYS + VXM_MAX_COLUMNS];
    vxm_keyed sorted;
    VXM_NEW(owner, variables, q->variable_count);
    VXM_NEW(owner, values, 2 * VXM_LONGEST_EXPRESSION + 1);
    VXM_TRY(vxm_start_keyed(step->node, q->key_count, step->count, &sorted));
    for (bool found = true; found;) {
        VXM_TRY(vxm_read_table_row(step->inputs, q->read, step->inputs->columns, variables, &found));
        for (const assignment *one = q->assignments; found && one < q->assignments + q->assignment_count; one++)
            variables[one->variable] = vxm_evaluate(&one->formula, variables, values);
        const double truth = found && q->condition.count ? vxm_evaluate(&q->condition, variables, values) : found;
        if (truth < 0 || truth > 0)
            VXM_TRY(emit(q, &sorted, variables));
    }
    VXM_TRY(vxm_sort_keyed(&sorted));
    for (int64_t i = 0; i < vxm_keyed_rows(&sorted); i++) {
        VXM_TRY(vxm_get_keyed(&sorted, i, row));
        VXM_TRY(vxm_put_row(step, row + q->key_count));
    }
    vxm_table_clear(sorted.table);
    return VXM_OK;
}

static void use(query *q, int variable)
{
    if (variable < q->step.inputs->columns)
        q->read[variable] = variable;
}

static vxm_status find_variable(const query *q, char *name, int *variable)
{
    vxm_table_source all = *q->step.inputs;
    all.names = q->variables;
    return vxm_find_column(&all, vxm_bare_name(name), true, variable);
}

static vxm_status parse_formula(query *q, const char *option, const char *text, vxm_syntax *formula)
{
    vxm_phrase hint = vxm_phrase_of("The columns are:");
    for (int i = 0; i < q->variable_count; i++)
        vxm_append(hint.text, sizeof hint.text - 40, "%s %s", i ? "," : "", q->variables[i]);
    VXM_TRY(vxm_parse_expression(&q->step.graph->owner, text,
                                 &(vxm_vocabulary){option, q->variables, .hint = hint.text}, formula));
    for (const vxm_symbol *symbol = formula->symbols; symbol < formula->symbols + formula->count; symbol++) {
        if (symbol->code == CALC_INPUT)
            use(q, (int)symbol->value);
    }
    return VXM_OK;
}

static bool is_frame_column(const char *name)
{
    return strcasecmp(name, "t") == 0 || strcasecmp(name, "c") == 0;
}

static vxm_status parse_assignments(query *q, const char *text)
{
    vxm_items items;
    VXM_TRY(vxm_split_items(&q->step.graph->owner, "compute", text, ";,\n", &items));
    for (char **item = items.of; item < items.of + items.count; item++) {
        assignment *made = &q->assignments[q->assignment_count++];
        const char *name = vxm_take_name(item);
        if (!name || !*name)
            return VXM_FAIL(q->step.graph->runtime, VXM_ERROR_USAGE,
                            "--compute has '%s', but each formula needs a name, as in ratio = mean / max", *item);
        VXM_TRY(parse_formula(q, "compute", *item, &made->formula));
        for (made->variable = 0; made->variable < q->variable_count && strcmp(q->variables[made->variable], name) != 0;)
            made->variable++;
        if (made->variable == q->variable_count)
            q->variables[q->variable_count++] = name;
        q->step.mixes_frames |= is_frame_column(name);
    }
    return VXM_OK;
}

static vxm_status keep(query *q, int variable, const char *name)
{
    VXM_TRY(vxm_add_column(&q->step, "%s", name));
    use(q, q->kept[q->step.count - 1] = variable);
    return VXM_OK;
}

/* The columns of the frames come along, unless they are dropped. */
static vxm_status choose_columns(query *q, const char *wanted, const char *unwanted)
{
    vxm_owner *owner = &q->step.graph->owner;
    vxm_items items;
    int variables[VXM_MAX_COLUMNS];
    const char *names[VXM_MAX_COLUMNS];
    bool *left_out;
    VXM_NEW(owner, left_out, q->variable_count);
    VXM_TRY(vxm_split_items(owner, "drop", unwanted, ",", &items));
    for (int i = 0; i < items.count; i++) {
        VXM_TRY(find_variable(q, items.of[i], variables));
        left_out[*variables] = true;
    }
    VXM_TRY(vxm_split_items(owner, "columns", wanted, ",", &items));
    for (int i = 0; i < items.count; i++) {
        names[i] = vxm_take_name(&items.of[i]);
        VXM_TRY(find_variable(q, items.of[i], &variables[i]));
        left_out[variables[i]] = true;
        q->step.mixes_frames |= names[i] && is_frame_column(names[i]);
    }
    for (int variable = 0; variable < q->variable_count; variable++) {
        if (!left_out[variable] && *q->variables[variable] && (!wanted || is_frame_column(q->variables[variable])))
            VXM_TRY(keep(q, variable, q->variables[variable]));
    }
    for (int i = 0; i < items.count; i++)
        VXM_TRY(keep(q, variables[i], names[i] ? names[i] : q->variables[variables[i]]));
    return VXM_OK;
}

static void add_key(query *q, int variable, double sign)
{
    use(q, q->keys[q->key_count] = variable);
    q->signs[q->key_count++] = sign;
}

/* Frames stay apart, unless the list names their columns or the result lacks them. */
static vxm_status choose_order(query *q, const char *text)
{
    vxm_items items;
    int variables[VXM_MOST_KEYS];
    bool names_frames = false;
    VXM_TRY(vxm_split_items(&q->step.graph->owner, "sort", text, ",", &items));
    if (items.count > VXM_MOST_KEYS - 2)
        return VXM_FAIL(q->step.graph->runtime, VXM_ERROR_USAGE, "--sort has more than the limit of %d columns",
                        VXM_MOST_KEYS - 2);
    for (int i = 0; i < items.count; i++) {
        VXM_TRY(find_variable(q, items.of[i] + (*items.of[i] == '-'), &variables[i]));
        names_frames |= is_frame_column(q->variables[variables[i]]);
    }
    for (int i = 0; i < 2 && items.count && !names_frames; i++) {
        const int column = vxm_find_name(i ? "c" : "t", q->step.names);
        if (column >= 0)
            add_key(q, q->kept[column], 1);
    }
    for (int i = 0; i < items.count; i++)
        add_key(q, variables[i], *items.of[i] == '-' ? -1 : 1);
    q->step.mixes_frames |= names_frames;
    return VXM_OK;
}

static vxm_status build_query(vxm_graph *graph, const vxm_args *args, vxm_node *unused, vxm_node **result)
{
    const char *condition = vxm_arg_of(args, "where")->text;
    query *q;
    (void)unused;
    VXM_NEW(&graph->owner, q, 1);
    q->step = (vxm_table_step){graph, .run = run_query};
    VXM_TRY(vxm_open_step_input(&q->step, 0, args->inputs));
    q->variable_count = q->step.inputs->columns;
    VXM_NEW(&graph->owner, q->variables, q->variable_count + VXM_MAX_COLUMNS + 1);
    VXM_NEW(&graph->owner, q->read, q->variable_count);
    for (int i = 0; i < q->variable_count; i++) {
        q->variables[i] = q->step.inputs->names[i];
        q->read[i] = -1;
    }
    VXM_TRY(parse_assignments(q, vxm_arg_of(args, "compute")->text));
    if (condition)
        VXM_TRY(parse_formula(q, "where", condition, &q->condition));
    VXM_TRY(choose_columns(q, vxm_arg_of(args, "columns")->text, vxm_arg_of(args, "drop")->text));
    VXM_TRY(choose_order(q, vxm_arg_of(args, "sort")->text));
    return vxm_add_table_step(&q->step, result);
}

const vxm_operation vxm_op_query = {
    .name = "query",
    .category = VXM_TABLES,
    .summary = "Compute columns of a table, and select and sort its rows",
    .details = "It computes, then selects, then sorts. Formulas are those of calc, in double and with the names of "
               "columns; a name that is no plain word stands in square brackets. A row whose "
               "condition is NaN is left out. The columns t and c stay unless they are dropped, and each frame is "
               "sorted alone unless the list names one of them. Equal rows keep their order, and NaN comes last.",
    .example = "query nuclei.csv large.csv --compute \"radius = sqrt(voxels / pi)\" --where \"radius > 2\"",
    .inputs = (const vxm_param[]){{"table", VXM_TABLE_VALUE, .help = "A CSV file, or a step that makes a table"}, {0}},
    .outputs = vxm_table_output,
    .params =
        (const vxm_param[]){
            {"where", VXM_TEXT, .help = "The condition for a row to stay"},
            {"compute", VXM_TEXT, .help = "NAME = FORMULA, with commas between; each adds or replaces a column"},
            {"sort", VXM_TEXT, .help = "The columns to sort by; a minus sign before one puts the greatest first"},
            {"columns", VXM_TEXT, .help = "The columns to keep, in their order; NEW=OLD renames one"},
            {"drop", VXM_TEXT, .help = "The columns to leave out"},
            {0}},
    .effect = VXM_CREATES,
    .build = build_query,
};
