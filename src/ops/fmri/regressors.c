/* The columns of a first-level design: events through the haemodynamic response, drift, and the user's own. */
#include "base/elementary.h"
#include "io/text/columns.h"
#include "io/text/dialect.h"
#include "ops/fmri/glm.h"
#include "ops/table/source.h"

#include <inttypes.h>
#include <stdlib.h>

#define RESPONSE_SECONDS 32
#define DERIVATIVE_STEP 0.1 /* s */
enum { STEPS_PER_SECOND = 100, RESPONSE_STEPS = RESPONSE_SECONDS * STEPS_PER_SECOND };

typedef struct design_maker {
    vxm_glm *glm;
    vxm_owner *owner;
    const vxm_args *args;
    double integral[RESPONSE_STEPS + 1]; /* of the response, which ends at 1 */
    vxm_regressors derivatives;
    int64_t late_events;
} design_maker;

/* Finds the column of that name, or adds one of zeros. */
static vxm_status column_of(vxm_owner *owner, vxm_regressors *all, const char *name, double **column)
{
    int index = 0;
    while (index < all->count && strcmp(all->names[index], name) != 0)
        index++;
    if (index == VXM_MOST_GLM_COLUMNS)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "with %s, there are more than the limit of %d regressors of the task, or of one run's nuisance",
                        name, VXM_MOST_GLM_COLUMNS);
    if (index == all->count) {
        VXM_TRY(vxm_own_text(owner, (char **)&all->names[index], "%s", name));
        VXM_NEW(owner, all->columns[index], all->length);
        all->count++;
    }
    *column = all->columns[index];
    return VXM_OK;
}

/* The gamma densities of shape 6 and 16, as SPM has them. */
static void integrate_response(double *integral)
{
    for (int i = 1; i <= RESPONSE_STEPS; i++) {
        const double t = (i - 0.5) / STEPS_PER_SECOND;
        integral[i] = integral[i - 1] + vxm_exp(-t) * (vxm_pow(t, 5) / 120 - vxm_pow(t, 15) / 1307674368000 / 6);
    }
    for (int i = 1; i <= RESPONSE_STEPS; i++)
        integral[i] /= integral[RESPONSE_STEPS];
}

static double integral_at(const design_maker *m, double seconds)
{
    const double at = fmin(fmax(seconds, 0), RESPONSE_SECONDS) * STEPS_PER_SECOND;
    const int whole = VXM_MIN((int)at, RESPONSE_STEPS - 1);
    return m->integral[whole] + (at - whole) * (m->integral[whole + 1] - m->integral[whole]);
}

/* An event without duration weighs as one of a second. */
static double response(const design_maker *m, double since, double duration)
{
    const double span = duration > 0 ? duration : 1.0 / STEPS_PER_SECOND;
    return (integral_at(m, since) - integral_at(m, since - span)) / (duration > 0 ? 1 : span);
}

/* The runs that item `item` of a list of `count` is for: one run, all of one image, or all. */
static vxm_status runs_of_item(const design_maker *m, const char *name, int item, int *first, int *end)
{
    const vxm_glm *glm = m->glm;
    const int count = vxm_arg_of(m->args, name)->count;
    const bool for_all = count == 1 && (glm->image_count == 1 || strcmp(name, "events") != 0);
    if (count != glm->run_count && !for_all)
        return VXM_FAIL(m->owner->runtime, VXM_ERROR_USAGE,
                        "there are %d runs, but --%s has %d file%s. Give one for each run", glm->run_count, name, count,
                        count == 1 ? "" : "s");
    *first = for_all ? 0 : item;
    *end = for_all ? glm->run_count : item + 1;
    return VXM_OK;
}

