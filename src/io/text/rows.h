/* A text file as rows of cells, with quotes as in RFC 4180. It streams, so a file may be of any size. */
#ifndef VXM_IO_TEXT_ROWS_H
#define VXM_IO_TEXT_ROWS_H

#include "io/text/decode.h"

#include <inttypes.h>

/* Belongs to its owner, and keeps the file open. */
typedef struct vxm_rows {
    vxm_lines lines;
    char separator;           /* a blank stands for any run of blanks and tabs */
    void (*tidy)(char *line); /* may change or shorten each line before it is cut; or NULL */

    int64_t line;  /* where the current row begins */
    int count;     /* of its cells up to the last that is not empty; 0 after the last row */
    int all_cells; /* with the empty ones at its end */
    bool comment;  /* it starts with #, sep= or ``` */
    bool unclosed; /* it has a quote that does not end; only vxm_cut_row leaves this set */
    char *text;    /* of the cells, each at its `starts` */
    int32_t *starts;

    /* For io/text/dialect.h */
    char decimal_mark; /* 0 if nothing shows it */
    int64_t point_line, comma_line;

    struct vxm_tokeniser *tokeniser;
} vxm_rows;

#define VXM_BAD_LINE(rows, line, format, ...)                                                                          \
    VXM_FAIL((rows)->lines.runtime, VXM_ERROR_INPUT, "%s, line %" PRId64 ": " format, (rows)->lines.path,              \
             (int64_t)(line), __VA_ARGS__)
#define VXM_BAD_ROW(rows, format, ...) VXM_BAD_LINE(rows, (rows)->line, format, __VA_ARGS__)

/* Cells are between blanks until `separator` is set, as vxm_find_dialect does. */
vxm_status vxm_open_rows(vxm_owner *owner, vxm_file_source source, const vxm_text_kind *kind, vxm_rows *rows);
void vxm_rewind_rows(vxm_rows *rows);

/* Each goes to the next row that has anything in it. The first passes over comments, and the last leaves an open quote
 * to the caller. */
vxm_status vxm_next_row(vxm_rows *rows);
vxm_status vxm_next_row_or_comment(vxm_rows *rows);
vxm_status vxm_cut_row(vxm_rows *rows);

/* Without quotes and outer blanks. Empty past the row's end. */
static inline const char *vxm_cell(const vxm_rows *rows, int column)
{
    return column < rows->count ? rows->text + rows->starts[column] : "";
}

/* Whether the row's first cell has quotes, as R gives the names of rows and columns. */
static inline bool vxm_starts_quoted(const vxm_rows *rows)
{
    return rows->count && *rows->lines.text == '"';
}

/* Whether the text starts with #, but not with a spreadsheet's error such as #N/A. */
bool vxm_starts_comment(const char *text);
/* As vxm_cell for a header, which NumPy starts with "# ". */
const char *vxm_header_cell(const vxm_rows *rows, int column);
/* The first column with this name, in any case, in a row of several cells; else -1. */
int vxm_find_in_header(const vxm_rows *rows, const char *name);

#endif
