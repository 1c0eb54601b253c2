/* Running dcm2niix. What it prints may name a patient, so none of it is passed on. */
#include "io/formats/dicom/converter.h"

#include "base/folder.h"
#include "base/json.h"
#include "base/os.h"
#include "io/blob.h"

#include <stdlib.h>
#include <string.h>

enum { NO_DICOM_FOUND = 2, SOME_FAILED = 8, VOLUMES_INCOMPLETE = 10, MOST_WORDS = 64 };

vxm_status vxm_converter_start(vxm_owner *owner, const char *path, vxm_converter *converter)
{
    *converter = (vxm_converter){owner, .name = path};
    VXM_TRY(vxm_path_absolute(owner, path, &converter->input));
    return vxm_temporary_folder(owner, &converter->folder);
}

/* Its resampled copies of tilted and of uneven slices are misplaced, and never used. */
static bool is_volume(const char *name)
{
    return vxm_ends_with(name, ".nii") && !vxm_ends_with(name, "_Tilt_1.nii") && !vxm_ends_with(name, "_Eq_1.nii");
}

static vxm_status count_volume(void *state, const char *name, bool *stop)
{
    vxm_converter *converter = state;
    converter->made += is_volume(name);
    *stop = converter->made > 1;
    return VXM_OK;
}

static bool should_stop(void *state)
{
    vxm_converter *converter = state;
    vxm_runtime *runtime = converter->owner->runtime;
    converter->made = 0;
    if (converter->expects_one && vxm_folder_visit(runtime, converter->folder, count_volume, converter) != VXM_OK)
        return true;
    return vxm_repeat_progress(runtime) != VXM_OK || converter->made > 1;
}

static vxm_status explain(const vxm_converter *converter, int status)
{
    vxm_runtime *runtime = converter->owner->runtime;
    const char *cause =
        "is damaged, or is a variant of DICOM that dcm2niix does not read. Run dcm2niix on it for the cause";
    if (status == NO_DICOM_FOUND)
        cause = "holds no DICOM image that dcm2niix can read. It may be damaged, or hold only reports";
    else if (status == VOLUMES_INCOMPLETE || strstr(converter->log, "not divisible by number of repeats"))
        cause = VXM_DICOM_LACKS_SLICES;
    else if (strstr(converter->log, "not large enough") || strstr(converter->log, "FileSize < "))
        cause = "is damaged: a file is cut short. Copy or export it again";
    else if (strstr(converter->log, "Unable to write") || strstr(converter->log, "write permissions"))
        return VXM_FAIL(runtime, VXM_ERROR_SPACE,
                        "there is no room in %s for the series of %s. Set TMPDIR to another folder",
                        vxm_os_temporary_folder(), converter->name);
    if (strstr(converter->log, "transfer syntax") || strstr(converter->log, "ompressed image"))
        cause = VXM_DICOM_UNKNOWN_COMPRESSION;
    return VXM_FAIL(runtime, VXM_ERROR_INPUT, "%s %s", converter->name, cause);
}

/* Its errors are not buffered, so they land in the middle of other lines. This moves them to the end. */
static vxm_status untangle(vxm_owner *owner, const vxm_blob *log, const char **whole)
{
    char *text, *errors;
    VXM_NEW(owner, text, log->size + 1);
    VXM_NEW(owner, errors, log->size + 1);
    size_t kept = 0, moved = 0;
    bool in_error = false;
    for (const char *at = log->data; *at; at++) {
        in_error |= *at == 'E' && vxm_starts_with(at, "Error: ");
        *(in_error ? &errors[moved++] : &text[kept++]) = *at;
        in_error &= *at != '\n';
    }
    memcpy(text + kept, errors, moved);
    *whole = text;
    return VXM_OK;
}

vxm_status vxm_converter_run(vxm_converter *converter, const char *const *options)
{
    vxm_owner *owner = converter->owner;
    const char *program = vxm_os_variable("VOXMILL_DCM2NIIX");
    /* The user's own defaults are ignored, and the facts beside each image are anonymised. */
    const char *words[MOST_WORDS] = {program ? program : "dcm2niix",
                                     "-g",
                                     "i",
                                     "-b",
                                     "y",
                                     "-ba",
                                     "y",
                                     "-z",
                                     "n",
                                     "-d",
                                     "9",
                                     "-f",
                                     "%s_%d",
                                     "-o",
                                     converter->folder};
    char *log_path;
    vxm_file *file;
    vxm_blob log;
    int count = 0;
    while (words[count])
        count++;
    while (*options && count < MOST_WORDS - 2)
        words[count++] = *options++;
    words[count] = converter->input;
    VXM_TRY(vxm_own_text(owner, &log_path, "%s/log", converter->folder));
    const int status = vxm_os_run(words, log_path, should_stop, converter);
    if (should_stop(converter))
        return vxm_check_cancelled(owner->runtime);
    if (status == VXM_NOT_STARTED)
        return VXM_FAIL(
            owner->runtime, VXM_ERROR_INPUT,
            "%s is DICOM, which needs the program %s. Install it with apt, conda or pip, or give its path in "
            "VOXMILL_DCM2NIIX",
            converter->name, *words);
    VXM_TRY(vxm_file_open(owner, log_path, &file));
    VXM_TRY(vxm_blob_load(owner, file, 0, file->size, &log));
    vxm_file_close(file);
    VXM_TRY(untangle(owner, &log, &converter->log));
    converter->passed_over = strstr(converter->log, "Unsupported transfer syntax");
    converter->some_failed = status == SOME_FAILED;
    return status == 0 || status == SOME_FAILED ? VXM_OK : explain(converter, status);
}

