/* The statements that commands.txt describes. The recursion is bounded by that text. */
#include "workflow/clij/statements.h"

#include "engine/graph/cast.h"
#include "engine/graph/evaluate.h"
#include "ops/measure/statistics.h"
#include "workflow/clij/matrix.h"
#include "workflow/clij/mosaic.h"

#include <math.h>
#include <string.h>

enum { MOST_REPEATS = 100000 };

typedef struct statement {
    vxm_owner *owner;
    vxm_command_scope *scope;
    char *rest; /* that is not yet taken */
} statement;

static char *take(statement *s, const char *ends)
{
    char *word = s->rest + strspn(s->rest, " ");
    s->rest = word + strcspn(word, ends);
    if (*s->rest)
        *s->rest++ = '\0';
    return word;
}

/* A formula in braces becomes its value. */
static vxm_status fill_in_numbers(statement *s)
{
    vxm_text made = {.owner = s->owner};
    vxm_add_text(&made, " %s", take(s, "{"));
    while (*s->rest) {
        double number;
        VXM_TRY(vxm_evaluate_in(s->owner, s->scope, take(s, "}"), &number));
        const size_t plain = strcspn(s->rest, "{");
        vxm_add_text(&made, isnan(number) ? "nan" : "%.17g", number + 0.0);
        vxm_add_text(&made, "%.*s", (int)plain, s->rest);
        s->rest += plain + (s->rest[plain] != '\0');
    }
    s->rest = made.characters;
    return vxm_check_cancelled(s->owner->runtime);
}

/* @NAME stands for the caller's text, and only where text is expected. */
static vxm_status callers_text(statement *s, const char **text)
{
    const char *sign = strchr(*text, '@');
    vxm_named_value *value;
    if (!sign)
        return VXM_OK;
    VXM_TRY(vxm_value_named(s->scope, sign + 1, &value));
    return vxm_own_text(s->owner, (char **)text, "%.*s%s", (int)(sign - *text), *text, value->text);
}

/* Takes the volume over. */
static vxm_status give_name(statement *s, const char *name, vxm_volume *made)
{
    VXM_TRY(vxm_own_volume(s->owner, made));
    return vxm_set_volume(s->scope, name, made);
}

static vxm_status run_let(statement *s)
{
    const char *name = take(s, " ");
    double number;
    take(s, " ");
    VXM_TRY(vxm_evaluate_in(s->owner, s->scope, s->rest, &number));
    return vxm_set_number(s->scope, name, "", number);
}

static vxm_status run_keep(statement *s)
{
    vxm_volume *image;
    VXM_TRY(vxm_volume_named(s->scope, take(s, " "), &image));
    return vxm_is_source(image) ? VXM_OK : vxm_keep(image);
}

/* On the device, but without the sum of floats. The count stays 0 unless all values are finite. */
static vxm_status summarise(statement *s, vxm_volume *image, vxm_totals *totals)
{
    vxm_graph *graph;
    vxm_node *voxel;
    vxm_work waiting = vxm_copy_work; /* a job needs an image or a table to make */
    uint8_t unused;
    VXM_TRY(vxm_volume_named(s->scope, "nothing", &voxel));
    VXM_TRY(vxm_graph_create(image->graph->engine, &graph));
    VXM_TRY(vxm_defer(s->owner, vxm_graph_release, graph));
    VXM_TRY(vxm_graph_take(graph, image));
    VXM_TRY(vxm_add_summary(graph, &(vxm_scope){image, .range = {-INFINITY, INFINITY}}, NULL, &waiting.after));
    VXM_TRY(vxm_add_map(graph, &waiting, (vxm_node *[]){voxel, NULL}, &voxel->info, &graph->result));
    VXM_TRY(vxm_job_read(graph->result, NULL, &unused, VXM_UINT8));
    const vxm_summary *found = vxm_summaries_of(waiting.after);
    if (!found->not_finite)
        *totals = (vxm_totals){
            found->count, 0, found->least + 0.0, found->greatest + 0.0, round(found->mean * (double)found->count),
            found->mean};
    return VXM_OK;
}

static vxm_status find_totals(statement *s, bool with_sum)
{
    const char *name = take(s, " ");
    vxm_volume *image;
    vxm_totals totals = {0};
    VXM_TRY(vxm_volume_named(s->scope, name, &image));
    VXM_TRY(with_sum && vxm_type_is_float(image->info.type) ? VXM_OK : summarise(s, image, &totals));
    if (!totals.count || (with_sum && !(fabs(totals.sum) < 0x1p50))) /* beyond that, the mean is too coarse */
        VXM_TRY(vxm_statistics(image, &totals));
    VXM_TRY(vxm_set_number(s->scope, name, "_min", totals.least));
    VXM_TRY(vxm_set_number(s->scope, name, "_max", totals.greatest));
    VXM_TRY(vxm_set_number(s->scope, name, "_sum", totals.sum));
    return vxm_set_number(s->scope, name, "_mean", totals.mean);
}

