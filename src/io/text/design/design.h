/* A matrix from a text file, as designs and contrasts are saved: FSL's VEST, BROCCOLI's format, or a table with blanks,
 * tabs, commas or semicolons between its cells, and with a header or none. */
#ifndef VXM_IO_TEXT_DESIGN_DESIGN_H
#define VXM_IO_TEXT_DESIGN_DESIGN_H

#include "base/file.h"

/* Belongs to its owner. It has at least one row and one column, and all its values are finite. */
typedef struct vxm_design {
    const char *path;
    int rows, columns;
    double *values;      /* row after row */
    int *lines;          /* where each row begins */
    char **column_names; /* NULL without a header */
    char **row_names;    /* from VEST's /ContrastName, or from the column of text; or NULL. Any of them may be NULL. */
    bool counts_columns; /* the first of several rows is 0, 1, 2 and so on, as is pandas' header without names */
    bool writes_point_zero; /* a later row has a number such as 1.0, so a first row of data would too */
} vxm_design;

/* A table's column with the header `text_column` may hold text. That may be NULL. A first column without a header names
 * the rows; it is left out, or stands in for a column "name". */
vxm_status vxm_design_read(vxm_owner *owner, vxm_file_source source, const char *text_column, vxm_design *design);

/* For a design that `counts_columns`. */
void vxm_drop_numbered_header(vxm_runtime *runtime, vxm_design *design);

static inline double *vxm_design_row(const vxm_design *design, int64_t row)
{
    return design->values + row * design->columns;
}

#endif
