/* The node of a table step, its columns, and the lists that its options hold. */
#include "ops/table/step.h"

#include "engine/graph/cast.h"
#include "ops/geometry/rearrange.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"

vxm_status vxm_open_step_input(vxm_table_step *step, int index, const vxm_arg *arg)
{
    vxm_table_source *table = &step->inputs[index];
    VXM_TRY(vxm_open_table(step->graph, arg, NULL, table));
    step->cells.words.owner = &step->graph->owner;
    table->words = &step->cells.words;
    const vxm_user_cells *given = table->step ? table->step->columns->user_cells : NULL;
    if (table->file || given)
        step->columns.user_cells = &step->cells;
    for (int64_t i = 0; given && i < given->words.count; i++)
        VXM_TRY(vxm_add_word(&step->cells.words, table->name, given->words.of[i]));
    return table->file ? vxm_csv_find_text(table->file, &step->cells.words) : VXM_OK;
}

vxm_status vxm_add_column(vxm_table_step *step, const char *format, ...)
{
    vxm_runtime *runtime = step->graph->runtime;
    vxm_phrase name;
    va_list values;
    va_start(values, format);
    vsnprintf(name.text, sizeof name.text, format, values);
    va_end(values);
    if (step->count == VXM_MAX_COLUMNS)
        return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                        "the table would have more than the limit of %d columns. Leave some out with query",
                        VXM_MAX_COLUMNS);
    for (int i = 0; i < step->count; i++) {
        if (strcmp(step->names[i], name.text) == 0)
            return VXM_FAIL(runtime, VXM_ERROR_USAGE,
                            "the table would have two columns called '%s'. Rename or drop one", name.text);
    }
    return vxm_own_text(&step->graph->owner, (char **)&step->names[step->count++], "%s", name.text);
}

void vxm_copy_column_type(vxm_table_step *step, const vxm_table_source *table, int column)
{
    step->cells.is_text[step->count - 1] = vxm_holds_text(table, column);
    for (int axis = 0; axis < 2; axis++) {
        if (strcmp(step->names[step->count - 1], axis ? "c" : "t") == 0)
            step->cells.not_frames[axis] = vxm_counts_no_frames(table, axis);
    }
}

int vxm_place_of_name(const char *name, const char *const *names)
{
    for (int i = 0; names[i]; i++) {
        if (strcmp(names[i], name) == 0)
            return i;
    }
    return -1;
}

vxm_status vxm_find_frame_columns(const vxm_table_source *table, int columns[2])
{
    for (int axis = 0; axis < 2; axis++) {
        const char *name = axis ? "c" : "t";
        columns[axis] = vxm_place_of_name(name, table->names);
        VXM_TRY(columns[axis] < 0 ? VXM_OK : vxm_find_any_column(table, name, true, &columns[axis]));
        columns[axis] = vxm_holds_text(table, columns[axis]) || vxm_counts_no_frames(table, axis) ? -1 : columns[axis];
    }
    return VXM_OK;
}

/* ImageJ, R and pandas number the rows in a column without a name. */
vxm_status vxm_pass_columns(vxm_table_step *step, const vxm_table_source *table, int *columns)
{
    for (int i = 0; i < table->columns; i++) {
        if (!*table->names[i])
            continue;
        VXM_TRY(vxm_add_column(step, "%s", table->names[i]));
        vxm_copy_column_type(step, table, i);
        *columns++ = i;
    }
    return VXM_OK;
}

vxm_status vxm_put_row(const vxm_table_step *step, const double *values)
{
    return vxm_table_append(vxm_node_rows(step->node), 1, values);
}

static void row_values(const vxm_node *node, const void *row, double *values)
{
    memcpy(values, row, (size_t)node->work.rows.bytes);
}

static vxm_status run_step(vxm_node *node)
{
    vxm_table_step *step = node->work.state;
    vxm_owner owner = {.runtime = node->graph->runtime};
    step->node = node; /* a deferred node may have taken its place */
    for (int i = 0; i < 2 && step->inputs[i].names; i++)
        VXM_TRY(vxm_rewind_table(&step->inputs[i]));
    const vxm_status status = step->run(step, &owner);
    vxm_empty(&owner);
    return status;
}