static vxm_status run_totals(statement *s)
{
    return find_totals(s, true);
}

static vxm_status run_range(statement *s)
{
    return find_totals(s, false);
}

typedef struct first_row {
    int columns;
    double values[VXM_MAX_COLUMNS];
} first_row;

static int take_row(void *state, const double *values, int64_t rows)
{
    first_row *row = state;
    if (rows)
        memcpy(row->values, values, (size_t)row->columns * sizeof *values);
    return 0;
}

static vxm_status run_row(statement *s)
{
    vxm_volume *table;
    first_row row = {0};
    VXM_TRY(vxm_volume_named(s->scope, take(s, " "), &table));
    const char *const *names = vxm_column_names(table);
    for (; names[row.columns]; row.columns++)
        row.values[row.columns] = NAN;
    VXM_TRY(vxm_read_table(table, take_row, &row));
    for (int i = 0; i < row.columns; i++)
        VXM_TRY(vxm_set_number(s->scope, names[i], "", row.values[i]));
    return VXM_OK;
}

static vxm_status run_fit(statement *s)
{
    const char *name = take(s, " ");
    vxm_volume *from;
    int64_t size[3];
    VXM_TRY(vxm_volume_named(s->scope, take(s, " "), &from));
    for (int axis = 0; axis < 3; axis++) {
        double side;
        VXM_TRY(vxm_evaluate_in(s->owner, s->scope, take(s, ";"), &side));
        if (!(side >= 1 && side <= INT32_MAX))
            return VXM_FAIL(s->owner->runtime, VXM_ERROR_USAGE, "the result would have %g voxels along %c", side,
                            "xyz"[axis]);
        size[axis] = (int64_t)side;
    }
    VXM_TRY(vxm_set_volume(s->scope, name, from));
    return vxm_fit_image(s->owner, s->scope, name, size);
}

static vxm_status run_store(statement *s)
{
    const char *name = take(s, " ");
    vxm_volume *like;
    VXM_TRY(vxm_volume_named(s->scope, take(s, " "), &like));
    return vxm_store_as(s->owner, s->scope, name, like->info.type);
}

static vxm_status run_matrix(statement *s)
{
    const char *name = take(s, " "), *text;
    vxm_volume *image, *made;
    double numbers[12];
    VXM_TRY(vxm_volume_named(s->scope, take(s, " "), &image));
    text = s->rest;
    VXM_TRY(callers_text(s, &text));
    VXM_TRY(vxm_parse_clij_matrix(s->owner->runtime, text, image->info.size, numbers));
    VXM_TRY(vxm_wrap_transform(s->scope->context, "the transform", numbers, &made));
    return give_name(s, name, made);
}

static vxm_status run_blank(statement *s)
{
    const char *name = take(s, " ");
    vxm_volume *image, *made;
    VXM_TRY(vxm_volume_named(s->scope, name, &image));
    VXM_TRY(vxm_blank_mosaic(image, &made));
    return give_name(s, name, made);
}

static vxm_status run_paste(statement *s)
{
    const char *name = take(s, " "), *patch_name = take(s, " ");
    vxm_volume *image, *patch, *made;
    double at[3];
    VXM_TRY(vxm_volume_named(s->scope, name, &image));
    VXM_TRY(vxm_store_as(s->owner, s->scope, patch_name, image->info.type));
    VXM_TRY(vxm_volume_named(s->scope, patch_name, &patch));
    for (int axis = 0; axis < 3; axis++) {
        VXM_TRY(vxm_evaluate_in(s->owner, s->scope, take(s, ";"), &at[axis]));
        if (!(at[axis] > -(double)patch->info.size[axis] && at[axis] < (double)image->info.size[axis]))
            return VXM_OK;
    }
    const int64_t corner[VXM_AXES] = {(int64_t)at[0], (int64_t)at[1], (int64_t)at[2]};
    VXM_TRY(vxm_add_to_mosaic(image, patch, corner, &made));
    if (!made)
        return vxm_assign_steps(
            s->owner, s->scope, name,
            vxm_phrase_of("%s | paste %s at=%.0f,%.0f,%.0f", name, patch_name, at[0], at[1], at[2]).text);
    return give_name(s, name, made);
}

