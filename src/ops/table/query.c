/* The operation query: compute columns, select rows, sort them, and choose the columns to keep. */
#include "ops/table/formula.h"
#include "ops/table/keyed.h"
#include "ops/table/step.h"

#include <string.h>

typedef struct assignment {
    vxm_syntax formula;
    int variable;
} assignment;

/* The variables are the input's columns, the row's number, and then those that are computed. */
typedef struct query {
    vxm_table_step step;
    const char **variables;
    bool *is_text;
    int variable_count;
    int64_t head; /* the most rows of each frame */
    int *read;    /* for each of the input's columns: its number if it is needed, else -1 */
    assignment assignments[VXM_MAX_COLUMNS];
    int assignment_count;
    vxm_syntax condition;
    int kept[VXM_MAX_COLUMNS];
    int keys[VXM_MOST_KEYS], key_count; /* none if the rows are not sorted */
    int frame_keys;                     /* the first of those */
    double signs[VXM_MOST_KEYS];
} query;

static vxm_status emit(const query *q, const vxm_keyed *sorted, const double *variables)
{
    double row[VXM_MOST_KEYS + VXM_MAX_COLUMNS];
    for (int i = 0; i < q->key_count; i++)
        row[i] = q->signs[i] * variables[q->keys[i]];
    for (int i = 0; i < q->step.count; i++)
        row[q->key_count + i] = variables[q->kept[i]];
    return q->key_count || q->head < INT64_MAX ? vxm_add_keyed(sorted, row) : vxm_put_row(&q->step, row);
}

static vxm_status run_query(vxm_table_step *step, vxm_owner *owner)
{
    const query *q = (const query *)step;
    double *variables, *values, row[VXM_MOST_KEYS + VXM_MAX_COLUMNS];
    vxm_keyed sorted;
    VXM_NEW(owner, variables, q->variable_count);
    VXM_NEW(owner, values, 2 * VXM_LONGEST_EXPRESSION + 1);
    VXM_TRY(vxm_start_keyed(step->node, q->key_count, step->count, &sorted));
    bool found = true;
    for (int64_t number = 1; found; number++) {
        VXM_TRY(vxm_read_table_row(step->inputs, q->read, step->inputs->columns, variables, &found));
        variables[step->inputs->columns] = (double)number;
        for (const assignment *one = q->assignments; found && one < q->assignments + q->assignment_count; one++)
            variables[one->variable] = vxm_evaluate(&one->formula, variables, values);
        const double truth = found && q->condition.count ? vxm_evaluate(&q->condition, variables, values) : found;
        if (truth < 0 || truth > 0)
            VXM_TRY(emit(q, &sorted, variables));
    }
    VXM_TRY(vxm_sort_keyed(&sorted));
    double frame[2] = {0};
    for (int64_t i = 0, taken = 0; i < vxm_keyed_rows(&sorted); i++, taken++) {
        VXM_TRY(vxm_get_keyed(&sorted, i, row));
        taken = memcmp(frame, row, (size_t)q->frame_keys * sizeof *row) == 0 ? taken : 0;
        memcpy(frame, row, (size_t)q->frame_keys * sizeof *row);
        VXM_TRY(taken < q->head ? vxm_put_row(step, row + q->key_count) : VXM_OK);
    }
    vxm_table_clear(sorted.table);
    return VXM_OK;
}

static void use(query *q, int variable)
{
    if (variable < q->step.inputs->columns)
        q->read[variable] = variable;
    q->step.mixes_frames |= variable == q->step.inputs->columns;
}

static vxm_status find_variable(const query *q, char *name, int *variable)
{
    vxm_table_source all = *q->step.inputs;
    all.names = q->variables;
    return vxm_find_any_column(&all, vxm_bare_name(name), true, variable);
}

