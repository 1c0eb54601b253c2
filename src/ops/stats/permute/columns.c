/* Matching the columns of contrasts to the design's, and those of F-tests to the contrasts, by their names. Also
 * the numbering of rows and columns that pandas and R leave in a table. */
#include "ops/stats/permute/permute.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static const char *name_at(const vxm_names *names, int index)
{
    return names->names[index] ? names->names[index] : "";
}

static bool has_names(char *const *names, int count)
{
    bool any = false;
    for (int i = 0; i < count && names; i++)
        any |= names[i] && *names[i];
    return any;
}

static bool are_in_step(const vxm_design *table, const vxm_names *wanted)
{
    bool same = table->columns == wanted->count;
    for (int i = 0; i < table->columns && same; i++)
        same = strcmp(table->column_names[i], name_at(wanted, i)) == 0;
    return same;
}

/* Returns how many match. Case counts only where it tells names apart. */
static int find_name(const vxm_names *wanted, const char *name, int *index)
{
    int matches = 0;
    for (int exact = 1; exact >= 0 && !matches && *name; exact--) {
        for (int i = 0; i < wanted->count; i++) {
            if ((exact ? strcmp : strcasecmp)(name, name_at(wanted, i)) == 0) {
                *index = i;
                matches++;
            }
        }
    }
    return matches;
}

static vxm_status refuse_name(vxm_runtime *runtime, const vxm_design *table, int column, const vxm_names *wanted,
                              int matches)
{
    vxm_phrase list = {{0}};
    for (int i = 0; i < wanted->count; i++)
        vxm_append(list.text, sizeof list.text, "%s'%s'", i ? ", " : "", name_at(wanted, i));
    return VXM_FAIL(runtime, VXM_ERROR_INPUT,
                    "column %d of %s is '%s', but %s has %s %s of that name. Use the names %s; or leave the names out, "
                    "to match by position",
                    column + 1, table->path, table->column_names[column], wanted->path,
                    matches ? "more than one" : "no", wanted->noun, list.text);
}

static void warn_of_positions(vxm_runtime *runtime, const vxm_design *table, const vxm_names *wanted)
{
    vxm_phrase list = {{0}};
    for (int i = 0; i < table->columns; i++)
        vxm_append(list.text, sizeof list.text, "%s'%s' is %s %d", i ? ", " : "", table->column_names[i], wanted->noun,
                   i + 1);
    VXM_WARN(runtime, "the %ss of %s have no names, so those in %s go by position: %s. Check that order", wanted->noun,
             wanted->path, table->path, list.text);
}

static void tell_of_unnamed(vxm_runtime *runtime, const vxm_design *table, const vxm_names *wanted, const bool *taken)
{
    vxm_phrase list = {{0}};
    for (int i = 0; i < wanted->count; i++) {
        if (!taken[i])
            vxm_append(list.text, sizeof list.text, "%s'%s'", *list.text ? ", " : "", name_at(wanted, i));
    }
    if (*list.text)
        vxm_notify(runtime, VXM_NOTE, "%s gives weight 0 to the %ss that it does not name: %s", table->path,
                   wanted->noun, list.text);
}

vxm_status vxm_match_columns(vxm_owner *owner, vxm_design *table, const vxm_names *wanted, bool by_name, bool *moved)
{
    double *values;
    bool *taken;
    if (by_name && !has_names(wanted->names, wanted->count))
        return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT,
                        "%s gives its weights by name, but the %ss of %s have no names. Name them, or give the weights "
                        "as a list of numbers",
                        table->path, wanted->noun, wanted->path);
    if (!has_names(table->column_names, table->columns))
        return VXM_OK;
    if (!has_names(wanted->names, wanted->count)) {
        if (table->columns == wanted->count && wanted->count > 1)
            warn_of_positions(owner->runtime, table, wanted);
        return VXM_OK;
    }
    if (are_in_step(table, wanted))
        return VXM_OK;
    VXM_NEW(owner, values, (int64_t)table->rows * wanted->count);
    VXM_NEW(owner, taken, wanted->count);
    for (int column = 0; column < table->columns; column++) {
        int index = 0;
        const int matches = find_name(wanted, table->column_names[column], &index);
        if (matches != 1)
            return refuse_name(owner->runtime, table, column, wanted, matches);
        if (taken[index])
            return VXM_FAIL(owner->runtime, VXM_ERROR_INPUT, "%s has two columns for '%s'. Keep one", table->path,
                            name_at(wanted, index));
        taken[index] = true;
        *moved |= index != column;
        for (int64_t row = 0; row < table->rows; row++)
            values[row * wanted->count + index] = vxm_design_row(table, row)[column];
    }
    tell_of_unnamed(owner->runtime, table, wanted, taken);
    table->values = values;
    table->columns = wanted->count;
    table->column_names = NULL;
    return VXM_OK;
}