static vxm_status run_refuse(statement *s)
{
    return VXM_FAIL(s->owner->runtime, VXM_ERROR_USAGE, "%s", s->rest);
}

/* NOLINTBEGIN(misc-no-recursion) */

static vxm_status run_do(statement *s)
{
    const char *name = take(s, " "), *given = name;
    vxm_command_cursor cursor;
    vxm_command command;
    VXM_TRY(callers_text(s, &name));
    if (!vxm_find_command(name, &cursor))
        return VXM_FAIL(s->owner->runtime, VXM_ERROR_USAGE, "there is no method '%s'", name + strcspn(given, "@"));
    VXM_TRY(vxm_read_command(s->owner, &cursor, &command));
    command.words = *s->rest ? s->rest : command.words;
    return vxm_run_statements(s->scope, &command);
}

static vxm_status run_text(vxm_command_scope *scope, const char *text);

static vxm_status run_repeated(statement *s, bool is_condition)
{
    double count;
    VXM_TRY(vxm_evaluate_in(s->owner, s->scope, take(s, ":"), &count));
    count = is_condition ? count != 0 : floor(count);
    if (!(count <= MOST_REPEATS))
        return VXM_FAIL(s->owner->runtime, VXM_ERROR_USAGE, "it would take %g steps, but the limit is %d", count,
                        MOST_REPEATS);
    for (int step = 0; step < count; step++) {
        VXM_TRY(is_condition ? VXM_OK : vxm_set_number(s->scope, "step", "", step));
        VXM_TRY(run_text(s->scope, s->rest));
    }
    return VXM_OK;
}

static vxm_status run_statement(statement *s)
{
    static const char *const names[] = {"let",   "keep",  "totals", "row", "fit",   "store", "matrix",
                                        "blank", "paste", "refuse", "do",  "range", NULL};
    static vxm_status (*const runners[])(statement *) = {run_let,   run_keep,   run_totals, run_row,
                                                         run_fit,   run_store,  run_matrix, run_blank,
                                                         run_paste, run_refuse, run_do,     run_range};
    const char *first = take(s, " ");
    if (strcmp(first, "if") == 0 || strcmp(first, "repeat") == 0)
        return run_repeated(s, *first == 'i');
    const bool assigns = *s->rest == '=';
    s->rest += assigns;
    VXM_TRY(fill_in_numbers(s));
    s->rest += strspn(s->rest, " ");
    if (assigns)
        return vxm_assign_steps(s->owner, s->scope, first, s->rest);
    int index;
    VXM_TRY(vxm_parse_choice(s->owner->runtime, "a statement", first, names, &index));
    return runners[index](s);
}

static vxm_status run_text(vxm_command_scope *scope, const char *text)
{
    vxm_owner owner = {.runtime = &scope->context->engine.runtime};
    statement s = {&owner, .scope = scope};
    vxm_status status = vxm_own_text(&owner, &s.rest, "%s", text);
    if (status == VXM_OK)
        status = run_statement(&s);
    vxm_empty(&owner);
    return status;
}

/* $1 becomes the first word, and a line that is indented further is joined to the one before. */
static const char *next_statement(const char *at, const char *words, vxm_text *made)
{
    for (; *at && (*at != '\n' || vxm_starts_with(at, "\n     ")); at++) {
        const size_t plain = strcspn(at, "$\n");
        const char *word = words;
        if (plain) {
            vxm_add_text(made, "%.*s", (int)plain, at);
            at += plain - 1;
        } else if (*at == '$') {
            for (int skipped = *++at - '1'; skipped > 0; skipped--)
                word += strcspn(word, ", ") + 1;
            vxm_add_text(made, "%.*s", (int)strcspn(word, ", "), word);
        }
    }
    return at;
}

vxm_status vxm_run_statements(vxm_command_scope *scope, const vxm_command *command)
{
    vxm_status status = VXM_OK;
    for (const char *at = command->body;
         status == VXM_OK && vxm_starts_with(at, "\n    ") && !vxm_starts_with(at, VXM_HINT_START);) {
        vxm_owner owner = {.runtime = &scope->context->engine.runtime};
        vxm_text text = {.owner = &owner};
        at = next_statement(at + 1, command->words, &text);
        status = vxm_check_cancelled(owner.runtime);
        if (status == VXM_OK)
            status = run_text(scope, text.characters);
        vxm_empty(&owner);
    }
    return status;
}

/* NOLINTEND(misc-no-recursion) */