static vxm_status open_item(const design_maker *m, vxm_owner *owner, const char *name, int item, const char *key,
                            vxm_table_source *table)
{
    const vxm_arg one = vxm_item_of(vxm_arg_of(m->args, name), item);
    vxm_file_source source;
    VXM_TRY(vxm_arg_file(owner, &one, &source));
    *table = (vxm_table_source){owner->runtime, .name = source.path};
    VXM_TRY(vxm_csv_open(owner, source, key, &table->file));
    table->names = table->file->names;
    table->columns = table->file->columns;
    return VXM_OK;
}

static vxm_status add_event(design_maker *m, const char *name, const double event[3], int first, int end)
{
    const vxm_glm_run *run = &m->glm->runs[first];
    double onset = event[0], *column, *derivative;
    while (run + 1 < m->glm->runs + end && onset >= run->nuisance.length * run->tr) {
        onset -= run->nuisance.length * run->tr;
        run++;
    }
    m->late_events += onset >= run->nuisance.length * run->tr + (run->offset < run->tr ? 0 : run->offset);
    VXM_TRY(column_of(m->owner, &m->glm->task, name, &column));
    VXM_TRY(column_of(m->owner, &m->derivatives, name, &derivative));
    for (int t = (int)fmin(fmax(floor((onset - run->offset) / run->tr) - 1, 0), run->nuisance.length);
         t < run->nuisance.length; t++) {
        const double since = t * run->tr + run->offset - onset, now = response(m, since, event[1]);
        if (since > event[1] + RESPONSE_SECONDS + 1)
            break;
        column[run->first + t] += event[2] * now;
        derivative[run->first + t] +=
            event[2] * (now - response(m, since - DERIVATIVE_STEP, event[1])) / DERIVATIVE_STEP;
    }
    return VXM_OK;
}

static vxm_status read_events(design_maker *m, vxm_owner *owner, int item)
{
    vxm_table_source table;
    int columns[3], type, first, end;
    VXM_TRY(runs_of_item(m, "events", item, &first, &end));
    VXM_TRY(open_item(m, owner, "events", item, "onset", &table));
    VXM_TRY(vxm_find_column(&table, "onset", true, &columns[0]));
    VXM_TRY(vxm_find_column(&table, "duration", true, &columns[1]));
    VXM_TRY(vxm_find_column(&table, "modulation", false, &columns[2]));
    VXM_TRY(vxm_find_any_column(&table, vxm_arg_of(m->args, "by")->text, vxm_arg_of(m->args, "by")->given, &type));
    const vxm_rows *rows = &table.file->rows;
    for (;;) {
        double event[3] = {0, 0, 1};
        bool found;
        VXM_TRY(vxm_csv_next(table.file, columns, 3, event, &found));
        if (!found)
            return VXM_OK;
        const char *name = type < 0 ? "event" : vxm_cell(rows, type);
        if (vxm_is_missing_text(name))
            continue;
        event[1] = isnan(event[1]) ? 0 : event[1];
        if (!isfinite(event[0] + event[1] + event[2]) || event[1] < 0)
            return VXM_BAD_ROW(rows, "%s",
                               event[1] < 0 ? "the duration is negative"
                                            : "the onset, the duration or the modulation is missing or not finite");
        VXM_TRY(add_event(m, name, event, first, end));
    }
}

/* `patterns` have commas between them, and may end with a star. */
static bool is_listed(const char *patterns, const char *name)
{
    for (const char *next = patterns; *(next += strspn(next, ", "));) {
        size_t length = strcspn(next, ",");
        const char *after = next + length;
        while (next[length - 1] == ' ')
            length--;
        const bool open = next[length - 1] == '*';
        if (strncmp(next, name, length - open) == 0 && (open || !name[length]))
            return true;
        next = after;
    }
    return false;
}

