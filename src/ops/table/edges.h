/* A table whose rows are edges between labels. */
#ifndef VXM_OPS_TABLE_EDGES_H
#define VXM_OPS_TABLE_EDGES_H

#include "ops/table/source.h"

/* Its ends are the columns label and neighbour, and it leads from the first to the second; or they are label_a and
 * label_b, and it leads both ways. */
static inline vxm_status vxm_find_edge_columns(const vxm_table_source *table, int ends[2], bool *both_ways)
{
    *both_ways = vxm_find_name("neighbour", table->names) < 0 && vxm_find_name("label_a", table->names) >= 0;
    VXM_TRY(vxm_find_column(table, *both_ways ? "label_a" : "label", true, &ends[0]));
    return vxm_find_column(table, *both_ways ? "label_b" : "neighbour", true, &ends[1]);
}

#endif