/* Its lines end in TAB KEY TAB PATH, at times after a warning. The sign after the pattern parts the name from the
 * endings of echoes and the like. */
vxm_status vxm_converter_list(vxm_converter *converter, const char *pattern, vxm_listed_volume **volumes,
                              int64_t *count)
{
    int64_t room = 1;
    VXM_TRY(vxm_converter_run(converter,
                              (const char *const[]){"-n", "-1", "-f", vxm_phrase_of("%s=", pattern).text, NULL}));
    for (const char *at = converter->log; (at = strchr(at, '\t')) != NULL; at++)
        room++;
    VXM_NEW(converter->owner, *volumes, room);
    *count = 0;
    for (const char *at = converter->log; (at = strchr(at, '\t')) != NULL; at++) {
        char *key;
        VXM_TRY(vxm_own_text(converter->owner, &key, "%.*s", (int)strcspn(at + 1, "\r\n"), at + 1));
        char *tab = key + strspn(key, "0123456789."), *sign = strrchr(tab, '=');
        if (tab == key || *tab != '\t' || !sign)
            continue;
        *tab = *sign = '\0';
        (*volumes)[(*count)++] = (vxm_listed_volume){key, vxm_path_name(tab + 1)};
    }
    return VXM_OK;
}

typedef struct collection {
    vxm_owner *owner;
    const int64_t *series;
    vxm_converted *outputs;
    int64_t room;
} collection;

static vxm_status collect(void *state, const char *name, bool *stop)
{
    collection *job = state;
    *stop = job->outputs->names && job->outputs->count == job->room;
    if (*stop || !is_volume(name) || (job->series && vxm_series_named(name).number != *job->series))
        return VXM_OK;
    job->room += !job->outputs->names;
    return job->outputs->names ? vxm_own_text(job->owner, (char **)&job->outputs->names[job->outputs->count++], "%.*s",
                                              (int)strlen(name) - 4, name)
                               : VXM_OK;
}

vxm_scene_facts vxm_series_named(const char *name)
{
    char *rest;
    const int64_t number = strtoll(name, &rest, 10);
    return (vxm_scene_facts){number, .name = vxm_phrase_of("%s", rest + strspn(rest, "_"))};
}

static int by_number(const void *first, const void *second)
{
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    const int64_t one = vxm_series_named(a).number, other = vxm_series_named(b).number;
    return one != other ? (one > other) - (one < other) : strcmp(a, b);
}

vxm_status vxm_converter_outputs(const vxm_converter *converter, const int64_t *series, vxm_converted *outputs)
{
    collection job = {converter->owner, series, outputs, 0};
    *outputs = (vxm_converted){0};
    VXM_TRY(vxm_folder_visit(job.owner->runtime, converter->folder, collect, &job));
    VXM_NEW(job.owner, outputs->names, job.room + 1);
    VXM_TRY(vxm_folder_visit(job.owner->runtime, converter->folder, collect, &job));
    qsort((void *)outputs->names, (size_t)outputs->count, sizeof *outputs->names, by_number);
    return outputs->count ? VXM_OK : explain(converter, 1);
}

/* Its texts are in the scanner's own encoding, and only numbers are wanted. */
vxm_status vxm_converter_facts(const vxm_converter *converter, const char *name, const json_t **facts)
{
    char *path;
    vxm_file *file;
    vxm_blob text;
    VXM_TRY(vxm_own_text(converter->owner, &path, "%s/%s.json", converter->folder, name));
    *facts = NULL;
    if (vxm_path_is_absent(path))
        return VXM_OK;
    VXM_TRY(vxm_file_open(converter->owner, path, &file));
    VXM_TRY(vxm_blob_load(converter->owner, file, 0, file->size, &text));
    vxm_file_close(file);
    for (char *at = (char *)text.data; *at; at++)
        *at = (char)((unsigned char)*at >= 0x80 || (unsigned char)*at < ' ' ? ' ' : *at);
    *facts = json_loads(text.data, 0, NULL);
    return *facts ? vxm_own_json(converter->owner, *facts) : VXM_OK;
}

bool vxm_has_image_type(const json_t *facts, const char *word)
{
    const json_t *list = json_object_get(facts, "ImageType");
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (json_is_string(json_array_get(list, i)) && strcmp(json_string_value(json_array_get(list, i)), word) == 0)
            return true;
    }
    return false;
}

bool vxm_is_made_by(const json_t *facts, const char *maker)
{
    const char *stated = json_string_value(json_object_get(facts, "Manufacturer"));
    return stated && strcmp(stated, maker) == 0;
}
