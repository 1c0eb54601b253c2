/* The files of a volume, and their order. dcm2niix goes by their instance numbers, which an archive or an anonymiser
 * may have dealt anew. */
#include "io/formats/dicom/checks.h"

#include "base/distance.h"
#include "base/elementary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ALIKE 1e-3 /* directions, and pixel sizes as a share */

/* Whether dcm2niix may have stacked the two. */
static bool is_of_series(const vxm_dicom_file *first, bool joined, const vxm_dicom_file *file)
{
    return (joined ? file->series / 1000 == first->series / 1000 : file->series == first->series) &&
           memcmp(file->size, first->size, sizeof file->size) == 0;
}

/* What neither states is no difference. */
static bool is_alike(const vxm_dicom_file *first, const vxm_dicom_file *file)
{
    bool differs = file->echo != first->echo || file->is_phase != first->is_phase;
    for (int axis = 0; axis < 2; axis++)
        differs |= vxm_squared_distance(3, file->direction[axis], first->direction[axis]) > vxm_square(ALIKE) ||
                   fabs(file->spacing[axis] / first->spacing[axis] - 1) > ALIKE;
    return !differs;
}

static int64_t count_files(const char *log, const vxm_dicom_file *first, bool joined)
{
    int64_t count = 0;
    for (vxm_dicom_file file; vxm_next_dicom_file(&log, &file);)
        count += is_of_series(first, joined, &file);
    return count;
}

static int by_instance(const void *first, const void *second)
{
    const vxm_dicom_file *a = first, *b = second;
    if (a->series != b->series)
        return a->series < b->series ? -1 : 1;
    return (a->instance > b->instance) - (a->instance < b->instance);
}

/* Siemens's XA software numbers the volumes of one run as the series 5001, 5002 and so on, which dcm2niix joins. */
vxm_status vxm_list_dicom_files(const vxm_converter *converter, const vxm_dicom_source *source, vxm_dicom_files *files)
{
    const char *log = converter->log;
    const int64_t own = count_files(log, &source->first, false);
    const bool joined = own < source->file_count;
    *files = (vxm_dicom_files){0};
    VXM_NEW(converter->owner, files->list, joined ? count_files(log, &source->first, true) : own);
    for (vxm_dicom_file file; vxm_next_dicom_file(&log, &file);) {
        if (is_of_series(&source->first, joined, &file) && is_alike(&source->first, &file))
            files->list[files->count++] = file;
    }
    qsort(files->list, (size_t)files->count, sizeof *files->list, by_instance);
    return VXM_OK;
}

/* Whether the files run through the planes, up or down, with `repeats` files at each before the next. */
static bool runs_through(const vxm_dicom_files *files, int64_t depth, int64_t repeats)
{
    bool up = true, down = true;
    for (int64_t i = 0; i < files->count; i++) {
        const int64_t plane = i / repeats % depth;
        up &= files->list[i].plane == plane;
        down &= files->list[i].plane == depth - 1 - plane;
    }
    return up || down;
}

/* By a volume number or a time, if the files have one. dcm2niix sorts Philips's without a word. Its error about volume
 * numbers that do not count up cannot be traced to a series. */
static bool was_sorted(const char *log, const vxm_dicom_source *source, const json_t *facts)
{
    if (strstr(source->said, "assuming meaningful instance number"))
        return false;
    return vxm_is_made_by(facts, "Philips") || strstr(source->said, "Reordering volumes based on") ||
           (strstr(source->said, "order is not spatial") && !strstr(log, "Check sorted order"));
}

static vxm_status refuse_order(const vxm_array *array, const char *what)
{
    return VXM_BAD_FILE(array,
                        "has instance numbers that do not follow its %s, as when files are numbered anew, so its "
                        "volumes would be mixed up. Export it again with the scanner's numbers",
                        what);
}

vxm_status vxm_check_slice_order(const vxm_array *array, const vxm_converter *converter, const vxm_dicom_source *source,
                                 const vxm_dicom_files *files, const json_t *facts)
{
    const int64_t times = vxm_array_side(array, VXM_T), depth = source->file_count / times;
    if (files->count != source->file_count || depth < 2 || runs_through(files, depth, 1) ||
        (runs_through(files, depth, times) && strstr(source->said, "Swizzling")) ||
        (depth > 2 && was_sorted(converter->log, source, facts)))
        return VXM_OK;
    return refuse_order(array, "slices");
}

vxm_status vxm_check_volume_order(const vxm_array *array, const vxm_dicom_source *source, const vxm_dicom_files *files)
{
    bool rises = false, falls = false, repeats = files->count != source->file_count;
    for (const vxm_dicom_file *file = files->list + 1; file < files->list + files->count; file++) {
        rises |= file->acquisition > file[-1].acquisition;
        falls |= file->acquisition < file[-1].acquisition;
        repeats |= file->acquisition == files->list->acquisition;
    }
    return rises && falls && !repeats ? refuse_order(array, "acquisition numbers") : VXM_OK;
}
