/* Reads a matrix as editors, spreadsheets, NumPy and MATLAB save one. */
#include "ops/geometry/matrix.h"

#include "io/text/dialect.h"

#include <math.h>
#include <string.h>

#define SHAPE "A transform is four lines of four numbers; # starts a comment"

/* Leaves of a line of source code only its numbers and what separates them. */
static void strip_code(char *line)
{
    char *end = line + strcspn(line, "#%");
    if (*end == '#' && !vxm_starts_comment(end))
        end += strlen(end);
    *end = '\0';
    end = strstr(line, "//") ? strstr(line, "//") : end;
    while (end > line && strchr(" \t,;]", end[-1]))
        end--;
    *end = '\0';
    while ((line = strpbrk(line, "[]'")))
        *line = ' ';
}

static vxm_status read_row(vxm_rows *rows, double row[4])
{
    int count = 0;
    for (int i = 0; i < rows->count; i++) {
        const char *cell = vxm_cell(rows, i);
        double *value = &row[count % 4];
        bool found;
        if (!*cell)
            continue;
        VXM_TRY(vxm_cell_number(rows, i, value, &found));
        if (!found)
            return VXM_BAD_ROW(rows, "column %d %s", i + 1, vxm_why_no_number(cell, SHAPE).text);
        if (!isfinite(*value))
            return VXM_BAD_ROW(rows, "'%.40s' is not a finite number. " SHAPE, cell);
        count++;
    }
    if (count != 4)
        return VXM_BAD_ROW(rows, "it has %d number%s. " SHAPE, count, count == 1 ? "" : "s");
    return VXM_OK;
}

static bool is_last_row(const double row[4])
{
    return fabs(row[0]) + fabs(row[1]) + fabs(row[2]) + fabs(row[3] - 1) <= 1e-6;
}

static vxm_status take_row(vxm_rows *rows, int index, vxm_affine *matrix)
{
    double row[4] = {0};
    VXM_TRY(read_row(rows, row));
    if (index == 4)
        return VXM_BAD_ROW(rows, "%s", "it is a fifth row. " SHAPE);
    if (index == 3 && !is_last_row(row))
        return VXM_BAD_ROW(
            rows, "the last row is %g %g %g %g, but must be 0 0 0 1. If it holds the shift, transpose the matrix",
            row[0], row[1], row[2], row[3]);
    if (index < 3)
        memcpy(matrix->m[index], row, sizeof row);
    return VXM_OK;
}

vxm_status vxm_load_matrix(vxm_owner *owner, const char *path, vxm_affine *matrix)
{
    static const vxm_text_kind kind = {"a transform", 64 * VXM_KIB, VXM_ERROR_INPUT};
    vxm_runtime *runtime = owner->runtime;
    vxm_rows rows;
    int count = 0;
    VXM_TRY(vxm_open_rows(owner, VXM_ON_PATH(path), &kind, &rows));
    rows.tidy = strip_code;
    VXM_TRY(vxm_find_dialect(&rows, VXM_ANY_SEPARATOR, NULL));
    if (!rows.decimal_mark) /* a shift of 2.125 is far likelier than one of 2125 */
        rows.decimal_mark = '.';
    for (;; count++) {
        VXM_TRY(vxm_next_row(&rows));
        if (!rows.count)
            break;
        VXM_TRY(take_row(&rows, count, matrix));
    }
    if (count < 3)
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s has %d row%s of numbers. " SHAPE, path, count,
                        count == 1 ? "" : "s");
    if (count == 3 && is_last_row(matrix->m[2]))
        return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s has only two rows before 0 0 0 1, so one is missing. " SHAPE,
                        path);
    return VXM_OK;
}
