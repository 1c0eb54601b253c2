/* A table that an operation reads row by row: CSV text, or the rows that an earlier step computes. */
#ifndef VXM_OPS_TABLE_SOURCE_H
#define VXM_OPS_TABLE_SOURCE_H

#include "io/text/columns.h"
#include "io/text/csv_write.h"
#include "ops/operation.h"

typedef struct vxm_table_source {
    vxm_runtime *runtime;
    const char *name; /* for messages */
    vxm_csv_reader *file;
    vxm_node *step; /* if there is no file; whoever reads it must run after that */
    const char *const *names;
    int columns;
    const vxm_dictionary *words; /* by which a step's text is read; NULL if only numbers are */
    int64_t row;                 /* that was read last: of the step, from 1; or the line of the file */
} vxm_table_source;

/* `key` is a column that the header must have, or NULL. */
vxm_status vxm_open_table(vxm_graph *graph, const vxm_arg *arg, const char *key, vxm_table_source *table);
vxm_status vxm_open_table_file(vxm_owner *owner, vxm_file_source source, const char *key, vxm_table_source *table);
void vxm_table_of_step(vxm_node *step, vxm_table_source *table);
/* A column of numbers by its name, in any case unless that is ambiguous. One that is absent is -1, or with `required`
 * an error. */
vxm_status vxm_find_column(const vxm_table_source *table, const char *name, bool required, int *column);
/* The same, and it may hold text. */
vxm_status vxm_find_any_column(const vxm_table_source *table, const char *name, bool required, int *column);
/* A file's columns hold none until it has been looked for. */
bool vxm_holds_text(const vxm_table_source *table, int column);
/* Whether it is a file's, and has no value that would tell text from numbers. */
bool vxm_is_empty_column(const vxm_table_source *table, int column);
/* Whether the column t, or for 1 the column c, has numbers that cannot be frames, such as t statistics. */
bool vxm_counts_no_frames(const vxm_table_source *table, int axis);
/* Of a column that holds text. */
vxm_status vxm_refuse_text(const vxm_table_source *table, int column);
vxm_status vxm_refuse_column(const vxm_table_source *table, const char *name);

vxm_status vxm_rewind_table(vxm_table_source *table);
/* The values of some columns of the next row; column -1 gives 0. `found` is false at the end. */
vxm_status vxm_read_table_row(vxm_table_source *table, const int *columns, int count, double *values, bool *found);
/* Refuses a value of the last row that is no whole number from 0 to `most`. `whose` completes "but ... must be". */
vxm_status vxm_check_index(const vxm_table_source *table, int column, double value, double most, const char *whose);

#endif
