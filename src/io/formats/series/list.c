/* Finding the files of a series. In a pattern, {t}, {c} and {z} stand for digits, and * for anything. */
#include "base/path.h"
#include "io/formats/series/series.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FILES_TRIED = 64 };

/* Matching one folder's names against one part of the pattern. */
typedef struct search {
    vxm_array *array;
    const vxm_series_file *parent;
    const char *pattern; /* NULL takes the images of a folder */
    bool last;
    vxm_series *found;
    bool jpeg; /* of a folder, in place of its other images */
} search;

static int placeholder_at(const char *pattern)
{
    const char *letter = pattern[0] == '{' && pattern[1] ? strchr(VXM_SERIES_LETTERS, pattern[1]) : NULL;
    return letter && pattern[2] == '}' ? (int)(letter - VXM_SERIES_LETTERS) : -1;
}

static bool is_same_letter(char a, char b)
{
    return a == b || (VXM_NAMES_IGNORE_CASE && (a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

static bool matches(const char *pattern, const char *name, int64_t number[VXM_SERIES_AXES])
{
    const char *after_star = NULL;
    const char *star_end = NULL;
    while (*pattern || *name) {
        const int axis = placeholder_at(pattern);
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = name;
        } else if (axis >= 0 && *name >= '0' && *name <= '9') {
            number[axis] = strtoll(name, NULL, 10);
            name += strspn(name, "0123456789");
            pattern += 3;
        } else if (axis < 0 && is_same_letter(*pattern, *name)) {
            pattern++;
            name++;
        } else if (after_star && *star_end) {
            pattern = after_star;
            name = ++star_end;
        } else {
            return false;
        }
    }
    return true;
}

static vxm_status add_file(vxm_array *array, vxm_series *series, vxm_series_file file)
{
    if (series->count == VXM_SERIES_MOST_FILES)
        return VXM_BAD_FILE(array, "has more than the limit of %d files", VXM_SERIES_MOST_FILES);
    if (series->count == series->room) {
        const vxm_series_file *before = series->files;
        series->room = 2 * series->room + 16;
        VXM_NEW(array->owner, series->files, series->room);
        if (before)
            memcpy(series->files, before, (size_t)series->count * sizeof *before);
    }
    series->files[series->count++] = file;
    return VXM_OK;
}

static bool is_slice(const search *job, const char *name)
{
    if (job->jpeg)
        return vxm_ends_with(name, ".jpg") || vxm_ends_with(name, ".jpeg");
    return job->array->options->raw || vxm_ends_with(name, ".tif") || vxm_ends_with(name, ".tiff") ||
           vxm_ends_with(name, ".png");
}

static vxm_status try_name(void *state, const char *name, bool *stop) // NOLINT(readability-non-const-parameter)
{
    (void)stop;
    const search *job = state;
    vxm_series_file file = *job->parent;
    /* Hidden names include the "._" files that macOS leaves beside each image. */
    if (name[0] == '.' || !(job->pattern ? matches(job->pattern, name, file.number) : is_slice(job, name)))
        return VXM_OK;
    VXM_TRY(vxm_own_text(job->array->owner, &file.path, "%s%s%s", job->parent->path, name, job->last ? "" : "/"));
    return job->last || vxm_path_look(file.path).folder ? add_file(job->array, job->found, file) : VXM_OK;
}

/* Replaces each folder of the series by what matches within it. */
static vxm_status descend(vxm_array *array, vxm_series *series, const char *pattern, bool last)
{
    const vxm_series parents = *series;
    series->files = NULL;
    series->count = series->room = 0;
    for (int64_t i = 0; i < parents.count; i++) {
        search job = {array, &parents.files[i], pattern, last, series, false};
        VXM_TRY(vxm_folder_visit(array->runtime, *job.parent->path ? job.parent->path : ".", try_name, &job));
    }
    return VXM_OK;
}

static vxm_status list_matches(vxm_array *array, vxm_series *series)
{
    const char *path = array->path;
    for (const char *brace = strchr(path, '{'); brace; brace = strchr(brace + 1, '{')) {
        const int axis = placeholder_at(brace);
        if (axis >= 0 && series->named[axis])
            return VXM_FAIL(array->runtime, VXM_ERROR_USAGE, "%s has %.3s twice. Put * for one of them", path, brace);
        if (axis >= 0)
            series->named[axis] = true;
    }
    int fixed = (int)strcspn(path, "{*");
    while (fixed > (int)vxm_path_root_length(path) && !vxm_is_separator(path[fixed - 1]))
        fixed--;
    vxm_series_file start = {0};
    VXM_TRY(vxm_own_text(array->owner, &start.path, "%.*s", fixed, path));
    VXM_TRY(add_file(array, series, start));
    for (const char *at = path + fixed; *at;) {
        char *part;
        VXM_TRY(vxm_own_text(array->owner, &part, "%.*s", (int)strcspn(at, VXM_SEPARATORS), at));
        at += strlen(part);
        at += strspn(at, VXM_SEPARATORS);
        VXM_TRY(descend(array, series, part, !*at));
    }
    if (series->count == 0)
        return VXM_BAD_FILE(array, "matches no file. In a pattern, {t}, {c} and {z} stand for digits, * for anything");
    return VXM_OK;
}

/* Fails if a file of the folder is in a format that is known not to be read. */
static vxm_status refuse_known(void *state, const char *name, bool *stop)
{
    search *job = state;
    vxm_owner owner = {.runtime = job->array->runtime};
    vxm_head head = {0};
    vxm_file *file;
    char *path;
    VXM_TRY(vxm_own_text(job->array->owner, &path, "%s%s", job->parent->path, name));
    *stop = ++job->found->count == MOST_FILES_TRIED;
    if (name[0] == '.' || vxm_path_look(path).folder || vxm_path_look(path).size == 0)
        return VXM_OK;
    vxm_status status = vxm_file_open(&owner, path, &file);
    if (status == VXM_OK)
        status = vxm_file_read(file, 0, VXM_MIN(file->size, (int64_t)sizeof head.bytes), head.bytes);
    vxm_empty(&owner);
    VXM_TRY(status);
    const vxm_array named = {.runtime = job->array->runtime, .path = path};
    if (vxm_refuse_by_content(&named, &head) == VXM_OK && vxm_refuse_by_name(&named) == VXM_OK)
        return VXM_OK;
    return vxm_prefix_error(job->array->runtime, "%s has no TIFF, PNG or JPEG files, and ", job->array->path);
}

static vxm_status list_folder(vxm_array *array, vxm_series *series)
{
    vxm_series_file start = {0};
    VXM_TRY(vxm_own_text(array->owner, &start.path, "%s%s", array->path, *vxm_path_name(array->path) ? "/" : ""));
    VXM_TRY(add_file(array, series, start));
    VXM_TRY(descend(array, series, NULL, true));
    if (series->count == 0) /* beside other images, they are previews */
        VXM_TRY(vxm_folder_visit(array->runtime, array->path, try_name,
                                 &(search){array, &start, NULL, true, series, true}));
    if (series->count == 0)
        VXM_TRY(vxm_folder_visit(array->runtime, array->path, refuse_known,
                                 &(search){array, &start, .found = &(vxm_series){0}}));
    if (series->count == 0)
        return VXM_BAD_FILE(
            array,
            "is a folder with no TIFF, PNG, JPEG or DICOM files, and no Zarr store. Name a file, or give a "
            "pattern such as '%s*.nii'",
            start.path);
    return VXM_OK;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const vxm_series_file *)a)->path, ((const vxm_series_file *)b)->path);
}

vxm_status vxm_series_list(vxm_array *array, vxm_series *series)
{
    VXM_TRY(vxm_path_look(array->path).folder ? list_folder(array, series) : list_matches(array, series));
    qsort(series->files, (size_t)series->count, sizeof *series->files, by_path);
    return VXM_OK;
}