/* Sets each column that is not wanted to -1. */
static vxm_status choose_columns(const design_maker *m, const vxm_table_source *table, bool confounds, int *columns)
{
    const char *patterns = confounds ? vxm_arg_of(m->args, "confound-columns")->text : NULL;
    if (!patterns && confounds && vxm_find_name("trans_x", table->names) >= 0)
        patterns = "trans_x,trans_y,trans_z,rot_x,rot_y,rot_z";
    for (int i = 0; i < table->columns; i++)
        columns[i] = *table->names[i] && (!patterns || is_listed(patterns, table->names[i])) ? i : -1;
    for (const char *next = patterns; next && *(next += strspn(next, ", ")); next += strcspn(next, ",")) {
        const vxm_phrase one = vxm_phrase_of("%.*s", (int)strcspn(next, ","), next);
        bool found = strchr(one.text, '*');
        for (int i = 0; i < table->columns; i++)
            found |= is_listed(one.text, table->names[i]);
        VXM_TRY(found ? VXM_OK : vxm_refuse_column(table, one.text));
    }
    return VXM_OK;
}

static vxm_status store_row(design_maker *m, const vxm_table_source *table, bool confounds, const char *const *names,
                            const double *values, int time)
{
    vxm_glm_run *run = m->glm->runs;
    while (time >= run->first + run->nuisance.length)
        run++;
    for (int i = 0; i < table->columns; i++) {
        double *column;
        if (!names[i])
            continue;
        if (isinf(values[i]) || (isnan(values[i]) && !(confounds && time < run->first + 2))) /* differences start so */
            return VXM_BAD_ROW(&table->file->rows, "%s is missing or not finite", names[i]);
        VXM_TRY(column_of(m->owner, confounds ? &run->nuisance : &m->glm->task, names[i], &column));
        column[confounds ? time - run->first : time] = isnan(values[i]) ? 0 : values[i];
    }
    return VXM_OK;
}

/* A table with a row for each volume. If it has no header, its first row is taken for one, and so comes from the names.
 */
static vxm_status read_columns(design_maker *m, vxm_owner *owner, const char *input, int item)
{
    const bool confounds = strcmp(input, "confounds") == 0;
    vxm_table_source table;
    const char **names;
    double *values;
    int *columns, first, end, rows = 0;
    bool headless = true, found = true;
    VXM_TRY(runs_of_item(m, input, item, &first, &end));
    VXM_TRY(open_item(m, owner, input, item, NULL, &table));
    VXM_NEW(owner, columns, table.columns);
    VXM_NEW(owner, names, table.columns);
    VXM_NEW(owner, values, table.columns);
    VXM_TRY(choose_columns(m, &table, confounds, columns));
    for (int i = 0; i < table.columns; i++) {
        vxm_number number = {0};
        headless &= columns[i] < 0 || vxm_scan_cell(table.names[i], &number);
        values[i] = number.value;
    }
    for (int i = 0; i < table.columns; i++) {
        if (columns[i] < 0)
            continue;
        VXM_TRY(headless ? vxm_own_text(owner, (char **)&names[i], "%s%d", confounds ? "confound" : "x", i + 1)
                         : vxm_find_any_column(&table, names[i] = table.names[i], true, &columns[i]));
    }
    const int start = m->glm->runs[first].first,
              wanted = m->glm->runs[end - 1].first + m->glm->runs[end - 1].nuisance.length - start;
    for (; found; rows += found) {
        VXM_TRY(headless && !rows ? VXM_OK : vxm_csv_next(table.file, columns, table.columns, values, &found));
        VXM_TRY(found && rows < wanted ? store_row(m, &table, confounds, names, values, start + rows) : VXM_OK);
    }
    if (rows != wanted)
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "%s has %d rows of numbers, but must have one for each of %d volumes", table.name, rows,
                        wanted);
    return VXM_OK;
}

static vxm_status read_all(design_maker *m, const char *input)
{
    for (int item = 0; item < vxm_arg_of(m->args, input)->count; item++) {
        vxm_owner owner = {.runtime = m->owner->runtime};
        const vxm_status status =
            strcmp(input, "events") == 0 ? read_events(m, &owner, item) : read_columns(m, &owner, input, item);
        vxm_empty(&owner);
        VXM_TRY(status);
    }
    return VXM_OK;
}