/* The rows come batch by batch and part by part only if the first input's do. */
static vxm_info frames_of(vxm_table_step *step)
{
    vxm_info info = {.size = {1, 1, 1, 1, 1}};
    for (int axis = VXM_C; axis <= VXM_T; axis++) {
        const vxm_node *first = step->inputs[0].step, *second = step->inputs[1].step;
        const int64_t own = first ? first->info.size[axis] : 1, other = second ? second->info.size[axis] : 1;
        const bool kept = vxm_place_of_name(axis == VXM_C ? "c" : "t", step->names) >= 0;
        info.size[axis] = kept ? VXM_MAX(own, other) : 1;
        step->mixes_frames |= (other != 1 && other != own) || (!kept && own > 1);
    }
    return info;
}

/* A node waits for one table, so the step's stand-in for an image waits for the second. */
vxm_status vxm_add_table_step(vxm_table_step *step, vxm_node **result)
{
    vxm_graph *graph = step->graph;
    const vxm_info info = frames_of(step);
    vxm_work waiting = vxm_copy_work, work = vxm_copy_work;
    vxm_node *nothing;
    if (!step->count)
        return VXM_FAIL(graph->runtime, VXM_ERROR_USAGE, "the table would have no column");
    VXM_TRY(vxm_blank(graph, &info, &nothing));
    waiting.name = work.name = graph->operation;
    waiting.after = step->inputs[1].step;
    if (waiting.after)
        VXM_TRY(vxm_add_map(graph, &waiting, (vxm_node *[]){nothing, NULL}, &info, &nothing));
    work.state = step;
    work.formula = (vxm_formula){0};
    work.after = step->inputs[0].step;
    work.schedule.no_tiles = true;
    work.rows = (vxm_row_work){step->count * (int)sizeof(double), .end = run_step, .any_number = true};
    work.schedule.series = work.schedule.all_channels = step->mixes_frames;
    VXM_TRY(vxm_add_reduction(graph, &work, (vxm_node *[]){nothing, NULL}, &step->node));
    vxm_sort_words(&step->cells.words);
    step->columns = (vxm_columns){step->names, row_values, step->columns.user_cells};
    vxm_set_columns(step->node, &step->columns);
    *result = step->node;
    return VXM_OK;
}

static char *trimmed(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

vxm_status vxm_split_items(vxm_owner *owner, const char *option, const char *text, const char *separators,
                           vxm_items *items)
{
    char *item;
    items->count = 0;
    VXM_TRY(vxm_own_text(owner, &item, "%s", text ? text : ""));
    for (bool more = true; more;) {
        char *end = item;
        for (int depth = 0; *end && (depth > 0 || !strchr(separators, *end)); end++) {
            const char closing = (char)(*end == '[' ? ']' : *end);
            end = strchr("['\"", *end) && strchr(end + 1, closing) ? strchr(end + 1, closing) : end;
            depth += (*end == '(') - (*end == ')');
        }
        more = *end;
        *end = '\0';
        item = trimmed(item);
        if (*item && items->count == VXM_MAX_COLUMNS)
            return VXM_FAIL(owner->runtime, VXM_ERROR_USAGE, "--%s has more than the limit of %d items", option,
                            VXM_MAX_COLUMNS);
        if (*item)
            items->of[items->count++] = item;
        item = end + 1;
    }
    return VXM_OK;
}

char *vxm_bare_name(char *name)
{
    name = trimmed(name);
    const size_t length = strlen(name);
    if (length < 2 || *name != '[' || name[length - 1] != ']')
        return name;
    name[length - 1] = '\0';
    return name + 1;
}

char *vxm_take_name(char **item)
{
    char *name = *item, *sign = strchr(name + (*name == '[' ? strcspn(name, "]") : 0), '=');
    if (!sign || sign == name || sign[1] == '=' || strchr("<>!", sign[-1]))
        return NULL;
    *sign = '\0';
    *item = trimmed(sign + 1);
    return vxm_bare_name(name);
}
