/* Telling the three layouts apart, and what they share. */
#include "io/text/design/layouts.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define LARGEST_NUMBER 1e100 /* squares and their sums then stay finite */

vxm_status vxm_allocate_design(vxm_owner *owner, vxm_design *design)
{
    VXM_NEW(owner, design->values, (int64_t)design->rows * design->columns);
    VXM_NEW(owner, design->lines, design->rows);
    return VXM_OK;
}

vxm_status vxm_design_number(vxm_rows *rows, int column, const char *advice, double *value)
{
    const char *cell = vxm_cell(rows, column);
    bool found;
    VXM_TRY(vxm_cell_number(rows, column, value, &found));
    if (!found)
        return VXM_BAD_ROW(rows, "column %d %s", column + 1, vxm_why_no_number(cell, advice).text);
    if (fabs(*value) > LARGEST_NUMBER)
        return VXM_BAD_ROW(rows, "column %d is %s, but the limit is %g", column + 1, cell, LARGEST_NUMBER);
    return VXM_OK;
}

static bool starts_with(const char *line, const char *word)
{
    return strncasecmp(line + strspn(line, " \t"), word, strlen(word)) == 0;
}

static vxm_status read_design(vxm_owner *owner, vxm_owner *passing, vxm_file_source source, const char *text_column,
                              vxm_design *design)
{
    static const vxm_text_kind kind = {"a table", 256 * VXM_MIB, VXM_ERROR_INPUT};
    vxm_rows rows;
    vxm_lines *lines = &rows.lines;
    VXM_TRY(vxm_open_rows(passing, source, &kind, &rows));
    for (;;) {
        VXM_TRY(vxm_next_line(lines));
        if (!lines->text)
            return vxm_read_design_table(owner, passing, &rows, text_column, design);
        if (starts_with(lines->text, "/NumWaves") || (starts_with(lines->text, "/Matrix") && !strchr(lines->text, '.')))
            return vxm_read_sized_design(owner, &rows, true, design);
        if (starts_with(lines->text, "NumRegressors"))
            return vxm_read_sized_design(owner, &rows, false, design);
    }
}

vxm_status vxm_design_read(vxm_owner *owner, vxm_file_source source, const char *text_column, vxm_design *design)
{
    vxm_owner passing = {.runtime = owner->runtime};
    *design = (vxm_design){.path = source.path};
    const vxm_status status = read_design(owner, &passing, source, text_column, design);
    vxm_empty(&passing);
    return status;
}

void vxm_drop_numbered_header(vxm_runtime *runtime, vxm_design *design)
{
    vxm_notify(runtime, VXM_NOTE, "line %d of %s only numbers the columns, so it is left out", design->lines[0],
               design->path);
    design->values += design->columns;
    design->lines++;
    design->rows--;
    design->counts_columns = false;
}
