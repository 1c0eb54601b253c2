/* Opening a table, and finding its columns. */
#include "ops/table/source.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static void count_columns(vxm_table_source *table)
{
    while (table->names[table->columns])
        table->columns++;
}

void vxm_table_of_step(vxm_node *step, vxm_table_source *table)
{
    *table = (vxm_table_source){step->graph->runtime, "the table", .step = step, step->columns->names};
    count_columns(table);
}

static vxm_status check_header(const vxm_table_source *table)
{
    bool any_name = false;
    for (int i = 0; i < table->columns; i++) {
        any_name |= table->names[i][strspn(table->names[i], "0123456789.,+-eE ")] != '\0' ||
                    strcasecmp(table->names[i], "e") == 0;
        if (strpbrk(table->names[i], "\r\n"))
            return VXM_FAIL(table->runtime, VXM_ERROR_INPUT,
                            "the name of column %d of %s holds a line break. Rename it", i + 1, table->name);
    }
    if (table->columns > 2 && table->file->named == 1)
        return VXM_FAIL(
            table->runtime, VXM_ERROR_INPUT,
            "the first line of %s names only one of %d columns. If it is a title, delete it or start it with #",
            table->name, table->columns);
    if (any_name)
        return VXM_OK;
    return VXM_FAIL(table->runtime, VXM_ERROR_INPUT, "%s starts with numbers. Its first line must name the columns",
                    table->name);
}

vxm_status vxm_open_table(vxm_graph *graph, const vxm_arg *arg, const char *key, vxm_table_source *table)
{
    vxm_file_source source;
    if (arg->node && vxm_is_reduction(arg->node)) {
        vxm_table_of_step(arg->node, table);
        return vxm_own_text(&graph->owner, (char **)&table->name, "the table of %s", arg->node->graph->operation);
    }
    VXM_TRY(vxm_arg_file(&graph->owner, arg, &source));
    return vxm_open_table_file(&graph->owner, source, key, table);
}

vxm_status vxm_open_table_file(vxm_owner *owner, vxm_file_source source, const char *key, vxm_table_source *table)
{
    *table = (vxm_table_source){owner->runtime, .name = source.path};
    VXM_TRY(vxm_csv_open(owner, source, key, &table->file));
    table->names = table->file->names;
    count_columns(table);
    return key ? VXM_OK : check_header(table);
}

vxm_status vxm_refuse_column(const vxm_table_source *table, const char *name)
{
    char list[VXM_MESSAGE_SIZE] = "";
    for (int i = 0; table->names[i]; i++)
        vxm_append(list, sizeof list, "%s%s", *list && *table->names[i] ? ", " : "", table->names[i]);
    return VXM_FAIL(table->runtime, VXM_ERROR_USAGE, "%s has no column '%s'.%s Its columns are: %s", table->name, name,
                    strlen(name) > 1 ? vxm_suggestion(name, table->names).text : "", list);
}

vxm_status vxm_find_any_column(const vxm_table_source *table, const char *name, bool required, int *column)
{
    int exact = 0, alike = 0;
    *column = -1;
    for (int i = 0; table->names[i]; i++) {
        const bool same = strcmp(table->names[i], name) == 0;
        if (same || (!exact && strcasecmp(table->names[i], name) == 0))
            *column = i;
        exact += same;
        alike += strcasecmp(table->names[i], name) == 0;
    }
    if ((exact ? exact : alike) > 1)
        return VXM_FAIL(table->runtime, VXM_ERROR_INPUT, "%s has %d columns called '%s'. Rename all but one",
                        table->name, alike, name);
    return !alike && required ? vxm_refuse_column(table, name) : VXM_OK;
}

bool vxm_holds_text(const vxm_table_source *table, int column)
{
    if (column < 0)
        return false;
    if (table->file)
        return table->file->text_lines && table->file->text_lines[column];
    return table->step->columns->user_cells && table->step->columns->user_cells->is_text[column];
}

bool vxm_is_empty_column(const vxm_table_source *table, int column)
{
    return table->file && table->file->has_values && !table->file->has_values[column] && !vxm_holds_text(table, column);
}

bool vxm_counts_no_frames(const vxm_table_source *table, int axis)
{
    if (table->file)
        return table->file->not_frames[axis];
    return table->step->columns->user_cells && table->step->columns->user_cells->not_frames[axis];
}

vxm_status vxm_refuse_text(const vxm_table_source *table, int column)
{
    const vxm_phrase where =
        table->file ? vxm_phrase_of(", as in line %" PRId64, table->file->text_lines[column]) : (vxm_phrase){0};
    return VXM_FAIL(table->runtime, VXM_ERROR_INPUT,
                    "the column %s of %s holds text%s, but numbers are needed. A unit, a thousands separator, a zero "
                    "before the digits or a row of totals makes a column text",
                    table->names[column], table->name, where.text);
}

vxm_status vxm_find_column(const vxm_table_source *table, const char *name, bool required, int *column)
{
    VXM_TRY(vxm_find_any_column(table, name, required, column));
    return vxm_holds_text(table, *column) ? vxm_refuse_text(table, *column) : VXM_OK;
}

vxm_status vxm_rewind_table(vxm_table_source *table)
{
    table->row = 0;
    return table->file ? vxm_csv_rewind(table->file) : VXM_OK;
}

vxm_status vxm_read_table_row(vxm_table_source *table, const int *columns, int count, double *values, bool *found)
{
    double all[VXM_MAX_COLUMNS];
    memset(values, 0, (size_t)count * sizeof *values);
    if (table->file) {
        VXM_TRY(vxm_csv_next(table->file, columns, count, values, found));
        table->row = table->file->rows.line;
        return vxm_check_cancelled(table->runtime);
    }
    *found = table->row < vxm_node_row_count(table->step);
    if (*found)
        VXM_TRY(vxm_node_row(table->step, table->row++, all));
    for (int i = 0; i < count && *found; i++) {
        values[i] = columns[i] < 0 ? 0 : all[columns[i]];
        if (vxm_holds_text(table, columns[i]) && !isnan(values[i]))
            values[i] =
                (double)vxm_find_word(table->words, table->step->columns->user_cells->words.of[(int64_t)values[i]]);
    }
    return vxm_check_cancelled(table->runtime);
}

vxm_status vxm_check_index(const vxm_table_source *table, int column, double value, double most, const char *whose)
{
    if (value >= 0 && value <= most && value == floor(value))
        return VXM_OK;
    return VXM_FAIL(table->runtime, VXM_ERROR_INPUT,
                    "%s, line %" PRId64 ": %s is %s, but %s must be a whole number from 0 to %.0f", table->name,
                    table->row, table->names[column], isnan(value) ? "empty" : vxm_phrase_of("%.15g", value).text,
                    whose, most);
}
