/* Reads a matrix as editors, spreadsheets, NumPy and MATLAB save one. */
#include "ops/geometry/matrix.h"

#include "base/file.h"
#include "base/os.h"

#include <math.h>
#include <string.h>

enum { LARGEST_FILE = 1 << 16 };
#define SEPARATORS " \t,;[]\"'"
#define COMMENTS "#%"
#define LINE_ENDS "\r\n"
#define SHAPE "A transform is four lines of four numbers, with decimal points; # starts a comment"

/* Reads up to the line's end or its comment. */
static vxm_status parse_row(vxm_host *host, const char *at, double row[4], int *count)
{
    for (*count = 0;; ++*count) {
        at += strspn(at, SEPARATORS);
        const int length = (int)strcspn(at, SEPARATORS COMMENTS LINE_ENDS);
        if (length == 0 || strncmp(at, "//", 2) == 0)
            break;
        const char *end;
        const double value = vxm_os_parse_number(at, &end);
        if (end != at + length || !isfinite(value))
            return VXM_FAIL(host, VXM_ERROR_INPUT, "'%.*s' is not a finite number. " SHAPE, VXM_MIN(length, 40), at);
        row[*count % 4] = value;
        at = end;
    }
    if (*count != 0 && *count != 4)
        return VXM_FAIL(host, VXM_ERROR_INPUT, "it has %d number%s. " SHAPE, *count, *count == 1 ? "" : "s");
    return VXM_OK;
}

static bool is_last_row(const double row[4])
{
    return fabs(row[0]) + fabs(row[1]) + fabs(row[2]) + fabs(row[3] - 1) <= 1e-6;
}

static vxm_status take_line(vxm_host *host, const char *at, vxm_affine *matrix, int *rows)
{
    double row[4] = {0};
    int count;
    VXM_TRY(parse_row(host, at, row, &count));
    if (count == 0)
        return VXM_OK;
    if (*rows == 4)
        return VXM_FAIL(host, VXM_ERROR_INPUT, "it is a fifth row. " SHAPE);
    if (*rows == 3 && !is_last_row(row))
        return VXM_FAIL(host, VXM_ERROR_INPUT,
                        "the last row is %g %g %g %g, but must be 0 0 0 1. If it holds the shift, transpose the matrix",
                        row[0], row[1], row[2], row[3]);
    if (*rows < 3)
        memcpy(matrix->m[*rows], row, sizeof row);
    ++*rows;
    return VXM_OK;
}

vxm_status vxm_read_matrix(vxm_owner *owner, const char *path, vxm_affine *matrix)
{
    vxm_host *host = owner->host;
    vxm_file *file;
    char *text;
    VXM_TRY(vxm_file_open(owner, path, &file));
    if (file->size > LARGEST_FILE)
        return VXM_FAIL(host, VXM_ERROR_INPUT, "%s holds %s, past the limit of 64 KiB. " SHAPE, path,
                        vxm_bytes_text((double)file->size).text);
    VXM_NEW(owner, text, file->size + 1);
    VXM_TRY(vxm_file_read(file, 0, file->size, text));
    if ((int64_t)strlen(text) < file->size)
        return VXM_FAIL(host, VXM_ERROR_INPUT, "%s is binary or UTF-16. Save the matrix as plain text, in UTF-8", path);
    const char *at = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    int rows = 0;
    for (int line = 1; *at; line++) {
        if (take_line(host, at, matrix, &rows) != VXM_OK)
            return vxm_prefix_error(host, "%s, line %d: ", path, line);
        at += strcspn(at, LINE_ENDS);
        at += strncmp(at, "\r\n", 2) == 0 ? 2 : *at != '\0';
    }
    if (rows < 3)
        return VXM_FAIL(host, VXM_ERROR_INPUT, "%s has %d row%s of numbers. " SHAPE, path, rows, rows == 1 ? "" : "s");
    if (rows == 3 && is_last_row(matrix->m[2]))
        return VXM_FAIL(host, VXM_ERROR_INPUT, "%s has only two rows before 0 0 0 1, so one is missing. " SHAPE, path);
    return VXM_OK;
}