static vxm_status add_drift(const design_maker *m, vxm_glm_run *run)
{
    const int length = run->nuisance.length, degree = (int)vxm_arg_or(m->args, "polynomial", -1);
    const double period = vxm_arg_or(m->args, "high-pass", 0);
    const int count = degree >= 0 ? degree : period > 0 ? (int)fmin(2 * length * run->tr / period, length) : 0;
    for (int k = 0; k <= count; k++) {
        double *column;
        VXM_TRY(column_of(m->owner, &run->nuisance, k ? vxm_phrase_of("drift %d", k).text : "constant term", &column));
        for (int t = 0; t < length; t++)
            column[t] = !k            ? 1
                        : degree >= 0 ? vxm_pow(2 * (t + 0.5) / length - 1, k)
                                      : vxm_cos(M_PI * k * (t + 0.5) / length);
    }
    return VXM_OK;
}

/* Each is made orthogonal to its condition, whose estimate then keeps its meaning. */
static vxm_status add_derivatives(design_maker *m)
{
    vxm_regressors *task = &m->glm->task;
    for (int i = 0; i < m->derivatives.count; i++) {
        double *own, *column, *derivative = m->derivatives.columns[i];
        VXM_TRY(column_of(m->owner, task, m->derivatives.names[i], &own));
        VXM_TRY(column_of(m->owner, task, vxm_phrase_of("%s_derivative", m->derivatives.names[i]).text, &column));
        const double along = vxm_dot(task->length, own, derivative) / fmax(vxm_dot(task->length, own, own), 1e-300);
        for (int t = 0; t < task->length; t++)
            column[t] = derivative[t] - along * own[t];
    }
    return VXM_OK;
}

/* Conditions go by their names, so that the order of a file's rows does not matter. */
static vxm_status sort_conditions(vxm_runtime *runtime, vxm_regressors *task)
{
    for (int i = 1; i < task->count; i++)
        for (int j = i; j > 0 && strcasecmp(task->names[j - 1], task->names[j]) >= 0; j--) {
            const char *name = task->names[j];
            double *column = task->columns[j];
            if (strcasecmp(task->names[j - 1], name) == 0)
                return VXM_FAIL(
                    runtime, VXM_ERROR_INPUT,
                    "the events have both '%s' and '%s', which differ only by case. Spell them alike, or rename one",
                    task->names[j - 1], name);
            task->names[j] = task->names[j - 1];
            task->columns[j] = task->columns[j - 1];
            task->names[j - 1] = name;
            task->columns[j - 1] = column;
        }
    return VXM_OK;
}

vxm_status vxm_make_regressors(vxm_glm *glm, const vxm_args *args)
{
    vxm_runtime *runtime = glm->graph->runtime;
    design_maker *m;
    VXM_NEW(&glm->graph->owner, m, 1);
    *m = (design_maker){glm, &glm->graph->owner, args, .derivatives.length = glm->task.length};
    integrate_response(m->integral);
    VXM_TRY(read_all(m, "events"));
    VXM_TRY(sort_conditions(runtime, &glm->task));
    VXM_TRY(sort_conditions(runtime, &m->derivatives));
    if (m->late_events)
        VXM_WARN(runtime,
                 "%" PRId64 " events start after their run has ended. Onsets must be in seconds, and %g s is taken "
                 "as the time between volumes",
                 m->late_events, glm->runs->tr);
    VXM_TRY(read_all(m, "design"));
    glm->conditions = glm->task.count;
    VXM_TRY(vxm_arg_choice(args, "derivatives") ? add_derivatives(m) : VXM_OK);
    for (int run = 0; run < glm->run_count; run++)
        VXM_TRY(add_drift(m, &glm->runs[run]));
    return read_all(m, "confounds");
}
