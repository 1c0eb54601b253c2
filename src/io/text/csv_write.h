/* A table as a CSV file, which appears whole or not at all. */
#ifndef VXM_IO_TEXT_CSV_WRITE_H
#define VXM_IO_TEXT_CSV_WRITE_H

#include "base/commit.h"
#include "io/text/words.h"

enum { VXM_MAX_COLUMNS = 128 };

/* For a table with cells that a user wrote. Its numbers have 15 digits, which gives those back; others have 12. */
typedef struct vxm_user_cells {
    vxm_dictionary words;
    bool is_text[VXM_MAX_COLUMNS];
    bool not_frames[2]; /* the column t, or c, does not count frames */
} vxm_user_cells;

/* Writes a name or a word, in quotes where it needs them, as blanks do if it is `alone` in its row; and returns its
 * end. It takes at most twice its length and 2.
 */
char *vxm_quote_cell(char *to, const char *cell, bool alone);

/* Belongs to its owner. */
typedef struct vxm_csv_writer {
    vxm_owner *owner;
    const char *path;
    char *folder;
    bool force;
    const char *const *names; /* ended by NULL; none holds a line break */
    int columns;
    const vxm_user_cells *user_cells; /* or NULL */
    vxm_file *file;
    int64_t bytes, rows;
    vxm_rows_callback taker; /* gets the rows as numbers, instead of a file; or NULL */
    void *user;
} vxm_csv_writer;

/* Checks the place. Does not touch the disk. */
vxm_status vxm_csv_prepare(vxm_owner *owner, const char *path, bool force, const char *const *names,
                           vxm_csv_writer **writer);
vxm_csv_writer vxm_csv_to_callback(vxm_owner *owner, const char *const *names, vxm_rows_callback taker, void *user);
vxm_status vxm_csv_start(vxm_csv_writer *writer);
/* Appends `count` rows, taking about `room` bytes at most and showing `done` as progress. `values` fills one, and is
 * called from several threads at once. */
typedef vxm_status (*vxm_row_source)(void *state, int64_t row, double *values);
vxm_status vxm_csv_append(vxm_csv_writer *writer, int64_t count, int64_t room, double done, vxm_row_source values,
                          void *state);
vxm_status vxm_csv_finish(const vxm_csv_writer *writer, vxm_commit *commit);

#endif
