/* Rows of numbers that are sorted by some of them, within the budget of tables. Equal keys stay in the order in which
 * they came, and NaN is last. */
#ifndef VXM_OPS_TABLE_KEYED_H
#define VXM_OPS_TABLE_KEYED_H

#include "engine/graph/graph.h"

enum { VXM_MOST_KEYS = VXM_LONGEST_KEY / 2 - 1 };

typedef struct vxm_keyed {
    vxm_node *node; /* whose tables it is among */
    int keys, values;
    vxm_table *table;
} vxm_keyed;

vxm_status vxm_start_keyed(vxm_node *node, int keys, int values, vxm_keyed *keyed);
/* A row is its keys, and then its values. */
vxm_status vxm_add_keyed(const vxm_keyed *keyed, const double *row);
vxm_status vxm_sort_keyed(vxm_keyed *keyed);
vxm_status vxm_get_keyed(const vxm_keyed *keyed, int64_t index, double *row);
/* Once it is sorted: the first row that has these first `count` keys, or else the place of one; and whether the row at
 * an index has them, in which case it is read. */
vxm_status vxm_find_keyed(const vxm_keyed *keyed, const double *keys, int count, int64_t *index);
vxm_status vxm_match_keyed(const vxm_keyed *keyed, int64_t index, const double *keys, int count, double *row,
                           bool *matches);

static inline int64_t vxm_keyed_rows(const vxm_keyed *keyed)
{
    return vxm_table_rows(keyed->table);
}

#endif