/* Text may be compared with text, chosen by where, and tested for being absent. */
static bool fits_operands(const vxm_symbol *symbol, const bool of[3], bool *is_text)
{
    *is_text = symbol->code == CALC_WHERE && of[1];
    switch (symbol->code) {
    case CALC_LESS:
    case CALC_AT_MOST:
    case CALC_GREATER:
    case CALC_AT_LEAST:
    case CALC_EQUAL:
    case CALC_UNEQUAL:
        return of[0] == of[1];
    case CALC_WHERE:
        return !of[0] && of[1] == of[2];
    default:
        return symbol->code == CALC_IS_NAN || !(of[0] || of[1] || of[2]);
    }
}

static vxm_status refuse_text(const query *q, const char *option, const vxm_syntax *formula, const vxm_symbol *user)
{
    for (int i = 0; i < user->count; i++) {
        const vxm_symbol *operand = &formula->symbols[user->of[i]];
        if (operand->code == CALC_INPUT && operand->value < q->step.inputs->columns &&
            q->is_text[(int)operand->value] && vxm_holds_text(q->step.inputs, (int)operand->value))
            return vxm_refuse_text(q->step.inputs, (int)operand->value);
    }
    return VXM_FAIL(q->step.graph->runtime, VXM_ERROR_USAGE,
                    "--%s takes text for a number. A column of nothing but numbers, or of True and False, is compared "
                    "without quotes; and a column's name stands in square brackets",
                    option);
}

/* `is_text` says what the formula gives. */
static vxm_status parse_formula(query *q, const char *option, const char *text, vxm_syntax *formula, bool *is_text)
{
    vxm_phrase hint = vxm_phrase_of("The columns are:");
    bool texts[2 * VXM_LONGEST_EXPRESSION + 1] = {0};
    for (int i = 0; i < q->variable_count; i++)
        vxm_append(hint.text, sizeof hint.text - 40, "%s %s", i ? "," : "", q->variables[i]);
    VXM_TRY(vxm_parse_expression(&q->step.graph->owner, text,
                                 &(vxm_vocabulary){option, q->variables, hint.text, .has_text = true}, formula));
    for (int i = 0; i < formula->count; i++) {
        const vxm_symbol *symbol = &formula->symbols[i];
        bool of[3] = {0};
        for (int operand = 0; operand < symbol->count; operand++)
            of[operand] = texts[symbol->of[operand]];
        for (int operand = 0; operand < symbol->count; operand++) { /* an empty column is what its partner is */
            const vxm_symbol *one = &formula->symbols[symbol->of[operand]];
            if (one->code == CALC_INPUT && one->value < q->step.inputs->columns && symbol->count - operand <= 2 &&
                symbol->count > 1 && vxm_is_empty_column(q->step.inputs, (int)one->value))
                of[operand] |= of[2 * symbol->count - 3 - operand];
        }
        if (!fits_operands(symbol, of, &texts[i]))
            return refuse_text(q, option, formula, symbol);
        if (symbol->code == CALC_INPUT)
            use(q, (int)symbol->value);
        texts[i] |= symbol->text || (symbol->code == CALC_INPUT && q->is_text[(int)symbol->value]);
        VXM_TRY(symbol->text ? vxm_add_word(&q->step.cells.words, option, symbol->text) : VXM_OK);
        q->step.columns.user_cells = symbol->text ? &q->step.cells : q->step.columns.user_cells;
    }
    *is_text = texts[formula->count - 1];
    return VXM_OK;
}

/* Once the words are sorted. */
static void number_words(const query *q, const vxm_syntax *formula)
{
    for (int i = 0; i < formula->count; i++) {
        vxm_symbol *symbol = &formula->symbols[i];
        if (symbol->text)
            *symbol = (vxm_symbol){CALC_CONSTANT, .value = (double)vxm_find_word(&q->step.cells.words, symbol->text)};
    }
}

static bool is_frame_column(const char *name)
{
    return strcmp(name, "t") == 0 || strcmp(name, "c") == 0;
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
        bool is_text = false;
        VXM_TRY(parse_formula(q, "compute", *item, &made->formula, &is_text));
        made->variable = vxm_place_of_name(name, q->variables);
        if (made->variable == q->step.inputs->columns) /* a column takes the place of the row's number */
            q->variables[made->variable] = "";
        if (made->variable < 0 || made->variable == q->step.inputs->columns)
            q->variables[made->variable = q->variable_count++] = name;
        q->is_text[made->variable] = is_text;
        q->step.mixes_frames |= is_frame_column(name);
    }
    return VXM_OK;
}

