/* Parsing statistics, and taking them from sorted values. NaN is left out, and sorts last. */
#include "ops/table/grouping.h"

#include <math.h>
#include <string.h>

enum { MEAN, MEDIAN, MODE, STD, SAMPLE_STD, MIN, MAX, SUM, FUNCTIONS };
static const char *const function_names[] = {"mean", "median", "mode", "std", "sample_std", "min", "max", "sum", NULL};

vxm_status vxm_parse_statistics(vxm_table_step *step, const char *text, const char *prefix, vxm_grouping *grouping)
{
    vxm_runtime *runtime = step->graph->runtime;
    vxm_items items;
    VXM_TRY(vxm_split_items(&step->graph->owner, "reduce", text, ",;", &items));
    for (char **item = items.of; item < items.of + items.count; item++) {
        const char *name = vxm_take_name(item);
        char *open = strchr(*item, '('), *last = *item + strlen(*item) - (**item != '\0');
        int function, column = 0;
        if (!open || *last != ')')
            return VXM_FAIL(
                runtime, VXM_ERROR_USAGE,
                "--reduce has '%s', but needs a statistic of a column, as in mean(voxels). The rows are always counted",
                *item);
        *open = *last = '\0';
        VXM_TRY(vxm_parse_choice(runtime, "a statistic of --reduce", vxm_bare_name(*item), function_names, &function));
        const char *reduced = vxm_bare_name(open + 1);
        VXM_TRY(name ? vxm_add_column(step, "%s", name)
                     : vxm_add_column(step, "%s%s_%s", prefix, function_names[function], reduced));
        while (column < grouping->column_count && strcmp(grouping->columns[column], reduced) != 0)
            column++;
        grouping->columns[column] = reduced;
        grouping->column_count = VXM_MAX(grouping->column_count, column + 1);
        grouping->statistics[grouping->statistic_count].function = function;
        grouping->statistics[grouping->statistic_count++].column = column;
    }
    return VXM_OK;
}

static int table_count(const vxm_grouping *grouping)
{
    return VXM_MAX(grouping->column_count, 1);
}

vxm_status vxm_start_grouping(const vxm_table_step *step, int keys, vxm_grouping *grouping)
{
    grouping->keys = keys;
    grouping->next = 0;
    for (int i = 0; i < table_count(grouping); i++)
        VXM_TRY(vxm_start_keyed(step->node, keys + 1, 0, &grouping->sorted[i]));
    return VXM_OK;
}

vxm_status vxm_add_to_group(const vxm_grouping *grouping, const double *row)
{
    double keys[VXM_MOST_KEYS] = {0};
    memcpy(keys, row, (size_t)grouping->keys * sizeof *row);
    for (int i = 0; i < table_count(grouping); i++) {
        keys[grouping->keys] = grouping->column_count ? row[grouping->keys + i] : 0;
        VXM_TRY(vxm_add_keyed(&grouping->sorted[i], keys));
    }
    return VXM_OK;
}

vxm_status vxm_sort_groups(vxm_grouping *grouping)
{
    for (int i = 0; i < table_count(grouping); i++)
        VXM_TRY(vxm_sort_keyed(&grouping->sorted[i]));
    return VXM_OK;
}

/* The mean and the squares about it by Welford's update. */
static vxm_status reduce_column(const vxm_grouping *grouping, const vxm_keyed *sorted, const double *keys,
                                double results[FUNCTIONS], int64_t *rows)
{
    double row[VXM_MOST_KEYS], sum = 0, mean = 0, squares = 0, middles[2] = {NAN, NAN};
    int64_t count = 0, run = 0, longest = 0; /* of equal values */
    bool matches = true;
    results[MIN] = results[MAX] = results[MODE] = NAN;
    for (*rows = 0; matches; *rows += matches) {
        VXM_TRY(vxm_match_keyed(sorted, grouping->next + *rows, keys, grouping->keys, row, &matches));
        if (!matches || isnan(row[grouping->keys]))
            continue;
        const double value = row[grouping->keys], before = mean;
        run = value == results[MAX] ? run + 1 : 1;
        results[MODE] = run > longest ? value : results[MODE];
        longest = VXM_MAX(longest, run);
        results[MAX] = value;
        results[MIN] = count++ ? results[MIN] : value;
        sum += value;
        mean += (value - mean) / (double)count;
        squares += (value - before) * (value - mean);
    }
    for (int i = 0; i < 2 && count; i++) {
        VXM_TRY(vxm_get_keyed(sorted, grouping->next + (count - 1 + i) / 2, row));
        middles[i] = row[grouping->keys];
    }
    results[SUM] = sum;
    results[MEAN] = count ? sum / (double)count : NAN;
    results[STD] = count ? sqrt(squares / (double)count) : NAN;
    results[SAMPLE_STD] = count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
    results[MEDIAN] = middles[0] / 2 + middles[1] / 2;
    return VXM_OK;
}

vxm_status vxm_reduce_group(vxm_grouping *grouping, const double *keys, double *results)
{
    int64_t rows = 0;
    for (int column = 0; column < table_count(grouping); column++) {
        double all[FUNCTIONS];
        VXM_TRY(reduce_column(grouping, &grouping->sorted[column], keys, all, &rows));
        for (int i = 0; i < grouping->statistic_count; i++) {
            if (grouping->statistics[i].column == column)
                results[1 + i] = all[grouping->statistics[i].function];
        }
    }
    results[0] = (double)rows;
    grouping->next += rows;
    return VXM_OK;
}
