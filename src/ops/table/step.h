/* Steps that make a table from tables. Each is a reduction of no voxels, whose rows are written on the host once its
 * inputs' are.
 *
 * A table's columns t and c tell its frames apart, and a step takes each frame alone unless it is told otherwise. */
#ifndef VXM_OPS_TABLE_STEP_H
#define VXM_OPS_TABLE_STEP_H

#include "ops/table/source.h"

typedef struct vxm_table_step {
    vxm_graph *graph;
    vxm_table_source inputs[2]; /* the second may be all zeros */
    vxm_columns columns;
    vxm_user_cells cells; /* its words are those of both inputs */
    const char *names[VXM_MAX_COLUMNS + 1];
    int count;
    bool mixes_frames; /* it needs the rows of all frames at once */
    /* Gives the rows to vxm_put_row. What it allocates from the owner is freed afterwards. */
    vxm_status (*run)(struct vxm_table_step *step, vxm_owner *owner);
    vxm_node *node;
} vxm_table_step;

/* Reads a file once through, to find its text. */
vxm_status vxm_open_step_input(vxm_table_step *step, int index, const vxm_arg *arg);
/* Refuses a name that the result has already. */
vxm_status vxm_add_column(vxm_table_step *step, const char *format, ...) VXM_PRINTF(2, 3);
/* Says of the column that was added last that it holds what one of an input does. */
void vxm_copy_column_type(vxm_table_step *step, const vxm_table_source *table, int column);
/* The step must be the graph's own memory, and may be the start of a larger state. */
vxm_status vxm_add_table_step(vxm_table_step *step, vxm_node **result);
vxm_status vxm_put_row(const vxm_table_step *step, const double *values);

/* The columns t and c, in that order, or -1. They are spelt so and hold numbers, since T or C may be anything. */
vxm_status vxm_find_frame_columns(const vxm_table_source *table, int columns[2]);
/* Of a name in a list that ends with NULL, in the same case; or -1. */
int vxm_place_of_name(const char *name, const char *const *names);
/* Adds all columns of an input that have a name, and lists them. */
vxm_status vxm_pass_columns(vxm_table_step *step, const vxm_table_source *table, int *columns);

/* A list as the user typed it, cut at the separators that stand outside brackets and quotes, and without the blanks
 * around each item. */
typedef struct vxm_items {
    int count;
    char *of[VXM_MAX_COLUMNS];
} vxm_items;
/* `text` may be NULL. `option` is for messages. */
vxm_status vxm_split_items(vxm_owner *owner, const char *option, const char *text, const char *separators,
                           vxm_items *items);
/* Cuts "name = rest" in two, and gives the name; or NULL, if the item has no such start. */
char *vxm_take_name(char **item);
/* Without the square brackets that it may stand in. */
char *vxm_bare_name(char *name);

#endif
