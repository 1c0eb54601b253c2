/* Shuffles from a file, as -P writes it. */
#include "ops/stats/permute/permute.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Signs alone, or each subject's number once. `seen` holds the last row, from 1, that had each number. */
static bool take_row(const vxm_design *table, int row, int *seen, int32_t *to)
{
    const double *values = vxm_design_row(table, row);
    bool signs = true;
    for (int i = 0; i < table->columns; i++)
        signs &= fabs(values[i]) == 1;
    for (int i = 0; i < table->columns; i++) {
        if (values[i] != floor(values[i]) || fabs(values[i]) < 1 || fabs(values[i]) > table->columns)
            return false;
        to[i] = (int32_t)values[i] * (signs ? i + 1 : 1);
        if (seen[abs(to[i]) - 1] == row + 1)
            return false;
        seen[abs(to[i]) - 1] = row + 1;
    }
    return true;
}

static vxm_status load_shuffles(vxm_owner *passing, vxm_analysis *a, vxm_shuffles *shuffles)
{
    const char *path = a->options.shuffle_file.path;
    const int subjects = a->study.subjects;
    vxm_design table;
    int32_t *rows;
    int *seen;
    VXM_TRY(vxm_check_holding(a, 2 * vxm_path_look(path).size, VXM_SLACK_BYTES, "the shuffles in their file"));
    VXM_TRY(vxm_design_read(passing, a->options.shuffle_file, NULL, &table));
    const int64_t count = a->options.shuffles ? a->options.shuffles : VXM_MIN(table.rows, VXM_MOST_SHUFFLES - 1);
    if (table.columns != subjects || table.rows < count)
        return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                        "%s has %d rows of %d numbers, but %" PRId64 " shuffles of %d subjects are wanted", path,
                        table.rows, table.columns, count, subjects);
    VXM_TRY(vxm_check_holding(a, count * subjects * (int64_t)sizeof *rows, VXM_SLACK_BYTES, "the shuffles"));
    VXM_NEW(passing, seen, subjects);
    VXM_NEW(&a->owner, rows, (count + 1) * subjects);
    for (int row = 0; row < count; row++) {
        if (!take_row(&table, row, seen, rows + (row + (int64_t)1) * subjects))
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "%s, line %d: a shuffle must hold each of 1 to %d once, or only 1 and --one-sample", path,
                            table.lines[row], subjects);
    }
    for (int i = 0; i < subjects; i++)
        rows[i] = i + 1;
    const bool starts_right = memcmp(rows, rows + subjects, (size_t)subjects * sizeof *rows) == 0;
    if (!starts_right)
        VXM_WARN(a->runtime, "%s does not start with the unshuffled order, so that is added before it", path);
    *shuffles = (vxm_shuffles){count + !starts_right, .rows = rows + (starts_right ? subjects : 0)};
    return VXM_OK;
}

vxm_status vxm_read_shuffles(vxm_analysis *a)
{
    vxm_owner passing = {.runtime = a->runtime};
    vxm_shuffles *shuffles;
    bool flips = false;
    VXM_NEW(&a->owner, shuffles, 1);
    const vxm_status status = load_shuffles(&passing, a, shuffles);
    vxm_empty(&passing);
    VXM_TRY(status);
    for (int64_t i = 0; i < shuffles->count * a->study.subjects; i++)
        flips |= shuffles->rows[i] < 0;
    for (int i = 0; i < a->study.test_count; i++) {
        if (a->named_tests[i].flips && !flips)
            return VXM_FAIL(a->runtime, VXM_ERROR_INPUT,
                            "%s tests a mean, but %s flips no signs. Give rows of 1 and --one-sample",
                            a->named_tests[i].name, a->options.shuffle_file.path);
        a->named_tests[i].flips = flips;
        a->study.tests[i].shuffles = shuffles;
    }
    return VXM_OK;
}
