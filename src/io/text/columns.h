/* Columns of numbers, by name, from a table with a header. It streams, so a file may be of any size. */
#ifndef VXM_IO_TEXT_COLUMNS_H
#define VXM_IO_TEXT_COLUMNS_H

#include "io/text/rows.h"
#include "io/text/words.h"

enum { VXM_CSV_MOST_COLUMNS = 16384, VXM_CSV_MOST_TITLE_ROWS = 32 };

/* Belongs to its owner, and keeps the file open. */
typedef struct vxm_csv_reader {
    vxm_rows rows;
    const char **names; /* ended by NULL */
    int columns;
    int named; /* the columns up to the last that has a name */
    int key;   /* its column; unless that is 0, a row that fits the header is no comment */
    int64_t header_line;
    const char *advice; /* for a cell that is text */

    /* Once text has been looked for. */
    bool *has_values;            /* for each column; one of numbers without any could as well be of text */
    bool not_frames[2];          /* the column t, or c, has a fraction or a negative number */
    int64_t *text_lines;         /* for each column, the first that holds text; or 0 */
    const vxm_dictionary *words; /* by which text is read as numbers */
} vxm_csv_reader;

/* The header is the first row that has a cell `key`, in any case; or without a key, the first that is no comment. */
vxm_status vxm_csv_open(vxm_owner *owner, vxm_file_source source, const char *key, vxm_csv_reader **reader);
/* Goes back to the row after the header. */
vxm_status vxm_csv_rewind(vxm_csv_reader *reader);
/* Reads some columns of the next row that is not empty; column -1 leaves its value alone. An empty cell, NA and the
 * like are NaN. `found` is false at the end. */
vxm_status vxm_csv_next(vxm_csv_reader *reader, const int *columns, int count, double *values, bool *found);
/* Finds the named columns that hold text, adds all of their cells to the words, and rewinds. */
vxm_status vxm_csv_find_text(vxm_csv_reader *reader, vxm_dictionary *words);
/* Whether any cell may hold a number further than `limit` from 0. Several times quicker than reading, and rewinds. */
vxm_status vxm_csv_may_exceed(vxm_csv_reader *reader, int32_t limit, bool *possible);
/* Empty, or NaN, n/a and the like. Among text, "None" may be a name. */
bool vxm_is_missing_text(const char *cell);

#endif
