/* Matching the columns of contrasts to the design's, and those of F-tests to the contrasts, by their names. */
#include "api/permute/permute.h"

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

static vxm_status refuse_name(vxm_host *host, const vxm_design *table, int column, const vxm_names *wanted, int matches)
{
    vxm_phrase list = {{0}};
    for (int i = 0; i < wanted->count; i++)
        vxm_append(list.text, sizeof list.text, "%s'%s'", i ? ", " : "", name_at(wanted, i));
    return VXM_FAIL(host, VXM_ERROR_INPUT,
                    "column %d of %s is '%s', but %s has %s %s of that name. Use the names %s; or leave the names out, "
                    "to match by position",
                    column + 1, table->path, table->column_names[column], wanted->path,
                    matches ? "more than one" : "no", wanted->noun, list.text);
}

vxm_status vxm_match_columns(vxm_owner *owner, vxm_design *table, const vxm_names *wanted, bool by_name, bool *moved)
{
    double *values;
    bool *taken;
    if (by_name && !has_names(wanted->names, wanted->count))
        return VXM_FAIL(owner->host, VXM_ERROR_INPUT,
                        "%s gives its weights by name, but the %ss of %s have no names. Name them, or give the weights "
                        "as a list of numbers",
                        table->path, wanted->noun, wanted->path);
    if (!has_names(table->column_names, table->columns) || !has_names(wanted->names, wanted->count) ||
        are_in_step(table, wanted))
        return VXM_OK;
    VXM_NEW(owner, values, (int64_t)table->rows * wanted->count);
    VXM_NEW(owner, taken, wanted->count);
    for (int column = 0; column < table->columns; column++) {
        int index = 0;
        const int matches = find_name(wanted, table->column_names[column], &index);
        if (matches != 1)
            return refuse_name(owner->host, table, column, wanted, matches);
        if (taken[index])
            return VXM_FAIL(owner->host, VXM_ERROR_INPUT, "%s has two columns for '%s'. Keep one", table->path,
                            name_at(wanted, index));
        taken[index] = true;
        *moved |= index != column;
        for (int64_t row = 0; row < table->rows; row++)
            values[row * wanted->count + index] = vxm_design_row(table, row)[column];
    }
    table->values = values;
    table->columns = wanted->count;
    table->column_names = NULL;
    return VXM_OK;
}