/* ---- Numbering ---- */

typedef struct numbering {
    bool whole, distinct;
    bool complete; /* each of 0 to n - 1, or of 1 to n */
} numbering;

static vxm_status find_numbering(vxm_runtime *runtime, const vxm_design *design, int column, int *labels,
                                 numbering *found)
{
    double least = INFINITY, most = -INFINITY;
    *found = (numbering){.whole = true};
    for (int row = 0; row < design->rows; row++) {
        const double value = vxm_design_row(design, row)[column];
        found->whole &= value >= 0 && value == floor(value);
        least = fmin(least, value);
        most = fmax(most, value);
        labels[row] = 0;
    }
    if (!found->whole || design->rows < 3)
        return VXM_OK;
    VXM_TRY(vxm_split_labels(runtime, design->rows, design->values + column, design->columns, 0, labels));
    found->distinct = true;
    for (int row = 0; row < design->rows; row++)
        found->distinct &= labels[row] == row;
    found->complete = found->distinct && least <= 1 && most - least == design->rows - 1;
    return VXM_OK;
}

bool vxm_is_called_identifier(const char *name)
{
    static const char *const words[] = {"index",       "level0",        "row",    "id",        "sub",
                                        "subj",        "subid",         "subjid", "subject",   "subjectid",
                                        "participant", "participantid", "eid",    "patientid", NULL};
    char letters[16] = "";
    for (size_t length = 0; *name && length < sizeof letters - 1; name++) {
        if (!strchr(" ._-", *name))
            letters[length++] = *name;
    }
    return vxm_find_name(letters, words) >= 0;
}

static void remove_column(vxm_design *design, int column)
{
    double *next = design->values;
    for (int64_t i = 0; i < (int64_t)design->rows * design->columns; i++) {
        if (i % design->columns != column)
            *next++ = design->values[i];
    }
    design->columns--;
    for (int i = column; i < design->columns; i++)
        design->column_names[i] = design->column_names[i + 1];
}

/* R calls an unnamed column X when it reads a table. */
static vxm_status settle_column(vxm_analysis *a, int column, int *labels)
{
    vxm_design *design = &a->design;
    const char *name = design->column_names[column];
    const bool identifier = vxm_is_called_identifier(name), from_r = strcmp(name, "X") == 0;
    numbering found;
    if (!*name)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s has a column without a name, which %s cannot weigh. Name it, or delete it", design->path,
                        a->contrasts.path);
    VXM_TRY(find_numbering(a->runtime, design, column, labels, &found));
    if (design->columns > 1 && ((identifier && found.distinct) || (from_r && found.complete))) {
        vxm_notify(a->runtime, VXM_NOTE, "the column '%s' of %s only numbers the subjects, so it is left out", name,
                   design->path);
        remove_column(design, column);
    } else if (found.complete || (identifier && found.whole) || (from_r && found.distinct)) {
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "the column '%s' of %s may only number the subjects, and %s does not name it. Delete it; or "
                        "to fit it as a covariate, give it a weight of 0",
                        name, design->path, a->contrasts.path);
    }
    return VXM_OK;
}

vxm_status vxm_drop_index_columns(vxm_analysis *a)
{
    const vxm_design *design = &a->design, *contrasts = &a->contrasts;
    const vxm_names columns = {.names = design->column_names, .count = design->columns};
    bool *named;
    int *labels;
    if (!has_names(contrasts->column_names, contrasts->columns) || !has_names(columns.names, columns.count) ||
        are_in_step(contrasts, &columns))
        return VXM_OK;
    VXM_NEW(&a->owner, named, columns.count);
    VXM_NEW(&a->owner, labels, design->rows);
    for (int i = 0; i < contrasts->columns; i++) {
        int index = 0;
        const int matches = find_name(&columns, contrasts->column_names[i], &index);
        if (matches != 1) /* vxm_match_columns refuses it */
            return VXM_OK;
        named[index] = true;
    }
    for (int column = columns.count - 1; column >= 0; column--) {
        if (!named[column])
            VXM_TRY(settle_column(a, column, labels));
    }
    return VXM_OK;
}

/* 0, 1 is a common contrast, and so is in doubt only beside a design that has such a header. */
vxm_status vxm_settle_numbered_header(const vxm_analysis *a, vxm_design *tests)
{
    if (!tests->counts_columns)
        return VXM_OK;
    if (tests->writes_point_zero || tests->columns == 1)
        vxm_drop_numbered_header(a->runtime, tests);
    else if (tests->columns > 2 || a->numbered_design)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s, line %d: this row counts from 0, so it may be pandas' header or a test. Delete it, as "
                        "header=False does; or if it is a test, write its 0 as 0.0",
                        tests->path, tests->lines[0]);
    return VXM_OK;
}