static vxm_status keep(query *q, int variable, const char *name)
{
    VXM_TRY(vxm_add_column(&q->step, "%s", name));
    if (variable < q->step.inputs->columns)
        vxm_copy_column_type(&q->step, q->step.inputs, variable);
    q->step.cells.is_text[q->step.count - 1] = q->is_text[variable];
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
    left_out[q->step.inputs->columns] = true;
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
    for (int i = 0; i < 2 && (items.count || q->head < INT64_MAX) && !names_frames; i++) {
        const int column = vxm_place_of_name(i ? "c" : "t", q->step.names);
        if (column >= 0 && !q->step.cells.is_text[column] && !q->step.cells.not_frames[i])
            add_key(q, q->kept[column], 1);
    }
    q->frame_keys = q->key_count;
    for (int i = 0; i < items.count; i++)
        add_key(q, variables[i], *items.of[i] == '-' ? -1 : 1);
    q->step.mixes_frames |= names_frames;
    return VXM_OK;
}

static vxm_status build_query(vxm_graph *graph, const vxm_args *args, vxm_node *unused, vxm_node **result)
{
    const char *condition = vxm_arg_of(args, "where")->text;
    bool is_text = false;
    query *q;
    (void)unused;
    VXM_NEW(&graph->owner, q, 1);
    q->step = (vxm_table_step){graph, .run = run_query};
    VXM_TRY(vxm_open_step_input(&q->step, 0, args->inputs));
    const vxm_table_source *table = q->step.inputs;
    q->head = vxm_arg_of(args, "head")->given ? (int64_t)vxm_arg_or(args, "head", 0) : INT64_MAX;
    VXM_NEW(&graph->owner, q->variables, table->columns + VXM_MAX_COLUMNS + 2);
    VXM_NEW(&graph->owner, q->is_text, table->columns + VXM_MAX_COLUMNS + 1);
    VXM_NEW(&graph->owner, q->read, table->columns);
    for (int i = 0; i < table->columns; i++) {
        q->variables[i] = table->names[i];
        q->is_text[i] = vxm_holds_text(table, i);
        q->read[i] = -1;
    }
    q->variables[table->columns] = vxm_find_name("row", table->names) < 0 ? "row" : "";
    q->variable_count = table->columns + 1;
    VXM_TRY(parse_assignments(q, vxm_arg_of(args, "compute")->text));
    VXM_TRY(condition ? parse_formula(q, "where", condition, &q->condition, &is_text) : VXM_OK);
    if (is_text)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE,
                        "--where is text, but must be a condition, as in well == 'B2'");
    VXM_TRY(choose_columns(q, vxm_arg_of(args, "columns")->text, vxm_arg_of(args, "drop")->text));
    VXM_TRY(choose_order(q, vxm_arg_of(args, "sort")->text));
    VXM_TRY(vxm_add_table_step(&q->step, result));
    number_words(q, &q->condition);
    for (int i = 0; i < q->assignment_count; i++)
        number_words(q, &q->assignments[i].formula);
    return VXM_OK;
}

const vxm_operation vxm_op_query = {
    .name = "query",
    .category = VXM_TABLES,
    .summary = "Compute columns of a table, and select and sort its rows",
    .details = "It computes, then selects, then sorts. Formulas are those of calc, in double and with the names of "
               "columns; a name that is no plain word stands in square brackets, and text in quotes. The name row "
               "counts the input's rows from 1. A row whose "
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
            {"head", VXM_INTEGER, "Keep only this many rows of each frame, the first once they are sorted",
             .most = 1e15},
            {"columns", VXM_TEXT, .help = "The columns to keep, in their order; NEW=OLD renames one"},
            {"drop", VXM_TEXT, .help = "The columns to leave out"},
            {0}},
    .effect = VXM_CREATES,
    .build = build_query,
};
