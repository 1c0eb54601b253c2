/* Putting the files of a series in order by the numbers in their names, and noticing what is missing. */
#include "io/formats/series/series.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
enum { T, C, Z };

/* Compares two names that should differ in one number. Sets `field` to where that number starts in the first. */
static vxm_status find_number(const vxm_array *array, const char *first, vxm_series_file *file, const char **field)
{
    const char *a = first;
    const char *b = file->path;
    while (*a || *b) {
        const size_t a_digits = strspn(a, DIGITS);
        const size_t b_digits = strspn(b, DIGITS);
        if (!a_digits != !b_digits || (!a_digits && *a != *b))
            return VXM_BAD_FILE(array,
                                "holds files that are named differently: %s and %s. Pick the slices with a pattern "
                                "such as 'folder/name{z}.tif'",
                                first, file->path);
        if (a_digits != b_digits || memcmp(a, b, a_digits) != 0) {
            if (*field && *field != a)
                return VXM_BAD_FILE(array,
                                    "has two numbers that vary in its names, such as %s. Say what each is with a "
                                    "pattern such as 'folder/t{t}_z{z}.tif'",
                                    file->path);
            *field = a;
        }
        if (*field == a)
            file->number[Z] = strtoll(b, NULL, 10);
        a += VXM_MAX(a_digits, 1);
        b += VXM_MAX(b_digits, 1);
    }
    return VXM_OK;
}

static vxm_status number_by_names(const vxm_array *array, vxm_series *series)
{
    const char *field = NULL;
    for (int64_t i = 1; i < series->count; i++)
        VXM_TRY(find_number(array, series->files[0].path, &series->files[i], &field));
    series->files[0].number[Z] = field ? strtoll(field, NULL, 10) : 0;
    return VXM_OK;
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static int by_numbers(const void *a, const void *b)
{
    int order = 0;
    for (int axis = 0; axis < VXM_SERIES_AXES && !order; axis++)
        order = by_value(&((const vxm_series_file *)a)->number[axis], &((const vxm_series_file *)b)->number[axis]);
    return order;
}

/* Channels may bear any numbers, such as wavelengths. Slices and time points must rise in equal steps. */
static vxm_status check_steps(const vxm_array *array, int axis, const int64_t *values, int64_t count)
{
    int64_t step = count > 2 ? INT64_MAX : 1;
    for (int64_t i = 1; i < count; i++)
        step = VXM_MIN(step, values[i] - values[i - 1]);
    for (int64_t i = 1; i < count; i++) {
        if (values[i] - values[i - 1] != step)
            return VXM_BAD_FILE(array,
                                "lacks %s %" PRId64 ": its numbers go from %" PRId64 " to %" PRId64
                                ". Restore the missing files, or number the rest anew",
                                axis == Z ? "slice" : "time point", values[i - 1] + step, values[i - 1], values[i]);
    }
    if (step > 1)
        VXM_WARN(array->runtime, "the files of %s are numbered in steps of %" PRId64 "; taking it that none is missing",
                 array->path, step);
    return VXM_OK;
}

/* The distinct numbers along an axis, in order. */
static vxm_status list_values(const vxm_array *array, vxm_series *series, int axis, int64_t *values)
{
    int64_t distinct = 1;
    for (int64_t i = 0; i < series->count; i++)
        values[i] = series->files[i].number[axis];
    qsort(values, (size_t)series->count, sizeof *values, by_value);
    for (int64_t i = 1; i < series->count; i++) {
        if (values[i] != values[distinct - 1])
            values[distinct++] = values[i];
    }
    series->size[axis] = distinct;
    return axis == C ? VXM_OK : check_steps(array, axis, values, distinct);
}

static vxm_status check_complete(const vxm_array *array, const vxm_series *series, int64_t *const values[])
{
    for (int64_t i = 0; i < series->size[T] * series->size[C] * series->size[Z]; i++) {
        const int64_t at[] = {i / series->size[Z] / series->size[C], i / series->size[Z] % series->size[C],
                              i % series->size[Z]};
        const vxm_series_file wanted = {.number = {values[T][at[T]], values[C][at[C]], values[Z][at[Z]]}};
        if (i < series->count && by_numbers(&wanted, &series->files[i]) == 0)
            continue;
        vxm_phrase which = {{0}};
        for (int axis = 0; axis < VXM_SERIES_AXES; axis++) {
            if (series->named[axis])
                vxm_append(which.text, sizeof which.text, " %c=%" PRId64, VXM_SERIES_LETTERS[axis],
                           wanted.number[axis]);
        }
        return VXM_BAD_FILE(array, "lacks the file for%s. Restore it, or narrow the pattern", which.text);
    }
    return VXM_OK;
}

vxm_status vxm_series_arrange(vxm_array *array, vxm_series *series)
{
    if (!series->named[T] && !series->named[C] && !series->named[Z])
        VXM_TRY(number_by_names(array, series));
    qsort(series->files, (size_t)series->count, sizeof *series->files, by_numbers);
    for (int64_t i = 1; i < series->count; i++) {
        if (by_numbers(&series->files[i - 1], &series->files[i]) == 0)
            return VXM_BAD_FILE(array, "has two files for one place: %s and %s. Move one, or narrow the pattern",
                                series->files[i - 1].path, series->files[i].path);
    }
    int64_t *values[VXM_SERIES_AXES];
    for (int axis = 0; axis < VXM_SERIES_AXES; axis++) {
        VXM_NEW(array->owner, values[axis], series->count);
        VXM_TRY(list_values(array, series, axis, values[axis]));
    }
    return check_complete(array, series, values);
}
