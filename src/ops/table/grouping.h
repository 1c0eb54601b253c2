/* Statistics of columns over groups of rows. The values of each group are sorted, so the order of the rows does not
 * matter. */
#ifndef VXM_OPS_TABLE_GROUPING_H
#define VXM_OPS_TABLE_GROUPING_H

#include "ops/table/keyed.h"
#include "ops/table/step.h"

/* clang-format off */
#define VXM_PARAM_REDUCE {"reduce", VXM_TEXT, .help = "mean, median, mode (the least, of several), std, sample_std, min, max or sum of a column, as in mean(voxels), with commas between; NAME= before one names it"}
/* clang-format on */

typedef struct vxm_grouping {
    int statistic_count, column_count;
    struct {
        int function, column;
    } statistics[VXM_MAX_COLUMNS];
    const char *columns[VXM_MAX_COLUMNS]; /* the names of those that are reduced, each once */

    /* While the step runs: for each column, or one if there is none, the keys and then the value. */
    int keys;
    vxm_keyed sorted[VXM_MAX_COLUMNS];
    int64_t next;
} vxm_grouping;

/* Adds a column to the step for each statistic, by default called as in PREFIXmean_voxels. */
vxm_status vxm_parse_statistics(vxm_table_step *step, const char *text, const char *prefix, vxm_grouping *grouping);

vxm_status vxm_start_grouping(const vxm_table_step *step, int keys, vxm_grouping *grouping);
/* The keys, and then a value for each of the columns. */
vxm_status vxm_add_to_group(const vxm_grouping *grouping, const double *row);
vxm_status vxm_sort_groups(vxm_grouping *grouping);
/* Takes the next group if it has these keys, and otherwise one of no rows. `results` gets their number, and then the
 * statistics. */
vxm_status vxm_reduce_group(vxm_grouping *grouping, const double *keys, double *results);

#endif
